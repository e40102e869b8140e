"""The sums that scikit-learn's scalers, Gaussian models, linear models and networks store.

In each function X is the rows as that estimator gets them, y their class numbers or outcomes, and
n the number of rows that it was trained on. An equation that is wrong for some setting does no
harm: it does not hold for the members, and the numbers are then counted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from heteromia.adapters.parts import steps_of
from heteromia.adapters.sums import Statistics, Sum, dense, of_gradients
from heteromia.adapters.trees import class_weights_by_number, row_weights
from heteromia.arrays import Floats
from heteromia.equations.pipeline import MARK

_WEIGHTS = ("coef_", "intercept_")


def statistics_of(part: Any, X: Any, y: Any, trained: Any) -> Statistics | None:
    """None for any other estimator, a subclass too. `trained` is y for the training rows."""
    is_own = type(part).__module__.startswith("sklearn.")
    if is_own and hasattr(part, "cv_results_"):
        return Statistics(sums=[], other_sums=("cv_results_", "best_score_", "best_index_"))
    if is_own and hasattr(steps_of(getattr(part, "final_estimator_", None))[-1], MARK):
        return Statistics(sums=[], other_sums=("final_estimator_",))  # a stand-in's calibration
    reader = _READERS.get(type(part).__name__) if is_own else None
    return reader(part, dense(X), y, trained) if reader else None


def _of_classes(part: Any, y: Any) -> Floats:
    """(rows, classes) 1 in each row's own class."""
    return np.asarray(1.0 * (np.asarray(y)[:, None] == np.arange(len(part.classes_))))


def _scaler(part: Any, X: Floats, y: Any, trained: Any) -> Statistics | None:
    if part.mean_ is None:
        return None
    seen = part.n_samples_seen_
    sums = [Sum.of_columns(np.nan_to_num(X), seen * part.mean_)]
    if part.var_ is not None:
        sums.append(Sum.of_columns(np.nan_to_num(X - part.mean_) ** 2, seen * part.var_))
    if np.ndim(seen):
        sums.append(Sum.of_columns(1.0 * np.isnan(X), len(trained) - seen))
    return Statistics(sums=sums, fields=("mean_", "var_", "scale_", "n_samples_seen_"))


def _imputer(part: Any, X: Floats, y: Any, trained: Any) -> Statistics | None:
    if part.strategy != "mean":
        return None
    deviations = np.nan_to_num(X - part.statistics_)
    return Statistics(sums=[Sum.of_columns(deviations, 0.0)], fields=("statistics_",))


