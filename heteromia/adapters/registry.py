"""Finding a model's adapter: among other packages' entry points, and then our own."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.versions import refuse_too_old
from heteromia.errors import InputError

ENTRY_POINT_GROUP = "heteromia.adapters"
_FAMILIES = (
    "xgboost",
    "lightgbm",
    "catboost",
    "statsmodels",
    "lifelines",
    "onnx",
    "scikit_survival",
    "equations",
    "scikit_learn",  # last, since it takes whatever is in its style
)


@cache
def all_adapters() -> list[type[Adapter]]:
    own = (import_module(f"{__package__}.{family}").ADAPTERS for family in _FAMILIES)
    return [*_plug_ins(), *(adapter for adapters in own for adapter in adapters)]


def _plug_ins() -> Iterator[type[Adapter]]:
    """One that is broken stops the audit, or its models would be taken for another family's."""
    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            adapter = point.load()
        except Exception as error:
            raise InputError(f"The adapter {point.value} cannot be loaded ({error}).") from error
        if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
            raise InputError(f"The adapter {point.value} must be a subclass of Adapter.")
        yield adapter


def adapter_or_none(model: Any) -> Adapter | None:
    if isinstance(model, Adapter):
        return model
    refuse_too_old(kind.__module__ for kind in type(model).__mro__)
    return next((adapter(model) for adapter in all_adapters() if adapter.takes(model)), None)


def adapter_for(model: Any) -> Adapter:
    if adapter := adapter_or_none(model):
        return adapter
    raise InputError(
        f"A {type(model).__name__} is not a fitted model of any family that can be audited."
    )
