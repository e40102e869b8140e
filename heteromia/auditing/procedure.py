"""The steps of a model's audit: attack it, check the non-members for drift, rehearse, decide."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.registry import adapter_for
from heteromia.arrays import Floats
from heteromia.auditing import controls, model_answers, shift
from heteromia.auditing.attack_runner import AttackRunner, CannotRefit
from heteromia.auditing.examined import examined
from heteromia.auditing.file_check import FileCheck, check_file
from heteromia.auditing.inputs import Sample
from heteromia.auditing.records import against_non_members, in_order
from heteromia.auditing.secret_attacks import attack_secret
from heteromia.auditing.secret_columns import Secret, secrets_in
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Assessment, Attacker, Placebo
from heteromia.evaluation.concerns import Concern
from heteromia.evaluation.decision import FEWEST_REFERENCES, weak_attacks
from heteromia.evaluation.evidence import Evidence, one_row_each
from heteromia.evaluation.expected import Expected
from heteromia.evaluation.resemblance import resemblance
from heteromia.evaluation.risk import RiskRow, Risks
from heteromia.evaluation.secrets import SecretRow
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References
from heteromia.models.outputs import Classes
from heteromia.runtime.limits import SMALLEST_GROUP, VALUES
from heteromia.runtime.pool import LocalPool

_FEW_REFERENCES = 8


@dataclass(frozen=True)
class _Basis:
    """What the verdict can rest on: the non-members, or a rehearsal."""

    evidence: Evidence
    sample: Sample
    target: TrainedTarget
    """The real model, on that sample."""
    references: References | None
    member_share: float
    concerns: list[Concern]
    scores: dict[str, Floats] = field(default_factory=dict)
    """Each attack's, of the real model."""

    @cached_property
    def risks(self) -> Risks | None:
        return Risks.of(self.target, self.references) if self.references else None


@dataclass(frozen=True)
class _DriftCheck:
    placebo: Placebo | None = None
    rehearsal: _Basis | None = None
    concerns: list[Concern] = field(default_factory=list)
    refits_remember: bool = False


def audit_sample(
    estimator: Any, given: Sample, settings: AuditSettings, from_reading: Sequence[Concern] = ()
) -> Assessment:
    model, has_train = adapter_for(estimator), bool(settings.train)
    model = model.knowing(given.records["label"][given.is_member])
    outputs = model_answers.outputs_of(model, given, has_train)
    no_recipe = []
    if settings.reference_models and not has_train and (forgotten := model.forgotten):
        if given.is_member.all():
            raise InputError(
                f"Without non-members an audit refits the model, which does not remember "
                f"{forgotten}. Give --non-members, or --train (train= in Python)."
            )
        no_recipe, settings = [kinds.NoRecipe(forgotten)], settings.without_references()
    if given.is_member.all() and not settings.reference_models:
        raise InputError(
            "Without non-members an audit refits the model, which 0 reference models forbids. "
            "Give one or the other."
        )
    sample = given.shuffled(settings.seed)  # so that position says nothing about membership
    target = model_answers.target_of(model, outputs, sample, has_train)
    if settings.reference_models * target.outputs.size > VALUES:
        raise InputError(
            f"The references' answers would be over the limit of {VALUES:,} values. Use fewer "
            "reference models."
        )
    secrets = secrets_in(sample, settings.secret_names, isinstance(outputs, Classes))
    file = check_file(model, outputs, sample, settings) if settings.sharing == "file" else None
    target = replace(target, totals=file.totals if file else None)
    with LocalPool(settings.workers) as pool:
        runner = AttackRunner(model, outputs, settings, pool, has_totals=target.totals is not None)
        if sample.is_member.all():
            direct, check = None, _DriftCheck(rehearsal=_rehearse_alone(runner, target, sample))
        else:
            direct = _attack(runner, target, sample)
            check = _check_for_drift(runner, direct) if settings.reference_models else _DriftCheck()
        shown, basis = direct or check.rehearsal, check.rehearsal or direct
        assert shown and basis
        # Drift does not excuse a target that is unlike its references, so they still check it.
        expected, mismatches = _expect(runner, shown)
        told, partly_told = _tell_secrets(runner, secrets, sample, file, bool(check.rehearsal))

    weak = weak_attacks((attack.name for attack in runner.attacks), settings.reference_models)
    concerns = [
        *from_reading,
        *(file.concerns if file else ()),
        *(
            [kinds.UnattackedFile()]
            if target.totals and "file" not in basis.evidence.table["attack"].array
            else []
        ),
        *_about_non_members(direct, is_set_aside=check.rehearsal is not None),
        *check.concerns,
        *(check.rehearsal.concerns if check.rehearsal else ()),
        *([kinds.RememberingRefits()] if check.refits_remember else _unlike(basis, settings)),
        *mismatches,
        *partly_told,
        *(kinds.FailedAttack(str(error), name) for name, error in runner.failures.items()),
        *no_recipe,
        *([kinds.WeakAttacks("no-recipe")] if no_recipe else weak),
    ]
    return Assessment(
        table=shown.evidence.table,
        records=_records(sample, shown, basis),
        verdict=basis.evidence.verdict,
        concerns=concerns,
        examined=examined(model, target, sample, settings),
        measured=direct.evidence if direct else None,
        rehearsal=check.rehearsal.evidence if check.rehearsal else None,
        placebo=check.placebo,
        expected=expected,
        risk_counts=_risk_counts(basis) if settings.reference_models >= FEWEST_REFERENCES else [],
        utility=model_answers.utility_of(model, target, sample) if direct else None,
        attacker=_attacker(basis),
        failed_attacks={name: error.traceback for name, error in runner.failures.items()},
        file=file.findings if file else None,
        secret_rows=told,
        by_file=_by_file(runner, direct) if direct and settings.limit is not None else None,
    ).concluded(settings.limit)


