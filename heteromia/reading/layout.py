"""Finding the table among a sheet's titles, blank rows, empty columns and footnotes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from heteromia.errors import InputError
from heteromia.names import counted, listed
from heteromia.reading.delimited import Row
from heteromia.reading.header import find_header
from heteromia.reading.options import ReadOptions
from heteromia.runtime import limits
from heteromia.voice import read_setting, setting

_CHUNK_CELLS = 500_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"it has {columns:,} columns; the limit is {limits.COLUMNS:,}.")


def lay_out(
    rows: Iterable[Row],
    options: ReadOptions,
    wanted: Sequence[str],
    merged: Sequence[tuple[int, int, int]] = (),
) -> tuple[pd.DataFrame, tuple[str, ...], bool]:
    """Text cells under their names, by row number; notes; and whether the header is sure."""
    filled = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(filled, 200))
    if not head:
        raise InputError("the file is empty.")
    check_width(max(len(cells) for _, cells in head))
    header, notes = find_header(head, options, wanted), []
    if titles := header.start - (0 if options.names and not options.header_row else 1):
        notes.append(f"Skipped {counted(titles, 'row')} above the table.")
    names = ["", *header.names] if header.has_row_names else [*header.names]
    if not any(names):
        raise InputError("none of its columns has a name.")
    lines, columns = _columns(
        _records(chain(head[header.start :], filled), names, notes), len(names)
    )
    _fill_down(columns, lines, merged)
    if header.has_row_names:
        notes.append(
            "The header is one name short, so each row's first field is its name, as in R."
        )
        if columns[0].str.isdigit().all():
            names, columns = names[1:], columns[1:]
    return name_columns(columns, names), tuple(notes), header.is_sure


def _columns(records: Iterator[Row], width: int) -> tuple[pd.Index, list[pd.Series]]:
    """The cells go through one flat array, which costs little for each column of a wide table."""
    lines, chunks = [], []
    while chunk := list(islice(records, max(1, _CHUNK_CELLS // width))):
        lines.append(np.array([line for line, _ in chunk]))
        flat = pa.array([cell for _, cells in chunk for cell in cells], pa.large_string())
        by_column = np.arange(len(flat)).reshape(-1, width).T.ravel()
        chunks.append(compute.utf8_trim_whitespace(flat).take(by_column))
    if not chunks:
        raise InputError("it has a header but no rows.")
    index, sizes = pd.Index(np.concatenate(lines)), [len(each) for each in lines]
    parts = (
        [flat.slice(column * size, size) for flat, size in zip(chunks, sizes, strict=True)]
        for column in range(width)
    )
    return index, [pd.Series(pa.concat_arrays(each), index, "str") for each in parts]


def _fill_down(
    columns: list[pd.Series], lines: pd.Index, merged: Sequence[tuple[int, int, int]]
) -> None:
    """A worksheet keeps a merged cell's value in its first row alone."""
    sources: dict[int, np.ndarray] = {}
    for first, last, column in merged:
        start, end = lines.searchsorted([first, last + 1])
        if start < end and lines[start] == first and column < len(columns):
            if column not in sources:
                sources[column] = np.arange(len(lines))
            sources[column][start:end] = start
    for column, source in sources.items():
        columns[column] = columns[column].iloc[source].set_axis(lines)


def name_columns(columns: list[pd.Series], names: list[str]) -> pd.DataFrame:
    """Drop empty unnamed columns and exact repeats, and name the other unnamed ones."""
    places: dict[str, int] = {}
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name or (column != "").any():
            first = places.setdefault(name or f"Unnamed: {place}", place)
            if first != place and not column.equals(columns[first]):
                raise InputError(
                    f"columns {first + 1}, {place + 1} have the same name and different values. "
                    f"Rename them, or give {read_setting('names')}, with {setting('header_row')} "
                    "if the file has a header."
                )
    if not places:
        raise InputError("the table is empty.")
    return pd.DataFrame({name: columns[at].array for name, at in places.items()}, columns[0].index)


def _records(rows: Iterator[Row], names: list[str], notes: list[str]) -> Iterator[Row]:
    width = len(names)
    named = max(i for i, name in enumerate(names) if name) + 1
    skipped: list[int] = []
    doubtful: list[Row] = []  # footnotes, unless more records follow them
    last_line = 0
    totals: set[str] = set()
    for line, cells in rows:
        first = cells[0].strip()
        is_alone = bool(first) and named > 1 and not any(map(str.strip, cells[1:]))
        if (first == names[0] and [*map(str.strip, cells)] == names) or (
            first.startswith("#") and ((is_alone and named > 2) or len(cells) < named)
        ):
            skipped.append(line)
        elif (_TOTAL.fullmatch(first) and _is_first(first, totals)) or (
            is_alone and (doubtful or line > last_line + 1 > 1 or " " in first)
        ):
            doubtful.append((line, cells))
        else:
            for row in doubtful:
                yield _fitted(row, named, width)
            doubtful.clear()
            yield (line, cells) if len(cells) == width else _fitted((line, cells), named, width)
        last_line = line
    if skipped := skipped + [line for line, _ in doubtful]:
        notes.append(f"Skipped as comments, totals or repeated headers: rows {listed(skipped)}.")


def _is_first(word: str, seen: set[str]) -> bool:
    """A table has one total row. A word that starts several rows is a value."""
    is_new = word not in seen
    seen.add(word)
    return is_new


def _fitted(row: Row, named: int, width: int) -> Row:
    line, cells = row
    if len(cells) < named or any(map(str.strip, cells[width:])):
        raise InputError(
            f"row {line} has {counted(len(cells), 'field')}, but the table has {named} columns. "
            f"Mend the row, or set {read_setting('separator')} or {setting('header_row')}."
        )
    return line, (cells + [""] * width)[:width]
