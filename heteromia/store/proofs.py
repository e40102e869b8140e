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
    """From `sizes_of`. None if each row counted as a person."""
    hashes: dict[str, str] = field(default_factory=dict)
    is_handed_out: bool = False
    """A stand-in that was not chosen has told nobody anything."""
    made: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    def as_json(self) -> str:
        outcome = vars(self.outcome)
        if isinstance(self.outcome, Equation):
            outcome = outcome | {"terms": [*map(R.spell, self.outcome.terms)]}
        return strict_json(asdict(replace(self, outcome=outcome)))  # type: ignore[arg-type]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / _ENTRY).read_text(encoding="utf-8"))
            if "terms" not in (outcome := stored.pop("outcome")):
                return cls(outcome=TooFew(**outcome), **stored)
            outcome["terms"] = [*map(term_from, outcome["terms"])]
            outcome |= {name: np.array(outcome[name]) for name in ("coefficients", "intercepts")}
            return cls(outcome=Equation(**outcome), **stored)
        except (OSError, ValueError, KeyError, TypeError):
            raise _damaged(folder / _ENTRY) from None


def sizes_of(persons: Any) -> str:
    """A hash of how many rows each person has, by which an audit knows the same unit again."""
    sizes = np.sort(pd.Series(persons).value_counts().to_numpy("int64"))
    return hashlib.sha256(sizes.tobytes()).hexdigest()


Made = tuple[Entry, Mapping[str, bytes]]


def once(request: str, make: Callable[[], Made]) -> tuple[Entry, dict[str, bytes], bool]:
    """What was made for this request, and whether that was before now.

    It is on the disk before anyone sees it, so no interruption can earn a second try.
    """
    folder = private_folder(_FOLDER) / request
    with FileLock(folder.with_suffix(".lock")):
        if not (is_repeated := (folder / _ENTRY).exists()):
            entry, files = make()
            hashes = {name: hashlib.sha256(each).hexdigest() for name, each in files.items()}
            for name, content in files.items():
                with replacing(folder / hashes[name]) as scratch:
                    scratch.write_bytes(content)
            write_text(folder / _ENTRY, replace(entry, hashes=hashes).as_json())
    entry = Entry.read(folder)
    return entry, {name: _stored(folder / each) for name, each in entry.hashes.items()}, is_repeated


def request_of(file_sha256: str) -> str | None:
    """That which made this very file, if it was made here."""
    folders = (path.parent for path in (home() / _FOLDER).glob(f"*/{file_sha256}"))
    return next((each.name for each in folders if (each / _ENTRY).exists()), None)


def hand_out(request: str) -> None:
    """From now on, it counts on the pages of the others."""
    folder = home() / _FOLDER / request
    write_text(folder / _ENTRY, replace(Entry.read(folder), is_handed_out=True).as_json())


def guarantee_of(request: str, persons: Any = None) -> Guarantee | None:
    """None if it does not protect these `persons`, who are given for each member's row."""
    entries = {p.parent.name: Entry.read(p.parent) for p in (home() / _FOLDER).glob(f"*/{_ENTRY}")}
    own = entries.pop(request)
    has_repeats = persons is not None and pd.Series(persons).duplicated().any()
    if has_repeats and sizes_of(persons) != own.persons:
        return None
    columns = {*map(fold, own.columns)}
    others = [
        OtherProof(each.made, each.mu, not columns.isdisjoint(map(fold, each.columns)))
        for each in sorted(entries.values(), key=lambda each: each.made)
        if each.is_handed_out
    ]
    return Guarantee(Proof.of(own.mu), own.persons is not None, own.made, others)


def _stored(path: Path) -> bytes:
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != path.name:
        raise _damaged(path)
    return content


def _damaged(path: Path) -> InputError:
    return InputError(
        f"The register of proved releases is damaged: {path} cannot be read. Restore it from a "
        "backup. If you remove its folder instead, pages will no longer count that release."
    )
