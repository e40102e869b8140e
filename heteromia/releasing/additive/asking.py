"""Asking a model about rows that differ from one made-up row in a few columns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats
from heteromia.equations.terms import OF_CLASSES, Family, as_table, has_names

Changes = Mapping[str, Sequence[Any]]
"""Values for some columns, as many for each. The other columns keep their usual value."""
_CERTAIN = 22.0
"""Log-odds beyond which a probability has too few digits left to tell them."""
_GLANCE = 200


class Asker:
    """Gives the sums that the model would have, if it were an equation of this family."""

    def __init__(
        self, model: Adapter, family: Family, X: Any, time: str | None, usual: Mapping[str, Any]
    ) -> None:
        """`X` are rows like those that it takes. `usual` replaces their commonest values."""
        self._model, self._family, self._like, self._time = model, family, X, time
        self.table = as_table(X)
        self.usual = {
            name: usual[name] if name in usual else _commonest(column)
            for name, column in self.table.items()
        } | dict(usual)

    def rows(self, blocks: Sequence[Changes]) -> pd.DataFrame:
        sizes = [max(map(len, block.values()), default=1) for block in blocks]
        starts, columns = np.cumsum([0, *sizes]), {}
        for name, value in self.usual.items():
            columns[name] = np.full(starts[-1], value, object)
        for block, start, size in zip(blocks, starts, sizes, strict=False):
            for name, values in block.items():
                columns[name][start : start + size] = list(values)
        return pd.DataFrame({name: self._typed(name, cells) for name, cells in columns.items()})

    def _typed(self, name: str, cells: Any) -> pd.Series:
        values = pd.Series(cells).infer_objects()
        like = self.table.get(name, values).dtype
        if isinstance(like, pd.CategoricalDtype):
            new = [value for value in values.dropna().unique() if value not in like.categories]
            return values.astype(pd.CategoricalDtype([*like.categories, *new], like.ordered))
        if like.kind in "iuf":  # in single precision, a model would hide the shape of its curves
            return values.astype(like if like.kind != "f" and values.dtype.kind == "i" else float)
        return values.astype(like) if like.kind == "O" else values

    def sums(self, rows: pd.DataFrame) -> Floats:
        """(rows, sums), with NaN where its answer does not show them."""
        X = rows[self.table.columns]
        if not has_names(self._like):
            is_frame = isinstance(self._like, pd.DataFrame)
            X = X.set_axis(self._like.columns, axis=1) if is_frame else X.to_numpy()
        with np.errstate(all="ignore"):
            if self._family == "cox":
                sums = np.log(self._model.cumulative_hazards(X, rows[self._time].to_numpy(float)))
            elif self._family in OF_CLASSES:
                sums = self._scores(X)
            else:
                sums = self._model.predictions(X)
                sums = np.log(sums) if self._family == "poisson" else sums
        sums = np.reshape(sums, (len(rows), -1))
        return np.where(np.isfinite(sums).all(axis=1, keepdims=True), sums, np.nan)

    def ask(self, *blocks: Changes) -> Floats:
        return self.sums(self.rows(blocks))

    def _log_odds(self, X: Any) -> Floats:
        chances = self._model.probabilities(X).reshape(X.shape[0], -1)
        logs = np.log(np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances)
        logs[np.ptp(logs, axis=1) > _CERTAIN] = np.nan
        return _compared(logs)

    @cached_property
    def _scores(self) -> Callable[[Any], Floats]:
        """Its own scores, which lose no digits, if they are what its probabilities come from."""
        glance = self._like[:_GLANCE]
        wanted = self._log_odds(glance)
        is_known = ~np.isnan(wanted)
        for method in ("decision_function", "predict_log_proba"):

            def scores(X: Any, method: str = method) -> Floats:
                asked = self._model.picked(X)
                return _compared(self._model.asked(lambda model: getattr(model, method)(asked)))  # type: ignore[attr-defined]

            with suppress(AttributeError, ValueError, IndexError):
                if np.allclose(scores(glance)[is_known], wanted[is_known], 1e-4, 1e-4):
                    return scores
        return self._log_odds


def _compared(scores: Floats) -> Floats:
    """The second of two classes against the first, or each of more against their mean."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] <= 2:
        return np.diff(scores) if scores.shape[1] == 2 else scores
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _commonest(column: pd.Series) -> Any:
    counts = column.value_counts()
    return counts.index[0] if len(counts) else np.nan
