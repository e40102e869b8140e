"""Attacking a model against its non-members, checking those for drift, and rehearsing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from heteromia.arrays import Floats
from heteromia.auditing.attack_runner import AttackRunner, CannotRefit
from heteromia.auditing.checks import controls, shift
from heteromia.auditing.file_check import FileCheck
from heteromia.auditing.records import against_non_members
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Placebo
from heteromia.evaluation.concerns import Concern
from heteromia.evaluation.decision import LOOKS, standing_at_a_look
from heteromia.evaluation.evidence import Evidence, one_row_each
from heteromia.evaluation.resemblance import resemblance
from heteromia.evaluation.risk import Risks
from heteromia.evaluation.sample import Sample
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References
from heteromia.runtime.limits import SMALLEST_GROUP

_FEW_REFERENCES = 8


@dataclass(frozen=True)
class Measured:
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
class DriftCheck:
    placebo: Placebo | None = None
    rehearsal: Measured | None = None
    concerns: list[Concern] = field(default_factory=list)
    refits_remember: bool = False


def measure(
    runner: AttackRunner, target: TrainedTarget, sample: Sample, file: FileCheck | None
) -> tuple[Measured | None, DriftCheck]:
    """The attacks against any non-members, and the check on those. It stops early if it may."""
    settings = runner.settings
    limit = settings.limit if settings.may_stop_early and runner.needs_references else None
    if (
        limit
        and file
        and any(isinstance(each, kinds.Disqualifier) for each in file.account.concerns)
    ):
        runner.reference_count, limit = LOOKS[0], None  # what its file holds has failed it
    if sample.is_member.all():
        return None, DriftCheck(rehearsal=_rehearse_alone(runner, target, sample))
    differences = shift.differences(target, sample.records)
    early = [a.name for a in runner.attacks if a.name in runner.on_file and not a.reference_style]
    later = [attack.name for attack in runner.attacks if attack.name not in early]
    # These need no references, and so come before the wait for them.
    by_file = runner.attack(target, None, sample, ("Attacking the file", 0, 1), later)
    attack = partial(_attack, runner, target, sample, differences, by_file)
    if limit and (failed := _certain_fail(runner, attack, limit)):
        return failed
    direct = attack()
    return direct, _check_for_drift(runner, direct) if settings.reference_models else DriftCheck()


def _certain_fail(
    runner: AttackRunner, attack: Callable[[], Measured], limit: float
) -> tuple[Measured, DriftCheck] | None:
    """On as few references as show it. Drift could fake one, so the check must find none."""
    for count in LOOKS:
        runner.reference_count = count
        direct = attack()
        if (standing := standing_at_a_look(limit, direct.evidence)) == "unsettled":
            continue
        if standing == "over" and direct.evidence.verdict.leaks is not None:
            with suppress(CannotRefit):
                if (placebo := _placebo(runner, direct)) and not placebo.drifted:
                    return direct, DriftCheck(placebo)
        break
    runner.reference_count = runner.settings.reference_models
    return None


def _attack(
    runner: AttackRunner,
    target: TrainedTarget,
    sample: Sample,
    differences: list[Concern],
    by_file: dict[str, Floats],
) -> Measured:
    references = runner.references(sample, sample.member_share)
    scores = runner.attack(target, references, sample, without=by_file) | by_file
    records = sample.records.assign(**scores).sort_index()
    evidence = against_non_members(
        records, [*scores], sample.groupings, target.is_regression, runner.holdings
    )
    return Measured(evidence, sample, target, references, sample.member_share, differences, scores)


def _check_for_drift(runner: AttackRunner, direct: Measured) -> DriftCheck:
    """If the check cannot be made, the figures stand, and cannot pass."""
    placebo, drift = None, []
    try:
        if direct.evidence.verdict.leaks is not None:
            placebo = _placebo(runner, direct)
        if placebo and not placebo.drifted:
            return DriftCheck(placebo)
        drift = [kinds.Drift(placebo.auc, placebo.p_value)] if placebo else []
        # A refit that knows the members already looks like drift too, and rehearses no leak.
        sample = direct.sample
        references = direct.references or runner.trained(
            sample, sample.member_share, _FEW_REFERENCES
        )
        compared = resemblance(direct.target, references, sample.is_member)
        if compared.is_frozen:
            return DriftCheck()
        if one_row_each(sample.records)["member"].sum() < 2 * SMALLEST_GROUP:
            return DriftCheck(placebo, None, [*drift, kinds.UncheckedDrift("", "too-few-members")])
        rehearsal = _rehearse(runner, direct.target, sample)
        return DriftCheck(placebo, rehearsal, [*drift], compared.remembers)
    except CannotRefit as error:
        unchecked = kinds.UncheckedDrift(error.problem, error.fault)
        return DriftCheck(placebo, None, [*drift, unchecked])


def _placebo(runner: AttackRunner, direct: Measured) -> Placebo | None:
    together = _with_copies_together(direct.target, direct.sample)
    return controls.placebo(runner, direct.target, direct.references, together)


def _rehearse(runner: AttackRunner, target: TrainedTarget, sample: Sample) -> Measured:
    together = _with_copies_together(target, sample)
    found = controls.rehearse(runner, target, together)
    concerns: list[Concern] = [] if together is sample else [kinds.CopiedMembers()]
    return Measured(
        found.evidence, found.members, found.target, found.references, found.share, concerns
    )


def _rehearse_alone(runner: AttackRunner, target: TrainedTarget, sample: Sample) -> Measured:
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
