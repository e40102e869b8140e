"""The members' rows as a stand-in trains on them: with no value that is peculiar to a few.

Whatever it then stores, a threshold, a range, a median or a list of categories, is nobody's own.

A column with rare values is cut off at its tenth most extreme ones, and rounded to a grid of at
most a fifth of a standard deviation. A category that under ten rows have becomes a gap if its
column has pandas' category type, and otherwise the commonest.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.releasing.rounding import round_steps, spread_of

_STEP = 0.2
"""At most, in standard deviations."""


def coarse(X: Any, categorical: Collection[Any], fewest_rows: int, rounds_down: bool) -> Any:
    """A split then parts the real rows just as it parts these, so a leaf's totals are still theirs.

    For that, a library that splits at a value, and not between two, needs `rounds_down`.
    """
    if sparse.issparse(X) or np.ndim(X) != 2:
        return X
    table = pd.DataFrame(X).infer_objects()
    for place, (name, column) in enumerate(table.items()):
        counts = column.value_counts()
        if column.dtype.kind in "mM" or not len(rare := counts.index[counts < fewest_rows]):
            continue
        if column.dtype.kind in "iuf" and name not in categorical:
            table.isetitem(place, _on_a_grid(column, fewest_rows, rounds_down))
        elif isinstance(column.dtype, pd.CategoricalDtype):  # which takes an unknown one for a gap
            table.isetitem(place, column.cat.remove_categories(rare))
        elif len(rare) < len(counts):
            table.isetitem(place, column.mask(column.isin(rare), counts.index[0]))
    return table if isinstance(X, pd.DataFrame) else table.to_numpy()


def _on_a_grid(column: pd.Series, fewest_rows: int, rounds_down: bool) -> pd.Series:
    known = np.sort(column.dropna().to_numpy(float))
    if len(known) < 2 * fewest_rows:
        return column.where(column.isna(), 0)
    step = next(round_steps(_STEP * spread_of(known)))
    inner = column.astype(float).clip(known[fewest_rows - 1], known[-fewest_rows])
    if step <= 1 and not (known % 1).any():
        return inner
    cells = (inner / step).round(9)
    # A cell's middle is never 0, at which LightGBM would split on both sides.
    values = (step * (np.floor(cells) if rounds_down else np.ceil(cells) - 0.5)).round(12)
    return values.clip(lower=0) if known[0] >= 0 else values
