"""Numbers and missing values, as people write them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from heteromia.arrays import Floats
from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.voice import read_setting

DASHES = frozenset(["-", "--", "---", "–", "—"])
MISSING = DASHES | {
    *("", "?", ".", "..", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "nat", "missing"),
    *("null", "(null)", "#null!", "\\n", "(blank)"),
}
NOT_A_NUMBER = MISSING | {
    *("unknown", "n.d.", "nd", "not available", "not recorded"),
    *("#value!", "#div/0!", "#num!", "#ref!"),
}


def _pattern(point: str, group: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d+)"
    return rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
_OTHER = {".": ",", ",": "."}
_PLAIN_LINES = re.compile(r"(?:(?:-?[0-9]++(?:\.[0-9]++)?)?\n)*+")
_SURE_POINT = re.compile(r"\.(?!\d{3}\n)|^-?(?:0|\d{4,})\.", re.MULTILINE)
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def is_among(text: pd.Series, spellings: Iterable[str]) -> pd.Series:
    return text.str.lower().isin([spelling.lower() for spelling in spellings])


def _bare(text: pd.Series) -> pd.Series:
    """Without currency and percent signs, or the spaces and apostrophes that group digits."""
    if not text.str.contains(r"[^0-9A-Za-z_.,+-]|[\d.,]-$").any():
        return text
    if (is_wide := text.str.contains("[０-９]")).any():
        text = text.mask(is_wide, text.str.normalize("NFKC"))
    for pattern, replacement in (
        (r"^([\d.,]+)-$", r"-\1"),
        ("[\u00a0\u202f\u2009]", " "),
        ("[−–]([\\d.,])", r"-\1"),
        (r"^\((.*\d.*)\)$", r"-\1"),
        (r"^([-+']?) ?[$€£¥] ?", r"\1"),
        (r" ?[$€£¥%]$", ""),
        (r"^'", ""),
        (r"^=\"(.*)\"$", r"\1"),
    ):
        text = text.str.replace(pattern, replacement, regex=True)
    grouped = text.str.fullmatch(r"[-+]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d*)?")
    return text.where(~grouped, text.str.replace("[ '’]", "", regex=True))


def _plain_marks(text: pd.Series) -> set[str] | None:
    """The decimal mark, if any, of a column of nothing but numbers that have only one reading.

    This is the usual case, at a tenth of the cost: a table can have thousands of columns.
    """
    lines = "\n".join([*pa.array(text.array).to_pylist(), ""])
    if lines.count("\n") > len(text) or not _PLAIN_LINES.fullmatch(lines):
        return None
    return set() if "." not in lines else {"."} if _SURE_POINT.search(lines) else None


def plain_numbers(column: pd.Series) -> Floats | None:
    if column.dtype != "str" or _plain_marks(column) is None:
        return None
    text = pa.array(column.array)
    filled = compute.if_else(compute.equal(text, ""), None, text)
    return np.array(filled.cast(pa.float64()).to_numpy(zero_copy_only=False))


def settle_decimals(
    cells: pd.DataFrame, stated: str | None, separator: str | None
) -> dict[str, str | None]:
    """How each column means 1,234 or 1.234: by the setting, its own numbers, or its neighbours'."""
    texts = {name: column for name, column in cells.items() if column.dtype == "str"}
    if stated:
        return dict.fromkeys(texts, stated)
    plain = {name: marks for name in texts if (marks := _plain_marks(texts[name])) is not None}
    marked = {name: _with_a_mark(text) for name, text in texts.items() if name not in plain}
    shown = plain | {name: _marks_shown(text) for name, text in marked.items()}
    in_file = set().union(*shown.values())
    decimals: dict[str, str | None] = dict.fromkeys(plain, ".")
    for name, text in marked.items():
        marks = shown[name] or in_file
        if len(marks) == 1:
            decimals[name] = next(iter(marks))
        elif separator == "," or not (separator == ";" or text.str.contains(",").any()):
            decimals[name] = "."
        elif not text.str.contains(",").any() and len(text) >= 0.9 * (texts[name] != "").sum():
            decimals[name] = "."  # three decimals throughout, not thousands throughout
        else:
            decimals[name] = None
    return decimals


def _with_a_mark(text: pd.Series) -> pd.Series:
    return _bare(text[text.str.contains(r"\d[.,]|[.,]\d")])


def commoner_mark(cells: pd.DataFrame) -> str | None:
    """The decimal mark that more cells of the whole table show, so that no one cell decides."""
    lead = 0
    for _, column in cells.select_dtypes("str").items():
        text = _with_a_mark(column)
        point, comma = (text.str.fullmatch(pattern) for pattern in _PATTERNS.values())
        lead += int(point.sum() - comma.sum())
    return "." if lead > 0 else "," if lead < 0 else None


def _marks_shown(text: pd.Series) -> set[str]:
    point, comma = (text.str.fullmatch(pattern) for pattern in _PATTERNS.values())
    if (point | comma).sum() < 0.9 * len(text):
        return set()
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def parse_numbers(
    column: pd.Series, decimal: str | None, missing: Iterable[str] = ()
) -> tuple[pd.Series, pd.Series]:
    """The column as floats, and a mask of the cells that are neither a number nor missing."""
    missing = list(missing)
    if column.dtype == "str":
        values = _parse_text(column, decimal)
        # Python writes a missing number as "None". A person's "none" may mean 0, so it is a stray.
        stray = (
            ~np.isfinite(values) & ~is_among(column, [*NOT_A_NUMBER, *missing]) & (column != "None")
        )
    else:
        values = column.astype("float64")
        stray = np.isinf(values)
    if missing:
        codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
        values = values.mask(values.isin(codes))
    return values.mask(stray), stray


def _parse_text(column: pd.Series, decimal: str | None) -> pd.Series:
    text = _bare(column)
    values = np.full(len(text), np.nan)
    first = decimal or "."
    for mark in (first, _OTHER[first]):
        if not (todo := np.flatnonzero(np.isnan(values))).size:
            break
        rest = text.iloc[todo]
        fits = rest.str.fullmatch(_PATTERNS[mark]).to_numpy(bool)
        plain = rest[fits].str.replace(_OTHER[mark], "").str.replace(mark, ".").str.lstrip("+")
        values[todo[fits]] = plain.astype("float64[pyarrow]").to_numpy(float)
    is_numeric = 2 * np.isfinite(values).sum() > (~is_among(column, NOT_A_NUMBER)).sum()
    if decimal is None and is_numeric and (either := text.str.fullmatch(_EITHER)).any():
        raise InputError(
            f"column {quoted(str(column.name))}, row {either.idxmax()}: a number written like "
            "1,234 or 1.234 could have decimals or thousands, and nothing in the file shows which. "
            f'Set {read_setting("decimal")} to "." or ",".'
        )
    return pd.Series(values, index=column.index, name=column.name)
