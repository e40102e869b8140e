"""Putting results into a folder of the user's, without ever losing a file that is theirs.

Results are written as a draft and then moved in. An inventory of hashes says which files heteromia
wrote; only those are ever replaced or removed, and only while they are as it left them.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

from heteromia.errors import InputError
from heteromia.runtime.claims import Claim, check_writable, claim, is_litter
from heteromia.runtime.files import make_private, user_path, write_text
from heteromia.runtime.finishing import until_finished

INVENTORY = ".heteromia-files.json"
MANIFEST = "manifest.json"
_MADE_BY_THE_SYSTEM = ("lost+found", ".DS_Store")


def own_files(folder: Path) -> set[str] | None:
    """The files that are as heteromia wrote them, or None if the folder has no inventory."""
    try:
        hashes = dict(json.loads((folder / INVENTORY).read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, RecursionError):
        return set()
    return {
        name
        for name in _files(folder)
        if name in hashes and _hash(folder / name) in str(hashes[name])
    }


def is_empty(folder: Path) -> bool:
    """But for what the system, or a run that was cut short, left there."""
    if not folder.is_dir():
        return not folder.exists()
    if (folder / MANIFEST).exists():
        return False
    own = own_files(folder) or set()
    ignored = {INVENTORY, *_MADE_BY_THE_SYSTEM, *(name.split("/")[0] for name in own)}
    return not own & {"report.html"} and all(
        path.name in ignored or is_litter(path.name) for path in folder.iterdir()
    )


def require_empty(given: str | Path) -> Path:
    check_writable(folder := user_path(given).resolve())
    if not is_empty(folder):
        raise InputError(f"{folder} already holds something. Choose a new or empty folder.")
    return folder


@contextmanager
def adding_to(folder: Path, replaceable: Collection[str] = ()) -> Iterator[Path]:
    """Yield a draft, whose files join the folder if the block ends well."""
    with claim(folder) as held:
        yield held.draft
        move_in(held.draft, folder, replaceable, keep=True)


@contextmanager
def new_results(out: str | Path) -> Iterator[Claim]:
    """Hold a new or empty folder while the work is done, and then give it the draft's files."""
    with claim(require_empty(out)) as held, until_finished():
        require_empty(held.folder)  # whoever held it a moment ago may have finished
        yield held
        move_in(held.draft, held.folder, (), keep=True)


def optional_results(out: str | Path | None) -> AbstractContextManager[Claim | None]:
    return new_results(out) if out else nullcontext()


def move_in(draft: Path, folder: Path, own: Collection[str], *, keep: bool) -> None:
    """Move a draft's files in. The folder's `own` files go, unless `keep` spares those not renewed.

    Any other file that is in the way gets `.kept` into its name. The manifest goes first and comes
    last, so that half a run cannot pass for a whole one.
    """
    new = {name: _hash(draft / name) for name in _files(draft)}
    for path in draft.rglob("*"):
        make_private(path)  # reports and tables name the most exposed records
    if not os.path.lexists(folder):
        write_text(draft / INVENTORY, json.dumps(new, indent=0))
        draft.rename(folder)
        return
    old = {name: _hash(folder / name) for name in own}
    either = {name: f"{old.get(name, '')} {new.get(name, '')}" for name in old | new}
    write_text(folder / INVENTORY, json.dumps(either))
    for name in sorted(old, key=lambda name: name != MANIFEST):
        if not keep or name in new:
            (folder / name).unlink()
    for name in sorted(new, key=lambda name: name == MANIFEST):
        place = folder / name
        if place.parent != folder and (place.parent.is_symlink() or not place.parent.is_dir()):
            _move_aside(place.parent)
            place.parent.mkdir(mode=0o700)
        _move_aside(place)
        shutil.move(draft / name, place)
    write_text(folder / INVENTORY, json.dumps((old if keep else {}) | new, indent=0))


def _move_aside(path: Path) -> None:
    if os.path.lexists(path):
        marks = (f"kept-{number}" if number > 1 else "kept" for number in count(1))
        names = (path.with_name(f"{path.stem}.{mark}{path.suffix}") for mark in marks)
        path.rename(next(name for name in names if not os.path.lexists(name)))


def _files(folder: Path) -> list[str]:
    """Plain files, one folder deep at most, as in all that heteromia writes."""
    found = []
    for entry in sorted(folder.iterdir()):
        with suppress(PermissionError):
            inside = (
                sorted(entry.iterdir()) if entry.is_dir() and not entry.is_symlink() else [entry]
            )
            found += [path for path in inside if path.is_file() and not path.is_symlink()]
    return [path.relative_to(folder).as_posix() for path in found]


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
