"""The steps of a model's audit: read its file, measure its leak, check the lists, decide."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from heteromia.auditing import model_answers
from heteromia.auditing.attack_runner import AttackRunner
from heteromia.auditing.checkpoints import Checkpoints
from heteromia.auditing.checks import controls
from heteromia.auditing.checks.label_columns import columns_made_from_labels
from heteromia.auditing.checks.members import has_its_members
from heteromia.auditing.checks.overlap import corrected
from heteromia.auditing.examined import examined, sha256
from heteromia.auditing.file_check import FileCheck, check_model, faults_beside_the_list, remakes_of
from heteromia.auditing.measuring import Measured, measure
from heteromia.auditing.records import against_non_members
from heteromia.auditing.secret_attacks import attack_secret
from heteromia.auditing.secret_columns import Secret, secrets_in
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Assessment, Attacker
from heteromia.evaluation.concerns import Concern
from heteromia.evaluation.decision import FEWEST_REFERENCES, weak_attacks
from heteromia.evaluation.evidence import Evidence
from heteromia.evaluation.expected import Expected
from heteromia.evaluation.proved import Guarantee
from heteromia.evaluation.resemblance import resemblance
from heteromia.evaluation.risk import RiskRow
from heteromia.evaluation.sample import Sample
from heteromia.evaluation.secrets import SecretRow
from heteromia.models.outputs import Classes
from heteromia.runtime.cluster import open_pool
from heteromia.runtime.limits import VALUES
from heteromia.store import proofs
from heteromia.voice import option


def audit_sample(
    estimator: Any,
    given: Sample,
    settings: AuditSettings,
    from_reading: Sequence[Concern] = (),
    content: bytes | None = None,
) -> Assessment:
    """`content` is the model's file, if it came in one."""
    model, has_train = model_answers.model_among(estimator, given), bool(settings.train)
    outputs = model_answers.outputs_of(model, given, has_train)
    no_recipe = []
    if settings.reference_models and not has_train and (forgotten := model.forgotten):
        if given.is_member.all():
            raise InputError(
                f"Without non-members an audit refits the model, which does not remember "
                f"{forgotten}. Give {option('--non-members')}, or {option('--train')}."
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
    remakes = remakes_of(model, outputs, sample, settings)
    file, of_model = check_model(remakes, settings, content)
    target = replace(target, totals=file.totals if file else None)
    with Checkpoints(model, target.outputs, settings) as checkpoints:
        with open_pool(settings.workers, settings.dask) as pool:
            runner = AttackRunner(model, outputs, settings, pool, bool(target.totals), checkpoints)
            direct, check = measure(runner, target, sample, file)
            told, partly_told = _tell_secrets(runner, secrets, sample, file, bool(check.rehearsal))
        shown, basis = direct or check.rehearsal, check.rehearsal or direct
        assert shown and basis
        # This needs no workers, and ending them first frees their memory for it.
        # Drift does not excuse a target that is unlike its references, so they still check it.
        expected, mismatches = _expect(runner, shown)

    doubts_the_lists = any(isinstance(mismatch, kinds.WrongLists) for mismatch in mismatches)
    if doubts_the_lists and not (file or of_model):
        of_model = [*faults_beside_the_list(remakes)]
    if doubts_the_lists and has_its_members(remakes, of_model):
        mismatches = [each for each in mismatches if not isinstance(each, kinds.WrongLists)]

    if direct:
        scored = sample.records.assign(**direct.scores)
        evidence = corrected(direct.evidence, scored, target.features, target.labels, settings.seed)
        shown = direct = replace(direct, evidence=evidence)
        basis = check.rehearsal or direct

    stopped_early = runner.reference_count < settings.reference_models
    settings = replace(settings, reference_models=runner.reference_count)
    weak = weak_attacks((attack.name for attack in runner.attacks), settings.reference_models)
    concerns = [
        *from_reading,
        *columns_made_from_labels(given),
        *of_model,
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
    # Few references, or wrong lists, put records at high risk that are not.
    can_count_risks = settings.reference_models >= FEWEST_REFERENCES and not (
        stopped_early or any(isinstance(concern, kinds.WrongLists) for concern in concerns)
    )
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
        risk_counts=_risk_counts(basis) if can_count_risks else [],
        utility=model_answers.utility_of(model, target, sample) if direct else None,
        attacker=_attacker(basis),
        failed_attacks={name: error.traceback for name, error in runner.failures.items()},
        file=file.findings("file" in basis.evidence.table["attack"].array) if file else None,
        secret_rows=told,
        stopped_early=stopped_early,
        by_file=_by_file(runner, direct) if direct and settings.limit is not None else None,
        guarantee=_guarantee(content, sample) if content else None,
    ).concluded(settings.limit)


def _guarantee(content: bytes, sample: Sample) -> Guarantee | None:
    request = proofs.request_of(sha256(content))
    persons = sample.records[sample.is_member].get("person")
    return proofs.guarantee_of(request, persons) if request else None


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
    partly = [
        kinds.UntestedSecret(s.name)
        for s, (_, is_whole) in zip(secrets, found, strict=True)
        if not is_whole
    ]
    return [row for rows, _ in found for row in rows], [*partly]


def _by_file(runner: AttackRunner, direct: Measured) -> Evidence | None:
    if not (names := [name for name in runner.on_file if name in direct.scores]):
        return None
    records = direct.sample.records.assign(**direct.scores).sort_index()
    return against_non_members(records, names, direct.sample.groupings, direct.target.is_regression)


def _expect(runner: AttackRunner, basis: Measured) -> tuple[Expected | None, list[Concern]]:
    if basis.references is None:
        return None, []
    return controls.attack_references(runner, basis.target, basis.references, basis.sample)


def _unlike(basis: Measured, settings: AuditSettings) -> list[Concern]:
    if basis.references is None:
        return []
    compared = resemblance(basis.target, basis.references, basis.sample.is_member)
    if not compared.is_unlike:
        return []
    size_ratio = float(basis.references.trained_on.mean() / basis.sample.is_member.mean())
    return [kinds.UnlikeReferences(compared, size_ratio, bool(settings.train))]


def _risk_counts(basis: Measured) -> list[RiskRow]:
    members = np.flatnonzero(basis.sample.is_member)
    return basis.risks.take(members).counts() if basis.risks else []


def _about_non_members(direct: Measured | None, is_set_aside: bool) -> list[Concern]:
    """Copies of members among them spoil only a verdict that rests on them."""
    found = direct.concerns if direct else []
    return [c for c in found if not (is_set_aside and isinstance(c, kinds.CopiedNonMembers))]


def _attacker(basis: Measured) -> Attacker:
    if basis.references is None:
        return Attacker(basis.member_share)
    trained_on = basis.references.trained_on
    return Attacker(basis.member_share, len(trained_on), float(trained_on.mean()))


def _records(sample: Sample, shown: Measured, basis: Measured) -> pd.DataFrame:
    """In the caller's order. A rehearsal's risks replace the members' others."""
    records = sample.records.assign(**shown.scores)
    for each in [shown] if basis is shown else [shown, basis]:
        if each.risks:
            records.loc[each.sample.records.index, "risk"] = each.risks.values
    return records.sort_index()
