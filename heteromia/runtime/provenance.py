"""Which code and libraries produced a result."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

_NUMERICAL = ("numpy", "scipy", "pandas", "scikit-learn", "flwr", "numba", "pot", "dp-accounting")
_READING = ("pyarrow", "great-expectations", "python-calamine", "pyreadstat", "charset-normalizer")
_PRESENTATION = ("cli", "report")
_CHOOSING_TASKS = (
    "flows/pipeline.py",
    "flows/result_collector.py",
    "tasks/trials.py",
    "tasks/stage.py",
)


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("heteromia", "prefect", *_NUMERICAL, *_READING)}


@cache
def code_digest() -> str:
    """Changes whenever code that computes a cached result does, ours or a library's."""
    root = Path(__file__).parent.parent
    digest = hashlib.sha256(repr([version(name) for name in _NUMERICAL + _READING]).encode())
    # The orchestration and data packages lie inside the root only when installed from a wheel.
    apart = (*_PRESENTATION, "flows", "tasks", "data")
    files = sorted(p for p in root.rglob("*.py") if p.relative_to(root).parts[0] not in apart)
    beside = root if (root / "flows").is_dir() else root.parent
    for path in [*files, *filter(Path.exists, (beside / name for name in _CHOOSING_TASKS))]:
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()