def _attack(runner: AttackRunner, target: TrainedTarget, sample: Sample) -> _Basis:
    differences = shift.differences(target, sample.records)
    on_answers = [attack.name for attack in runner.attacks if attack.name not in runner.on_file]
    # These need no references, and so come before the wait for them.
    by_file = runner.attack(target, None, sample, ("Attacking the file", 0, 1), on_answers)
    references = runner.references(sample, sample.member_share)
    scores = runner.attack(target, references, sample, without=runner.on_file) | by_file
    records = sample.records.assign(**scores).sort_index()
    evidence = against_non_members(records, [*scores], sample.groupings, target.is_regression)
    return _Basis(evidence, sample, target, references, sample.member_share, differences, scores)


def _tell_secrets(
    runner: AttackRunner,
    secrets: list[Secret],
    sample: Sample,
    file: FileCheck | None,
    is_rehearsed: bool,
) -> tuple[list[SecretRow], list[Concern]]:
    """Non-members that have drifted could raise the base, and hide a leak."""
    if is_rehearsed:
        sample = sample.take(np.flatnonzero(sample.is_member))
        has_classes = isinstance(runner.outputs, Classes)
        secrets = secrets_in(sample, runner.settings.secret_names, has_classes) if secrets else []
    found = [attack_secret(runner, each, sample, file) for each in secrets]
    is_partial = file and file.totals and file.totals.is_whole and not all(w for _, w in found)
    return [row for rows, _ in found for row in rows], [kinds.PartialTotals()] if is_partial else []


def _by_file(runner: AttackRunner, direct: _Basis) -> Evidence | None:
    if not (names := [name for name in runner.on_file if name in direct.scores]):
        return None
    records = direct.sample.records.assign(**direct.scores).sort_index()
    return against_non_members(records, names, direct.sample.groupings, direct.target.is_regression)


