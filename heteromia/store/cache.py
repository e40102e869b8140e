"""Results kept under a key made of their data, settings and code."""

import hashlib
import io
import os
import re
import threading
import time
import weakref
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from heteromia.files import replacing
from heteromia.home import private_folder
from heteromia.provenance import code_digest

_RECENT_BYTES = 32_000_000
_ENTRY = re.compile(r"[0-9a-f]{40}\.(npz|parquet)|[0-9a-f]{64}|\.[0-9a-f]{32}\.partial")


def shared_folder() -> Path:
    return private_folder("cache")


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.computed: set[Path] = set()
        self._guard = threading.Lock()
        self._locks: weakref.WeakValueDictionary[Path, Any] = weakref.WeakValueDictionary()
        # The cells of one target want the same entries, soon after each other.
        self._recent: LRUCache[Path, dict[str, Any]] = LRUCache(_RECENT_BYTES, _size)

    def path(self, kind: str, key: object, suffix: str) -> Path:
        digest = hashlib.sha256(repr((code_digest(), key)).encode()).hexdigest()
        return self.folder / kind / f"{digest[:40]}{suffix}"

    def get(
        self, kind: str, key: object, compute: Callable[[], Mapping[str, Any]]
    ) -> Mapping[str, Any]:
        """The arrays under this key, computed if they are absent or damaged."""
        path = self.path(kind, key, ".npz")
        with self._guard:
            lock = self._locks.setdefault(path, threading.Lock())
        with lock:  # threads that want the same entry wait for the first
            with self._guard:
                arrays = self._recent.get(path)
            if arrays is None:
                arrays = _read(path) or self._write(path, compute())
                with self._guard, suppress(ValueError):  # raised for an entry too large to keep
                    self._recent[path] = arrays
            return arrays

    def _write(self, path: Path, values: Mapping[str, Any]) -> dict[str, Any]:
        arrays: dict[str, Any] = {name: np.asarray(value) for name, value in values.items()}
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, _entries=np.array([path.name, *arrays]), **arrays)
        self.computed.add(path)
        return arrays


def _size(arrays: dict[str, Any]) -> int:
    return sum(array.nbytes + 500 for array in arrays.values())


def _read(path: Path) -> dict[str, Any] | None:
    try:
        # Reading a whole member checks its CRC, and the list of entries catches a lost one.
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
            arrays = {
                name.removesuffix(".npy"): np.load(
                    io.BytesIO(archive.read(name)), allow_pickle=False
                )
                for name in archive.namelist()
            }
        if arrays.pop("_entries").tolist() != [path.name, *arrays]:
            return None
    except Exception:  # damage takes many forms, and the cure is the same
        return None
    mark_used(path)
    return arrays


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
