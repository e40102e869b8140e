"""The one thing that evaluation asks of a kind of model, and which learner serves which model."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from heteromia.adapters.registry import adapter_for
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.arrays import Floats, Ints
from heteromia.models.classifiers import classifier_of
from heteromia.models.estimators import Refits, Train
from heteromia.models.outputs import Classes, Outputs
from heteromia.models.recipe import Model


class Learner(Protocol):
    """A way of training, together with the table whose rows it trains on."""

    def fit_and_predict(
        self, training: Sequence[Sequence[Ints]], scored: Ints, rngs: Sequence[np.random.Generator]
    ) -> Floats:
        """(models, scored rows, classes) log probabilities of freshly trained models.

        `training[m][c]` are the rows of model m's client c. Without a federation they are pooled.
        """


def learner_for(model: Model, features: Any, labels: Ints, classes: int) -> Learner:
    if not model.is_network:
        return Refits(classifier_of(model), features, labels, Classes(range(classes)))
    from heteromia.models.training import Networks

    return Networks.of(model, features, labels, classes)


def learner_like(
    estimator: Any, features: Any, labels: Any, outputs: Outputs, train: Train | None = None
) -> Learner:
    """Refits of a user's estimator or, many times faster, our networks if they train alike."""
    adapter = adapter_for(estimator)
    is_plain_mlp = isinstance(adapter, ScikitLearn) and adapter.is_plain_mlp
    if train or not (isinstance(outputs, Classes) and is_plain_mlp):
        return Refits(None if train else adapter, features, labels, outputs, train)
    from heteromia.models.training import Networks

    return Networks.like(
        adapter.model, adapter.picked(features), outputs.encode(labels), len(outputs.names)
    )
