"""The members' records, with every cell read on its own.

No row may change how another is read, or raise an error. So a column has no type here: each of its
cells is a number, a name, both or neither, and the noisy survey says what the column is.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from heteromia.arrays import Floats, Mask

Name = str | float
"""A value as a category or a class."""
_LARGEST = 1e300
_MAY_BE_NUMBERS = Real, Decimal, np.bool_, str


@dataclass(frozen=True)
class Cells:
    numbers: Floats
    """NaN where a cell is no number."""
    names: NDArray[Any]
    """None where a cell is no `Name`."""

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Of a column in memory. In one of pandas' category type, every value is a name."""
        if column.dtype.kind in "iufb":
            numbers = _tidy(column.to_numpy(float, na_value=np.nan))
            return cls(numbers, np.full(len(column), None))
        # to_numpy(object) would make floats of all its whole numbers if one row had a gap.
        values = column.astype(object).to_numpy()
        numbers = _tidy(np.array([*map(_number, values)], float))
        names = np.array([*map(_name, values)], object)
        if column.dtype != "category":
            return cls(numbers, names)
        return cls(np.full(len(column), np.nan), cls(numbers, names).as_label().names)

    @classmethod
    def read(cls, numbers: Floats, texts: pd.Series) -> Self:
        """Of a file's column, where a cell that spells a number is that text too."""
        return cls(_tidy(numbers), texts.to_numpy(object, na_value=None))

    def as_label(self) -> Self:
        """A number is a name too, unless the cell has one."""
        is_unnamed = pd.isna(self.names) & ~np.isnan(self.numbers)
        return type(self)(
            self.numbers, np.where(is_unnamed, self.numbers.astype(object), self.names)
        )

    def without_spellings(self) -> Self:
        """A number is then known by its value alone: 1 and 1.0 are the same."""
        names = self.names.copy()
        names[~np.isnan(self.numbers)] = None
        return type(self)(self.numbers, names)

    def hashes(self, by_spelling: bool) -> NDArray[np.uint64]:
        names = (self if by_spelling else self.without_spellings()).names
        return np.asarray(_hashes(names) ^ pd.util.hash_array(self.numbers))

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

    def row_hashes(self, by_spelling: bool) -> NDArray[np.uint64]:
        """Each is of that row's own cells and id."""
        columns = (self.columns[name] for name in sorted(self.columns))
        parts = [cells.hashes(by_spelling) for cells in (self.label, *columns)]
        parts += [] if self.persons is None else [_hashes(self.persons)]
        table = pd.DataFrame(dict(enumerate(parts)))
        return np.asarray(pd.util.hash_pandas_object(table, index=False))


def _number(value: Any) -> float:
    try:
        return float(value) if isinstance(value, _MAY_BE_NUMBERS) else np.nan
    except (ValueError, TypeError, OverflowError):
        return np.nan


def _name(value: Any) -> str | None:
    """As the released file will read it."""
    text = str(value).strip() if isinstance(value, str | pd.Interval) else ""
    return None if text in ("", "nan", "None", "<NA>") else text


def _hashes(names: NDArray[Any]) -> NDArray[np.uint64]:
    digests = {name: hashlib.sha256(ascii(name).encode()).digest()[:8] for name in {*names}}
    return np.frombuffer(b"".join(map(digests.__getitem__, names)), np.uint64)


def _tidy(numbers: Floats) -> Floats:
    """Infinity is a gap. -0 is 0, or a class would be spelt as its first member's is."""
    return np.where(np.abs(numbers) < _LARGEST, numbers + 0.0, np.nan)
