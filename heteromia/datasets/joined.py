"""Several sources' rows under one set of column names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from heteromia.errors import InputError, match_name
from heteromia.names import fold, listed, quoted
from heteromia.reading.numbers import is_among
from heteromia.reading.options import Source
from heteromia.reading.sheets import Sheet
from heteromia.voice import read_setting


@dataclass(frozen=True)
class Cells:
    """One column as read from all sources, in both of its possible readings."""

    text: pd.Series
    numbers: pd.Series
    stray: pd.Series
    """True where a cell is neither a number nor missing."""

    @cached_property
    def has_padded_codes(self) -> bool:
        """Whether reading its whole numbers as numbers would merge two, such as 0389 and 389."""
        if self.text.dtype != "str" or not self.text.str.match(r"0\d").any():
            return False
        codes = pd.Series(self.text[self.numbers.notna()].unique())
        return bool(codes.str.fullmatch(r"\d+").all() and not codes.str.lstrip("0").is_unique)


def rows_of(mask: pd.Series) -> str:
    """Name the rows where `mask` holds, as a user finds them in their files."""
    several_files = len(mask.index.levels[0]) > 1
    chosen = mask.index[mask.to_numpy(bool)]
    shown = [f"{file}:{row}" if several_files else row for file, row in chosen[:8]]
    rest = f" and {len(chosen) - 8:,} more" if len(chosen) > 8 else ""
    return f"row{'s' if len(chosen) > 1 else ''} {listed(shown)}{rest}"


class Joined:
    def __init__(self, sources: Sequence[Source], sheets: Sequence[Sheet]) -> None:
        given = [source.name for source in sources]
        self.files = [
            name if given.count(name) == 1 else f"{name} (source {position})"
            for position, name in enumerate(given, 1)
        ]
        self.sources, self.sheets = sources, sheets
        self.names: pd.Index = sheets[0].cells.columns
        for file, sheet in zip(self.files[1:], sheets[1:], strict=True):
            self._check_same_columns(file, sheet)

    @cached_property
    def index(self) -> pd.MultiIndex:
        """Each row's file, and its number there."""
        return pd.concat([pd.Series(0, s.cells.index) for s in self.sheets], keys=self.files).index

    @property
    def notes(self) -> list[str]:
        pairs = zip(self.files, self.sheets, strict=True)
        return [f"{file}: {note}" for file, sheet in pairs for note in sheet.notes]

    def discreet(self, message: str) -> str:
        for sheet in self.sheets:
            message = sheet.discreet(message)
        return message

    def find(self, kind: str, name: str) -> str:
        """The column that a user means. The error lists them, unless they may be a record."""
        try:
            return match_name(kind, name, self.names)
        except InputError:
            if all(sheet.has_sure_header for sheet in self.sheets):
                raise
        raise InputError(
            f"Unknown {kind} {quoted(name)}: none of the {len(self.names)} columns has that name. "
            "They are not shown, as the first row may be a record. If it is the header, set "
            f"{read_setting('header_row')} to 1. If there is no header, give "
            f"{read_setting('names')}."
        )

    def parts(self, name: str) -> list[pd.Series]:
        return [s.cells[match_name("column", name, s.cells.columns)] for s in self.sheets]

    def count(self, name: str, holds: Callable[[pd.Series], pd.Series]) -> int:
        return sum(int(holds(part).sum()) for part in self.parts(name))

    def cells(self, name: str, missing: Sequence[str] = (), *, is_name: bool = False) -> Cells:
        """With `is_name`, the column holds names, in which 1,234 is no ambiguous number."""
        texts, numbers, strays = [], [], []
        for place, text in enumerate(self.parts(name)):
            words = [*missing, *self.sources[place].read.missing]
            try:
                values, stray = self.sheets[place].numbers(text, words, is_name)
            except InputError as error:
                raise InputError(f"{self.files[place]}: {error}") from None
            if text.dtype != "str":
                text = text.mask(np.isnan(values))
            elif words:
                text = text.mask(is_among(text, words), "")
            texts.append(text)
            numbers.append(values)
            strays.append(stray)
        if len({text.dtype == "str" for text in texts}) > 1:
            texts = [text.astype("str").fillna("") for text in texts]
        text = texts[0] if len(texts) == 1 else pd.concat(texts)
        wholes = text.array, np.concatenate(numbers), np.concatenate(strays)
        return Cells(*(pd.Series(whole, self.index, name=name, copy=False) for whole in wholes))

    def _check_same_columns(self, file: str, sheet: Sheet) -> None:
        own = sheet.cells.columns
        for here, wanted, known in ((file, self.names, own), (self.files[0], own, self.names)):
            try:
                for name in wanted:
                    match_name("column", name, known)
            except InputError as error:
                # Sources that share most of their names both have a header.
                is_header = 2 * len({*map(fold, own)} & {*map(fold, self.names)}) >= len(own)
                detail = error if is_header else "Has each of them a header?"
                raise InputError(f"{here} lacks a column of another source. {detail}") from None
