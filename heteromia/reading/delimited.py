"""Cutting delimited text into rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np

from heteromia.errors import InputError
from heteromia.voice import read_setting

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

_SEPARATORS = "\t;|,"
_END = "\ue000"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)


def cell_text(value: object) -> str:
    """A typed value as a text file would hold it."""
    if isinstance(value, np.ndarray):  # whose own text would lose digits, and most of a long one
        return f"[{', '.join(map(str, value))}]"
    if not isinstance(value, float):
        return str(value)
    text = str(int(value)) if value.is_integer() else repr(float(value))
    # A fourth decimal keeps a true 1.234 from ever being read as a thousand and more.
    return text + "0" if re.search(r"\.\d{3}$", text) else text


def quotes_na(raw: bytes) -> bool:
    """R quotes the name "NA", and writes a blank as NA without quotes."""
    return b'"NA"' in raw and bool(re.search(rb'(?<![\w"])NA(?![\w"])', raw))


def _lines(raw: bytes, encoding: str) -> Iterator[str]:
    for line in io.TextIOWrapper(io.BytesIO(raw), encoding=encoding, newline=""):
        # Joined files keep their byte-order marks, and DOS programs end a file with Ctrl-Z.
        yield line.lstrip("\ufeff").rstrip("\x1a")


def detect_separator(raw: bytes, encoding: str) -> str:
    """The separator that gives the most rows one width; commas last, as numbers hold them too."""
    head = [line for line in islice(_lines(raw, encoding), 300) if line.strip()]
    head = head[: max(20, 2_000_000 // len(head[-1]))] if head else head  # rows can be very long
    if head and (hint := _EXCEL_HINT.match(head[0])):
        return hint[1]
    fits = {separator: _fit(head, separator) for separator in _SEPARATORS}
    if head and not any(separator in head[0] for separator in _SEPARATORS):
        spaces = _fit(head, " ")
        # The first line may not fit: R's header is one name short, and quoted.
        if spaces.rows > 0.9 * (len(head) - 1):
            fits = {" ": spaces} | fits if '" "' in head[0] else fits | {" ": spaces}
    if not (most := max(fit.rows for fit in fits.values())):
        return ","
    # A title, or a mark in each cell of one column, can favour the wrong separator by a row or
    # two. Only the right one runs unbroken from the header on.
    near = [separator for separator, fit in fits.items() if fit.rows >= 0.8 * most]
    return max(near, key=lambda separator: fits[separator].longest_run)


class _Fit(NamedTuple):
    rows: int
    """How many have the commonest width over 1."""
    longest_run: int


def _fit(lines: list[str], separator: str) -> _Fit:
    try:
        widths = [len(cells) for cells in _reader(lines, separator)]
    except csv.Error:
        widths = []
    if not (split := Counter(width for width in widths if width > 1)):
        return _Fit(0, 0)
    ((usual, rows),) = split.most_common(1)
    return _Fit(rows, max(len([*run]) for width, run in groupby(widths) if width == usual))


def _reader(lines: Iterable[str], separator: str, **dialect: Any) -> Any:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def quotes_are_text(raw: bytes, encoding: str, separator: str) -> bool:
    """Whether each line is a row, and quotes that were taken for marks would join some of them."""
    if b'"' not in raw or separator == " ":
        return False
    widths, lines, with_quotes = set(), 0, 0
    for line in filter(str.strip, _lines(raw, encoding)):
        widths.add(line.count(separator))
        lines, with_quotes = lines + 1, with_quotes + ('"' in line)
        if len(widths) > 1 or widths == {0}:
            return False

    def rows(**dialect: Any) -> int | None:
        try:
            filled = filter(str.strip, _lines(raw, encoding))
            return sum(1 for _ in _reader(filled, separator, **dialect))
        except csv.Error:
            return None

    # One stray quote is a slip, and a file that quotes most of its lines means them as marks.
    if not 1 < with_quotes <= lines / 2 or rows() == lines:
        return False
    if rows(strict=True) is not None:
        raise InputError(
            f'it has {lines:,} lines of one width, and fewer rows if its quotes (") enclose cells. '
            f"Set {read_setting('quotes')} to text, or to marks."
        )
    return True


def split_rows(raw: bytes, encoding: str, separator: str, has_marks: bool = True) -> Iterator[Row]:
    """Without `has_marks`, a quote is a character like any other."""
    quoting = csv.QUOTE_MINIMAL if has_marks else csv.QUOTE_NONE
    reader = _reader(chain(_lines(raw, encoding), [_END]), separator, quoting=quoting)
    line = 1
    try:
        for cells in reader:
            if cells and cells[-1].rstrip().endswith(_END):
                if cells == [_END]:
                    return
                raise csv.Error
            if reader.line_num > line and _hides_rows(cells, separator):
                raise InputError(
                    f'row {line} opens a quote (") that swallows the rows up to '
                    f"{reader.line_num}. Remove or double the stray quotes, or set "
                    f"{read_setting('quotes')} to text."
                )
            if not (line == 1 and _EXCEL_HINT.match(separator.join(cells))):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f'row {line} opens a quote (") that is never closed. Mend it, or set '
            f"{read_setting('quotes')} to text."
        ) from None


def _hides_rows(cells: list[str], separator: str) -> bool:
    """A cell of several lines is fine, unless those lines are as wide as rows."""
    spanning = [cell for cell in cells if separator != " " and re.search("[\r\n]", cell)]
    breaks = [(cell.count(separator), len(re.findall("\r\n|\r|\n", cell))) for cell in spanning]
    return len(cells) > 2 and any(found == lines * (len(cells) - 1) for found, lines in breaks)
