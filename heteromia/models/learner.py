"""The one thing that evaluation asks of a kind of model, and which learner serves which model."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.models.classifiers import classifier_of
from heteromia.models.estimators import Classes, Outputs, Refits, Train, is_plain_mlp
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
    if train or not (isinstance(outputs, Classes) and is_plain_mlp(estimator)):
        return Refits(None if train else estimator, features, labels, outputs, train)
    from heteromia.models.training import Networks

    return Networks.like(estimator, features, outputs.encode(labels), len(outputs.names))
