"""What a table's columns are to an inferability analysis: user, feature, weight, or unused."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from heteromia.datasets.columns import LeftOut, are_seconds, doubt_about, present, why_left_out
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person, repeats
from heteromia.errors import InputError
from heteromia.names import ID_NAME, fold, listed, quoted

_USER_NAMES = ("user", "user_id", "userid", "id")
_PERSON = re.compile(r"(?i)(user|person|patient|subject|customer|client|member|name)[\W_]?(id|no)?")
_FEATURE_NAMES = ("feature", "item")
_TIME = re.compile("(?i).*stamp.*|time|year|month|week|day|hour")
_WEIGHT_NAMES = ("weight", "value", "count", "rating", "score", "amount", "quantity", "n")
_INDEX_NAMES = ("unnamed:0", "index", "level_0", "")
_VISIT = re.compile(
    r"(?i)(admission|hadm|visit|encounter|episode|(icu)?stay|session|order|invoice|claim)"
    r"([\W_]*occurrence)?[\W_]*(id|no|nr|num|number|key)?|event[\W_]*id"
)
_CODE = re.compile(r"(?i)(code|icd\d*|snomed|loinc|ndc|atc|diagnosis|concept)([\W_]*id)?$")
_NOT_NEEDED = "not needed"
_MAY_BE_THE_FEATURE = (_NOT_NEEDED, LeftOut.IDENTIFIER, LeftOut.MIXED, LeftOut.FREE_TEXT)
_JUDGED_ROWS = 2_000


@dataclass(frozen=True)
class Named:
    """The columns that the user has named. Any that is None is found by its name."""

    user: str | None = None
    feature: str | None = None
    weight: str | None = None


@dataclass(frozen=True)
class Layout:
    user: str | None
    features: list[str]
    """The columns of a wide table, or the one that names the features of a long one."""
    is_long: bool = False
    weight: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)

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
        if self.is_long and not weight and _NOT_NEEDED in self.left_out.values():
            notes.append("If one of those is a weight, such as a count, name it with --weight.")
        return notes + [
            f"Warning: column {quoted(name)} is likely {doubt}, which alone makes users unique. "
            "Unless an adversary knows it, leave it out with --drop."
            for name, doubt in list(self.doubts.items())[:30]
        ]


def find_layout(
    table: Joined, layout: str, drop: Collection[str], include: Collection[str], given: Named
) -> Layout:
    cells, chosen = table.sheets[0].cells, _checked(given, layout, drop)
    may_be_events = layout == "auto"
    layout = "long" if given.feature or given.weight else layout
    left_out: dict[str, str] = dict.fromkeys(drop, LeftOut.DROPPED)
    names = [name for name in table.names if name not in drop]
    may_be_index = len(names) > 2 and names[0] not in (*include, *chosen)
    if may_be_index and _starts_with_row_ids(table, names, layout):
        left_out[names.pop(0)] = "a saved index"
    if not names:
        raise InputError("the table has no feature column.")
    named = {fold(name): name for name in names}
    user = given.user or _user_by_name(table, [name for name in names if name not in chosen])
    if (
        layout == "auto"
        and "feature" not in named
        and not cells[user or names[0]].duplicated().any()
    ):
        layout = "wide"
    if layout != "wide":
        long = _long(table, names, replace(given, user=user), include)
        is_narrow = len(names) in (2, 3) or (user and _NOT_NEEDED not in long.left_out.values())
        if layout == "long" or "feature" in named or (user and (is_narrow or "item" in named)):
            _check_feature_is_plain(long, given, include)
            return replace(long, left_out=left_out | long.left_out)
        if is_narrow:
            raise InputError(
                "it could be a long table (user, feature, weight) or a wide one (a row for each "
                "user). Name a long one's columns with --user and --feature, or say which with "
                "--layout."
            )
    if user is None and may_be_events:
        _check_rows_are_users(table, names)
    first = table.cells(names[0], is_name=True)
    if user is None and first.text.is_unique and first.stray.all() and names[0] not in include:
        user = names[0]
    doubts = {}
    for name in (name for name in names if name != user and name not in include):
        column = table.cells(name, is_name=True)
        if (why := why_left_out(column)) not in ("", LeftOut.EMPTY):
            left_out[name] = why
        elif doubt := doubt_about(column.numbers):
            doubts[name] = doubt
    features = [name for name in names if name != user and name not in left_out]
    return Layout(user, features, left_out=left_out, doubts=doubts)


def _checked(given: Named, layout: str, drop: Collection[str]) -> list[str]:
    chosen = [name for name in (given.user, given.feature, given.weight) if name]
    if twice := [name for name in chosen if chosen.count(name) > 1 or name in drop]:
        raise InputError(
            f"column {quoted(twice[0])} is given for two of --user, --feature, --weight and --drop."
        )
    if layout == "wide" and (given.feature or given.weight):
        raise InputError("--feature and --weight are for a long table, and --layout says wide.")
    return chosen


def _user_by_name(table: Joined, names: list[str]) -> str | None:
    named = {fold(name): name for name in names}
    if user := next((named[key] for key in _USER_NAMES if key in named), None):
        return user
    for first in names[:1]:
        is_person = _PERSON.fullmatch(first) and table.sheets[0].cells[first].nunique() > 2
        if is_person or ID_NAME.search(first):
            return first
    return None


def _check_rows_are_users(table: Joined, names: list[str]) -> None:
    """To count each of a person's rows as a user gives a rate that means nothing."""
    for name in filter(is_named_like_person, names):
        if counts := repeats(present(table.cells(name, is_name=True))):
            raise InputError(
                f"column {quoted(name)} looks like a person's id, and repeats: {counts[0]:,} rows "
                f"have {counts[1]:,} values. If each row is an event, name the columns with --user "
                "and --feature. If each row is a user, set --layout to wide."
            )


