"""The oldest version of each model library that is read rightly. pyproject.toml has the same."""

import re
import sys
from collections.abc import Iterable
from importlib import metadata

from heteromia.errors import InputError

OLDEST = {
    "catboost": "1.2.8",
    "imblearn": "0.14",
    "lifelines": "0.29",
    "lightgbm": "4.6",
    "onnx": "1.17",
    "onnxruntime": "1.19",
    "sklearn": "1.7",
    "sksurv": "0.25",
    "statsmodels": "0.14.6",
    "xgboost": "2.1.4",
}
"""By the name that is imported. tests/test_adapter_contract.py passes on each."""
_PACKAGES = {"imblearn": "imbalanced-learn", "sklearn": "scikit-learn", "sksurv": "scikit-survival"}


def package_of(module: str) -> str:
    """The name under which it is installed."""
    library = module.partition(".")[0]
    return _PACKAGES.get(library, library)


def refuse_too_old(modules: Iterable[str]) -> None:
    """An older library may open a model and answer, and still keep its totals in another way."""
    for library in sorted({module.partition(".")[0] for module in modules} & OLDEST.keys()):
        installed, oldest, package = _installed(library), OLDEST[library], package_of(library)
        if installed and _numbers(installed) < _numbers(oldest):
            raise InputError(
                f"{package} {installed} is installed here, and heteromia needs {oldest} or later: "
                f'pip install "{package}>={oldest}"'
            )


def _installed(library: str) -> str | None:
    """One that is too old may fail as it is imported."""
    if stated := getattr(sys.modules.get(library), "__version__", None):
        return str(stated)
    try:
        return metadata.version(package_of(library))
    except metadata.PackageNotFoundError:
        return None


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version)), 0, 0][:3]
