"""Tree ensembles in one form, whichever library made them: their leaves, and what each stores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from heteromia.adapters.sums import Claim
from heteromia.arrays import Floats, Ints

Loss = Literal["logistic", "softmax", "squared"]
ClassWeights = Mapping[int, float] | Literal["balanced", "unbalance"] | None
"""By class number. "unbalance" is LightGBM's: the rarer of two classes counts as the other."""
_MEAN_METRICS = (
    *("logloss", "mlogloss", "binary_logloss", "multi_logloss", "cross_entropy"),
    *("error", "merror", "binary_error", "multi_error", "auc", "aucpr", "average_precision"),
    *("rmse", "rmsle", "mae", "mphe", "l1", "l2", "huber", "poisson", "tweedie", "gamma"),
)


class UnreadTrees(Exception):
    """The model has trees, and they cannot be read."""


@dataclass(frozen=True)
class Tree:
    reached: Ints
    """(rows,) the leaf of each row that was asked about. The rest has an entry for each leaf."""
    values: Floats
    """What it adds to a boosted score; or a forest's mean, or its (leaves, classes) shares."""
    counts: Floats | None = None
    """Of the training rows."""
    covers: Floats | None = None
    """The sum of their second derivatives."""
    penalties: Floats | float = 0.0
    """More λ than the ensemble's, for leaves that have it."""
    spreads: Floats | None = None
    """The variance of the outcomes or, in boosting, of the residuals."""

    @classmethod
    def of_nodes(cls, nodes: Ints, is_leaf: Any, **stored: Any) -> "Tree":
        """From arrays that have the inner nodes too."""
        kept = {name: np.asarray(each, float)[is_leaf] for name, each in stored.items()}
        return cls((np.cumsum(is_leaf, dtype=np.int32) - 1)[np.asarray(nodes, np.intp)], **kept)


@dataclass(frozen=True)
class Cuts:
    """The values of one column that trees store: their thresholds, bin edges and ranges."""

    column: Any
    """(rows,) as the trees get it."""
    stored: Floats | None
    """None if the trees take the column as categories, and so keep each of its values."""


@dataclass(frozen=True, kw_only=True)
class Ensemble(Claim):
    trees: Sequence[Tree]
    cuts: Mapping[int, Cuts] | None = None
    """By the column's place. None if they were not read."""
    class_weights: ClassWeights = None
    is_whole: bool = True
    """False if it stores sums that are not read here, or only its first trees were asked for."""
    fold: int = 0
    """Ensembles that were trained on the same rows have the same one."""


@dataclass(frozen=True, kw_only=True)
class Forest(Ensemble):
    draws: float | None = None
    """Of a bootstrap, for each training row."""
    has_means: bool = True
    """Otherwise only its counts are sums."""
    reweights: Floats | None = None
    """(trees, 2) AdaBoost's factors on the weights of the rows that a tree got right, and wrong."""


@dataclass(frozen=True, kw_only=True)
class Boosted(Ensemble):
    """Each leaf's value is a Newton step, −η Σg / (Σh + λ), with Σg first shrunk by α."""

    start: Floats
    """(rows, outputs) the scores before the first round."""
    outputs: Sequence[int]
    """For each tree, the score that it adds to."""
    trees_a_round: int
    scores: Any = None
    """The library's own after these trees, if it can be asked. The leaves must add up to them."""
    loss: Loss | None
    """None for another, or if the values are no single Newton steps."""
    eta: float
    l2: float = 0.0
    l1: float = 0.0
    curvature: float = 1.0
    """The library's factor on h."""
    sampled: float = 1.0
    """The share of the rows that each tree saw."""
    has_weighted_counts: bool = False
    """As in CatBoost, which then scales λ by the rows' mean weight too."""
    unknown_rounds: int = 0
    """The first rounds whose equations cannot be formed, since their values hold the start."""
    newton_steps: int = 1
    """With several, a leaf's value ends where its rows' g add up to nothing, if it converged."""
    has_joint_steps: bool = False
    """A round's trees share their leaves, and step by the softmax's whole matrix of h."""
    has_other_steps: bool = False
    """Its settings make each value some other function of its leaf's sums, as a constraint or
    another smooth loss does. A median is none."""
    losses: Floats | None = None
    """The training rows' mean loss after each round, if it keeps that."""
    logarithm: Callable[[Floats], Floats] = np.log
    """With which its library works out those losses."""
    unrecorded: Sequence[str] = ()
    """Its library's words for what changes the totals, and is not kept with the model."""


def cuts_of(X: Any, places: Any, values: Any, categorical: Sequence[int] = ()) -> dict[int, Cuts]:
    """From a column's place and a value for each cut."""
    places, values = np.asarray(places, int), np.asarray(values, float)
    by_column = X.tocsc() if hasattr(X, "tocsc") else X

    def column(place: int) -> Any:
        if hasattr(X, "tocsc"):
            return by_column[:, [place]].toarray().ravel()
        return X.iloc[:, place].array if hasattr(X, "iloc") else np.asarray(X)[:, place]

    cuts = {int(p): Cuts(column(p), np.unique(values[places == p])) for p in np.unique(places)}
    ordered = [p for p, each in cuts.items() if isinstance(each.column, pd.Categorical)]
    return cuts | {place: Cuts(column(place), None) for place in (*categorical, *ordered)}


def mean_metrics(history: Mapping[str, Any]) -> list[str]:
    """The paths, in a history of evaluations, of the metrics that rest on all of a set's rows.

    Any other could be one person's, as a largest error is.
    """
    return [
        f"{rows}.{metric}"
        for rows, metrics in history.items()
        for metric in metrics
        if metric in _MEAN_METRICS
    ]


def row_weights(given: ClassWeights, classes: Any, trained: Any) -> Floats:
    """The weight of each of these rows' classes, if the training rows' classes were `trained`."""
    if given is None:
        return np.ones(len(classes))
    numbers = np.asarray(classes, np.intp)
    sizes = np.bincount(np.asarray(trained, np.intp), minlength=numbers.max() + 1).clip(min=1)
    if given == "balanced":
        return np.asarray(len(trained) / len(np.unique(trained)) / sizes[numbers])
    if given == "unbalance":
        return np.asarray(sizes.max() / sizes[numbers])
    return np.array([given.get(number, 1.0) for number in range(len(sizes))])[numbers]


def class_weights_by_number(given: Any, classes: Sequence[Any]) -> ClassWeights:
    """From scikit-learn's `class_weight`."""
    if isinstance(given, Mapping):
        return {number: float(given.get(name, 1)) for number, name in enumerate(classes)}
    return "balanced" if isinstance(given, str) else None
