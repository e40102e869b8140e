"""How a study is run, as opposed to what it computes. None of this changes a result."""

from pathlib import Path

from pydantic import Field

from heteromia.settings import Settings


class Options(Settings):
    out: Path
    overwrite: bool = False
    workers: int = Field(default=0, ge=0, le=1_024)
    """0 means one for each core."""
    dask: str = ""
    cache: bool = True
    compare: bool = False
    """With the previous run of the same study."""
