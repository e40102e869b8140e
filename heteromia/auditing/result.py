"""What an audit returns."""

from pathlib import Path

from heteromia.arrays import Mask
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.report.audit_report import write_audit
from heteromia.runtime.folders import require_empty
from heteromia.runtime.limits import SMALLEST_GROUP


class Audit(Assessment):
    def write_report(self, folder: str | Path) -> Path:
        """Write report.html, audit.json and scores.csv into a new or empty folder."""
        return write_audit(self, require_empty(folder))

    def __repr__(self) -> str:
        shown = self.table[["attack", "auc", "accuracy", "tpr_at_1pct_fpr"]].round(3)
        return "\n".join([shown.to_string(index=False), repr(self.verdict), *self.warnings])


def check_sizes(is_member: Mask) -> None:
    if min(is_member.sum(), (~is_member).sum()) < SMALLEST_GROUP:
        raise InputError(
            f"An audit needs at least {SMALLEST_GROUP} members and {SMALLEST_GROUP} non-members; "
            f"there are {is_member.sum()} and {(~is_member).sum()}."
        )
