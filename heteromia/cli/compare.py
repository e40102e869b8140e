"""Say what changed between two runs, or two audits. Exits 1 if the data or a result did."""

from pathlib import Path
from typing import Annotated

import typer

from heteromia.cli.shared import argument


def command(
    run_a: Annotated[str, argument("RUN_A", "The earlier folder, of a run or an audit.")],
    run_b: Annotated[str, argument("RUN_B", "The later one.")],
) -> None:
    from heteromia.report.comparison_report import comparison_document
    from heteromia.report.documents import terminal
    from heteromia.store.compare import compare

    found = compare(run_a, run_b)
    before, after = (Path(given).resolve() for given in (run_a, run_b))
    terminal.show(comparison_document(before, after, found).blocks())
    raise typer.Exit(int(found.has_changed))
