"""Tables cut to the width of an artifact on Prefect's page, which lets wider ones overflow."""

import re
from collections.abc import Sequence
from dataclasses import replace

from heteromia.report.documents.document import Table

_PAGE = 78
"""Characters across an artifact's 584 pixels, in a window 1,280 wide."""
_GRID = 84
"""The same for a table artifact, whose type is narrower."""
_GAP = 2
_LONGEST_WORD = 16
_WORD = re.compile(r"\[[-\d., e+]*\]|\S+")  # an interval should not wrap


def _breakable(text: str) -> str:
    """With zero-width spaces, at which a browser can wrap a very long name."""
    return re.sub(rf"\S{{{_LONGEST_WORD}}}(?=\S)", "\\g<0>\u200b", text)


def _width(column: Sequence[str], wraps: bool) -> int:
    pieces = [word for cell in column for word in _WORD.findall(cell)] if wraps else column
    widest = max(map(len, pieces), default=0)
    return (min(widest, _LONGEST_WORD + 2) if wraps else widest) + _GAP


def narrow_parts(table: Table, wraps: bool) -> list[Table]:
    """Its columns in groups that fit. Each repeats the first ones, which tell the rows apart."""
    lines = [list(table.header), *(table.shown if wraps else map(list, table.rows))]
    widths = [_width(column, wraps) for column in zip(*lines, strict=True)]
    page = _PAGE if wraps else _GRID
    named = 1
    while named < len(widths) - 1 and sum(widths[: named + 1]) < page * 2 // 3:
        if len({tuple(line[:named]) for line in lines}) == len(lines):
            break
        named += 1
    groups = [list(range(named))]
    for column in range(named, len(widths)):
        if sum(widths[i] for i in [*groups[-1], column]) > page and len(groups[-1]) > named:
            groups.append(list(range(named)))
        groups[-1].append(column)
    fit = _breakable if wraps else str
    return [
        replace(
            table,
            header=[fit(table.header[i]) for i in group],
            rows=[[fit(row[i]) for i in group] for row in table.rows],
        )
        for group in groups
    ]
