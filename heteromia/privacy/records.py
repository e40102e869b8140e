"""The members' records, with every cell read on its own.

No row may change how another is read, or raise an error. So a column has no type here: each of its
cells is a number, a name, both or neither, and the noisy survey says what the column is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heteromia.arrays import Floats, Mask

Name = str | float
"""A value as a category or a class."""
_LARGEST = 1e300


@dataclass(frozen=True)
class Cells:
    numbers: Floats
    """NaN where a cell is no number."""
    names: NDArray[Any]
    """None where a cell is no `Name`."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Of a column in memory. In one of pandas' category type, numbers are names too."""
        if column.dtype.kind in "iufb":
            numbers = _tidy(column.to_numpy(float, na_value=np.nan))
            return cls(numbers, np.full(len(column), None))
        values = column.to_numpy(object)
        texts = np.array([str(each) if isinstance(each, str) else None for each in values], object)
        cells = cls(_tidy(np.array([*map(_number, values)], float)), texts)
        if column.dtype == "category":
            return cls(np.full(len(column), np.nan), cells.as_label().names)
        return cells

    @classmethod
    def read(cls, numbers: Floats, texts: pd.Series) -> Self:
        """Of a file's column, where a cell that spells a number is that text too."""
        return cls(_tidy(numbers), texts.to_numpy(object, na_value=None))

    def as_label(self) -> Self:
        """A class is known by its number, if it has one: 1 and 1.0 are the same."""
        names = np.where(np.isnan(self.numbers), self.names, self.numbers.astype(object))
        return type(self)(self.numbers, names)

    @property
    def are_filled(self) -> Mask:
        return np.asarray(~np.isnan(self.numbers) | pd.notna(self.names))

    def take(self, rows: Any) -> Self:
        return type(self)(self.numbers[rows], self.names[rows])


@dataclass(frozen=True)
class Records:
    columns: Mapping[str, Cells]
    label: Cells
    persons: NDArray[Any] | None = None
    """Each row's id, as text, or None. Without any, each row is a person."""

    def take(self, rows: Any) -> Self:
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        persons = None if self.persons is None else self.persons[rows]
        return type(self)(columns, self.label.take(rows), persons)


def _number(value: Any) -> float:
    is_number: bool = isinstance(value, Real | np.bool_)
    return float(value) if is_number and -_LARGEST < value < _LARGEST else np.nan


def _tidy(numbers: Floats) -> Floats:
    """Infinity is a gap. -0 is 0, or a class would be spelt as its first member's is."""
    return np.where(np.abs(numbers) < _LARGEST, numbers + 0.0, np.nan)
