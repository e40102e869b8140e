"""How a study is run, as opposed to what it computes. None of this changes a result."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from pydantic import Field

from heteromia.settings import Settings

on_progress: ContextVar[Callable[[int, int], object]] = ContextVar(
    "on_progress", default=lambda done, total: None
)
"""Called with the number of cells finished and planned."""


class Options(Settings):
    out: Path
    overwrite: bool = False
    workers: int = Field(default=0, ge=0, le=1_024)
    """0 means one for each core."""
    dask: str = ""
    cache: bool = True
    compare: bool = False
    """With the previous run of the same study."""