def _components(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    """A component v with the variance λ has Σ (d · v) d = (n − 1) λ v, for the deviations d."""
    deviations, spreads = X - part.mean_, (part.n_samples_ - 1) * part.explained_variance_
    whole = spreads[0] / part.explained_variance_ratio_[0]
    sums = [
        Sum.of_columns(X, part.n_samples_ * part.mean_),
        Sum(deviations @ part.components_.T, deviations, spreads[:, None] * part.components_),
        Sum.of_columns(np.square(deviations).sum(axis=1, keepdims=True), whole),
    ]
    variances = "explained_variance_", "explained_variance_ratio_", "noise_variance_"
    fields = "mean_", "components_", "singular_values_", "n_samples_", *variances
    return Statistics(sums=sums, fields=fields)


def _gaussian_bayes(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    classes, sizes = _of_classes(part, y), part.class_count_[:, None]
    sums = [
        Sum.of_columns(classes, part.class_count_),
        Sum(classes, X, sizes * part.theta_),
        Sum(classes, (X - classes @ part.theta_) ** 2, sizes * (part.var_ - part.epsilon_)),
    ]
    fields = "class_count_", "class_prior_", "theta_", "var_", "epsilon_"
    return Statistics(sums=sums, fields=fields)


def _counting_bayes(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    classes, threshold = _of_classes(part, y), getattr(part, "binarize", None)
    counted = X if threshold is None else 1.0 * (threshold < X)
    sums = [Sum.of_columns(classes, part.class_count_), Sum(classes, counted, part.feature_count_)]
    logs = "class_log_prior_", "feature_log_prob_"
    return Statistics(sums=sums, fields=("class_count_", "feature_count_", "feature_all_", *logs))


def _class_means(part: Any, X: Floats, y: Any, trained: Any) -> tuple[list[Sum], Floats]:
    """The sums for `priors_` and `means_`, and each row's deviation from its class's mean."""
    classes, sizes = _of_classes(part, y), _of_classes(part, trained).sum(axis=0)
    sums = [Sum(classes, X, sizes[:, None] * part.means_)]
    if part.priors is None:
        sums.append(Sum.of_columns(classes, len(trained) * part.priors_))
    return sums, X - classes @ part.means_


def _discriminant(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    """Its weights w are those for which the pooled covariance gives C w = the means' difference."""
    sums, deviations = _class_means(part, X, y, trained)
    if hasattr(part, "covariance_"):
        sums.append(Sum.of_products(deviations, len(trained) * part.covariance_))
    else:
        gaps = np.diff(part.means_, axis=0) if len(part.coef_) == 1 else part.means_ - part.xbar_
        sums.append(Sum(deviations @ part.coef_.T, deviations, len(trained) * gaps))
    derived = "xbar_", "scalings_", "explained_variance_ratio_", *_WEIGHTS
    return Statistics(sums=sums, fields=("priors_", "means_", "covariance_", *derived))


def _quadratic(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    sums, deviations = _class_means(part, X, y, trained)
    for number, (axes, spreads) in enumerate(zip(part.rotations_, part.scalings_, strict=True)):
        spreads = (spreads - part.reg_param) / (1 - part.reg_param)
        totals = ((trained == number).sum() - 1) * (axes * spreads) @ axes.T
        sums.append(Sum.of_products(deviations, totals, y == number))
    fields = "priors_", "means_", "covariance_", "rotations_", "scalings_"
    return Statistics(sums=sums, fields=fields)


def _linear(
    part: Any, X: Floats, slopes: Floats, l2: Any, l1: Any = 0.0, is_liblinear: bool = False
) -> Statistics:
    """liblinear takes the intercept for the weight of one more column, and penalises it."""
    weights, has_intercept = np.atleast_2d(part.coef_), part.fit_intercept
    if is_liblinear and has_intercept:
        X = np.column_stack([X, np.full(len(X), part.intercept_scaling)])
        weights = np.column_stack([weights, part.intercept_ / part.intercept_scaling])
    sums = of_gradients(slopes, X, weights, l2, l1, has_intercept and not is_liblinear)
    others = "n_iter_", "dual_gap_", "singular_", "rank_"
    return Statistics(sums=sums, fields=_WEIGHTS, other_sums=others)


def _scores(part: Any, X: Floats) -> Floats:
    return np.asarray(X @ np.atleast_2d(part.coef_).T + part.intercept_)


def _class_weights(part: Any, y: Any, trained: Any) -> Floats:
    given = class_weights_by_number(part.class_weight, part.classes_)
    return row_weights(given, y, trained)[:, None]


def _logistic(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    scores = _scores(part, X)
    chances = expit(scores) if scores.shape[1] == 1 else softmax(scores, axis=1)
    slopes = chances - _of_classes(part, y)[:, -scores.shape[1] :]
    strength = 0.0 if part.penalty is None else 1 / part.C
    l1_share = {"l1": 1.0, "l2": 0.0}.get(part.penalty, part.l1_ratio or 0.0)
    penalties = strength * (1 - l1_share), strength * l1_share
    slopes = slopes * _class_weights(part, y, trained)
    return _linear(part, X, slopes, *penalties, is_liblinear=part.solver == "liblinear")


def _validated(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    """An accuracy moves in steps, which could be taken for one person's doing."""
    chosen = "C_", "l1_ratio_", "n_iter_"
    return Statistics(sums=[], other_sums=(*_WEIGHTS, "scores_", "coefs_paths_", *chosen))


def _signed(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    """Least squares on labels of −1 and 1; a support vector machine's is one-sided."""
    scores = _scores(part, X)
    signs = 2 * _of_classes(part, y)[:, -scores.shape[1] :] - 1
    slopes = (scores - signs) * _class_weights(part, y, trained)
    if hasattr(part, "alpha"):
        return _linear(part, X, slopes, part.alpha)
    return _linear(part, X, 2 * slopes * (signs * scores < 1), 1 / part.C, is_liblinear=True)


def _least_squares(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    slopes, strength = _scores(part, X)[:, 0] - y, getattr(part, "alpha", 0.0)
    if (l1_share := getattr(part, "l1_ratio", None)) is None:
        return _linear(part, X, slopes, strength)
    strength *= len(trained)
    return _linear(part, X, slopes, strength * (1 - l1_share), strength * l1_share)


def _poisson(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    return _linear(part, X, np.exp(_scores(part, X)[:, 0]) - y, len(trained) * part.alpha)


def _network(part: Any, X: Floats, y: Any, trained: Any) -> Statistics:
    """Each layer is a linear model of the one before. Every batch adds the penalty once."""
    from sklearn.neural_network._base import ACTIVATIONS, DERIVATIVES

    layers = [X]
    for weights, biases in zip(part.coefs_, part.intercepts_, strict=True):
        is_last = len(layers) == len(part.coefs_)
        layers.append(layers[-1] @ weights + biases)
        ACTIVATIONS[part.out_activation_ if is_last else part.activation](layers[-1])
    wanted = _of_classes(part, y) if hasattr(part, "classes_") else np.asarray(y)[:, None]
    slopes = layers.pop() - wanted[:, -part.n_outputs_ :]
    batch = 200 if part.batch_size == "auto" else part.batch_size
    batches = 1 if part.solver == "lbfgs" else max(1, len(trained) / batch)
    sums: list[Sum] = []
    for weights, inputs in zip(part.coefs_[::-1], layers[::-1], strict=True):
        sums += of_gradients(slopes, inputs, weights.T, batches * part.alpha)
        slopes = slopes @ weights.T
        DERIVATIVES[part.activation](inputs, slopes)
    of_training = "_optimizer", "loss_", "loss_curve_", "best_loss_", "n_iter_", "t_"
    of_stopping = "_best_coefs", "_best_intercepts", "validation_scores_", "best_validation_score_"
    others = *of_training, *of_stopping, "_no_improvement_count"
    return Statistics(sums=sums, fields=("coefs_", "intercepts_"), other_sums=others)


_READERS: dict[str, Callable[[Any, Floats, Any, Any], Statistics | None]] = {
    "StandardScaler": _scaler,
    "SimpleImputer": _imputer,
    "PCA": _components,
    "GaussianNB": _gaussian_bayes,
    **dict.fromkeys(("BernoulliNB", "ComplementNB", "MultinomialNB"), _counting_bayes),
    "LinearDiscriminantAnalysis": _discriminant,
    "QuadraticDiscriminantAnalysis": _quadratic,
    "LogisticRegression": _logistic,
    "LogisticRegressionCV": _validated,
    **dict.fromkeys(("RidgeClassifier", "LinearSVC"), _signed),
    **dict.fromkeys(("LinearRegression", "Ridge", "Lasso", "ElasticNet"), _least_squares),
    "PoissonRegressor": _poisson,
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _network),
}
