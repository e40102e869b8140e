"""Which runs each `serve` has taken on. The system frees a dead one's lock, as in `claims`."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from heteromia.runtime.files import write_text
from heteromia.runtime.home import private_folder


class TakenRuns:
    """Those of this process that are not known to have ended."""

    def __init__(self, record: Path) -> None:
        self._record = record
        self.ids: frozenset[str] = frozenset()

    def keep(self, ids: frozenset[str]) -> None:
        self.ids = ids
        with suppress(OSError):  # a full disk is for the run to report
            write_text(self._record, "\n".join(ids))


@dataclass
class OthersRuns:
    attended: set[str] = field(default_factory=set)
    """Their `serve` is alive."""
    abandoned: set[str] = field(default_factory=set)


def _prefix(server: str) -> str:
    return f"serve-{hashlib.sha256(server.encode()).hexdigest()[:12]}"


@contextmanager
def taking_runs(server: str) -> Iterator[TakenRuns]:
    """The record stays if any run is still in it, for the next start to find."""
    record = private_folder("running") / f"{_prefix(server)}-{secrets.token_hex(6)}.runs"
    taken = TakenRuns(record)
    with FileLock(record.with_suffix(".lock")):
        taken.keep(frozenset())
        yield taken
    if not taken.ids:
        _discard(record)


@contextmanager
def runs_of_others(server: str) -> Iterator[OthersRuns]:
    """This server's abandoned runs are forgotten if the block ends well."""
    others, spent = OthersRuns(), []
    for record in private_folder("running").glob("serve-*.runs"):
        ids = []
        with suppress(FileNotFoundError):
            ids = record.read_text(errors="replace").split()
        try:
            with FileLock(record.with_suffix(".lock"), timeout=0):
                others.abandoned.update(ids)
        except Timeout:
            others.attended.update(ids)
        else:
            spent += [record] if record.name.startswith(_prefix(server)) else []
    yield others
    for record in spent:
        _discard(record)


def _discard(record: Path) -> None:
    for path in (record, record.with_suffix(".lock")):
        path.unlink(missing_ok=True)