def _check_feature_is_plain(long: Layout, given: Named, include: Collection[str]) -> None:
    """With a visit beside the code, position cannot tell which is the feature, or what a weight."""
    (feature,), weight = long.features, long.weight
    if given.feature or fold(feature) in _FEATURE_NAMES or feature in include:
        return
    rivals = [name for name, why in long.left_out.items() if why in _MAY_BE_THE_FEATURE]
    if weight and weight not in (given.weight, *include) and fold(weight) not in _WEIGHT_NAMES:
        rivals.append(weight)
    is_no_weight = weight in rivals and (
        _VISIT.fullmatch(weight or "") or _CODE.search(weight or "")
    )
    has_code_beside = any(map(_CODE.search, rivals)) and not _CODE.search(feature)
    if is_no_weight or has_code_beside or (rivals and _VISIT.fullmatch(feature)):
        raise InputError(
            "it is a long table, and its column names do not show which holds the features. Name "
            "its columns with --user and --feature, and any weight with --weight."
        )


def _starts_with_row_ids(table: Joined, names: list[str], layout: str) -> bool:
    """The first column numbers rows, and another one names the users."""
    first, second = (table.sheets[0].cells[name] for name in names[:2])
    is_person = bool(_PERSON.fullmatch(names[1]))
    # A user's rows in a long table: many values, which repeat.
    may_be_long = layout != "wide" and len(names) <= 5 and not second.is_unique
    if fold(names[0]) not in _INDEX_NAMES or table.cells(names[0], is_name=True).stray.any():
        is_id = ID_NAME.search(names[0]) and not _PERSON.fullmatch(names[0]) and first.is_unique
        return bool(
            is_id and may_be_long and (layout == "long" or (is_person and second.nunique() > 2))
        )
    return bool(
        is_person
        or layout == "long"
        or ID_NAME.search(names[1])
        or any(fold(name) in (*_USER_NAMES, "feature") for name in names)
        or (may_be_long and len(names) <= 4 and "item" in map(fold, names))
    )


def _long(table: Joined, names: list[str], given: Named, include: Collection[str]) -> Layout:
    free = [name for name in names if name not in (given.feature, given.weight)]
    user = given.user or next((name for name in free if fold(name) != "feature"), names[0])
    others = [name for name in names if name not in (user, given.weight)]
    if not others:
        raise InputError("a long table needs a user column and a feature column.")
    sheet = table.sheets[0]
    sample = Joined(table.sources, [replace(sheet, cells=sheet.cells.head(_JUDGED_ROWS))])
    weighty = [name for name in others if fold(name) in _WEIGHT_NAMES]
    odd = {n: _no_weight(sample, n) for n in others[:20] if n not in (*weighty, *include)}
    named = [name for key in _FEATURE_NAMES for name in others if fold(name) == key]
    undated = [name for name in others if "stamp" not in fold(name)]
    feature = given.feature or [*named, *undated, *others][0]
    weights = [name for name in others if name != feature and not odd.get(name)]
    if len(weights) > 1 or given.feature:  # then a column of numbers may as well be a visit's
        weights = [name for name in weights if name in include] or weighty
    weight = given.weight or next((name for name in weights if name != feature), None)
    unused = {
        name: odd.get(name) or _NOT_NEEDED for name in others if name not in (feature, weight)
    }
    return Layout(user, [feature], True, weight, unused)


def _no_weight(sample: Joined, name: str) -> str:
    cells = sample.cells(name, is_name=True)
    numbers = cells.numbers.dropna().to_numpy()
    if _TIME.fullmatch(name) or (len(numbers) and are_seconds(numbers)):
        return LeftOut.DATE
    why = LeftOut.IDENTIFIER if ID_NAME.search(name) else why_left_out(cells)
    return "" if why == LeftOut.IDENTIFIER and len(numbers) and not ID_NAME.search(name) else why
