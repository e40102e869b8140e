"""The control: tell members from non-members by the records alone, with no model at all."""

import numpy as np

from heteromia.arrays import Floats, sklearn_seed
from heteromia.attacks.protocol import Attack, View

_FOLDS = 5


def score(view: View, rng: np.random.Generator) -> Floats:
    """A forest's vote. A known row is scored only by the trees that did not see it."""
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    classes = np.eye(view.labels.max() + 1, dtype=np.float32)[view.labels]
    records = np.column_stack([view.features, classes])
    forest = ExtraTreesClassifier(
        50, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=sklearn_seed(rng)
    )
    forest.fit(records[view.known], view.known_is_member)
    scores: Floats = forest.predict_proba(records)[:, 1]
    scores[view.known] = forest.oob_decision_function_[:, 1]
    if view.persons is not None:  # out of bag, a person's other rows would give them away
        order = np.argsort(view.known_is_member, kind="stable")
        known, folds = view.known[order], PredefinedSplit(view.folds(_FOLDS, order))
        scores[known] = cross_val_predict(
            forest, records[known], view.known_is_member[order], cv=folds, method="predict_proba"
        )[:, 1]
    return scores


ATTACKS = [
    Attack("blind", "Sees no model, only records. The control.", frozenset({"known"}), score)
]
