"""Say what changed between two runs. Exits 1 if the data or a result did."""

from typing import Annotated

import typer

from heteromia.cli.shared import (
    argument,
)


def command(
    run_a: Annotated[str, argument("RUN_A", "The earlier run folder.")],
    run_b: Annotated[str, argument("RUN_B", "The later run folder.")],
) -> None:
    from heteromia.report import terminal
    from heteromia.report.comparison_report import comparison_document
    from heteromia.store.comparison import compare
    from heteromia.store.runs import load_run

    before, after = load_run(run_a), load_run(run_b)
    found = compare(before, after)
    terminal.show(comparison_document(before, after, found).blocks())
    raise typer.Exit(int(found.has_changed))
