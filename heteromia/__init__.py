"""Membership inference and feature-based inferability when data comes from different sites."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from heteromia.runtime.home import switch_off_telemetry

if TYPE_CHECKING:
    from heteromia.auditing.subjects.own_model import audit
    from heteromia.auditing.subjects.updates import audit_updates
    from heteromia.distance.sites import heterogeneity
    from heteromia.fdi.analysis import inferability
    from heteromia.flows.launch import run
    from heteromia.releasing.own_model import release
    from heteromia.store.compare import compare
    from heteromia.store.runs import load_run
    from heteromia.study.definition import Study

__all__ = [
    "Study",
    "audit",
    "audit_updates",
    "compare",
    "heterogeneity",
    "inferability",
    "load_run",
    "release",
    "run",
]

# Imported on first use, so that `heteromia --help` and pool workers load only what they need.
_MODULES = {
    "Study": "study.definition",
    "audit": "auditing.subjects.own_model",
    "audit_updates": "auditing.subjects.updates",
    "compare": "store.compare",
    "heterogeneity": "distance.sites",
    "inferability": "fdi.analysis",
    "load_run": "store.runs",
    "release": "releasing.own_model",
    "run": "flows.launch",
}

switch_off_telemetry()

# In a checkout, flows/, tasks/ and data/ lie beside this package, and an install puts them inside.
# `prefect deploy` imports from the working directory first, whatever is installed.
_package = Path(__file__).parent
if not (_package / "flows").is_dir() and (_package.parent / "prefect.yaml").is_file():
    __path__.append(str(_package.parent))


def __getattr__(name: str) -> Any:
    if name == "flower":
        return import_module("heteromia.flower")
    if name not in _MODULES:
        raise AttributeError(f"module 'heteromia' has no attribute {name!r}")
    return getattr(import_module(f"heteromia.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
