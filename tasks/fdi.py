"""The task of the FDI flow."""

from pathlib import Path
from typing import Any

from heteromia.fdi.analysis import inferability
from heteromia.reading.options import Source
from heteromia.report.documents.document import Document
from heteromia.report.inferability.fdi_report import write_fdi
from heteromia.runtime.folders import new_results
from heteromia.tasks.stage import stage


@stage("inferability")
def analyse(tables: list[Source], settings: dict[str, Any], folder: Path) -> Document:
    with new_results(folder) as results:
        return write_fdi(inferability(*tables, **settings), results.draft)
