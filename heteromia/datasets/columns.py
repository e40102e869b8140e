"""Deciding what each column is, and giving it that type."""

import re
from collections import Counter
from collections.abc import Collection
from enum import StrEnum

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.datasets.card import ENCODED, Column, Kind
from heteromia.datasets.joined import Cells, rows_of
from heteromia.errors import InputError
from heteromia.names import ID_NAME, fold, quoted
from heteromia.reading.numbers import DASHES, MISSING, is_among
from heteromia.runtime import limits

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}|\d{4}-(?:0\d|1[0-2])"
    rf"|\d{{1,2}}[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH}[- ](?:\d{{1,2}},? )?\d{{2,4}}"
    r"|\d{1,2}:\d{2}(?::\d{2})?)(?:[t ,].*)?"
)

_LIST_OF_NUMBERS = r"\[[-+\d.eE ]+(,[-+\d.eE ]+)+\]"
_POSITIVE = r"(?i)[1-4]?\++|\+/?-|±|\(\+\)|pos(itive?)?"
_PERSON_NAME = re.compile(r"(?i)name|^nom$|nombre|e-?mail|phone|address")
_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(dates?|datum|fecha|dob|born|birthday)($|[\W_])|(date|datum)$"
    r"|[\W_](at|on|dt)$|^(when|admitted|admission|discharged?|created|updated)$)|[a-z]Date|^date[A-Z]"
)
_TIME_NAME = re.compile(r"(?i)stamp|epoch|time|(^|[\W_])ts$")
# Spreadsheets count days from 1900, and computers seconds or milliseconds from 1970.
_SERIAL_DAYS, _UNIX_SECONDS = (32_874, 51_136), (6.3e8, 2.2e9)  # 1990 to 2040


class LeftOut(StrEnum):
    DROPPED = "dropped on request"
    BY_CARD = "left out by the card"
    PERSON = "the person"
    EMPTY = "empty"
    IDENTIFIER = "identifier"
    DATE = "date"
    FREE_TEXT = "free text"
    MIXED = "a mix of numbers and words"


_WHOLE = re.compile(r"^(-?\d+)(?:\.0*|,0{0,2})$")
"""5.0 and 5,0 are 5, but 5,000 is not."""


def number_name(value: float) -> str:
    return str(int(value)) if float(value).is_integer() else repr(float(value))


def id_key(name: str) -> str:
    """Equal for '7' and '7.0', and whatever the spacing. Case counts: 'aB3' is not 'Ab3'."""
    return _WHOLE.sub(r"\1", " ".join(name.split()))


def category_key(name: str) -> str:
    """Equal for spellings of one category: 'Yes' and 'yes', or '1' and '1.0'."""
    return _WHOLE.sub(r"\1", fold(name))


def _order(name: str) -> tuple[float, str, str]:
    is_number = re.fullmatch(r"-?\d+(\.\d+)?", name)
    return float(name) if is_number else np.inf, category_key(name), name


