"""How a table is read for an inferability analysis, and which of its columns are left out."""

from collections.abc import Collection
from dataclasses import dataclass, field

from heteromia.datasets.columns import LeftOut, doubt_about, why_left_out
from heteromia.datasets.joined import Joined
from heteromia.errors import InputError
from heteromia.fdi.roles import SAVED_INDEX, Candidates, Roles
from heteromia.names import listed, quoted
from heteromia.voice import option

_NOT_NEEDED = "not needed"


@dataclass(frozen=True)
class Layout:
    roles: Roles
    features: list[str]
    """The columns of a wide table. In a long one, their values together name a row's feature."""
    left_out: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def is_long(self) -> bool:
        return self.roles.feature is not None

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.left_out:
            columns = (f"{quoted(name)} ({why})" for name, why in self.left_out.items())
            notes.append(
                f"Left out: {listed(columns, most=30)}. Someone who knows these can pick out more "
                f"users; to count one, give it with {option('--include')}."
            )
        if self.is_long and not self.roles.weight and _NOT_NEEDED in self.left_out.values():
            notes.append(
                f"If one of those is a weight, such as a count, name it with {option('--weight')}."
            )
        return notes + [
            f"Warning: column {quoted(name)} is likely {doubt}, which alone makes users unique. "
            f"Unless an adversary knows it, leave it out with {option('--drop')}."
            for name, doubt in list(self.doubts.items())[:30]
        ]


def find_layout(
    table: Joined, layout: str, drop: Collection[str], include: Collection[str], given: Roles
) -> Layout:
    _check_given(given, layout, drop)
    candidates = Candidates(table, drop, include)
    roles = candidates.settle(layout, given)
    left_out: dict[str, str] = dict.fromkeys(drop, LeftOut.DROPPED)
    others = [name for name in table.names if name not in (*drop, *vars(roles).values())]
    doubts = {}
    for name in (name for name in others if name not in include):
        if name in candidates.saved_indexes:
            left_out[name] = SAVED_INDEX
        elif roles.feature:
            left_out[name] = LeftOut.DATE if candidates.is_date(name) else _NOT_NEEDED
        else:
            column = table.cells(name, is_name=True)
            if (why := why_left_out(column)) not in ("", LeftOut.EMPTY):
                left_out[name] = why
            elif doubt := doubt_about(column.numbers):
                doubts[name] = doubt
    features = [name for name in others if name not in left_out]
    if roles.feature:
        features = [roles.feature, *sorted(features)]
    return Layout(roles, features, left_out, doubts)


def _check_given(given: Roles, layout: str, drop: Collection[str]) -> None:
    chosen = [name for name in vars(given).values() if name]
    if twice := [name for name in chosen if chosen.count(name) > 1 or name in drop]:
        raise InputError(
            f"column {quoted(twice[0])} is given for two of {option('--user')}, "
            f"{option('--feature')}, {option('--weight')} and {option('--drop')}."
        )
    if layout == "wide" and (given.feature or given.weight):
        raise InputError(
            f"{option('--feature')} and {option('--weight')} are for a long table, and "
            f"{option('--layout')} says wide."
        )
