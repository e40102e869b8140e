"""What an audit learns from a model's file before its attacks: its account, and its totals."""

from dataclasses import dataclass, replace
from typing import Any

from threadpoolctl import threadpool_limits

from heteromia.adapters.protocol import Adapter
from heteromia.auditing.checks.members import wrong_members
from heteromia.auditing.records import groupings_of
from heteromia.auditing.settings import AuditSettings
from heteromia.evaluation.assessment import FileFindings
from heteromia.evaluation.concerns import Concern, WrongMembers
from heteromia.evaluation.evidence import one_row_each
from heteromia.evaluation.sample import Sample
from heteromia.inspection.procedure import Account, Inspector
from heteromia.inspection.remakes import Remakes
from heteromia.inspection.totals.trees import ensembles_of, equations_of
from heteromia.models.estimators import Refits, quietly, take
from heteromia.models.outputs import Classes, Outputs
from heteromia.models.totals import Totals
from heteromia.runtime.progress import announce


@dataclass(frozen=True)
class FileCheck:
    account: Account
    inspector: Inspector
    remakes: Remakes

    @property
    def totals(self) -> Totals | None:
        return self.inspector.totals.totals

    def findings(self, was_attacked: bool) -> FileFindings:
        """With what its numbers can give away about each class and site."""
        sample = self.remakes.sample
        is_regression = not isinstance(self.remakes.refits.outputs, Classes)
        groupings = groupings_of(sample.records, sample.groupings, is_regression)
        is_member = one_row_each(sample.records)["member"].to_numpy()
        return self.inspector.counted(self.account.findings, groupings, is_member, was_attacked)

    def trees_totals_for(self, X: Any, y: Any) -> tuple[Totals, bool]:
        """Its trees' totals as equations in other rows; and whether those are all of them."""
        refits, like = self.remakes.refits, self.inspector.like
        ensembles = ensembles_of(self.remakes.model, X, like)
        trained = take(refits.outcomes, self.remakes.members)
        systems, checks = equations_of(ensembles, replace(refits, labels=y).outcomes, trained)
        return Totals(systems, listed=0), bool(checks) and all(each.holds for each in checks)


def remakes_of(
    model: Adapter, outputs: Outputs, sample: Sample, settings: AuditSettings
) -> Remakes:
    refits = Refits(model, sample.features, sample.labels, outputs, settings.train)
    return Remakes(model, refits, sample, settings.seed, is_allowed=bool(settings.reference_models))


def check_model(
    remakes: Remakes, settings: AuditSettings, content: bytes | None = None
) -> tuple[FileCheck | None, list[Concern]]:
    """Its file, if that is shared; and what is wrong with the file, or with its list of members."""
    announce("Holding the model against refits")
    inspector, has_file = Inspector(remakes, content), settings.sharing == "file"
    with quietly(), threadpool_limits(1):  # on such small matrices, more threads only wait
        doubts = wrong_members(remakes, inspector, has_file)
        if not has_file:
            return None, [*doubts]
        announce("Accounting for the model's file")
        account = inspector.account(settings.min_count, bool(doubts) or remakes.are_rough)
    return FileCheck(account, inspector, remakes), [*account.concerns, *doubts]


def faults_beside_the_list(remakes: Remakes) -> list[WrongMembers]:
    """Trees that count just these members, but do not follow from their labels.

    A file that is not shared is read for this only once the lists are in doubt.
    """
    with quietly(), threadpool_limits(1):
        doubts = wrong_members(remakes, Inspector(remakes, None), has_file=True)
    return [doubt for doubt in doubts if doubt.has_their_rows]
