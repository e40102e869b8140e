"""What a fitted model's encoders, selectors and boosters remember of its columns."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from heteromia.models.estimators import copy_with_parts


@dataclass
class FittedCategories:
    known: dict[Any, list[Any]] = field(default_factory=dict)
    """For the columns whose values it lists by their name."""
    typed: set[Any] = field(default_factory=set)
    """The columns that it wants in pandas' category type."""
    words: set[str] = field(default_factory=set)
    """The text categories of all columns, named or not."""


def fitted_categories(model: Any, names: list[Any]) -> FittedCategories:
    found = FittedCategories()
    for part in (part for part in copy_with_parts(model)[1] if hasattr(part, "get_params")):
        found.words |= {word for word in _values(part) if isinstance(word, str)}
        own = list(getattr(part, "feature_names_in_", ()))
        if own and {*own} <= {*names}:
            found.typed |= {*_typed(part, own)}
            for name, known in _known(part, own):
                found.known[name] = [value for value in known if not pd.isna(value)]
    return found


def _values(part: Any) -> Iterator[Any]:
    for known in getattr(part, "categories_", ()):
        yield from known
    # XGBoost lists its categories from 3.1 on, and cuts those beyond ASCII in the wrong places.
    with suppress(AttributeError, UnicodeDecodeError):
        for _, known in part.get_booster().get_categories(export_to_arrow=True).to_arrow() or ():
            yield from known.to_pylist() if known else ()


def _known(part: Any, own: list[Any]) -> Iterator[tuple[Any, Any]]:
    from sklearn.impute import SimpleImputer

    steps = [step for _, step in getattr(part, "steps", ())] or [part]
    first = next((step for step in steps if not isinstance(step, SimpleImputer)), None)
    if len(known := getattr(first, "categories_", ())) == len(own):
        yield from zip(own, known, strict=True)
    yield from _of_lightgbm(part, own)


def _typed(part: Any, own: list[Any]) -> Iterator[Any]:
    given, fitted = (getattr(part, name, ()) for name in ("transformers", "transformers_"))
    for (_, _, selector), (_, _, columns) in zip(given, fitted, strict=False):
        if "category" in str(getattr(selector, "dtype_include", "")).lower():
            yield from columns
    if hasattr(part, "get_booster"):  # XGBoost, which matches categories by itself
        kinds = part.get_booster().feature_types or ()
        yield from (name for name, kind in zip(own, kinds, strict=False) if kind == "c")
    if (flags := getattr(part, "is_categorical_", None)) is not None:
        yield from np.array(own)[flags]
    yield from (name for name, _ in _of_lightgbm(part, own))


def _of_lightgbm(part: Any, own: list[Any]) -> Iterator[tuple[Any, Any]]:
    if known := getattr(getattr(part, "booster_", None), "pandas_categorical", None):
        places = part.booster_.params.get("categorical_feature") or ()
        if len(places) == len(known):
            yield from zip((own[place] for place in places), known, strict=True)
