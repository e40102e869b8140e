"""What an audit returns."""

from pathlib import Path

import pandas as pd

from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment, one_row_each
from heteromia.names import counted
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


def check_sides(records: pd.DataFrame) -> None:
    if "person" in records and (both := (records.groupby("person")["member"].nunique() > 1).sum()):
        raise InputError(
            f"{counted(both, 'person')} {'is' if both == 1 else 'are'} among both the members and "
            "the non-members. Whoever has a row in the training set is a member: take their other "
            "rows out of the non-members."
        )
    is_member = one_row_each(records)["member"]
    if min(is_member.sum(), (~is_member).sum()) < SMALLEST_GROUP:
        raise InputError(
            f"An audit needs at least {SMALLEST_GROUP} members and {SMALLEST_GROUP} non-members; "
            f"there are {is_member.sum()} and {(~is_member).sum()}"
            f"{', counting people' * ('person' in records)}."
        )
