"""scikit-learn-style models as targets and as reference models."""

import copy
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from heteromia.arrays import Floats, Ints, Mask, sklearn_seed
from heteromia.models.observed import safe_log

Train = Callable[[Any, Any, int], Any]
"""From rows, their labels and a seed to a fitted model."""
_SEED_NAMES = ("random_state", "random_seed")


class Outputs(Protocol):
    """How a fitted model is asked, and its answers put on the scale that attacks read."""

    def encode(self, labels: Any) -> Any: ...

    def predict(self, model: Any, features: Any, trained_labels: Any) -> Floats: ...


@dataclass(frozen=True)
class Classes:
    names: Sequence[Any]

    def encode(self, labels: Any) -> Ints:
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places[label] for label in labels])

    def predict(self, model: Any, features: Any, trained_labels: Any) -> Floats:
        """Log probabilities in the order of `names`. A class it never saw gets next to none."""
        given = np.asarray(model.predict_proba(features), np.float64)
        known = model.classes_ if hasattr(model, "classes_") else np.unique(trained_labels)
        if given.shape[1:] in ((), (1,)):  # the second class's alone
            given = np.column_stack([1 - given, given])[:, -len(known) :]
        if given.shape[1] != len(known) or not ((given >= 0) & (given < 1.001)).all():
            raise ValueError(f"predict_proba must give {len(known)} probabilities a row")
        probabilities = np.zeros((len(given), len(self.names)))
        probabilities[:, self.encode(known)] = given
        return safe_log(probabilities)


@dataclass(frozen=True)
class Outcome:
    """A regressor's, standardised so that its units change nothing."""

    centre: float
    scale: float

    def encode(self, labels: Any) -> Floats:
        return (np.asarray(labels, np.float64) - self.centre) / self.scale

    def predict(self, model: Any, features: Any, trained_labels: Any) -> Floats:
        given = self.encode(model.predict(features))
        if given.shape[1:] not in ((), (1,)) or not np.isfinite(given).all():
            raise ValueError("without predict_proba, predict must give one finite number a row")
        return given.reshape(-1, 1)


def take(features: Any, rows: Ints | Mask) -> Any:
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


def copy_with_parts(model: Any) -> tuple[Any, list[Any]]:
    """A deep copy and every object in it: fitted steps too, which `get_params` does not reach."""
    copies: dict[int, Any] = {}
    return copy.deepcopy(model, copies), list(copies.values())


def accepting_new_categories(model: Any) -> Any:
    """A copy whose encoders let a category pass that was too rare to be in its rows."""
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

    lenient, parts = copy_with_parts(model)
    for part in parts:
        if not isinstance(part, OneHotEncoder | OrdinalEncoder) or part.handle_unknown != "error":
            continue
        if isinstance(part, OneHotEncoder):
            part.handle_unknown = "ignore"
        elif hasattr(part, "categories_"):  # as the first category: not every model takes −1
            part.handle_unknown, part.unknown_value = "use_encoded_value", 0
    return lenient


@contextmanager
def quietly() -> Iterator[None]:
    """Some libraries print and warn at every fit."""
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        yield


def predict(outputs: Outputs, model: Any, features: Any, trained_labels: Any) -> Floats:
    with quietly():
        try:
            return outputs.predict(model, features, trained_labels)
        except ValueError:
            return outputs.predict(accepting_new_categories(model), features, trained_labels)


@dataclass(frozen=True)
class Refits:
    """The learner for any model that can be fitted again: as a clone, or by a user's function."""

    estimator: Any
    features: Any
    labels: Any
    outputs: Outputs
    train: Train | None = None

    def fit_and_predict(
        self, training: Sequence[Sequence[Ints]], scored: Ints, rngs: Sequence[np.random.Generator]
    ) -> Floats:
        features, found = take(self.features, scored), []
        for clients, rng in zip(training, rngs, strict=True):
            with quietly():
                model, labels = self._fitted(np.concatenate(clients), rng)
            found.append(predict(self.outputs, model, features, labels))
        return np.stack(found)

    def _fitted(self, rows: Ints, rng: np.random.Generator) -> tuple[Any, Any]:
        from sklearn.dummy import DummyClassifier

        features, labels = take(self.features, rows), take(self.labels, rows)
        classes = self.outputs.names if isinstance(self.outputs, Classes) else []
        present = {*labels}
        if classes and len(present) == 1:
            return DummyClassifier().fit(features, labels), labels
        try:
            return self._fit(features, labels, rng), labels
        except Exception:
            absent = [name for name in classes if name not in present]
            if not absent:
                raise
        # XGBoost needs every class. Copies of the model's own rows stand in for those that it
        # lacks, so that the rare records themselves stay out.
        rows = np.concatenate([rows, rng.choice(rows, len(absent))])
        labels = take(self.labels, rows).copy()
        getattr(labels, "iloc", labels)[-len(absent) :] = absent
        return self._fit(take(self.features, rows), labels, rng), labels

    def _fit(self, features: Any, labels: Any, rng: np.random.Generator) -> Any:
        if self.train:
            return self.train(features, labels, sklearn_seed(rng))
        model = accepting_new_categories(_unfitted(self.estimator))
        names = model.get_params() if hasattr(model, "set_params") else ()
        # The pool has a process on every core already.
        own = {name: 1 for name in names if name.split("__")[-1] == "n_jobs"}
        own |= {n: sklearn_seed(rng) for n in names if n.split("__")[-1] in _SEED_NAMES}
        if own:
            model.set_params(**own)
        model.fit(features, labels)
        return model


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import clone

    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # CatBoost copies a list among its settings, which `clone` forbids
        return type(estimator)(**estimator.get_params(deep=False))
