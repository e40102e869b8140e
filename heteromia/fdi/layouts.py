"""What a table's columns are to an inferability analysis: user, feature, weight, or unused."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from heteromia.datasets.columns import are_times, why_left_out
from heteromia.datasets.joined import Joined
from heteromia.errors import InputError
from heteromia.names import ID_NAME, fold, listed, quoted

_USER_NAMES = ("user", "user_id", "userid", "id")
_PERSON_NAMES = ("person", "patient", "subject", "customer", "name")
_WEIGHT_NAMES = ("weight", "value", "count", "rating", "score", "amount", "quantity", "n")
_INDEX_NAMES = ("unnamed:0", "index", "level_0", "")
_JUDGED_ROWS = 2_000


@dataclass(frozen=True)
class Layout:
    user: str | None
    features: list[str]
    """The columns of a wide table, or the one that names the features of a long one."""
    is_long: bool = False
    weight: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        user, weight = (quoted(name) if name else None for name in (self.user, self.weight))
        notes = [
            f"Read as a long table: user {user}, feature {quoted(self.features[0])}, weight "
            f"{weight or 'none'}."
            if self.is_long
            else f"Read as a wide table, with users named by {user or 'their row'}."
        ]
        if self.left_out:
            columns = (f"{quoted(name)} ({why})" for name, why in self.left_out.items())
            notes.append(
                f"Left out: {listed(columns, most=30)}. Someone who knows these can pick out more "
                "users; to count one, give it with --include."
            )
        return notes


def find_layout(
    table: Joined, layout: str, drop: Collection[str], include: Collection[str]
) -> Layout:
    cells = table.sheets[0].cells
    left_out = dict.fromkeys(drop, "dropped on request")
    names = [name for name in table.names if name not in drop]
    if names and names[0] not in include and _starts_with_saved_index(table, names, layout):
        left_out[names.pop(0)] = "a saved index"
    if not names:
        raise InputError("the table has no feature column.")
    named = {fold(name): name for name in names}
    user = next((named[key] for key in _USER_NAMES if key in named), None)
    user = user or (names[0] if ID_NAME.search(names[0]) else None)
    if (
        layout == "auto"
        and "feature" not in named
        and not cells[user or names[0]].duplicated().any()
    ):
        layout = "wide"
    if layout != "wide":
        long = _long(table, names, user, include)
        is_narrow = len(names) in (2, 3) or (user and "not needed" not in long.left_out.values())
        if layout == "long" or "feature" in named or (user and (is_narrow or "item" in named)):
            return replace(long, left_out=left_out | long.left_out)
        if is_narrow:
            raise InputError(
                "it could be a long table (user, feature, weight) or a wide one (a row for each "
                "user). Say which with --layout."
            )
    first = table.cells(names[0], is_name=True)
    if user is None and first.text.is_unique and first.stray.all() and names[0] not in include:
        user = names[0]
    judged = (name for name in names if name != user and name not in include)
    reasons = {name: why_left_out(table.cells(name, is_name=True)) for name in judged}
    left_out |= {name: why for name, why in reasons.items() if why not in ("", "empty")}
    return Layout(user, [n for n in names if n != user and n not in left_out], left_out=left_out)


def _starts_with_saved_index(table: Joined, names: list[str], layout: str) -> bool:
    """Row numbers are not the users where another column is."""
    if len(names) < 3 or fold(names[0]) not in _INDEX_NAMES:
        return False
    has_user = (
        any(fold(name) in (*_USER_NAMES, "feature") for name in names)
        or ID_NAME.search(names[1])
        or fold(names[1]) in _PERSON_NAMES
    )
    return (
        bool(has_user or layout == "long") and not table.cells(names[0], is_name=True).stray.any()
    )


def _long(table: Joined, names: list[str], user: str | None, include: Collection[str]) -> Layout:
    user = user or next((name for name in names if fold(name) != "feature"), names[0])
    others = [name for name in names if name != user]
    if not others:
        raise InputError("a long table needs a user column and a feature column.")
    sheet = table.sheets[0]
    sample = Joined(table.sources, [replace(sheet, cells=sheet.cells.head(_JUDGED_ROWS))])
    weighty = [name for name in others if fold(name) in _WEIGHT_NAMES]
    odd = {
        n: _no_weight(sample, n, n == others[0])
        for n in others[:20]
        if n not in (*weighty, *include)
    }
    plain = [name for name in others if odd.get(name) != "date" and name not in weighty]
    feature = next((name for name in others if fold(name) == "feature"), [*plain, *others][0])
    weights = [name for name in others if name != feature and not odd.get(name)]
    if len(weights) > 1:
        weights = [name for name in weights if name in include] or weighty
    weight = next((name for name in weights if name != feature), None)
    unused = {
        name: odd.get(name) or "not needed" for name in others if name not in (feature, weight)
    }
    return Layout(user, [feature], True, weight, unused)


def _no_weight(sample: Joined, name: str, may_be_codes: bool) -> str:
    cells = sample.cells(name, is_name=True)
    numbers = cells.numbers.dropna().to_numpy()
    if "stamp" in fold(name) or (len(numbers) and not may_be_codes and are_times(numbers)):
        return "date"
    return "identifier" if ID_NAME.search(name) else why_left_out(cells)
