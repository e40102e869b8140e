"""Runs in progress. The system frees a dead run's lock, so the next run finds its litter."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from heteromia.errors import InputError
from heteromia.runtime import folders
from heteromia.runtime.files import write_text
from heteromia.runtime.home import private_folder


@dataclass(frozen=True)
class Claim:
    draft: Path
    """Where the run folder is written, until it is whole."""
    scratch: Path
    """For the results of a run that does not use the shared cache."""


@contextmanager
def claim(folder: Path, flow_run: str) -> Iterator[Claim]:
    key = hashlib.sha256(str(folder).encode()).hexdigest()[:24]
    record = private_folder("running") / f"{key}.json"
    draft = folders.draft_for(folder)
    try:
        held = FileLock(record.with_suffix(".lock")).acquire(timeout=2)
    except Timeout:
        raise InputError(f"Another run is writing {folder}. Choose another --out.") from None
    with held:
        write_text(record, json.dumps({"draft": str(draft), "flow_run": flow_run}))
        try:
            folders.check_writable(folder)
            draft.mkdir(mode=0o700, parents=True)
            yield Claim(draft, record.with_suffix(".scratch"))
        finally:
            _clear(record)


def _clear(record: Path) -> str | None:
    """Remove a run's litter, and return its flow run. A power cut can leave its record empty."""
    flow_run = None
    with suppress(ValueError, KeyError, TypeError):
        about = json.loads(record.read_bytes())
        folders.discard(Path(about["draft"]))
        flow_run = str(about["flow_run"])
    shutil.rmtree(record.with_suffix(".scratch"), ignore_errors=True)
    record.unlink()
    return flow_run


def clear_dead_runs(on_dead: Callable[[str], None]) -> None:
    for record in private_folder("running").glob("?" * 24 + ".json"):
        with suppress(Timeout, FileNotFoundError), FileLock(record.with_suffix(".lock"), timeout=0):
            if flow_run := _clear(record):
                on_dead(flow_run)
