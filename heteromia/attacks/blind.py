"""The control: tell members from non-members by the records alone, with no model at all."""

import numpy as np

from heteromia.arrays import Floats, sklearn_seed
from heteromia.attacks.protocol import Attack, View

_FOLDS = 5


def score(view: View, rng: np.random.Generator) -> Floats:
    """A forest's vote. A known row is scored only by the trees that did not see it."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    classes = np.eye(view.labels.max() + 1, dtype=np.float32)[view.labels]
    records = np.column_stack([view.features, classes])
    # On 0s and 1s a regressor splits as a classifier does, without checking classes in each tree.
    forest = ExtraTreesRegressor(
        50,
        min_samples_leaf=3,
        max_features="sqrt",
        bootstrap=True,
        oob_score=view.persons is None,
        random_state=sklearn_seed(rng),
    )
    is_member = view.known_is_member.astype(float)
    scores: Floats = forest.fit(records[view.known], is_member).predict(records)
    if view.persons is None:
        scores[view.known] = forest.oob_prediction_
    else:  # out of bag, a person's other rows would give them away
        order = np.argsort(view.known_is_member, kind="stable")
        known, folds = view.known[order], PredefinedSplit(view.folds(_FOLDS, order))
        scores[known] = cross_val_predict(forest, records[known], is_member[order], cv=folds)
    return scores


ATTACKS = [
    Attack("blind", "Sees no model, only records. The control.", frozenset({"known"}), score)
]
