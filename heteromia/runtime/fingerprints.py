"""What a user's estimator or attack depends on, so that no cached result outlives a change."""

import dis
import hashlib
import importlib.metadata
import io
import re
import sys
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle

Result = TypeVar("Result")
_COVERED = {*sys.stdlib_module_names, "__main__", "heteromia", "cloudpickle"}
"""By the pickle itself, or by the digest of our own code."""
_IMPORT = re.compile(rb"\bfrom\s+(\w+)[\w.]*\s+import\b|\bimport(?:_module)?[ _(\"']+([\w., ]+)")


@dataclass(frozen=True)
class Fingerprint:
    digest: str
    packages: dict[str, str] = field(compare=False, repr=False)
    """The version of each released package that it uses, and a hash of any other's source."""

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """In a worker, which on a cluster may have loaded other code, and long ago."""
        for name, state in self.packages.items():
            if _as_first_seen(name) not in (state, ""):
                raise RuntimeError(f"a worker has another version of {name}; update and restart it")
        return function(*arguments)


def fingerprint(thing: object, modules: Iterable[str] = ()) -> Fingerprint:
    """Of its pickle, the modules that it names, and all that the user's own modules import."""
    recorder = _Recorder(pickled := io.BytesIO())
    try:
        recorder.dump(thing)
    except Exception:  # so it equals nothing that was seen before
        pickled.write(uuid.uuid4().bytes)
    digest, waiting = hashlib.sha256(pickled.getvalue()), set()
    for name in sorted({*modules, *recorder.modules}):
        if (package := name.partition(".")[0]) not in _COVERED:
            waiting.add(package)
            digest.update(_text(getattr(sys.modules.get(name), "__file__", None)))
            digest.update(str(getattr(sys.modules.get(package), "__version__", "")).encode())
    packages: dict[str, str] = {}
    seen = set(_COVERED)
    while waiting := waiting - seen:
        seen.add(package := waiting.pop())
        state, imports = _inspect(package)
        packages |= {package: state} if state else {}
        waiting |= imports
    packages = dict(sorted(packages.items()))
    digest.update(repr(packages).encode())
    return Fingerprint(digest.hexdigest(), packages)


class _Recorder(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, ModuleType):
            self.modules.add(part.__name__)
        elif isinstance(part, type | FunctionType):
            self.modules.add(part.__module__ or "__main__")
        elif isinstance(part, CodeType):  # of a script's or a notebook's function
            steps = dis.get_instructions(part)
            self.modules |= {s.argval for s in steps if s.opname == "IMPORT_NAME" and s.argval}
        return super().reducer_override(part)


@cache
def _as_first_seen(package: str) -> str:
    return _inspect(package)[0]


def _inspect(package: str) -> tuple[str, set[str]]:
    """Its state, or "" if it has no source; and what it imports, unless its version settles it."""
    spec = None
    with suppress(ImportError, ValueError):
        spec = find_spec(package)
    if spec is None:
        return "", set()
    folders = [*map(Path, spec.submodule_search_locations or ())]
    if release := _release(package, folders[0] if folders else Path(spec.origin or "")):
        return release, set()
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    source = b"\0".join(map(_text, files)) or _text(spec.origin)
    named = (b"".join(found).decode().split(",") for found in _IMPORT.findall(source))
    imports = {re.split(r"\W", each.strip())[0] for names in named for each in names} - {""}
    return hashlib.sha256(source).hexdigest() if source else "", imports


def _release(package: str, place: Path) -> str:
    """The version of a package that came from an index, and not from a folder or a repository."""
    if place.parent.name not in ("site-packages", "dist-packages"):
        return ""
    for name in _distributions().get(package, ()):
        found = importlib.metadata.distribution(name)
        if not found.read_text("direct_url.json") or "conda" in str(found.read_text("INSTALLER")):
            return found.version
    return ""


_distributions = cache(importlib.metadata.packages_distributions)


def _text(file: str | Path | None) -> bytes:
    return Path(file).read_bytes() if file and Path(file).is_file() else b""