def _check_for_drift(runner: AttackRunner, direct: _Basis) -> _DriftCheck:
    """If the check cannot be made, the figures stand, and cannot pass."""
    placebo, drift = None, []
    try:
        if direct.evidence.verdict.leaks is not None:
            together = _with_copies_together(direct.target, direct.sample)
            placebo = controls.placebo(runner, direct.target, direct.references, together)
        if placebo and not placebo.drifted:
            return _DriftCheck(placebo)
        drift = [kinds.Drift(placebo.auc, placebo.p_value)] if placebo else []
        # A refit that knows the members already looks like drift too, and rehearses no leak.
        sample = direct.sample
        references = direct.references or runner.trained(
            sample, sample.member_share, _FEW_REFERENCES
        )
        compared = resemblance(direct.target, references, sample.is_member)
        if compared.is_frozen:
            return _DriftCheck()
        if one_row_each(sample.records)["member"].sum() < 2 * SMALLEST_GROUP:
            return _DriftCheck(placebo, None, [*drift, kinds.UncheckedDrift("", "too-few-members")])
        rehearsal = _rehearse(runner, direct.target, sample)
        return _DriftCheck(placebo, rehearsal, [*drift], compared.remembers)
    except CannotRefit as error:
        unchecked = kinds.UncheckedDrift(error.problem, error.fault)
        return _DriftCheck(placebo, None, [*drift, unchecked])


def _rehearse(runner: AttackRunner, target: TrainedTarget, sample: Sample) -> _Basis:
    together = _with_copies_together(target, sample)
    found = controls.rehearse(runner, target, together)
    concerns: list[Concern] = [] if together is sample else [kinds.CopiedMembers()]
    return _Basis(
        found.evidence, found.members, found.target, found.references, found.share, concerns
    )


def _rehearse_alone(runner: AttackRunner, target: TrainedTarget, sample: Sample) -> _Basis:
    """Without non-members, the real model's scores come from the rehearsal's references."""
    found = _rehearse(runner, target, sample)
    scores = runner.attack(found.target, found.references, found.sample, without=runner.on_file)
    # Among members alone, a file has nobody to tell them from.
    return replace(
        found, scores=scores | dict.fromkeys(runner.on_file, np.full(len(sample.records), np.nan))
    )


def _with_copies_together(target: TrainedTarget, sample: Sample) -> Sample:
    """For refits. A row with a copy on the other side would hide its own leak."""
    if "person" in sample.records:
        return sample
    if (copies := shift.copied_members(target, sample.is_member)) is None:
        return sample
    return replace(sample, records=sample.records.assign(person=copies))


def _expect(runner: AttackRunner, basis: _Basis) -> tuple[Expected | None, list[Concern]]:
    if basis.references is None:
        return None, []
    return controls.attack_references(runner, basis.target, basis.references, basis.sample)


def _unlike(basis: _Basis, settings: AuditSettings) -> list[Concern]:
    if basis.references is None:
        return []
    compared = resemblance(basis.target, basis.references, basis.sample.is_member)
    if not compared.is_unlike:
        return []
    size_ratio = float(basis.references.trained_on.mean() / basis.sample.is_member.mean())
    return [kinds.UnlikeReferences(compared, size_ratio, bool(settings.train))]


def _risk_counts(basis: _Basis) -> list[RiskRow]:
    members = np.flatnonzero(basis.sample.is_member)
    return basis.risks.take(members).counts() if basis.risks else []


def _about_non_members(direct: _Basis | None, is_set_aside: bool) -> list[Concern]:
    """Copies of members among them spoil only a verdict that rests on them."""
    found = direct.concerns if direct else []
    return [c for c in found if not (is_set_aside and isinstance(c, kinds.CopiedNonMembers))]


def _attacker(basis: _Basis) -> Attacker:
    if basis.references is None:
        return Attacker(basis.member_share)
    trained_on = basis.references.trained_on
    return Attacker(basis.member_share, len(trained_on), float(trained_on.mean()))


def _records(sample: Sample, shown: _Basis, basis: _Basis) -> pd.DataFrame:
    """In the caller's order. A rehearsal's risks replace the members' others."""
    records = sample.records.assign(**shown.scores)
    for each in [shown] if basis is shown else [shown, basis]:
        if each.risks:
            records.loc[each.sample.records.index, "risk"] = each.risks.values
    return in_order(records)