def to_categories(text: pd.Series, rule: Column, notes: list[str]) -> pd.Series:
    """A categorical whose order depends on neither row order nor spelling."""
    key = str if rule.case_sensitive else category_key
    spellings: dict[str, list[str]] = {}
    for spelling, _ in sorted(text.value_counts().items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(key(spelling), []).append(spelling)
    if any(len(group) > 1 for group in spellings.values()):
        notes.append(
            f"Column {quoted(str(text.name))} has values that differ only in case or spacing; they "
            "were merged. To keep them apart, set case_sensitive: true on the column in a card."
        )
    if len({shared.rstrip(".") for shared in spellings}) < len(spellings):
        notes.append(
            f"Column {quoted(str(text.name))} has values that differ only by a final dot; they "
            "were kept apart."
        )
    declared = {key(name): name for name in rule.categories}
    names = {
        spelling: declared.get(shared, id_key(group[0]))
        for shared, group in spellings.items()
        for spelling in group
    }
    return text.map(names).astype(pd.CategoricalDtype(sorted(set(names.values()), key=_order)))


def blanks_of(text: pd.Series) -> frozenset[str]:
    """Test results are written + and -, and then a dash is a value."""
    if text.dtype != "str" or not text.isin(DASHES).any():
        return MISSING
    values = pd.Series(text.unique())
    is_result = values.str.fullmatch(_POSITIVE).any() and not values.str.match("(?i)neg").any()
    return MISSING - DASHES if is_result else MISSING


def present(cells: Cells, blanks: Collection[str] | None = None) -> pd.Series:
    """The text of a column with its missing values masked."""
    text = cells.text
    if text.dtype.kind in "iu":  # as floats, ids beyond 2^53 would merge
        return text.astype("str")
    if text.dtype != "str":
        return cells.numbers.map(number_name, na_action="ignore").astype("str")
    return text.mask(is_among(text, blanks_of(text) if blanks is None else blanks))


def why_left_out(cells: Cells) -> str:
    """Why an undeclared column is no feature, or nothing if it is one."""
    if is_numeric(cells):
        return _why_not_numeric(cells.numbers)
    return _why_not_categorical(present(cells).dropna(), int(cells.numbers.count()))


def is_numeric(cells: Cells) -> bool:
    strays = cells.stray.sum()
    return bool(cells.numbers.count() >= 4 * strays) and not cells.has_padded_codes


def type_feature(cells: Cells, rule: Column, notes: list[str]) -> tuple[Kind, str, pd.Series]:
    """A column's kind, the reason if it is left out, and its typed values."""
    name = quoted(str(cells.text.name))
    numbers, strays = int(cells.numbers.count()), int(cells.stray.sum())
    kind = rule.kind or ("categorical" if rule.categories else None)
    if kind == "ignored":
        return kind, rule.reason or LeftOut.BY_CARD, cells.text
    if kind in ENCODED or (kind is None and _are_embeddings(cells.text)):
        return (
            kind or "embedding",
            "",
            cells.text if cells.text.dtype == "str" else present(cells).fillna(""),
        )
    if kind == "numeric" or rule.min is not None or rule.max is not None:
        # A declared column keeps its stray words, so that validation fails and names their rows.
        as_read = cells.numbers.map(repr, na_action="ignore").mask(cells.stray, "not a number")
        return "numeric", "", as_read.astype("str") if strays else cells.numbers
    if kind is None and cells.has_padded_codes:
        notes.append(
            f"Column {name} has values that differ only by leading zeros, so they were read as "
            "codes. If they are numbers, declare it numeric, in a card or the form."
        )
    if kind is None and (reason := why_left_out(cells)):
        return "ignored", reason, cells.text
    if kind is None and is_numeric(cells):
        if doubt := doubt_about(cells.numbers):
            notes.append(
                f"Column {name} is likely {doubt}, and is used as a number. Drop it, or declare it "
                "numeric, in a card or the form."
            )
        if strays:
            notes.append(
                f"Numeric column {name} holds something other than a number in "
                f"{rows_of(cells.stray)}; read as missing."
            )
        return "numeric", "", cells.numbers
    text = present(cells)
    if (distinct := text.nunique()) > limits.CATEGORIES:
        raise InputError(
            f"Column {name} has {distinct:,} categories; the limit is {limits.CATEGORIES:,}. "
            "Group them, or drop the column."
        )
    if kind is None and numbers > strays > 0:
        notes.append(f"Column {name} mixes numbers and words, and was read as categories.")
    return "categorical", "", to_categories(text, rule, notes)


def _are_embeddings(text: pd.Series) -> bool:
    """Lists of numbers of one length. Lists of codes are whole numbers, and of any length."""
    first = text.head(100)
    if first.dtype != "str" or not first.str.fullmatch(_LIST_OF_NUMBERS).mean() > 0.8:
        return False
    is_even = first.str.count(",").value_counts(normalize=True).max() > 0.8
    return bool(is_even and first.str.contains(r"\.\d*[1-9]").any())


def _why_not_numeric(numbers: pd.Series) -> str:
    values, name = _filled(numbers), str(numbers.name)
    if not len(values):
        return LeftOut.EMPTY
    is_dated = _DATE_NAME.search(name)
    if (is_dated and _are_days(values)) or (
        (is_dated or _TIME_NAME.search(name)) and are_seconds(values)
    ):
        return LeftOut.DATE
    if (values % 1).any():
        return ""
    distinct = len(pd.unique(values))
    if ID_NAME.search(name) and distinct > (0.9 if distinct < 50 else 0.2) * len(values):
        return LeftOut.IDENTIFIER
    if distinct == len(values) >= 30 and np.ptp(values) < 1.1 * len(values):
        return LeftOut.IDENTIFIER
    years, months, days = values // 10_000, values // 100 % 100, values % 100
    is_date = _within(years, 1900, 2099) and _within(months, 1, 12) and _within(days, 1, 31)
    return LeftOut.DATE if is_date else ""


def doubt_about(numbers: pd.Series) -> str:
    """What a column of numbers may be instead of a measurement, when its name does not tell."""
    values = _filled(numbers)
    if len(values) < 20:
        return ""
    distinct = len(pd.unique(values))
    if distinct > 10 and (_within(values, *_SERIAL_DAYS) or are_seconds(values)):
        return "a date, saved as a count of days or seconds"
    is_long = distinct > 0.95 * len(values) and not (values % 1).any() and np.median(values) >= 1e4
    return "an identifier" if is_long else ""


def _filled(numbers: pd.Series) -> Floats:
    values = numbers.to_numpy(float)
    return np.asarray(values[~np.isnan(values)])


def _within(values: Floats, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)


def are_seconds(values: Floats) -> bool:
    return any(_within(values / unit, *_UNIX_SECONDS) for unit in (1, 1e3, 1e6, 1e9))


def _are_days(values: Floats) -> bool:
    """Dates of birth reach back further than others do."""
    return _within(values, 1, _SERIAL_DAYS[1]) and bool(np.median(values) > 10_000)


def _why_not_categorical(text: pd.Series, numbers: int) -> str:
    if text.empty:
        return LeftOut.EMPTY
    if text.head(1000).str.lower().str.fullmatch(DATE).mean() > 0.8:
        return LeftOut.DATE
    counts = Counter(text.map(category_key) if len(text) < 10_000 else text)
    distinct, is_prose = len(counts), text.head(1000).str.count(" ").mean() >= 3
    named_like_id = bool(ID_NAME.search(str(text.name)))
    is_varied = distinct > 0.5 * len(text) and distinct >= (5 if named_like_id else 15)
    are_people = _PERSON_NAME.search(str(text.name)) and len(text) < 10 * distinct
    is_personal = is_prose or named_like_id or are_people
    is_thin = distinct > limits.CATEGORIES and len(text) < 3 * distinct
    if is_varied or is_thin or (distinct > 50 and is_personal):
        if 0.2 * len(text) < numbers < len(text) and not named_like_id:
            return LeftOut.MIXED
        return LeftOut.FREE_TEXT if is_prose else LeftOut.IDENTIFIER
    return ""
