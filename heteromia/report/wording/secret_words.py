"""What is said of secret columns."""

from collections.abc import Iterator, Sequence
from math import isnan

from heteromia.evaluation.concerns import SecretNearLimit, SecretOverLimit
from heteromia.evaluation.secrets import KNOWN, SecretRow
from heteromia.names import listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Table
from heteromia.report.wording.group_names import UNNAMED
from heteromia.runtime.limits import SMALLEST_GROUP

_FROM = {"answers": "its answers", "file": "its file"}


def reason(found: SecretNearLimit) -> str:
    what = f"who has {_having(found.column, found.value)}, by {_FROM[found.observer]}"
    gain, allowed = f"a gain of {found.gain:.2f}", f"the {found.allowed:.2f} that the limit allows"
    if isinstance(found, SecretOverLimit):
        return f"it gives away {what} ({gain}, over {allowed})"
    return f"it may give away {what} ({gain}, whose interval is not all under {allowed})"


def _having(column: str, value: object) -> str:
    return f"{column} {quoted(str(value))}"


def findings(rows: Sequence[SecretRow]) -> dict[str, str]:
    """For the page to sign, by heading."""
    return {
        f"Secret {quoted(column)}": " ".join(_finding([r for r in rows if r.column == column]))
        for column in dict.fromkeys(row.column for row in rows)
    }


def _finding(rows: list[SecretRow]) -> Iterator[str]:
    if counted := [row for row in rows if row.counts]:
        worst = max(counted, key=lambda row: (round(row.gain, 6), -row.members))
        yield (
            f"Of 100 members with {_having(worst.column, worst.value)}, someone who knows the rest "
            f"of their record would find {100 * worst.found:.0f} from {_FROM[worst.observer]}, "
            f"against {100 * worst.found_no_model:.0f} without the model."
        )
        others = f"; for non-members it is {worst.auc_non_members:.2f}"
        aucs = f"That is AUC {worst.auc_members:.2f} against {worst.auc_no_model:.2f}"
        yield f"{aucs}{'' if isnan(worst.auc_non_members) else others}."
    if known := _values([row for row in rows if row.is_tested and not row.counts]):
        yield f"Known from the rest of a record without the model, and so not counted: {known}."
    if rare := _values([row for row in rows if row.members < SMALLEST_GROUP]):
        yield f"Too rare to test: {rare}."
    if not any(row.is_tested for row in rows):
        yield "So nothing about it was tested."


def _values(rows: list[SecretRow]) -> str:
    names = (
        "values that under five have" if r.value == UNNAMED else quoted(str(r.value)) for r in rows
    )
    return listed(dict.fromkeys(names), 12)


def secrets_table(rows: Sequence[SecretRow]) -> Table:
    cells = [
        {
            "Column": row.column,
            "Value": str(row.value),
            "From": _FROM[row.observer],
            "AUC, members": show.interval(vars(row), "auc_members"),
            "Non-members": show.number(row.auc_non_members),
            "No model": show.number(row.auc_no_model),
            "Gain": show.number(row.gain)
            if row.counts
            else "known"
            if row.is_tested
            else "untested",
        }
        for row in rows
    ]
    caption = (
        "How well someone who knows the rest of a record tells who has each value. The base is the "
        "higher of the non-members' AUC and that with no model, and the gain is (members − base) / "
        f"(1 − base). With a base over {KNOWN}, the value is known without this model."
    )
    return Table.of("secrets", "Secret columns", caption, cells)
