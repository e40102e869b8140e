"""A classifier that learns from shadow models how members' outputs look (Shokri et al. 2017)."""

import numpy as np

from heteromia.arrays import Floats, Ints, sklearn_seed
from heteromia.attacks.protocol import Attack, View
from heteromia.models.observed import margins
from heteromia.statistics import placements

_TRAINING_PAIRS = 50_000


def _inputs(log_probabilities: Floats, labels: Ints, own: Ints, rows: Ints | slice) -> Floats:
    """Outputs as ranks among the attacker's rows: shadows see less data, so their scale is off."""
    signals = [margins(log_probabilities, labels), *np.sort(log_probabilities, axis=1)[:, -3:-1].T]
    # With the class among its inputs, one tree model stands in for the paper's one model a class.
    return np.column_stack([*(placements(each[rows], each[own]) for each in signals), labels[rows]])


def score(view: View, rng: np.random.Generator) -> Floats:
    from sklearn.ensemble import HistGradientBoostingClassifier

    shadows = view.references
    # A row that no shadow trained on is not the attacker's own, and must not teach the classifier.
    own = np.flatnonzero(shadows.trained_on.any(axis=0))
    # Pairs of a shadow and a row. Their inputs are made for one shadow at a time, to save memory.
    pairs = rng.permutation(len(shadows.trained_on) * len(own))[:_TRAINING_PAIRS].copy()
    models, rows = pairs // len(own), own[pairs % len(own)]
    attacked = _inputs(view.outputs, view.labels, own, slice(None))
    inputs = np.empty((len(pairs), attacked.shape[1]))
    for model, outputs in enumerate(shadows.log_probabilities):
        inputs[models == model] = _inputs(outputs, view.labels, own, rows[models == model])
    classifier = HistGradientBoostingClassifier(
        max_iter=40, max_depth=3, early_stopping=False, random_state=sklearn_seed(rng)
    )
    classifier.fit(inputs, shadows.trained_on[models, rows])
    return np.asarray(classifier.decision_function(attacked))


ATTACKS = [
    Attack(
        "shadow",
        "Sees probabilities, and trains shadow models on its own rows only.",
        frozenset({"outputs", "offline"}),
        score,
    )
]
