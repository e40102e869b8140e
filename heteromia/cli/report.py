"""Rebuild the report, tables and figures of a run folder."""

from typing import Annotated

from heteromia.cli.shared import (
    argument,
)


def command(run: Annotated[str, argument("RUN", "A run folder.")]) -> None:
    from heteromia.report.studies.study_report import write_study
    from heteromia.runtime.folders import adding_to
    from heteromia.store.runs import load_run, own_files

    found = load_run(run)
    with adding_to(found.folder, own_files(found.folder)) as draft:
        write_study(found, draft)
    print(f"Report: {found.folder / 'report.html'}")
