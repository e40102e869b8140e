"""Which column holds the users, the features and their weights, if only one reading is possible.

A wrong choice gives a plausible rate. So a column gets a role only from the user, from a name that
states the role, or by being the only one left. Its position never counts. Anything else is a
question to the user.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from heteromia.datasets.columns import LeftOut, are_seconds, present, why_left_out
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person, repeats
from heteromia.errors import InputError
from heteromia.names import ID_NAME, fold, listed, quoted
from heteromia.voice import option

_STATES_A_PERSON = re.compile(
    r"(?i)(user|person|patient|participant|respondent|student|customer|client|member)"
    r"([\W_]*(id|no|nr|nbr|number|name))?|subject[\W_]*id|mrn"
)
_FEATURE_NAMES = ("feature", "item", "feature_id", "item_id", "itemid")
_WEIGHT_NAMES = ("weight", "value", "count", "rating", "score", "amount", "quantity", "n")
_INDEX_NAMES = ("unnamed:0", "index", "level_0", "")
_JUDGED_ROWS = 2_000
SAVED_INDEX = "a saved index"


@dataclass(frozen=True)
class Roles:
    """A table without a `feature` is wide, and one without a `user` has a user in each row."""

    user: str | None = None
    feature: str | None = None
    weight: str | None = None


class Candidates:
    """The columns of a table that may have a role."""

    def __init__(self, table: Joined, drop: Collection[str], include: Collection[str]) -> None:
        self._table, self._cells, self._include = table, table.sheets[0].cells, include
        self._kept = [name for name in table.names if name not in drop]

    @cached_property
    def saved_indexes(self) -> list[str]:
        return [
            name
            for name in self._kept
            if fold(name) in _INDEX_NAMES
            and name not in self._include
            and len(self._kept) > 2
            and not self._table.cells(name, is_name=True).stray.any()
            and self._cells[name].is_unique
        ]

    def settle(self, layout: str, given: Roles) -> Roles:
        """Complete the roles that were given, or raise an `InputError` that asks for them."""
        taken = (given.user, given.feature, given.weight, *self.saved_indexes)
        free = [name for name in self._kept if name not in taken]
        if layout == "wide":
            return Roles(given.user or self._names_of_rows(free))
        rest = [name for name in free if fold(name) != "feature"]
        has_feature = bool(given.feature) or rest != free
        is_long = layout == "long" or has_feature or bool(given.weight)
        user = given.user or self._stated_person(free)
        if user is None and has_feature and len(rest) == 1 and not self.is_date(rest[0]):
            user = rest[0]
        if user is None:
            if is_long or any(map(self._could_hold_persons, free)):
                raise self._question("which column says whose row it is", may_be_wide=not is_long)
            return Roles(self._names_of_rows(free))
        if not is_long and self._cells[user].is_unique:
            return Roles(user)
        others = [name for name in free if name != user]
        return self._long(replace(given, user=user), given, others)

    def _stated_person(self, names: list[str]) -> str | None:
        stated = [name for name in names if _STATES_A_PERSON.fullmatch(name.strip())]
        # A `student` with two values is an answer to a question.
        stated = [n for n in stated if fold(n) == "user" or self._cells[n].nunique() > 2]
        rivals = [name for name in names if name in stated or self._repeats_like_a_person(name)]
        if len(rivals) > 1 and not all(self._cells[name].is_unique for name in rivals):
            return None
        return min(stated, key=lambda name: (fold(name) != "user", name), default=None)

    def _repeats_like_a_person(self, name: str) -> bool:
        return is_named_like_person(name) and bool(
            repeats(present(self._table.cells(name, is_name=True)))
        )

    def _could_hold_persons(self, name: str) -> bool:
        """Whatever its name: an age and a patient's number look alike."""
        column = self._table.cells(name, is_name=True)
        values = present(column).dropna()
        is_measurement = not column.stray.any() and (column.numbers % 1 > 0).any()
        return 2 < values.nunique() < len(values) and not is_measurement

    def _names_of_rows(self, names: list[str]) -> str | None:
        """Of a wide table. The column labels its users, and matches them to a second table's."""
        unique = [n for n in names if n not in self._include and self._cells[n].is_unique]
        if person := self._stated_person(unique):
            return person
        identifiers = [
            name
            for name in unique
            if ID_NAME.search(name)
            or is_named_like_person(name)
            or (self._table.cells(name, is_name=True).stray.all() and not self.is_date(name))
        ]
        return identifiers[0] if len(identifiers) == 1 else None

    def _long(self, roles: Roles, given: Roles, others: list[str]) -> Roles:
        if not (others or roles.feature):
            raise InputError("a long table needs a user column and a feature column.")
        open_columns = [name for name in others if self._is_open(name)]
        named = [name for name in others if fold(name) in _FEATURE_NAMES]
        choices = [roles.feature] if roles.feature else named or open_columns or others
        is_doubtful = not (roles.feature or named) and len(others) > 1 and self.is_date(choices[0])
        if len(choices) > 1 or is_doubtful:
            raise self._question("which column holds the features")
        (feature,) = choices
        open_columns = [name for name in open_columns if name != feature and not self.is_date(name)]
        weights = [name for name in open_columns if fold(name) in _WEIGHT_NAMES]
        weights = [roles.weight] if roles.weight else weights
        if len(weights) > 1:
            raise self._question("which column holds the weights")
        unexplained = [name for name in open_columns if name not in weights]
        if unexplained and not (given.user and given.feature):
            raise self._question(f"what {quoted(unexplained[0])} is")
        return Roles(roles.user, feature, weights[0] if weights else None)

    def _is_open(self, name: str) -> bool:
        """Whether it could have a role in a long table. A row's own id has none."""
        column = self._cells[name]
        is_row_id = bool(ID_NAME.search(name)) and column.is_unique
        is_empty = (column.isna() | (column == "")).all()
        return not (is_row_id or is_empty or name in self._include)

    def is_date(self, name: str) -> bool:
        sheet = self._table.sheets[0]
        first_rows = replace(sheet, cells=sheet.cells.head(_JUDGED_ROWS))
        column = Joined(self._table.sources, [first_rows]).cells(name, is_name=True)
        numbers = column.numbers.dropna().to_numpy()
        return (len(numbers) > 0 and are_seconds(numbers)) or why_left_out(column) == LeftOut.DATE

    def _question(self, unknown: str, may_be_wide: bool = False) -> InputError:
        columns = (f"{quoted(n)} ({self._cells[n].nunique():,} values)" for n in self._kept[:40])
        more = f" and {len(self._kept) - 40:,} more" if len(self._kept) > 40 else ""
        user, feature, weight, layout = map(option, ("--user", "--feature", "--weight", "--layout"))
        events = f"name its columns with {user} and {feature}, and any weight with {weight}"
        cure = (
            f"If each row is an event, {events}. If each row is another user, set {layout} to wide."
            if may_be_wide
            else f"To settle it, {events}."
        )
        return InputError(
            f"it can be read in several ways, as it does not show {unknown}. {cure} Its "
            f"{len(self._cells):,} rows have the columns {listed(columns, most=40)}{more}."
        )
