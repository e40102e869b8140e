"""A source of any format as one frame of named columns."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from heteromia.arrays import Floats, Mask
from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.reading import decoding, typed
from heteromia.reading.delimited import detect_separator, quotes_are_text, quotes_na, split_rows
from heteromia.reading.fetching import fetch, unpack
from heteromia.reading.layout import lay_out
from heteromia.reading.numbers import parse_numbers, plain_numbers, settle_decimals
from heteromia.reading.options import ReadOptions, Source
from heteromia.reading.workbook import read_worksheet
from heteromia.voice import read_setting

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Sheet:
    cells: pd.DataFrame
    """Each column is stripped text ("" where empty) or numbers. The index is the row number."""
    description: str
    notes: tuple[str, ...] = ()
    has_sure_header: bool = True
    """Otherwise the column names could be a record's values, and no message may quote them."""
    separator: str | None = None
    stated_decimal: str | None = None
    quotes_na: bool = False
    """The file tells the name "NA" from a blank NA by its quotes."""

    @cached_property
    def decimals(self) -> dict[str, str | None]:
        """Each text column's decimal mark, or None where the file leaves it open."""
        return settle_decimals(self.cells, self.stated_decimal, self.separator)

    def numbers(self, column: pd.Series, missing: list[str], is_name: bool) -> tuple[Floats, Mask]:
        """A column as floats, and where it holds something that is neither number nor missing."""
        is_usual = not missing and self.stated_decimal != ","
        if is_usual and (plain := plain_numbers(column)) is not None and not np.isinf(plain).any():
            return plain, np.zeros(len(plain), bool)
        has_marks = column.dtype == "str" and not is_name and column.str.contains("[.,．，]").any()
        values, stray = parse_numbers(
            column, self.decimals[column.name] if has_marks else ".", missing
        )
        return values.to_numpy(float), stray.to_numpy(bool)

    def discreet(self, message: str) -> str:
        """The message, with column numbers in place of names that could be a record's values."""
        if not self.has_sure_header:
            for number, name in enumerate(self.cells, 1):
                message = message.replace(quoted(name), f"#{number}")
        return message


def read_sheet(
    source: Source,
    wanted: Sequence[str] = (),
    raw: bytes | None = None,
    always_labels: bool = False,
) -> Sheet:
    """Read a source. `wanted` names columns that help to find the header and the worksheet.

    With `always_labels`, a code is read as its value label whatever the column's other values are.
    """
    try:
        content = unpack(fetch(source) if raw is None else raw, source.read.member)
        sheet = _by_format(content, source.read, wanted, always_labels)
        return replace(sheet, stated_decimal=source.read.decimal)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    return Sheet(typed.typed_cells(frame), "DataFrame")


def _by_format(
    content: bytes, options: ReadOptions, wanted: Sequence[str], always_labels: bool
) -> Sheet:
    if content.startswith(b"PAR1"):
        return Sheet(typed.read_parquet(content), "Parquet")
    for kind, mark in typed.STATISTICAL_MARKS.items():
        if mark.match(content):
            cells, notes = typed.read_statistical(content, kind, options.encoding, always_labels)
            return Sheet(cells, kind, notes)
    if content.startswith(_WORKBOOK_MARKS):
        found = read_worksheet(unpack(content, None), options.sheet, wanted)
        cells, notes, is_sure = lay_out(found.rows, options, wanted, found.merged)
        return Sheet(cells, f"workbook, sheet {quoted(found.title)}", notes, is_sure)
    encoding = options.encoding or decoding.detect_encoding(content)
    try:
        sheet = _text(content, encoding, options, wanted)
    except (UnicodeError, LookupError):
        raise InputError(
            f"it cannot be decoded as {quoted(encoding)}. Set {read_setting('encoding')}."
        ) from None
    if options.encoding or encoding in decoding.USUAL:
        return sheet
    guess = (
        f"Its encoding was guessed to be {encoding}. If names look wrong, give the right one in "
        "the read settings."
    )
    return replace(sheet, notes=(*sheet.notes, guess))


def _text(content: bytes, encoding: str, options: ReadOptions, wanted: Sequence[str]) -> Sheet:
    start = content[:4096].decode(encoding, errors="ignore").lstrip("\ufeff \t\r\n")
    if re.match(r'(\[\s*)*\{\s*"', start):
        return Sheet(typed.read_json(content.decode(encoding).lstrip("\ufeff")), "JSON records")
    separator = options.separator or detect_separator(content, encoding)
    are_text = (
        options.quotes == "text"
        if options.quotes
        else quotes_are_text(content, encoding, separator)
    )
    rows = split_rows(content, encoding, separator, has_marks=not are_text)
    cells, notes, is_sure = lay_out(rows, options, wanted)
    if are_text and not options.quotes:
        notes = (*notes, "Its quotes enclose no cells, and were read as part of the text.")
    description = f"text, {codecs.lookup(encoding).name}, separator {separator!r}"
    return Sheet(cells, description, notes, is_sure, separator, quotes_na=quotes_na(content))
