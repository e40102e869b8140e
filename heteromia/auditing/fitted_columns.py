"""A table's cells, handed to a model with the columns and types that it was fitted on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Mask
from heteromia.auditing.asking import classes_in, is_regressor
from heteromia.auditing.saved import require
from heteromia.datasets.columns import category_key, is_numeric, present
from heteromia.datasets.joined import Cells, Joined
from heteromia.errors import InputError
from heteromia.models.estimators import copy_with_parts
from heteromia.names import listed, quoted

_TRUTHS = {"true": True, "false": False}


@dataclass(frozen=True)
class _Categories:
    known: Sequence[Any] = ()
    """Empty if the model does not say."""
    as_dtype: bool = False
    """It wants pandas' category type, and not the values."""


def labels_for(model: Any, table: Joined, name: str) -> Any:
    if is_regressor(model):
        numbers = table.cells(name).numbers
        require(numbers.notna(), f"the model is a regressor, and {name} is not a number")
        return numbers.to_numpy()
    classes, cells = classes_in(model), table.cells(name, is_name=True)
    labels = _matched(cells, classes)
    require(labels.notna(), f"{name} is empty")
    in_members = labels.index.get_level_values(0) == table.files[0]
    problem = f"{name} is none of the model's classes ({listed(quoted(str(c)) for c in classes)})"
    require(labels.isin(classes) | ~in_members | (not classes), problem)
    return labels.infer_objects().to_numpy()


def features_for(
    model: Any,
    table: Joined,
    is_member: Mask,
    label: str,
    others: Collection[str],
    cautions: list[str],
) -> tuple[Any, list[str]]:
    """The features, and the columns that they came from.

    `others` are no features, unless the model names them.
    """
    names = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    if names is None or list(names) in ([f"{p}{i}" for i in range(len(names))] for p in _UNNAMED):
        return _by_position(model, table, [n for n in table.names if n not in (label, *others)])
    columns = [table.find("column, which the model was fitted on,", str(name)) for name in names]
    if label in columns:
        raise InputError(f"the model was fitted on {quoted(label)}, so that is not its label.")
    stated = _stated_categories(model, list(names))
    features = {
        name: _column(table, column, stated.get(name), is_member, cautions).array
        for name, column in zip(names, columns, strict=True)
    }
    return pd.DataFrame(features), columns


_UNNAMED = ("Column_", "")
"""How LightGBM and CatBoost number the columns of an array."""


def _by_position(model: Any, table: Joined, columns: list[str]) -> tuple[Any, list[str]]:
    if (wanted := getattr(model, "n_features_in_", 0) or len(columns)) != len(columns):
        raise InputError(
            f"the model was fitted on {wanted:,} columns without names, and the tables have "
            f"{len(columns):,} to offer. Leave out the others with --drop."
        )
    frame = pd.DataFrame({name: _as_pandas_reads(table.cells(name)).array for name in columns})
    return frame.to_numpy(), columns


def _column(
    table: Joined, name: str, stated: _Categories | None, is_member: Mask, cautions: list[str]
) -> pd.Series:
    if stated is None:
        if is_numeric(cells := table.cells(name)):
            require(~cells.stray, f"{quoted(name)} is not a number")
        return _as_pandas_reads(cells)
    cells = table.cells(name, is_name=True)
    values = _matched(cells, stated.known) if len(stated.known) else _as_pandas_reads(cells)
    if len(stated.known) and not (values.isin(stated.known) | values.isna())[is_member].all():
        cautions.append(
            f"Members have values of {quoted(name)} that the model does not list among its "
            "categories. Is this the table that it was fitted on, coded in the same way?"
        )
    if not stated.as_dtype:
        return values.infer_objects()
    if values.dtype.kind == "f" and not (values.dropna() % 1).any():
        values = values.astype("Int64").astype(object)
    order = list(stated.known) or sorted(values[is_member].dropna().unique())
    order += [value for value in values.dropna().unique() if value not in order]
    return values.astype(pd.CategoricalDtype(order))


def _matched(cells: Cells, known: Sequence[Any]) -> pd.Series:
    """Each cell as the known value that it spells, exactly or else loosely; or as it is."""
    known = [value for value in known if not pd.isna(value)]
    exact = {str(value): value for value in known}
    loose = {category_key(str(value)): value for value in known}
    text = present(cells)
    if cells.text.dtype == "str":  # a blank such as NA may be one of the model's own words
        text = text.mask(cells.text.isin(list(exact)), cells.text)
    plain = text if any(isinstance(value, str) for value in known) else _as_pandas_reads(cells)
    loose |= {str(int(value)): value for value in known if isinstance(value, bool | np.bool_)}
    spelt = {
        word: exact.get(word, loose.get(category_key(word), value))
        for word, value in dict(zip(text, plain, strict=True)).items()
        if isinstance(word, str)
    }
    return pd.Series([spelt.get(word, np.nan) for word in text], text.index, object)


def _as_pandas_reads(cells: Cells) -> pd.Series:
    """Whole numbers, numbers, true and false, or text."""
    if not cells.stray.any():
        numbers = cells.numbers
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
    text = present(cells)
    truths = text.str.lower().map(_TRUTHS)
    return truths if truths.count() == text.count() else text


def _stated_categories(model: Any, names: list[Any]) -> dict[Any, _Categories]:
    """What the fitted model's encoders, selectors and boosters remember of its columns."""
    found: dict[Any, _Categories] = {}
    typed: set[Any] = set()
    parts = [part for part in copy_with_parts(model)[1] if hasattr(part, "get_params")]
    for part in parts:
        own = list(getattr(part, "feature_names_in_", ()))
        if not own or not {*own} <= {*names}:
            continue
        steps = [step for _, step in getattr(part, "steps", ())] or [part]
        for known in (step.categories_ for step in steps if hasattr(step, "categories_")):
            if len(known) == len(own):
                found |= {n: _Categories(list(k)) for n, k in zip(own, known, strict=True)}
        for given, used in zip(*(getattr(part, a, ()) for a in _TRANSFORMERS), strict=False):
            if "category" in str(getattr(given[2], "dtype_include", "")).lower():
                typed |= {*used[2]}
        if hasattr(part, "get_booster"):  # XGBoost, which matches categories by itself
            kinds = part.get_booster().feature_types or ()
            typed |= {name for name, kind in zip(own, kinds, strict=False) if kind == "c"}
        if (flags := getattr(part, "is_categorical_", None)) is not None:
            typed |= {*np.array(own)[flags]}
        if known := getattr(getattr(part, "booster_", None), "pandas_categorical", None):
            places = part.booster_.params.get("categorical_feature") or ()
            if len(places) == len(known):
                found |= {own[i]: _Categories(k, True) for i, k in zip(places, known, strict=True)}
    return found | {name: _Categories(found.get(name, _Categories()).known, True) for name in typed}


_TRANSFORMERS = ("transformers", "transformers_")
