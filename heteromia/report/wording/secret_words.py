"""What is said of secret columns."""

from collections.abc import Sequence

from heteromia.datasets.groupings import MISSING
from heteromia.evaluation.concerns import SecretNearLimit, SecretOverLimit
from heteromia.evaluation.secrets import KNOWN, SecretRow
from heteromia.names import listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Table
from heteromia.report.wording.group_names import UNNAMED
from heteromia.runtime.limits import SMALLEST_GROUP

_FROM = {"answers": "its answers", "file": "its file"}


def reason(blocker: SecretNearLimit) -> str:
    does = "gives" if isinstance(blocker, SecretOverLimit) else "may give"
    verb = does if blocker.observer == "file" else does.removesuffix("s")
    return f"{_FROM[blocker.observer]} {verb} away who has {_having(blocker)}"


def _having(blocker: SecretNearLimit) -> str:
    if blocker.value == MISSING:
        return f"no value for {quoted(blocker.column)}"
    return f"the value {quoted(str(blocker.value))} of {quoted(blocker.column)}"


def _counts(blocker: SecretNearLimit, rows: Sequence[SecretRow]) -> tuple[str, str]:
    """Of 100 members who have it, how many are found with the model, and without."""
    key = blocker.column, blocker.value, blocker.observer
    row = next(row for row in rows if (row.column, row.value, row.observer) == key)
    return f"{100 * row.found:.0f}", f"{100 * row.found_no_model:.0f}"


def given_away(blocker: SecretOverLimit, rows: Sequence[SecretRow]) -> str:
    with_model, without = _counts(blocker, rows)
    held = "the file" if blocker.observer == "file" else "the model's answers"
    return (
        f"Someone with {held} and the rest of a member's record can find {with_model} in 100 of "
        f"the members who have {_having(blocker)}, against {without} without the model."
    )


def yes(blocker: SecretOverLimit, rows: Sequence[SecretRow]) -> str:
    with_model, without = _counts(blocker, rows)
    return (
        f"Given away: who has {_having(blocker)} ({with_model} in 100 are found, and {without} "
        "without the model)."
    )


def no(rows: Sequence[SecretRow]) -> str:
    columns = listed(map(quoted, dict.fromkeys(row.column for row in rows)))
    return f"Not given away beyond the limit: {columns}.{left_out(rows)}"


def left_out(rows: Sequence[SecretRow]) -> str:
    text = ""
    if known := _values([row for row in rows if row.is_tested and not row.counts]):
        text += f" Known from the rest of a record even without the model: {known}."
    if rare := _values([row for row in rows if row.members < SMALLEST_GROUP]):
        text += f" Too rare to test: {rare}."
    return text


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
