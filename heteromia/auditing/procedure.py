"""The steps of a model's audit: attack it, check the non-members for drift, rehearse, decide."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heteromia.auditing import asking, controls, sentences, shift
from heteromia.auditing.bench import Bench, CannotRefit
from heteromia.auditing.examined import examined
from heteromia.auditing.inputs import Sample
from heteromia.auditing.result import READ_WARNINGS, Audit, against_non_members, in_order
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Placebo
from heteromia.evaluation.decision import FEWEST_REFERENCES, has_strong_attack
from heteromia.evaluation.evidence import Evidence, one_row_each
from heteromia.evaluation.resemblance import resemblance
from heteromia.evaluation.risk import RiskRow, Risks
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.runtime.pool import LocalPool

_FEW_REFERENCES = 8


def audit_sample(
    estimator: Any,
    given: Sample,
    settings: AuditSettings,
    cautions: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Audit:
    """`cautions` and `notes` are those from reading the input."""
    outputs = asking.outputs_of(estimator, given, has_train=bool(settings.train))
    if given.is_member.all() and not settings.reference_models:
        raise InputError(
            "Without non-members an audit refits the model, which 0 reference models forbids. "
            "Give one or the other."
        )
    sample = given.shuffled(settings.seed)  # so that position says nothing about membership
    with LocalPool(settings.workers) as pool:
        bench = Bench(estimator, outputs, settings, pool)
        steps = _Steps(bench, asking.target_of(estimator, outputs, sample), sample, cautions, notes)
        if sample.is_member.all():
            steps.rehearse()
        else:
            steps.attack()
            if settings.reference_models:
                steps.check_for_drift()
    return steps.conclude()


class _Steps:
    def __init__(
        self,
        bench: Bench,
        target: TrainedTarget,
        sample: Sample,
        cautions: Sequence[str],
        notes: Sequence[str],
    ) -> None:
        self.bench, self.target, self.sample = bench, target, sample
        self.records, self.is_regression = sample.records.copy(), target.is_regression
        self.cautions, self.notes = list(cautions), list(notes)
        self.warnings: list[str] = []
        self.to_refit = sample
        """For the controls. A row with a copy on the other side would hide its own leak."""
        copies = (
            None if "person" in sample.records else shift.copied_members(target, sample.is_member)
        )
        if copies is not None:
            self.to_refit = replace(sample, records=sample.records.assign(person=copies))
        self.measured: Evidence | None = None
        self.placebo: Placebo | None = None
        self.rehearsal: Evidence | None = None
        # These are about the basis, so a rehearsal replaces them.
        self.references: References | None = None
        self.risk_counts: list[RiskRow] = []
        self.assumption, self.unlike, self.is_confounded = "", "", False
        self.bars: list[str] = []

    def attack(self) -> None:
        target, sample = self.target, self.sample
        found = shift.differences(target, sample.records)
        self.warnings, self.bars = [*found.warnings], [*found.bars]
        self.is_confounded = bool(found.warnings)
        self.notes.append(sentences.utility(self.bench.estimator, target, sample.is_member))
        self._use(self.bench.references(sample, sample.member_share), target, sample, None)
        scores = self.bench.attack(target, self.references, sample)
        self.records = self.records.assign(**scores)
        records = self.records.sort_index()
        self.measured = against_non_members(
            records, [*scores], sample.groupings, self.is_regression
        )

    def check_for_drift(self) -> None:
        """If the check cannot be made, the numbers stand, and cannot pass."""
        assert self.measured
        try:
            if self.measured.verdict.leaks is not None:
                given = self.bench, self.target, self.references, self.to_refit
                self.placebo = controls.placebo(*given)
            if not self.placebo or self.placebo.drifted:
                self._turn_to_rehearsal()
        except CannotRefit as error:
            self.warnings.append(f"Refitting on a part of the members failed. {error}")
            self.bars.append("drift could not be ruled out")
            self.is_confounded |= bool(self.placebo)

    def _turn_to_rehearsal(self) -> None:
        """A refit that knows the members already alarms the placebo too, and rehearses no leak."""
        bench, sample = self.bench, self.sample
        references = self.references or bench.trained(sample, sample.member_share, _FEW_REFERENCES)
        compared = resemblance(self.target, references, sample.is_member)
        if compared.is_frozen:
            self.placebo = None
            return
        self.warnings += [sentences.drift(self.placebo)] if self.placebo else []
        if one_row_each(sample.records)["member"].sum() < 2 * SMALLEST_GROUP:
            raise CannotRefit("There are too few of them.")
        self.rehearse()
        if compared.remembers:
            self.unlike = sentences.MAY_REMEMBER

    def rehearse(self) -> None:
        found = controls.rehearse(self.bench, self.target, self.to_refit)
        self.warnings += [sentences.COPIES] * (self.to_refit is not self.sample)
        if not self.measured:
            scores = self.bench.attack(found.target, found.references, found.members)
            self.records = self.records.assign(**scores)
        self.rehearsal, self.is_confounded, self.bars = found.evidence, False, []
        self._use(found.references, found.target, found.members, found.share)

    def _use(
        self,
        references: References | None,
        target: TrainedTarget,
        sample: Sample,
        rehearsed_share: float | None,
    ) -> None:
        """Take these references as the basis's: for resemblance, risk and what is assumed."""
        settings, self.references = self.bench.settings, references
        share = rehearsed_share or sample.member_share
        self.assumption = sentences.assumption(references, share, settings.seed)
        if references is None:
            return
        compared = resemblance(target, references, sample.is_member)
        self.unlike = ""
        if compared.is_unlike:
            self.unlike = sentences.unlike(compared, references, sample, bool(settings.train))
        risks = Risks.of(target, references)
        self.records.loc[sample.records.index, "risk"] = risks.values
        if settings.reference_models >= FEWEST_REFERENCES:
            self.risk_counts = risks.take(np.flatnonzero(sample.is_member)).counts()

    def conclude(self) -> Audit:
        bench, shown, basis = self.bench, self.measured or self.rehearsal, self.rehearsal
        assert shown
        unlike, names = [self.unlike] if self.unlike else [], [a.name for a in bench.attacks]
        found = Audit(
            table=shown.table,
            records=in_order(self.records),
            verdict=(basis or shown).verdict,
            warnings=[*self.cautions, *self.warnings, *unlike, *bench.failure_warnings],
            notes=[*self.notes, self.assumption],
            examined=examined(bench.estimator, self.target, self.sample, bench.settings),
            measured=self.measured,
            rehearsal=self.rehearsal,
            placebo=self.placebo,
            risk_counts=self.risk_counts,
            tracebacks=bench.tracebacks,
            is_weak=bool(unlike) or not has_strong_attack(names, bench.settings.reference_models),
            is_confounded=self.is_confounded or bool(self.cautions),
        )
        bars = ["the refitted models do not resemble this one"] * bool(unlike) + self.bars
        bars += [READ_WARNINGS] * bool(self.cautions) + ["an attack failed"] * bool(bench.failures)
        return found.concluded(bench.settings.limit, bars, is_doubted=bool(unlike))
