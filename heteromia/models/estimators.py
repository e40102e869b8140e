"""scikit-learn classifiers as targets and as reference models."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from heteromia.arrays import Floats, Ints, sklearn_seed
from heteromia.models.observed import safe_log


def build(kind: str) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    if kind == "logistic":
        return LogisticRegression(max_iter=1000)
    if kind == "forest":
        return RandomForestClassifier(100)
    # Early stopping would hold some "members" back from training.
    return HistGradientBoostingClassifier(early_stopping=False)


def predict_logs(estimator: Any, features: Any, classes: Sequence[Any]) -> Floats:
    """Log probabilities in the order of `classes`. A class that it never saw gets next to none."""
    given = np.asarray(estimator.predict_proba(features), np.float64)
    probabilities = np.zeros((len(given), len(classes)))
    probabilities[:, [list(classes).index(name) for name in estimator.classes_]] = given
    return safe_log(probabilities)


def codes_of(labels: Any, classes: Sequence[Any]) -> Ints:
    return np.array([classes.index(label) for label in labels])


def take(features: Any, rows: Ints) -> Any:
    return features.iloc[rows] if hasattr(features, "iloc") else features[rows]


def is_plain_mlp(estimator: Any) -> bool:
    from sklearn.neural_network import MLPClassifier

    return (
        type(estimator) is MLPClassifier
        and (estimator.solver, estimator.activation, estimator.shuffle) == ("adam", "relu", True)
        and not (estimator.early_stopping or estimator.warm_start)
        and estimator.out_activation_ == ("logistic" if len(estimator.classes_) == 2 else "softmax")
        and len(estimator.coefs_) > 1
    )


@dataclass(frozen=True)
class Clones:
    """The learner that fits copies of an estimator, each with a seed of its own."""

    estimator: Any
    features: Any
    labels: Any
    classes: Sequence[Any]

    def fit_and_predict(
        self, training: Sequence[Sequence[Ints]], scored: Ints, rngs: Sequence[np.random.Generator]
    ) -> Floats:
        fitted = map(self._fitted, map(np.concatenate, training), rngs)
        features = take(self.features, scored)
        return np.stack([predict_logs(each, features, self.classes) for each in fitted])

    def _fitted(self, rows: Ints, rng: np.random.Generator) -> Any:
        from sklearn.base import clone
        from sklearn.dummy import DummyClassifier
        from sklearn.exceptions import ConvergenceWarning

        labels = self.labels[rows]
        copy = clone(self.estimator, safe=False) if len(set(labels)) > 1 else DummyClassifier()
        if hasattr(copy, "set_params"):
            seeds = [name for name in copy.get_params() if name.split("__")[-1] == "random_state"]
            copy.set_params(**{name: sklearn_seed(rng) for name in seeds})
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            copy.fit(take(self.features, rows), labels)
        return copy
