"""Finding the row that names the columns, and telling it from a record."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from heteromia.errors import InputError
from heteromia.names import ID_NAME, fold
from heteromia.reading.delimited import Row
from heteromia.reading.numbers import NOT_A_NUMBER
from heteromia.reading.options import ReadOptions
from heteromia.voice import read_setting, setting

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*")
_JUDGED_COLUMNS = 300
_SURE_NAME = re.compile("(user|patient|person|subject)(_?id)?|[a-z]+_id|id|feature|item|label")


@dataclass(frozen=True)
class Header:
    names: list[str]
    start: int
    """The position of the first record among the rows looked at."""
    is_sure: bool = True
    """Otherwise the names could be a record's values, and no message may quote them."""
    has_row_names: bool = False
    """Each record starts with a name that the header does not count, as R writes it."""


def find_header(head: list[Row], options: ReadOptions, wanted: Sequence[str]) -> Header:
    rows = [[cell.strip() for cell in cells] for _, cells in head]
    is_sure = True
    if options.header_row:
        lines = [line for line, _ in head]
        if options.header_row not in lines:
            raise InputError(
                f"{setting('header_row')} is {options.header_row}, but that row is empty."
            )
        position = lines.index(options.header_row)
    elif options.names:
        position = next((i for i, cells in enumerate(rows) if _used(cells) > 1), 0)
        pairs = zip(rows[position], options.names, strict=False)
        is_repeated = 2 * sum(fold(cell) == fold(name) for cell, name in pairs) >= len(
            options.names
        )
        return Header(list(options.names), position + is_repeated)
    else:
        keys = {fold(name) for name in wanted}
        position = _likeliest(rows, keys)
        is_sure = _check_is_no_record(rows[position], rows[position + 1 :], keys)
    names = [" ".join(cell.split()) for cell in rows[position]]
    names[0] = names[0].removeprefix("# ")
    names = list(options.names) or names
    return Header(names, position + 1, is_sure, _has_row_names(names, rows[position + 1 :]))


def _used(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _likeliest(rows: list[list[str]], keys: set[str]) -> int:
    typical = sorted(map(_used, rows))[len(rows) // 2]
    for position, cells in enumerate(rows):
        if keys and 2 * _used(cells) > typical and keys <= {*map(fold, cells)}:
            return position
    # The header is the first row that is about as full as the data; one corner may be unnamed.
    return next(
        position
        for position, cells in enumerate(rows)
        if _used(cells) + (not cells[0] and _used(cells) > 1) >= typical
        or _used(cells) > max(2, 0.75 * typical)
        or (_used(cells) > 1 and _has_row_names(cells, rows[position + 1 :]))
    )


def _has_row_names(names: list[str], records: list[list[str]]) -> bool:
    if len(records) < 2 or not names[0] or any(len(row) != len(names) + 1 for row in records):
        return False
    # If it is the header's last name that is missing, identifiers or numbers come first.
    unique = [0, 1] if ID_NAME.search(names[0]) else [0]
    return (
        2 * sum(bool(row[-1]) for row in records) > len(records)
        and all(len({row[column] for row in records}) == len(records) for column in unique)
        and all(row[0].isdecimal() or not _is_number(row[0]) for row in records)
    )


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _check_is_no_record(first: list[str], others: list[list[str]], keys: set[str]) -> bool:
    """Refuse a row that is like those below it. Return whether it is surely a header."""
    shift = _has_row_names(first, others)
    others = [cells[shift:] for cells in others if cells != first]
    is_named = False
    over_numbers, recurring, out_of_place = [], 0, 0
    for column, cell in enumerate(first):
        if column >= _JUDGED_COLUMNS and fold(cell) not in keys:
            continue
        below = [cells[column] for cells in others if column < len(cells)]
        is_named |= (
            fold(cell) in keys or bool(_SURE_NAME.fullmatch(fold(cell)))
        ) and cell not in below
        if 2 * sum(map(_is_number, below)) > len(others):
            over_numbers.append(cell)
        elif cell.lower() not in NOT_A_NUMBER:
            recurring += cell in below
            out_of_place += cell not in below and 5 * len(set(below)) <= len(below)
    numbers = [cell for cell in over_numbers if _is_number(cell)]
    words = [c for c in over_numbers if not re.match(r"\W*\d", c) and c.lower() not in NOT_A_NUMBER]
    are_numbered = (  # such as years
        len(numbers) > 2
        and all(cell.isdecimal() and len(cell) < 20 for cell in numbers)
        and [*map(int, numbers)] == sorted({*map(int, numbers)})
    )
    has_numbers = bool(numbers) and len(numbers) >= 0.7 * len(over_numbers) and not are_numbered
    is_named |= are_numbered and bool(keys) and keys <= {*numbers}
    if not is_named and (has_numbers or (recurring > out_of_place and not words)):
        raise InputError(
            "it seems to have no header: its first row holds values like the others. List the "
            f"columns with {read_setting('names')}, or set {setting('header_row')}."
        )
    return is_named or 2 * len(words) > len(over_numbers) + recurring
