"""Judging what no fit computes: the settings that a refit copies, and notes that it lacks.

A refit copies a setting, so being the same in every refit is not enough. A setting may be:

- one or two numbers, a dozen round ones, the places of columns, or evenly spaced values such as a
  search tries;
- random numbers that the seed alone decides;
- the table's column names, and a list of each column's categories;
- up to a dozen other short texts.

Anything more is unexplained, as a frozen estimator's weights or a table among a step's arguments
are.

A note is a sentence, or whatever a refit lacks, such as a date. A file's notes may have 300 bytes,
eight numbers and two of the table's categories in all. Settings and notes are searched for members'
rare words, dates, extremes and rows, and for long numbers that could be ids.

Further notes are unexplained. So are packed bytes, hashes, longer text that changes with the rows,
numbers that differ from those on which refits agree, and numbers that change although the rows and
the seed do not.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from heteromia.arrays import Floats, Mask
from heteromia.evaluation.sample import Sample
from heteromia.inspection.inventory import seconds_of
from heteromia.runtime.limits import FEW_PEOPLE

NOTE_BYTES, NOTE_NUMBERS, NOTE_PACKED, NOTE_VALUES = 300, 8, 16, 2
"""What all of a file's notes together may have. The last is of the table's own values."""
_LONGEST_SETTING, _LONGEST_LIST = 1_000, 12
"""The characters of one text; and the different numbers, or unknown texts, of one list."""
_ROUND_DIGITS = 4
_VALUES_OF_A_ROW = 3
_DAY = 86_400
_LEAST_ID = 100_000
_POWERS_OF_TWO = 2.0 ** np.arange(65)
_WORD = re.compile(r"[^\W_]+")
_TWO_WORDS = re.compile(r"[^\W_],? [^\W_]")
_NUMBER = re.compile(r"(?<![\w.:/-])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?![\w:/-]|\.\d)")
_LIKE_AN_ID = re.compile(r"(?<![^\W_]|[.])[A-Za-z]{0,4}(\d{5,})(?![^\W_])")
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d? [A-Z][a-z]+ \d{4}|[A-Z][a-z]+ \d\d?, \d{4}"
)


def words_in(texts: Iterable[object]) -> list[str]:
    return [word for text in texts for word in _WORD.findall(str(text))]


def numbers_in(texts: Iterable[str]) -> Floats:
    """Those that stand alone, and not the parts of a date, a version or a name."""
    return np.array([number for text in texts for number in _NUMBER.findall(text)], float)


def has_ids(texts: Iterable[str], numbers: Iterable[float] = ()) -> bool:
    """A long number may be a patient's, although the tables that were given do not have it."""
    spelt = [int(number[:30]) for text in texts for number in _LIKE_AN_ID.findall(text)]
    long = np.array([*spelt, *(n for n in numbers if n >= _LEAST_ID and n % 1 == 0)], float)
    is_a_size_in_bits = np.isin(long, [_POWERS_OF_TWO, _POWERS_OF_TWO - 1])
    return not (is_round(long, 2) | is_a_size_in_bits).all()


def is_round(numbers: Floats, digits: int = _ROUND_DIGITS) -> Mask:
    """As a person would type them, in single precision too."""
    with np.errstate(all="ignore"):
        leading = numbers / 10 ** (np.floor(np.log10(np.abs(numbers))) - digits + 1)
        return np.asarray(~(np.abs(leading - np.round(leading)) > 2e-7 * 10**digits))


