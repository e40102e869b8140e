"""A record with a low loss is a member (Yeom et al. 2018)."""

import numpy as np

from heteromia.arrays import Floats
from heteromia.attacks.protocol import Attack, View
from heteromia.models.observed import margins, residuals


def score(view: View, rng: np.random.Generator) -> Floats:
    if view.is_regression:
        return -np.square(residuals(view.outputs, view.labels))
    # The margin orders records as the loss does, and still tells them apart where the loss is 0.
    return margins(view.outputs, view.labels)


ATTACKS = [
    Attack(
        "loss",
        "Sees the model's probabilities.",
        frozenset({"outputs"}),
        score,
        scores_regressors=True,
    )
]
