"""Paths, and writing files so that a reader never sees half of one."""

import json
import math
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from heteromia.errors import InputError
from heteromia.names import quoted


def user_path(given: str | Path) -> Path:
    """A path as a person typed it, with `~` filled in."""
    try:
        if b"\0" in bytes(path := Path(given).expanduser()):
            raise ValueError
    except (RuntimeError, ValueError):
        raise InputError(f"{quoted(str(given))} is not a usable path.") from None
    return path


def make_private(path: Path) -> None:
    with suppress(OSError):  # some file systems have no permissions
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~0o077)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file, private to its owner, that becomes `path` if the block ends well."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        scratch.touch(mode=0o600)
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def strict_json(value: Any) -> str:
    """JSON that any parser accepts: NaN and infinities become null."""
    return json.dumps(_plain(value), indent=2, allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