def is_plain_setting(numbers: Floats, columns: int) -> bool:
    """One or two numbers, a few round ones, places of columns, or a grid.

    More could be a fitted model's, or the places of rows.
    """
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if len(distinct) <= 1 or len(numbers) <= 2:
        return True
    is_short = len(numbers) <= max(5 * _LONGEST_LIST, 2 * columns)
    are_places = bool(np.isin(distinct, np.arange(-1, columns + 1)).all())
    if is_short and (are_places or (len(distinct) <= _LONGEST_LIST and is_round(distinct).all())):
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
    def categories(self) -> list[str]:
        """The texts that more than a few people have, once for each column that has them."""
        texts: list[str] = []
        for _, column in self._table.select_dtypes(exclude=["number", "bool"]).items():
            people = pd.Series(self._whose).groupby(column.to_numpy(), sort=False).nunique()
            texts += map(str, people.index[people > FEW_PEOPLE])
        return texts

    @cached_property
    def names(self) -> set[str]:
        """Of the columns, and of the categories that more than a few people have."""
        return {*map(str, self._table.columns), *self.categories}

    def values_among(self, texts: Sequence[str]) -> int:
        """How often the table's categories stand in these texts, whole or as words."""
        categories = {*self.categories}
        counts = (
            text in categories or len([w for w in words_in([text]) if w in categories])
            for text in texts
        )
        return sum(counts)

    def has_prose(self, texts: Sequence[str]) -> bool:
        """Whether somebody wrote words that are not the table's, as a name would be."""
        sentences = [text for text in texts if _TWO_WORDS.search(text) and text not in self.names]
        return bool({*words_in(sentences)} - {*words_in(self.names)})

    def is_plain_text(self, texts: Sequence[str]) -> bool:
        """Short, or names: a setting may list the columns, or number them as x0, x1 and so on."""
        others = [text for text in texts if text not in self.names]
        unknown = set()
        for word in {*words_in(others)} - {*words_in(self.names)} if len(texts) > 1 else ():
            stem = word.rstrip("0123456789")
            is_numbered = (
                stem != word and len(word) < 20 and int(word[len(stem) :]) < 2 * len(texts)
            )
            unknown.add(stem if is_numbered else word)
        return (
            min(len(unknown), len(others)) <= _LONGEST_LIST
            and max(map(len, others), default=0) <= _LONGEST_SETTING
            and is_plain_setting(numbers_in(text for text in others if not text.isdigit()), 0)
        )

    def owned(self, numbers: Floats, is_note: bool) -> int:
        """How many of these are one or two members' own, and not so by chance.

        A number with many digits is. In a note, so is a column's extreme, or several from one row.
        """
        numbers = np.setdiff1d(numbers[np.isfinite(numbers)], [0, 1])
        if not len(numbers := numbers if is_note else numbers[~is_round(numbers)]):
            return 0
        telling, in_row = set[float](), np.zeros((len(numbers), len(self._table)), bool)
        for values in self._numbers:
            single = values.astype(np.float32).astype(float)
            for place in np.flatnonzero(np.isin(numbers, values) | np.isin(numbers, single)):
                number = numbers[place]
                in_row[place] |= (is_equal := (values == number) | (single == number))
                is_extreme = values[is_equal][0] in (np.nanmin(values), np.nanmax(values))
                if self._are_few(is_equal) and (is_extreme or not is_round(np.array(number))):
                    telling.add(number)
        matches = in_row.sum(axis=0)
        is_row = is_note and matches.max() >= _VALUES_OF_A_ROW
        of_a_row = matches.max() if is_row and self._are_few(matches == matches.max()) else 0
        return max(len(telling), int(of_a_row))

    def dates_owned(self, texts: Iterable[str]) -> int:
        """How many of the dates in these texts are the days of one or two members."""
        if not (spelt := [date for text in texts for date in _DATE.findall(text)]):
            return 0
        days = (
            np.concatenate([_seconds(pd.Series(spelt), first) for first in (False, True)]) // _DAY
        )
        return len({d for d in days for own in self._dates if self._are_few(own // _DAY == d)})

    def _are_few(self, rows: Mask) -> bool:
        return 0 < len(np.unique(self._whose[rows])) <= FEW_PEOPLE

    @cached_property
    def _dates(self) -> list[Floats]:
        """The columns that are dates, in seconds."""
        columns = (column for _, column in self._table.select_dtypes(exclude="number").items())
        firsts = ((column, column.dropna().iloc[:1].astype(str)) for column in columns)
        return [_seconds(column) for column, first in firsts if any(map(_DATE.match, first))]

    @property
    def _numbers(self) -> Iterable[Floats]:
        for _, column in self._table.select_dtypes("number").items():
            yield column.to_numpy(float, na_value=np.nan)
        yield from self._dates


def _seconds(dates: pd.Series, is_day_first: bool = False) -> Floats:
    parsed = pd.to_datetime(dates, "coerce", dayfirst=is_day_first, utc=True, format="mixed")
    return seconds_of(parsed.dt.tz_localize(None).to_numpy())
