"""A spreadsheet's table, as its owner sees it on screen.

The library lays a sheet out in memory from its first cell to its last, and ends the process if that
fails. So this module runs as a child process, with no more memory than the file's size warrants.
"""

import io
import json
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from heteromia.errors import InputError, match_name
from heteromia.names import fold, listed, quoted
from heteromia.reading.delimited import Row, cell_text
from heteromia.runtime import limits
from heteromia.voice import read_setting

_BYTES_A_CELL, _BYTES_TO_START = 150, 300_000_000


class Worksheet(NamedTuple):
    title: str
    rows: list[Row]
    merged: list[tuple[int, int, int]]
    """The first row, last row and column of each cell that spans several rows."""


def read_worksheet(content: bytes, name: str | None, wanted: Sequence[str]) -> Worksheet:
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, json.dumps([name, list(wanted)])],
        input=content,
        capture_output=True,
    )
    if child.returncode:
        is_memory = b"memory" in child.stderr.lower()
        raise _too_large(content) if is_memory else InputError("the workbook is damaged.")
    answer = json.loads(child.stdout)
    if isinstance(answer, str):
        raise InputError(answer)
    return Worksheet(*answer)


def _too_large(content: bytes) -> InputError:
    return InputError(
        f"a sheet spans more than {limits.spanned_cells(len(content)):,} cells, the limit for a "
        "workbook of this size. Ctrl+End finds a stray cell far from the table: delete it, or save "
        "the table as CSV."
    )


def _choose(content: bytes, name: str | None, wanted: Sequence[str]) -> Worksheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        titles = [match_name("sheet", name, book.sheet_names)] if name else shown
        sheets = [_read(book.get_sheet_by_name(title), content) for title in titles]
    except CalamineError as error:
        raise InputError(f"the workbook cannot be opened ({error}).") from None
    keys = {fold(column) for column in wanted}
    tables = [sheet for sheet in sheets if len(sheet.rows) > 1 and len(sheet.rows[0][1]) > 1]
    holding = [s for s in tables if any(keys <= {*map(fold, cells)} for _, cells in s.rows[:200])]
    if not tables and not name and (hidden := [t for t in book.sheet_names if t not in shown]):
        raise InputError(
            f"no visible sheet has a table. To read a hidden one ({listed(map(quoted, hidden))}), "
            f"give {read_setting('sheet')}."
        )
    choices = holding or tables or sheets[:1]
    if len(choices) > 1:
        raise InputError(
            f"the workbook has tables on sheets {listed(quoted(s.title) for s in choices)}. "
            f"Choose one with {read_setting('sheet')}."
        )
    return choices[0]


def _read(sheet: Any, content: bytes) -> Worksheet:
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > limits.spanned_cells(len(content)):
        raise _too_large(content)
    rows = [
        (line, [cell_text(cell) for cell in cells])
        for line, cells in enumerate(sheet.to_python(skip_empty_area=False), 1)
        if cells.count("") < len(cells)
    ]
    merged = [
        (top + 1, bottom + 1, column)
        for (top, column), (bottom, _) in sheet.merged_cell_ranges or []
        if bottom > top
    ]
    return Worksheet(sheet.name, rows, merged)


if __name__ == "__main__":
    given = sys.stdin.buffer.read()
    with suppress(ImportError, ValueError, OSError):  # no such limits, or a lower one already
        import resource

        allowed = _BYTES_TO_START + _BYTES_A_CELL * limits.spanned_cells(len(given))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (allowed, allowed))
    try:
        print(json.dumps(_choose(given, *json.loads(sys.argv[1]))))
    except InputError as error:
        print(json.dumps(str(error)))
