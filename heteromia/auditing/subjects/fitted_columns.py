"""A table's cells, handed to a model with the columns and types that it was fitted on."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter, FittedCategories
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.arrays import Mask
from heteromia.auditing.subjects.inputs import Sides
from heteromia.auditing.subjects.origins import shown
from heteromia.auditing.subjects.prediction_columns import keys_of, require
from heteromia.datasets.columns import category_key, is_numeric, present
from heteromia.datasets.joined import Cells, Joined
from heteromia.errors import InputError
from heteromia.evaluation.concerns import Concern, UnknownCategories
from heteromia.names import listed, quoted
from heteromia.voice import option

TRUTHS = {"true": True, "false": False}
GAPS_TO_PANDAS = ["", "None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "<NA>", "#N/A"]
_EVENTS = TRUTHS | {"1": True, "0": False, "yes": True, "no": False}


@dataclass(frozen=True)
class Features:
    sides: Sides
    columns: list[str]
    """Of the table."""
    concerns: list[Concern]
    is_by_position: bool


def labels_for(model: Adapter, table: Joined, name: str, is_member: Mask) -> Any:
    if model.task != "classes":
        numbers = table.cells(name).numbers
        kind = "regressor" if model.task == "number" else "survival model"
        require(numbers.notna(), f"the model is a {kind}, and {name} is not a number")
        return numbers.to_numpy()
    classes = model.classes
    labels = _matched(table.cells(name, is_name=True), classes)
    require(labels.notna(), f"{name} is empty")
    problem = f"{name} is none of the model's classes ({listed(quoted(str(c)) for c in classes)})"
    require(labels.isin(classes) | ~is_member | (not classes), problem)
    return labels.infer_objects().to_numpy()


def events_in(table: Joined, name: str) -> Mask:
    events = keys_of(table, name).map(_EVENTS)
    require(events.notna(), f"{name} is not 1 or 0, true or false, or yes or no,")
    return np.asarray(events, bool)


def plain_columns(table: Joined, names: list[str]) -> pd.DataFrame:
    columns = {name: _plain(table.cells(name, is_name=True), ()).array for name in names}
    return pd.DataFrame(columns, pd.RangeIndex(len(table.index)))


def names_and_columns(
    model: Adapter, table: Joined, others: Collection[str], for_recipe: Sequence[str]
) -> tuple[list[Any], list[str]]:
    """What the model calls each of its features, and the table's column for it."""
    names, offered = model.columns, [name for name in table.names if name not in others]
    try:
        if names:
            names = [*dict.fromkeys([*for_recipe, *names])]
            kind = "column, which the model was fitted on,"
            return names, [table.find(kind, _as_in(table, str(name))) for name in names]
    except InputError:
        if not isinstance(model, ScikitLearn) or model.names_its_own_columns:
            raise
        return offered, offered  # a first step makes the columns that the later one names
    if (wanted := model.width or len(offered)) != len(offered):
        raise InputError(
            f"the model was fitted on {wanted:,} columns without names, and the tables have "
            f"{len(offered):,} to offer. Leave out the others with {option('--drop')}."
        )
    return [], offered


def _as_in(table: Joined, name: str) -> str:
    """An ONNX export writes an underscore for each character that a name may not have."""
    alike = [column for column in table.names if re.sub(r"\W", "_", column) == name]
    return alike[0] if len(alike) == 1 and name not in table.names else name


def features_for(
    model: Adapter,
    table: Joined,
    is_member: Mask,
    outcomes: list[str],
    others: Collection[str],
    for_recipe: Sequence[str] = (),
) -> Features:
    """`outcomes` are the label, and any event. `others` are no features, unless it names them.

    `for_recipe` are the columns that it was made from, if a release has left some of them out.
    """
    names, columns = names_and_columns(model, table, [*outcomes, *others], for_recipe)
    if used := [name for name in outcomes if name in columns]:
        raise InputError(f"the model was fitted on {quoted(used[0])}, so that is not its label.")
    column_of = dict(zip(names, columns, strict=False))

    def spellings(name: Any) -> set[str]:
        if name not in column_of:
            return set()
        return {*present(table.cells(column_of[name], is_name=True))[is_member].dropna().unique()}

    fitted = model.categories(spellings)
    concerns: list[Concern] = []
    sides: tuple[dict[Any, Any], ...] = {}, {}
    for name, column in zip(names or columns, columns, strict=True):
        values, known = _column(table, column, name, fitted), fitted.known.get(name)
        is_listed = values[is_member].dropna().isin(known or ())
        if known and not (is_listed.any() if name in fitted.chosen else is_listed.all()):
            concerns.append(UnknownCategories(shown(table, column)))
        sides[0][name], sides[1][name] = values[is_member].array, values[~is_member].array
        if name in fitted.typed:  # the non-members follow when the two sides are joined
            order = known or sorted(values[is_member].dropna().unique())
            order = order + [v for v in values[is_member].dropna().unique() if v not in order]
            sides[0][name] = pd.Categorical(sides[0][name], order)
    members, outsiders = map(pd.DataFrame, sides)
    if not names and isinstance(model, ScikitLearn):  # which was fitted on an array, and wants one
        members, outsiders = members.to_numpy(), outsiders.to_numpy()
    return Features((members, outsiders), columns, concerns, is_by_position=not names)


def _column(table: Joined, column: str, name: Any, fitted: FittedCategories) -> pd.Series:
    is_category = name in (*fitted.known, *fitted.typed, *fitted.texts)
    cells = table.cells(column, is_name=is_category)
    if name in fitted.texts:
        return cells.text if cells.text.dtype == "str" else present(cells).fillna("")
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
    text = (present(cells) if words else cells.text).mask(cells.text.isin(GAPS_TO_PANDAS))
    return text.mask(cells.text.isin(words), cells.text)


def _plain(cells: Cells, words: Collection[str]) -> pd.Series:
    """Whole numbers, numbers, true and false, or text."""
    if not (cells.stray.any() or _are_codes(cells, words)):
        numbers = cells.numbers
        return numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
    truths = (text := _text(cells, words)).str.lower().map(TRUTHS)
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
