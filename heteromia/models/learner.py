"""The one thing that evaluation asks of a kind of model, and which learner serves which model."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.models import estimators
from heteromia.models.recipe import Model


class Learner(Protocol):
    """A way of training, together with the table whose rows it trains on."""

    def fit_and_predict(
        self, training: Sequence[Sequence[Ints]], scored: Ints, rngs: Sequence[np.random.Generator]
    ) -> Floats:
        """(models, scored rows, classes) log probabilities of freshly trained models.

        `training[m][c]` are the rows of model m's client c. Without a federation they are pooled.
        """


def learner_for(model: Model, features: Floats, labels: Ints, classes: int) -> Learner:
    if not model.is_network:
        return estimators.Clones(estimators.build(model.kind), features, labels, range(classes))
    from heteromia.models.training import Networks

    return Networks.of(model, features, labels, classes)


def learner_like(estimator: Any, features: Any, labels: Any, classes: Sequence[Any]) -> Learner:
    """Clones of a user's estimator or, many times faster, our networks if they train alike."""
    if not estimators.is_plain_mlp(estimator):
        return estimators.Clones(estimator, features, labels, classes)
    from heteromia.models.training import Networks

    return Networks.like(estimator, features, estimators.codes_of(labels, classes), len(classes))
