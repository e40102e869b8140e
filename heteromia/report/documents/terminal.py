"""Documents in a terminal."""

from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich import table as rich_table
from rich.console import Console
from rich.text import Text

from heteromia.names import printable
from heteromia.report.documents.document import SHOWN_ROWS, Block, Bullets, Command, Facts, Table
from heteromia.report.documents.sheet import Sheet


def console(stderr: bool = False) -> Console:
    """Prints text as it is: brackets and colons in a name are not markup."""
    plain = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not plain.is_terminal:
        plain.width = 160
    return plain


def show(blocks: Iterable[Block]) -> None:
    out = console()
    for block in blocks:
        if isinstance(block, Table):
            block = block.without_dashes()
            grid = rich_table.Table(
                box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False
            )
            for name in block.header:
                grid.add_column(printable(name), overflow="fold")
            for row in block.shown:
                grid.add_row(*row)
            out.print(f"\n{printable(block.title)}", style="bold")
            out.print(grid)
            out.print(printable(block.note), style="dim")
        elif isinstance(block, Bullets):
            out.print("\n" + "\n".join(f"- {printable(item)}" for item in block.items))
        elif isinstance(block, Sheet):
            _show_sheet(block, out)
        elif isinstance(block, Facts):
            out.print()
            for heading, text in block.items.items():
                out.print(Text.assemble((f"{printable(heading)}: ", "bold"), printable(text)))
        elif isinstance(block, Command):
            out.print(printable(block.text), soft_wrap=True)
        elif isinstance(block, str):
            out.print(f"\n{printable(block)}")


def _show_sheet(sheet: Sheet, out: Console) -> None:
    """The small print comes first, since a terminal is read from its end."""
    show([Facts.of({**sheet.small_print, **sheet.remarks})])
    out.print(f"\n{printable(sheet.opening)}\n", style="bold")
    out.print("".join(f"{printable(line)}\n" for line in sheet.drawn_as_text()))
    for name, check in sheet.checks.items():
        out.print(Text.assemble((f"{check.mark} {name}: ", "bold"), printable(check.text)))
    show([Facts({"Next": sheet.next_step})])


def show_whole(table: Table) -> None:
    starts = range(0, len(table.rows), SHOWN_ROWS)
    show(replace(table, rows=table.rows[start : start + SHOWN_ROWS]) for start in starts)
