"""scikit-learn's trees, forests, bagging, AdaBoost's classifier and gradient boosting."""

import copy
from dataclasses import replace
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
    kind = _kind_of(part)
    if kind.startswith(("DecisionTree", "ExtraTree", "RandomForest")):
        return _forest(part, X, most)
    if kind.startswith(("AdaBoost", "Bagging")) and hasattr(part.estimators_[0], "tree_"):
        if kind == "AdaBoostClassifier":
            return _adaptive(part, X, most)
        if kind.startswith("Bagging") and (part.bootstrap or part._max_samples == part._n_samples):
            return _forest(part, X, most)
    if kind.startswith("GradientBoosting"):
        return _boosted(part, X, most)
    return _binned(part, X, most) if kind.startswith("HistGradientBoosting") else None


def _kind_of(part: Any) -> str:
    return type(part).__name__ if type(part).__module__.startswith("sklearn.") else ""


def _tree(fitted: Any, X: Any, values: Any, **further: Any) -> Tree:
    nodes = fitted.tree_
    stored = {"values": values, "counts": nodes.n_node_samples}
    stored |= {name: getattr(nodes, field) for name, field in further.items() if field}
    return Tree.of_nodes(fitted.apply(X), nodes.children_left < 0, **stored)


def _thresholds(trees: Any, X: Any, columns: Any = None) -> dict[int, Cuts]:
    """`columns` are the places in X of those that each tree got, if it did not get them all."""
    places, values = [], []
    for number, fitted in enumerate(trees):
        is_split = (used := fitted.tree_.feature) >= 0
        places.append(used[is_split] if columns is None else columns[number][used[is_split]])
        values.append(fitted.tree_.threshold[is_split])
    return cuts_of(X, np.concatenate(places), np.concatenate(values))


def _numbers(X: Any) -> Any:
    if hasattr(X, "iloc"):  # whose gaps may be pandas' own
        return np.ascontiguousarray(X.to_numpy(np.float32, na_value=np.nan))
    return X.tocsr().astype(np.float32) if hasattr(X, "tocsr") else np.asarray(X, np.float32, "C")


def _forest(part: Any, X: Any, most: int) -> Forest:
    every, rows = getattr(part, "estimators_", [part]), _numbers(X)
    classes, columns = getattr(part, "classes_", ()), getattr(part, "estimators_features_", None)
    criterion, draws = every[0].criterion, None
    if getattr(part, "bootstrap", False):
        drawn = part._n_samples_bootstrap if columns is None else part._max_samples
        draws = drawn / part._n_samples
    further = {
        "covers": "weighted_n_node_samples" if draws else None,
        "spreads": "impurity" if criterion in _OF_VARIANCE else None,
    }
    trees = []
    for number, fitted in enumerate(every[:most]):
        values = fitted.tree_.value[:, 0, slice(None) if len(classes) else 0]
        taken = rows if columns is None else rows[:, columns[number]]
        trees.append(_tree(fitted, taken, values, **further))
    nodes = "estimators_.tree_" if hasattr(part, "estimators_") else "tree_"
    return Forest(
        trees=trees,
        cuts=_thresholds(every, rows, columns),
        fields=(nodes, "_n_samples", "_n_samples_bootstrap", "_max_samples"),
        other_sums=["oob_score_", *[f"{nodes}.nodes.impurity"] * (criterion == "poisson")],
        class_weights=class_weights_by_number(getattr(part, "class_weight", None), classes),
        draws=draws,
        has_means=criterion in _MEANS,
        is_whole=len(every) <= most and criterion in _MEANS,
    )


def _adaptive(part: Any, X: Any, most: int) -> Forest:
    """After each tree the rows that it got wrong weigh more, and all weights add up to 1 again."""
    forest, trees = _forest(part, X, most), []
    for tree, fitted in zip(forest.trees, part.estimators_, strict=False):
        nodes = fitted.tree_
        shares = nodes.weighted_n_node_samples[nodes.children_left < 0]
        trees.append(replace(tree, covers=nodes.n_node_samples[0] * shares))
    raised, errors = np.exp(part.estimator_weights_), part.estimator_errors_
    growths = 1 - errors + errors * raised
    return replace(
        forest,
        trees=trees,
        class_weights=class_weights_by_number(part.estimator_.class_weight, part.classes_),
        reweights=np.column_stack([1 / growths, raised / growths]),
        fields=(*forest.fields, "estimator_weights_", "estimator_errors_"),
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
