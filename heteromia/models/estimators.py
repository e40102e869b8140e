"""Other libraries' models as targets and as reference models."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.arrays import Floats, Ints, Mask, sklearn_seed
from heteromia.models.outputs import Classes, Outputs, Survival

Train = Callable[[Any, Any, int], Any]
"""From rows, their labels and a seed to a fitted model."""


def take(features: Any, rows: Ints | Mask) -> Any:
    return features.iloc[rows] if hasattr(features, "iloc") else features[rows]


@contextmanager
def quietly() -> Iterator[None]:
    """Some libraries print and warn at every fit."""
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        yield


def _sklearn_settings() -> dict[str, Any]:
    import sklearn

    return dict(sklearn.get_config())


@dataclass(frozen=True)
class Refits:
    """The learner for any model that can be fitted again: by its adapter, or a user's function."""

    estimator: Any
    features: Any
    labels: Any
    outputs: Outputs
    train: Train | None = None
    sklearn_settings: dict[str, Any] = field(default_factory=_sklearn_settings)
    """The caller's `set_config`, which a worker would otherwise lack."""
    seed: int | None = None
    """For `train`, in place of one that is drawn."""

    def fit_and_predict(
        self, training: Sequence[Sequence[Ints]], scored: Ints, rngs: Sequence[np.random.Generator]
    ) -> Floats:
        asked, found = (take(self.features, scored), take(self.labels, scored)), []
        for clients, rng in zip(training, rngs, strict=True):
            with self.as_the_caller():
                model, labels = self.fitted(np.concatenate(clients), rng)
                found.append(self.outputs.predict(model, *asked, labels))
        return np.stack(found)

    @cached_property
    def outcomes(self) -> Any:
        """As a loss takes them: class numbers, the numbers themselves, or times and events."""
        if isinstance(self.outputs, Classes):
            return self.outputs.encode(self.labels)
        return self.labels if isinstance(self.outputs, Survival) else np.asarray(self.labels, float)

    @contextmanager
    def as_the_caller(self) -> Iterator[None]:
        import sklearn

        with quietly(), sklearn.config_context(**self.sklearn_settings):
            yield

    def fitted(self, rows: Ints, rng: np.random.Generator) -> tuple[Adapter, Any]:
        """A new model of these rows, and the labels that it was given."""
        from sklearn.dummy import DummyClassifier

        features, labels = take(self.features, rows), take(self.labels, rows)
        classes = self.outputs.names if isinstance(self.outputs, Classes) else []
        present = {*labels}
        if classes and len(present) == 1:
            return adapter_for(DummyClassifier().fit(features, labels)), labels
        absent = [name for name in classes if name not in present]
        # A model that only numbers its classes would close the gap, and mistake the later ones.
        if not (absent and not self.train and self._adapter.gives_class_numbers):
            try:
                return self._fit(features, labels, rng), labels
            except Exception:
                if not absent:
                    raise
        # XGBoost needs every class. Copies of the model's own rows stand in for those that it
        # lacks, so that the rare records themselves stay out.
        rows = np.concatenate([rows, rng.choice(rows, len(absent))])
        labels = take(self.labels, rows).copy()
        getattr(labels, "iloc", labels)[-len(absent) :] = absent
        return self._fit(take(self.features, rows), labels, rng), labels

    @cached_property
    def _adapter(self) -> Adapter:
        return adapter_for(self.estimator)

    def _fit(self, features: Any, labels: Any, rng: np.random.Generator) -> Adapter:
        if self.train:
            seed = sklearn_seed(rng) if self.seed is None else self.seed
            return adapter_for(self.train(features, labels, seed))
        if isinstance(self.outputs, Classes) and self._adapter.gives_class_numbers:
            labels = self.outputs.encode(labels)
        return adapter_for(self._adapter.refit(features, labels, rng))
