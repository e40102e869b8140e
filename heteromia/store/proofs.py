"""The register of proved releases, in the home. Nothing prunes it.

It has a folder for each request, with its entry and its files. It holds no record and no noise, but
a folder's name is a hash of the members, which would confirm a guess at them. So it is private.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from filelock import FileLock

from heteromia.datasets.persons import exact_ids
from heteromia.equations.spelling import R, term_from
from heteromia.equations.terms import Equation
from heteromia.errors import InputError
from heteromia.evaluation.proved import Guarantee, OtherProof
from heteromia.names import fold
from heteromia.privacy.guarantee import Proof
from heteromia.privacy.training import TooFew
from heteromia.runtime.files import replacing, strict_json, write_text
from heteromia.runtime.home import home, private_folder

_FOLDER, _ENTRY = "proofs", "entry.json"


@dataclass(frozen=True)
class Entry:
    mu: float
    """What was spent."""
    outcome: Equation | TooFew
    people: float
    columns: list[str]
    """With the label's name."""
    persons: str | None
    """From `unit_of`. None if each row counted as a person."""
    hashes: dict[str, str] = field(default_factory=dict)
    made: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def as_json(self) -> str:
        outcome = vars(self.outcome)
        if isinstance(self.outcome, Equation):
            outcome = outcome | {"terms": [*map(R.spell, self.outcome.terms)]}
        return strict_json(asdict(replace(self, outcome=outcome)))  # type: ignore[arg-type]

    @classmethod
    def read(cls, folder: Path) -> Self:
        stored = _stored_entry(folder)
        if "terms" not in (outcome := stored.pop("outcome")):
            return cls(outcome=TooFew(**outcome), **stored)
        outcome["terms"] = [*map(term_from, outcome["terms"])]
        outcome |= {name: np.array(outcome[name]) for name in ("coefficients", "intercepts")}
        return cls(outcome=Equation(**outcome), **stored)


def unit_of(persons: Any) -> str:
    """A hash of the ids and their numbers of rows, by which an audit knows the same persons."""
    ids = sorted(filter(None, exact_ids(pd.Series(persons, dtype=object))))
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()


def once(
    request: str, train: Callable[[], Entry], files_of: Callable[[Equation], Mapping[str, bytes]]
) -> tuple[Entry, dict[str, bytes], bool]:
    """What was made for this request, its files, and whether that was before now.

    The entry is on the disk before anything is made of it, so no failure can earn a second try.
    The files are made from the entry as it is read back: in memory, a category is the very object
    that its first member had, and skops would show which objects are the same.
    """
    folder = private_folder(_FOLDER) / request
    with FileLock(folder.with_suffix(".lock")):
        if not (is_repeated := (folder / _ENTRY).exists()):
            write_text(folder / _ENTRY, train().as_json())
        entry = Entry.read(folder)
        if isinstance(entry.outcome, Equation) and not entry.hashes:
            files = files_of(entry.outcome)
            hashes = {name: hashlib.sha256(each).hexdigest() for name, each in files.items()}
            for name, content in files.items():
                with replacing(folder / hashes[name]) as scratch:
                    scratch.write_bytes(content)
            write_text(folder / _ENTRY, (entry := replace(entry, hashes=hashes)).as_json())
    return entry, {name: _stored(folder / each) for name, each in entry.hashes.items()}, is_repeated


def request_of(file_sha256: str) -> str | None:
    """That which made this very file, if it was made here."""
    folders = (path.parent for path in (home() / _FOLDER).glob(f"*/{file_sha256}"))
    return next((each.name for each in folders if (each / _ENTRY).exists()), None)


def guarantee_of(request: str, persons: Any = None) -> Guarantee | None:
    """None if it does not protect these `persons`, who are given for each member's row."""
    own = Entry.read(home() / _FOLDER / request)
    if persons is not None:
        is_theirs = unit_of(persons) == own.persons if own.persons else pd.Series(persons).is_unique
        if not is_theirs:
            return None
    folders = (path.parent for path in (home() / _FOLDER).glob(f"*/{_ENTRY}"))
    entries = [_stored_entry(folder) for folder in folders if folder.name != request]
    columns = {*map(fold, own.columns)}
    others = [
        OtherProof(each["made"], each["mu"], not columns.isdisjoint(map(fold, each["columns"])))
        for each in sorted(entries, key=lambda each: each["made"])
    ]
    return Guarantee(Proof.of(own.mu), own.persons is not None, own.made, others)


def _stored_entry(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _ENTRY).read_text(encoding="utf-8")))
    except (OSError, ValueError):
        raise _damaged(folder / _ENTRY) from None


def _stored(path: Path) -> bytes:
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != path.name:
        raise _damaged(path)
    return content


def _damaged(path: Path) -> InputError:
    return InputError(
        f"The register of proved releases is damaged: {path} cannot be read. Restore it from a "
        "backup. If you remove its folder instead, pages will no longer count that release."
    )
