"""Statistics and weights in one form, whichever library made them: sums over the training rows.

A mean is the number at which the rows' deviations add up to nothing, and a regression's weights are
those at which the rows' gradients add up to the penalty. So each stored number gives an equation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from heteromia.arrays import Floats, Mask

_MOST_CELLS = 12_000_000


@dataclass(frozen=True, kw_only=True)
class Claim:
    """The numbers of a file that something accounts for, by their paths without any indices."""

    owner: str = ""
    """The path of the object that has them."""
    fields: Sequence[str] = ()
    """Those that follow from the equations."""
    other_sums: Sequence[str] = ()
    """Those that rest on all the rows too, and give no equation. They are counted."""


@dataclass(frozen=True)
class Sum:
    """Over the training rows r, Σ left[r, i] · right[r, j] = totals[i, j]."""

    left: Floats
    right: Floats
    totals: Any
    is_known: Mask | bool = True
    """Which of the totals give an equation."""

    @classmethod
    def of_columns(cls, entries: Floats, totals: Any) -> "Sum":
        return cls(np.ones((len(entries), 1)), entries, totals)

    @classmethod
    def of_products(cls, rows: Floats, totals: Floats, weights: Any = 1.0) -> "Sum":
        """For a symmetric matrix, such as a covariance."""
        weighted = rows * np.reshape(weights, (-1, 1))
        return cls(weighted, rows, totals, np.triu(np.ones(totals.shape, bool)))


@dataclass(frozen=True, kw_only=True)
class Statistics(Claim):
    sums: Sequence[Sum]


def dense(X: Any) -> Floats:
    """Raises `ValueError` for a table that is not numbers, or too large to write out."""
    if np.prod(X.shape) > _MOST_CELLS:
        raise ValueError("too large")
    if hasattr(X, "iloc"):  # whose gaps may be pandas' own
        return np.asarray(X.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X, np.float64)


def of_gradients(
    slopes: Floats, X: Floats, weights: Any, l2: Any = 0.0, l1: Any = 0.0, intercept: bool = True
) -> list[Sum]:
    """At a linear model's weights w, Σ slope · x = −l2 · w − l1 · sign w, and Σ slope = 0.

    `slopes` are the derivatives of each row's loss by its scores, (rows,) or (rows, scores). A
    weight that the penalty has set to 0 gives no equation.
    """
    slopes = np.reshape(slopes, (len(X), -1))
    weights = np.reshape(np.asarray(weights, np.float64), (slopes.shape[1], -1))
    totals = -l2 * weights - l1 * np.sign(weights)
    of_weights = Sum(slopes, X, totals, (weights != 0) | (np.asarray(l1) == 0))
    return [of_weights, Sum.of_columns(slopes, 0.0)] if intercept else [of_weights]
