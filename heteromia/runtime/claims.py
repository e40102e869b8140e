"""One writer at a time has a folder, whatever it writes: a study, an audit, a release or FDI.

The lock lies with the folder, so it needs no home. The system frees a dead writer's lock, and the
home's record of that writer then lets a later one clear its litter.
"""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from heteromia.errors import InputError
from heteromia.runtime.files import write_text
from heteromia.runtime.home import home, private_folder
from heteromia.voice import option

_LOCK = ".heteromia.lock"
_DRAFT = re.compile(r"\..+\.[0-9a-f]{8}\.partial")
_SECONDS_TO_WAIT = 0.2
"""Whoever clears a dead writer's litter holds its lock for a moment."""


@dataclass(frozen=True)
class Claim:
    folder: Path
    draft: Path
    """The results are written here, until they are whole."""
    scratch: Path
    """A study that does not use the shared cache keeps its work here, in the home."""


def check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: {nearest} is not a writable folder.")


def is_litter(name: str) -> bool:
    return name.endswith(_LOCK) or bool(_DRAFT.fullmatch(name))


@contextmanager
def claim(folder: Path, flow_run: str = "") -> Iterator[Claim]:
    """Hold the folder, and yield a draft for it. A study gives its `flow_run`.

    The draft and the lock are inside the folder if it exists, since it may be a mount point.
    Otherwise they are beside it, and the folder appears only when it is whole.
    """
    check_writable(folder := folder.resolve())
    clear_dead_runs()
    with ExitStack() as stack:
        try:
            stack.enter_context(_locked(folder, _SECONDS_TO_WAIT))
        except Timeout:
            raise InputError(
                f"Another run is writing {folder}. Choose another folder with {option('--out')}."
            ) from None
        beside, inside = (place / f"{_stem(folder)}.partial" for place in (folder.parent, folder))
        for abandoned in (beside, inside):
            _discard(abandoned)
        draft = inside if folder.is_dir() else beside
        record = home() / "running" / f"{uuid.uuid4().hex[:24]}.json"
        stack.callback(_clear, record, draft)
        with suppress(InputError, OSError):  # an audit needs no home
            private_folder("running")
            about = {"folder": str(folder), "draft": str(draft), "flow_run": flow_run}
            write_text(record, json.dumps(about))
        draft.mkdir(mode=0o700)
        yield Claim(folder, draft, record.with_suffix(".scratch"))


def clear_dead_runs(end_flow_run: Callable[[str], None] | None = None) -> None:
    """Remove what killed writers left. A study's waits for a caller who can end its flow run."""
    with suppress(OSError):
        for record in [*(home() / "running").glob("?" * 24 + ".json")]:
            with suppress(Timeout, OSError):
                _clear_if_dead(record, end_flow_run)


def _clear_if_dead(record: Path, end_flow_run: Callable[[str], None] | None) -> None:
    try:
        about = json.loads(record.read_bytes())
        draft, flow_run = Path(about["draft"]), str(about["flow_run"])
    except (ValueError, KeyError, TypeError):  # a power cut can leave a record empty
        _clear(record, None)
        return
    if flow_run and not end_flow_run:
        return
    with ExitStack() as stack:
        if draft.parent.is_dir():  # release 67d2cad recorded no folder
            stack.enter_context(_locked(Path(about.get("folder", draft.parent)), 0))
        if not record.exists():  # it ended by itself a moment ago
            return
        _clear(record, draft)
    if flow_run and end_flow_run:
        end_flow_run(flow_run)


@contextmanager
def _locked(folder: Path, seconds: float) -> Iterator[None]:
    beside = folder.parent / f"{_stem(folder)}{_LOCK}"
    locks = [folder / _LOCK] if folder.is_dir() else []
    if not locks or beside.exists():  # the folder may have been made since a writer began
        locks.append(beside)
    with ExitStack() as stack:
        for lock in locks:
            stack.enter_context(FileLock(lock, timeout=seconds))
            stack.callback(lock.unlink, missing_ok=True)
        yield


def _stem(folder: Path) -> str:
    digest = hashlib.sha256(os.fsencode(folder.name)).hexdigest()[:8]
    return f".{folder.name[:100] or 'run'}.{digest}"


def _discard(draft: Path) -> None:
    if _DRAFT.fullmatch(draft.name):
        shutil.rmtree(draft, ignore_errors=True)


def _clear(record: Path, draft: Path | None) -> None:
    if draft:
        _discard(draft)
    shutil.rmtree(record.with_suffix(".scratch"), ignore_errors=True)
    with suppress(OSError):
        record.unlink()
