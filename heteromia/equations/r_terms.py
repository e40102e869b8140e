"""The names that R gives to a model's coefficients, as terms in a table's columns.

R joins a factor's name to its level without a mark, as in sexM. So only the table can tell what a
name means, and one that could mean two things is refused.
"""

import re
from collections.abc import Iterator
from functools import cache

import pandas as pd

from heteromia.equations.terms import Factor, Term
from heteromia.errors import InputError
from heteromia.names import quoted

_AS_FACTORS = "{}", "factor({})", "as.factor({})"


class TermReader:
    def __init__(self, members: pd.DataFrame) -> None:
        self._members = members
        self._levels = cache(self._levels_of)

    def term(self, name: str) -> Term:
        readings = {*self._readings(name)}
        if len(readings) > 1:
            raise InputError(
                f"its term {quoted(name)} can be read from the columns in more than one way. "
                "Rename one of those columns, and fit again."
            )
        if not readings:
            raise InputError(
                f"its term {quoted(name)} is not a column of numbers, a level of a column, or an "
                "interaction of such. Make a spline or another function into columns of the "
                "table, and fit again."
            )
        return readings.pop()

    def _readings(self, name: str) -> Iterator[Term]:
        """A colon marks an interaction, or is part of a level."""
        yield from ((factor,) for factor in self._factors(name))
        for colon in re.finditer(":", name):
            for first in self._factors(name[: colon.start()]):
                yield from ((first, *rest) for rest in self._readings(name[colon.end() :]))

    def _factors(self, name: str) -> Iterator[Factor]:
        for column, values in self._members.items():
            # read.csv turns what a name may not have into dots.
            syntactic = re.sub(r"^(?=[\d_])", "X", re.sub(r"[^\w.]", ".", column))
            spellings, is_number = {column, f"`{column}`", syntactic}, values.dtype.kind in "iuf"
            if name in spellings and is_number:
                yield Factor(column)
            for start in (form.format(each) for form in _AS_FACTORS for each in spellings):
                is_a_column = name in self._members and is_number
                if name.startswith(start) and not is_a_column:
                    level = self._levels(column).get(name.removeprefix(start))
                    yield from () if level is None else [Factor(column, "level", level)]

    def _levels_of(self, column: str) -> dict[str, object]:
        """By the text that R gives each."""
        values = self._members[column].dropna().drop_duplicates().tolist()
        return {_as_r_shows(value): value for value in values} | {str(v): v for v in values}


def _as_r_shows(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else str(value)
