"""Judging what no fit computes: the settings that a refit copies, and notes that it lacks."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from heteromia.arrays import Floats, Mask
from heteromia.evaluation.sample import Sample
from heteromia.inspection.inventory import Piece
from heteromia.runtime.limits import FEW_PEOPLE

NOTE_BYTES, NOTE_NUMBERS = 300, 8
"""What all of a file's notes together may have."""
_SETTING_BYTES, _SETTING_NUMBERS = 1_000, 200
"""What one setting may have, besides the table's own words."""
_ROUND_DIGITS, _TELLING_DIGITS = 4, 5
_VALUES_OF_A_ROW = 3
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"(?<![\w.:/-])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![\w:/-]|\.\d)")


def words_in(texts: Iterable[object]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(str(text))}


def numbers_in(texts: Iterable[str]) -> Floats:
    """Those that stand alone, and not the parts of a date, a version or a name."""
    return np.array([number for text in texts for number in _NUMBER.findall(text)], float)


def is_round(numbers: Floats, digits: int = _ROUND_DIGITS) -> Mask:
    """As a person would type them, in single precision too."""
    with np.errstate(all="ignore"):
        leading = numbers / 10 ** (np.floor(np.log10(np.abs(numbers))) - digits + 1)
        return np.asarray(~(np.abs(leading - np.round(leading)) > 2e-7 * 10**digits))


def is_plain_setting(numbers: Floats, columns: int) -> bool:
    """One or two numbers, a short list of round ones, or a grid. More could have been fitted."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    is_short = len(numbers) <= max(_SETTING_NUMBERS, 2 * columns)
    if len(distinct) <= 1 or (is_short and (len(numbers) <= 2 or is_round(distinct).all())):
        return True
    scales = [distinct, np.log(distinct)] if distinct[0] > 0 else [distinct]
    is_grid = any(np.allclose(np.diff(each), np.diff(each)[0], rtol=1e-6) for each in scales)
    return is_grid and (is_short or len(distinct) == len(numbers))


class MemberValues:
    """The members' table, to hold a few numbers or words against."""

    def __init__(self, table: pd.DataFrame, sample: Sample) -> None:
        """`table` has every column of the user's, for all rows of the sample."""
        self._table, self._whose = table[sample.is_member], sample.whose[sample.is_member]
        self.columns = int(sample.features.shape[1])

    @cached_property
    def vocabulary(self) -> set[str]:
        """The words of the columns' names, and of the values that more than a few people have."""
        words = words_in(self._table.columns)
        for _, column in self._table.select_dtypes(exclude="number").items():
            people = pd.Series(self._whose).groupby(column.to_numpy(), sort=False).nunique()
            words |= words_in(people.index[people > FEW_PEOPLE])
        return words

    def is_plain_text(self, piece: Piece) -> bool:
        """Short, or names: a setting may list the columns, or number them as x0, x1 and so on."""
        other_words = set()
        for word in words_in(piece.texts) - self.vocabulary:
            stem = word.rstrip("0123456789")
            is_numbered = (
                word != stem and len(word) < 20 and int(word[len(stem) :]) < 2 * len(piece.texts)
            )
            other_words.add(stem if is_numbered else word)
        spelt_out = numbers_in(text for text in piece.texts if not text.isdigit())
        return max(
            sum(map(len, other_words)), *map(len, piece.texts), 0
        ) <= _SETTING_BYTES and is_plain_setting(spelt_out, 0)

    def owned(self, numbers: Floats, is_note: bool) -> int:
        """How many of these are one or two members' own, and not so by chance.

        A number with many digits is. In a note, so is a column's extreme, or several from one row.
        """
        numbers = np.setdiff1d(numbers[np.isfinite(numbers)], [0, 1])
        is_long = ~is_round(numbers, _TELLING_DIGITS - 1)
        if not len(numbers := numbers if is_note else numbers[is_long]):
            return 0
        telling, in_row = set[float](), np.zeros((len(numbers), len(self._table)), bool)
        for _, column in self._table.select_dtypes("number").items():
            values = column.to_numpy(float, na_value=np.nan)
            for number, rows in zip(numbers, in_row, strict=True):
                rows |= (is_equal := _is_stored_as(values, number))
                if 0 < len({*self._whose[is_equal][:50]}) <= FEW_PEOPLE and (
                    not is_round(np.array(number), _TELLING_DIGITS - 1)
                    or values[is_equal][0] in (np.nanmin(values), np.nanmax(values))
                ):
                    telling.add(number)
        matches = in_row.sum(axis=0)
        is_one_row = 0 < len({*self._whose[matches == matches.max()][:50]}) <= FEW_PEOPLE
        is_row = is_note and is_one_row and matches.max() >= _VALUES_OF_A_ROW
        return max(len(telling), int(matches.max()) if is_row else 0)


def _is_stored_as(values: Floats, number: float) -> Mask:
    with np.errstate(over="ignore"):
        return np.asarray((values == number) | (values.astype(np.float32).astype(float) == number))
