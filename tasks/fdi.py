"""The task of the FDI flow."""

from pathlib import Path
from typing import Any

from heteromia.fdi.analysis import inferability
from heteromia.report.document import Document
from heteromia.report.fdi_report import write_fdi
from heteromia.tasks.stage import stage


@stage("inferability")
def analyse(history: str, target: str, settings: dict[str, Any], folder: Path) -> Document:
    result = inferability(history, target or None, **settings)
    return write_fdi(result, folder)
