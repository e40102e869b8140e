"""Results kept under a key made of their data, settings and code."""

import dataclasses
import hashlib
import io
import json
import os
import re
import threading
import time
import weakref
import zipfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from cachetools import LRUCache

from heteromia.runtime.files import replacing
from heteromia.runtime.home import home, private_folder
from heteromia.runtime.provenance import code_digest

Value = TypeVar("Value")
_RECENT_BYTES, _OVERHEAD = 32_000_000, 1_000
_ENTRY = re.compile(r"[0-9a-f]{40}\.(npz|parquet)|[0-9a-f]{64}|\.[0-9a-f]{32}\.partial")
_used: set[Path] = set()
"""The entries that this process has written or read."""


def shared_folder() -> Path:
    return private_folder("cache")


def kept_work() -> str:
    """A sentence to end a message with, if work of this process is in the shared cache now."""
    if not any(path.is_relative_to(home() / "cache") and path.exists() for path in [*_used]):
        return ""
    return " Finished work is in the cache, and the next start carries on from it."


class Cache:
    """Keeps arrays, plain values, and heteromia's own dataclasses of them, as JSON inside .npz."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.computed: set[Path] = set()
        self._guard = threading.Lock()
        self._locks: weakref.WeakValueDictionary[Path, Any] = weakref.WeakValueDictionary()
        # The cells of one target want the same entries, soon after each other.
        self._recent: LRUCache[Path, _Entry] = LRUCache(_RECENT_BYTES, lambda entry: entry.size)

    def path(self, kind: str, key: object, suffix: str) -> Path:
        digest = hashlib.sha256(repr((code_digest(), key)).encode()).hexdigest()
        return self.folder / kind / f"{digest[:40]}{suffix}"

    def get(self, kind: str, key: object, compute: Callable[[], Value]) -> Value:
        """The value under this key, computed if it is absent or damaged."""
        path = self.path(kind, key, ".npz")
        with self._guard:
            lock = self._locks.setdefault(path, threading.Lock())
        with lock:  # threads that want the same entry wait for the first
            with self._guard:
                entry = self._recent.get(path)
            if entry is None:
                if (entry := _read(path)) is None:
                    entry = _write(path, compute())
                    self.computed.add(path)
                with self._guard, suppress(ValueError):  # raised for an entry too large to keep
                    self._recent[path] = entry
            return cast(Value, entry.value)

    def find(self, kind: str, key: object) -> Any:
        """What `put` has kept, or None."""
        entry = _read(self.path(kind, key, ".npz"))
        return entry and entry.value

    def put(self, kind: str, key: object, value: object) -> None:
        _write(self.path(kind, key, ".npz"), value)


class _Entry(NamedTuple):
    value: object
    size: int


def _write(path: Path, value: object) -> _Entry:
    arrays: list[Any] = []

    def encode(part: Any) -> Any:
        if isinstance(part, np.generic):
            return part.item()
        if isinstance(part, np.ndarray):
            arrays.append(part)
            return {"@": f"arr_{len(arrays)}.npy"}
        fields = {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
        return {"@": [type(part).__module__, type(part).__name__], **fields}

    outline = np.array(json.dumps([path.name, value], default=encode).encode())
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, outline, *arrays, allow_pickle=False)
    _used.add(path)
    return _Entry(value, path.stat().st_size + _OVERHEAD)


def _read(path: Path) -> _Entry | None:
    def array(name: str) -> Any:  # reading a whole member checks its CRC
        return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)

    def decode(part: dict[str, Any]) -> Any:
        match part:
            case {"@": str(name)}:
                return array(name)
            case {"@": [module, name], **fields} if module.startswith("heteromia."):
                kind: Any = getattr(import_module(module), name)
                return kind(
                    **{field.name: fields[field.name] for field in dataclasses.fields(kind)}
                )
        return part

    try:
        with zipfile.ZipFile(io.BytesIO(content := path.read_bytes())) as archive:
            name, value = json.loads(array("arr_0.npy").item(), object_hook=decode)
    except Exception:  # damage takes many forms, and the cure is the same
        return None
    mark_used(path)
    _used.add(path)
    return _Entry(value, len(content) + _OVERHEAD) if name == path.name else None


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*/*") if _ENTRY.fullmatch(path.name))


def usage(folder: Path) -> dict[str, tuple[int, int]]:
    """For each kind of entry, how many there are and their bytes."""
    sizes: dict[str, list[int]] = {}
    for path in _entries(folder):
        with suppress(FileNotFoundError):
            sizes.setdefault(path.parent.name, []).append(path.stat().st_size)
    return {kind: (len(each), sum(each)) for kind, each in sizes.items()}


def prune(folder: Path, days: float) -> int:
    """Delete the entries that have not been used for this long, and return their number."""
    cutoff, removed = time.time() - days * 86_400, 0
    for path in _entries(folder):
        with suppress(FileNotFoundError):
            being_written = path.suffix == ".partial" and path.stat().st_mtime > time.time() - 3_600
            if path.stat().st_mtime <= cutoff and not being_written:
                path.unlink()
                removed += 1
    return removed
