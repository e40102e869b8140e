"""A table's cells, handed to a model with the columns and types that it was fitted on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Mask
from heteromia.auditing.asking import classes_in, is_regressor
from heteromia.auditing.fitted_categories import FittedCategories, fitted_categories
from heteromia.auditing.inputs import Sides
from heteromia.auditing.origins import shown
from heteromia.auditing.saved import require
from heteromia.datasets.columns import category_key, is_numeric, present
from heteromia.datasets.joined import Cells, Joined
from heteromia.errors import InputError
from heteromia.evaluation.concerns import Concern, UnknownCategories
from heteromia.names import listed, quoted

_TRUTHS = {"true": True, "false": False}
_GAPS_TO_PANDAS = ["", "None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#N/A"]
_UNNAMED = ("Column_", "")
"""How LightGBM and CatBoost number the columns of an array."""


@dataclass(frozen=True)
class Features:
    sides: Sides
    columns: list[str]
    """Of the table."""
    concerns: list[Concern]


def labels_for(model: Any, table: Joined, name: str, is_member: Mask) -> Any:
    if is_regressor(model):
        numbers = table.cells(name).numbers
        require(numbers.notna(), f"the model is a regressor, and {name} is not a number")
        return numbers.to_numpy()
    classes = classes_in(model)
    labels = _matched(table.cells(name, is_name=True), classes)
    require(labels.notna(), f"{name} is empty")
    problem = f"{name} is none of the model's classes ({listed(quoted(str(c)) for c in classes)})"
    require(labels.isin(classes) | ~is_member | (not classes), problem)
    return labels.infer_objects().to_numpy()


def features_for(
    model: Any, table: Joined, is_member: Mask, label: str, others: Collection[str]
) -> Features:
    """`others` are no features, unless the model names them."""
    names = list(getattr(model, "feature_names_in_", getattr(model, "feature_names_", ())))
    if names in ([f"{prefix}{i}" for i in range(len(names))] for prefix in _UNNAMED):
        names, columns = [], [name for name in table.names if name not in (label, *others)]
        if (wanted := getattr(model, "n_features_in_", 0) or len(columns)) != len(columns):
            raise InputError(
                f"the model was fitted on {wanted:,} columns without names, and the tables have "
                f"{len(columns):,} to offer. Leave out the others with --drop."
            )
    else:
        columns = [table.find("column, which the model was fitted on,", str(n)) for n in names]
    if label in columns:
        raise InputError(f"the model was fitted on {quoted(label)}, so that is not its label.")
    fitted = fitted_categories(model, names)
    concerns: list[Concern] = []
    sides: tuple[dict[Any, Any], ...] = {}, {}
    for name, column in zip(names or columns, columns, strict=True):
        values, known = _column(table, column, name, fitted), fitted.known.get(name)
        if known and not (values.isin(known) | values.isna())[is_member].all():
            concerns.append(UnknownCategories(shown(table, column)))
        sides[0][name], sides[1][name] = values[is_member].array, values[~is_member].array
        if name in fitted.typed:  # the non-members follow when the two sides are joined
            order = known or sorted(values[is_member].dropna().unique())
            order = order + [v for v in values[is_member].dropna().unique() if v not in order]
            sides[0][name] = pd.Categorical(sides[0][name], order)
    members, outsiders = (pd.DataFrame(s) if names else pd.DataFrame(s).to_numpy() for s in sides)
    return Features((members, outsiders), columns, concerns)


def _column(table: Joined, column: str, name: Any, fitted: FittedCategories) -> pd.Series:
    is_category = name in fitted.known or name in fitted.typed
    cells = table.cells(column, is_name=is_category)
    if name in fitted.known:
        values = _matched(cells, fitted.known[name])
    else:
        if not is_category and is_numeric(cells) and not cells.text.isin(fitted.words).any():
            require(~cells.stray, f"{quoted(column)} is not a number")
        values = _plain(cells, fitted.words)
    if name not in fitted.typed:
        return values.infer_objects()
    is_whole = values.dtype.kind == "f" and not (values.dropna() % 1).any()
    return values.astype("Int64").astype(object) if is_whole else values


def _text(cells: Cells, words: Collection[str]) -> pd.Series:
    """With gaps masked. Whether ? or None was a gap to the model, its own `words` say; if it has
    none, the table is taken as pandas reads it.
    """
    if cells.text.dtype != "str":
        return present(cells)
    text = (present(cells) if words else cells.text).mask(cells.text.isin(_GAPS_TO_PANDAS))
    return text.mask(cells.text.isin(words), cells.text)


def _plain(cells: Cells, words: Collection[str]) -> pd.Series:
    """Whole numbers, numbers, true and false, or text."""
    if not (cells.stray.any() or _are_codes(cells, words)):
        numbers = cells.numbers
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
    truths = (text := _text(cells, words)).str.lower().map(_TRUTHS)
    return truths if truths.count() == text.count() else text


def _are_codes(cells: Cells, words: Collection[str]) -> bool:
    """Digits that the model knows as text, such as the postcode 01234.

    Without a leading zero, 1 and 2 could as well be counts that another column has as categories.
    """
    if cells.text.dtype != "str" or not words:
        return False
    return bool(cells.text[cells.text.str.fullmatch(r"0\d+")].isin(words).any())


def _matched(cells: Cells, known: Sequence[Any]) -> pd.Series:
    """Each cell as the known value that it spells, exactly or else loosely; or as it is."""
    exact = {str(value): value for value in known}
    loose = {category_key(str(value)): value for value in known}
    loose |= {str(int(value)): value for value in known if isinstance(value, bool | np.bool_)}
    text = _text(cells, [*exact])
    plain = text if any(isinstance(value, str) for value in known) else _plain(cells, [*exact])
    spelt = {
        word: exact.get(word, loose.get(category_key(word), value))
        for word, value in dict(zip(text, plain, strict=True)).items()
        if isinstance(word, str)
    }
    return pd.Series([spelt.get(word, np.nan) for word in text], text.index, object)
