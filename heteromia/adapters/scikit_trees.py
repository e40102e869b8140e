"""scikit-learn's trees, forests and both kinds of boosting."""

import copy
from typing import Any

import numpy as np

from heteromia.adapters.trees import (
    Boosted,
    Cuts,
    Ensemble,
    Forest,
    Loss,
    Tree,
    class_weights_by_number,
    cuts_of,
)

_OF_VARIANCE = ("squared_error", "friedman_mse")
_MEANS = ("gini", "entropy", "log_loss", "poisson", *_OF_VARIANCE)


def ensemble_of(part: Any, X: Any, most: int) -> Ensemble | None:
    """None for any other estimator, a subclass too: it may have sampled or weighted its rows."""
    kind = type(part).__name__ if type(part).__module__.startswith("sklearn.") else ""
    if kind.startswith(("DecisionTree", "ExtraTree", "RandomForest")):
        return _forest(part, X, most)
    if kind.startswith("GradientBoosting"):
        return _boosted(part, X, most)
    return _binned(part, X, most) if kind.startswith("HistGradientBoosting") else None


def _tree(fitted: Any, X: Any, values: Any, **further: Any) -> Tree:
    nodes = fitted.tree_
    stored = {"values": values, "counts": nodes.n_node_samples}
    stored |= {name: getattr(nodes, field) for name, field in further.items() if field}
    return Tree.of_nodes(fitted.apply(X), nodes.children_left < 0, **stored)


def _thresholds(trees: Any, X: Any) -> dict[int, Cuts]:
    places, values = (
        np.concatenate([getattr(each.tree_, name) for each in trees])
        for name in ("feature", "threshold")
    )
    return cuts_of(X, places[places >= 0], values[places >= 0])


def _numbers(X: Any) -> Any:
    if hasattr(X, "iloc"):  # whose gaps may be pandas' own
        return np.ascontiguousarray(X.to_numpy(np.float32, na_value=np.nan))
    return X.tocsr().astype(np.float32) if hasattr(X, "tocsr") else np.asarray(X, np.float32, "C")


def _forest(part: Any, X: Any, most: int) -> Forest:
    every, rows, classes = (
        getattr(part, "estimators_", [part]),
        _numbers(X),
        getattr(part, "classes_", ()),
    )
    values = (each.tree_.value[:, 0, slice(None) if len(classes) else 0] for each in every)
    draws = None
    if getattr(part, "bootstrap", False):
        draws = part._n_samples_bootstrap / part._n_samples
    further = {
        "covers": "weighted_n_node_samples" if draws else None,
        "spreads": "impurity" if part.criterion in _OF_VARIANCE else None,
    }
    nodes = "estimators_.tree_" if hasattr(part, "estimators_") else "tree_"
    return Forest(
        trees=[
            _tree(each, rows, own, **further)
            for each, own in zip(every[:most], values, strict=False)
        ],
        cuts=_thresholds(every, rows),
        fields=(nodes, "_n_samples", "_n_samples_bootstrap"),
        other_sums=["oob_score_", *[f"{nodes}.nodes.impurity"] * (part.criterion == "poisson")],
        class_weights=class_weights_by_number(getattr(part, "class_weight", None), classes),
        draws=draws,
        has_means=part.criterion in _MEANS,
        is_whole=len(every) <= most and part.criterion in _MEANS,
    )


def _loss(part: Any, outputs: int) -> Loss | None:
    if part.loss == "log_loss":
        return "softmax" if outputs > 1 else "logistic"
    return "squared" if part.loss == "squared_error" else None


def _boosted(part: Any, X: Any, most: int) -> Boosted:
    rounds, outputs = part.estimators_.shape
    kept, rows = part.estimators_[: max(1, most // outputs)], _numbers(X)
    eta = part.learning_rate
    # With another loss a leaf keeps its residuals' variance, but not their mean.
    is_squared = part.loss == "squared_error"
    spreads = {"spreads": "impurity" if is_squared else None}
    losses = ["train_score_", "oob_improvement_", "oob_scores_", "oob_score_", "n_estimators_"]
    return Boosted(
        trees=[
            _tree(each, rows, eta * each.tree_.value[:, 0, 0], **spreads) for each in kept.ravel()
        ],
        cuts=_thresholds(part.estimators_.ravel(), rows),
        fields=("estimators_.tree_", "init_.class_prior_", "init_.constant_"),
        other_sums=losses if is_squared else [*losses, "estimators_.tree_.nodes.impurity"],
        scores=part._raw_predict(rows),
        start=part._raw_predict_init(rows),
        outputs=[*range(outputs)] * len(kept),
        trees_a_round=outputs,
        loss=_loss(part, outputs),
        eta=eta,
        curvature=outputs / (outputs - 1) if outputs > 1 else 1.0,
        sampled=part.subsample,
        is_whole=len(kept) == rounds,
    )


def _binned(part: Any, X: Any, most: int) -> Boosted:
    outputs = part.n_trees_per_iteration_
    kept, rows = part._predictors[: max(1, most // outputs)], part._preprocess_X(X, reset=False)
    categories, trees = part._bin_mapper.make_known_categories_bitsets(), []
    for predictor in (each for one_round in kept for each in one_round):
        # It has no `apply`, so a copy is made to answer with its nodes' numbers.
        numbered, nodes = copy.deepcopy(predictor), predictor.nodes
        numbered.nodes["value"] = np.arange(len(nodes))
        stored = {"values": nodes["value"], "counts": nodes["count"]}
        reached = numbered.predict(rows, *categories, n_threads=1)
        trees.append(Tree.of_nodes(reached, nodes["is_leaf"] == 1, **stored))
    bins = part._bin_mapper
    is_categorical, edges = bins.is_categorical_.astype(bool), bins.bin_thresholds_
    places = np.repeat(np.arange(len(edges)), [*map(len, edges)])
    of_bins = "_bin_mapper.bin_thresholds_", "_bin_mapper.n_bins_non_missing_"
    losses = ["train_score_", "validation_score_"]
    return Boosted(
        trees=trees,
        cuts=cuts_of(rows, places, np.concatenate(edges), np.flatnonzero(is_categorical).tolist()),
        fields=("_predictors", "_baseline_prediction", *of_bins),
        # A gain gives away the leaves' covers, which are their counts only with this loss.
        other_sums=losses if part.loss == "squared_error" else [*losses, "_predictors.nodes.gain"],
        scores=part._raw_predict(X),
        start=np.tile(part._baseline_prediction, (len(rows), 1)),
        outputs=[*range(outputs)] * len(kept),
        trees_a_round=outputs,
        loss=_loss(part, outputs),
        eta=part.learning_rate,
        l2=part.l2_regularization,
        class_weights=class_weights_by_number(
            getattr(part, "class_weight", None), getattr(part, "classes_", ())
        ),
        is_whole=len(kept) == len(part._predictors),
    )
