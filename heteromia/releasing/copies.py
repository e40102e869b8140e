"""A copy of a model: a small boosted one, taught by the model's answers on made-up rows.

Its totals are then over nobody. What the answers carried is left, so the whole recipe is audited.

- There are four times as many made-up rows as members, but at least 4,000 and at most 40,000.
- A category is drawn only if at least ten members' rows have it. The copy treats any rarer category
  as missing.
- A column of numbers is cut into at most 64 bands, each of 20 rows or more. Only the rounded middle
  of a band is drawn, so extreme values never appear.
- With `--person` or `--min-count`, those minimums of ten and 20 rows rise as needed.
- The copy ignores dates and free text.
- The copy takes the original's columns. It neither uses nor names one that under five members have,
  as `ward_ICU` could be.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, sklearn_seed

_MOST_LEVELS = 64
"""Of a number. With over 255, the copy's bin edges would be the made-up values themselves."""
_MOST_CATEGORIES = 250
_ROWS_A_MEMBER, _FEWEST_ROWS, _MOST_ROWS = 4, 4_000, 40_000
_LEAST_WEIGHT = 1e-4


@dataclass(frozen=True)
class MadeUp:
    rows: Any
    """Of the same type and columns as the members'."""
    numbers: list[int]
    categories: dict[int, list[Any]]
    """By their places. The copy ignores the other columns, such as dates and free text."""

    def without(self, names: Collection[str]) -> "MadeUp":
        if not names:
            return self
        is_kept = ~self.rows.columns.isin(names)
        places = (np.cumsum(is_kept) - 1).tolist()
        numbers = [places[place] for place in self.numbers if is_kept[place]]
        categories = {places[p]: values for p, values in self.categories.items() if is_kept[p]}
        return MadeUp(self.rows.drop(columns=names), numbers, categories)


def made_up(
    X: Any, categorical: Collection[Any], fewest_rows: int, rng: np.random.Generator
) -> MadeUp:
    """Each column is drawn on its own, from values that are not peculiar to a few members.

    `categorical` names columns of numbers that are codes. A category or a gap is drawn only if
    `fewest_rows` have it, and a number only if as many lie on either side of it.
    """
    frame = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).infer_objects()
    count = int(np.clip(_ROWS_A_MEMBER * len(frame), _FEWEST_ROWS, _MOST_ROWS))
    columns, numbers, categories = [], [], {}
    for place, (name, column) in enumerate(frame.items()):
        is_number = column.dtype.kind in "iuf" and name not in categorical
        values = (_coarse if is_number else _common)(column, fewest_rows)
        if (
            is_number and values.notna().any()
        ):  # even if constant, so that refits are laid out alike
            numbers.append(place)
        elif values.nunique(dropna=False) < 2 or column.dtype.kind in "mM":
            values = values if len(values) else column  # which only the teacher gets to see
        else:
            categories[place] = _in_order(values)
        columns.append(values.iloc[rng.integers(len(values), size=count)].reset_index(drop=True))
    rows = pd.concat(columns, axis=1)
    if not isinstance(X, pd.DataFrame):
        rows = type(X)(rows.to_numpy(X.dtype)) if sparse.issparse(X) else rows.to_numpy(X.dtype)
    return MadeUp(rows, numbers, categories)


def _common(column: pd.Series, fewest_rows: int) -> pd.Series:
    counts = column.value_counts(dropna=False).head(_MOST_CATEGORIES)
    kept = counts.index[counts >= fewest_rows]
    return column[column.isin(kept.dropna()) | (column.isna() & kept.hasnans)]


def _in_order(values: pd.Series) -> list[Any]:
    found = pd.Series(values.dropna().unique().tolist(), dtype=object).tolist()
    return sorted(found, key=lambda value: (isinstance(value, str), value))


def _coarse(column: pd.Series, fewest_rows: int) -> pd.Series:
    """Each value as the middle one of its band, rounded unless many have just that value."""
    known, gaps = column.dropna().sort_values(), column[column.isna()]
    if not (bands := min(_MOST_LEVELS, len(known) // (2 * fewest_rows))):
        return gaps
    middles = (np.arange(len(known)) * bands // len(known) + 0.5) * len(known) / bands
    values = known.iloc[middles.astype(int)]
    spread = float(values.iloc[-1] - values.iloc[0]) / bands
    steps = np.diff(values.unique().astype(float))
    step = min(spread, float(np.median(steps))) if len(steps) else abs(float(values.iloc[0])) / 10
    digits = -int(np.floor(np.log10(step))) if step else 0
    is_shared = values.map(known.value_counts()) >= fewest_rows
    rounded = values.round(digits).clip(*np.quantile(known, [0, 1])).astype(column.dtype)
    values = values.where(is_shared, rounded)
    return pd.concat([values, gaps]) if len(gaps) >= fewest_rows else values


def taught(
    made: MadeUp,
    answers: Floats,
    classes: Any,
    settings: Mapping[str, Any],
    rng: np.random.Generator,
) -> Any:
    """`answers` are the probabilities of these classes or, without classes, one column of numbers.

    A classifier gets each row once for each class, weighted by its probability.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
    from sklearn.pipeline import Pipeline

    columns = _columns(made).fit(made.rows)
    rows, first_category = columns.transform(made.rows), len(made.numbers)
    kind = HistGradientBoostingClassifier if len(classes) else HistGradientBoostingRegressor
    trees = kind(
        categorical_features=[*range(first_category, rows.shape[1])] or None,
        early_stopping=False,
        random_state=sklearn_seed(rng),
        **settings,
    )
    if len(classes):
        weights = answers.T.ravel().clip(_LEAST_WEIGHT)
        trees.fit(np.tile(rows, (len(classes), 1)), np.repeat(classes, len(rows)), weights)
    else:
        trees.fit(rows, answers[:, 0])
    return Pipeline([("columns", columns), ("copy", trees)])


def _columns(made: MadeUp) -> Any:
    from sklearn.compose import ColumnTransformer
    from sklearn.preprocessing import OrdinalEncoder, StandardScaler

    names = getattr(made.rows, "columns", ())
    is_named = len(names) and all(isinstance(name, str) for name in names)

    def chosen(places: Collection[int]) -> list[Any]:
        return [names[place] if is_named else place for place in places]

    as_floats = StandardScaler(with_mean=False, with_std=False)  # which changes no value
    as_codes = OrdinalEncoder(
        categories=[*made.categories.values()],
        handle_unknown="use_encoded_value",
        unknown_value=np.nan,
    )
    steps = [
        ("numbers", as_floats, chosen(made.numbers)),
        ("categories", as_codes, chosen(made.categories)),
    ]
    return ColumnTransformer([step for step in steps if step[2]], sparse_threshold=0)
