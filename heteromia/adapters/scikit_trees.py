"""scikit-learn's trees, forests and both kinds of boosting, and the wrappers that they come in."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from heteromia.adapters.trees import (
    Boosted,
    Ensemble,
    Forest,
    Loss,
    Tree,
    class_weights_by_number,
)

_MEANS = ("gini", "entropy", "log_loss", "squared_error", "friedman_mse", "poisson")


def fitted_parts(model: Any, X: Any, fold: int = 0) -> Iterator[tuple[Any, Any, int]]:
    """The model and each estimator in it, with X as that one gets it, and the fold it had."""
    yield model, X, fold
    inner = vars(model) if hasattr(model, "__dict__") else {}
    kind = type(model).__name__
    if isinstance(steps := inner.get("steps"), list):
        used = [step for _, step in steps if not isinstance(step, str | None)]
        for step in used:
            yield from fitted_parts(step, X, fold)
            if step is not used[-1] and not hasattr(step, "fit_resample"):
                X = step.transform(X)
    elif "calibrated_classifiers_" in inner:
        for number, each in enumerate(model.calibrated_classifiers_):
            yield from fitted_parts(each.estimator, X, fold + number)
    elif kind.startswith(("Voting", "Stacking")):
        for each in model.estimators_:
            yield from fitted_parts(each, X, fold)
    elif "best_estimator_" in inner:
        yield from fitted_parts(model.best_estimator_, X, fold)
    elif kind == "FrozenEstimator":
        yield from fitted_parts(model.estimator, X, fold)
    elif kind.endswith(("ThresholdClassifier", "ThresholdClassifierCV", "SelectFromModel")):
        yield from fitted_parts(model.estimator_, X, fold)


def ensemble_of(part: Any, X: Any, most: int) -> Ensemble | None:
    """None for any other estimator, a subclass too: it may have sampled or weighted its rows."""
    kind = type(part).__name__ if type(part).__module__.startswith("sklearn.") else ""
    if kind.startswith(("DecisionTree", "ExtraTree", "RandomForest")):
        return _forest(part, X, most)
    if kind.startswith("GradientBoosting"):
        return _boosted(part, X, most)
    return _binned(part, X, most) if kind.startswith("HistGradientBoosting") else None


def _tree(fitted: Any, X: Any, values: Any) -> Tree:
    nodes = fitted.tree_
    return Tree.of_nodes(
        fitted.apply(X), nodes.children_left < 0, values=values, counts=nodes.n_node_samples
    )


def _numbers(X: Any) -> Any:
    if hasattr(X, "iloc"):  # whose gaps may be pandas' own
        return X.to_numpy(np.float32, na_value=np.nan)
    return X.tocsr().astype(np.float32) if hasattr(X, "tocsr") else np.asarray(X, np.float32)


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
    return Forest(
        trees=[_tree(each, rows, own) for each, own in zip(every[:most], values, strict=False)],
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
    return Boosted(
        trees=[_tree(each, rows, eta * each.tree_.value[:, 0, 0]) for each in kept.ravel()],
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
    return Boosted(
        trees=trees,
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
