"""The control: tell members from non-members by the records alone, with no model at all."""

import numpy as np

from heteromia.arrays import Floats, Ints, Mask, sklearn_seed
from heteromia.attacks.protocol import Attack, View

_TREES, _FOLDS = 50, 5


def forest_votes(records: Floats, known: Ints, is_member: Mask, seed: int) -> Floats:
    """For each record, the mean vote of the trees that did not see it.

    The trees are those of a bootstrapped ExtraTreesRegressor, which on a few hundred rows spends
    two thirds of its time cloning, checking and seeding them.
    """
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    stream, count = np.random.RandomState(seed), len(known)
    tree = ExtraTreeRegressor(min_samples_leaf=3, max_features="sqrt", random_state=stream)
    inputs, wanted = records[known], is_member.astype(float)
    votes, voters = np.zeros((2, len(records)))
    with config_context(skip_parameter_validation=True):
        for own_seed in stream.randint(np.iinfo(np.int32).max, size=_TREES):
            stream.seed(own_seed)
            drawn = np.bincount(stream.randint(count, size=count), minlength=count)
            stream.seed(own_seed)
            tree.fit(inputs, wanted, drawn, check_input=False)
            is_unseen = np.ones(len(records), bool)
            is_unseen[known] = drawn == 0
            votes += is_unseen * tree.predict(records, check_input=False)
            voters += is_unseen
    return np.asarray(votes / np.maximum(voters, 1))


def score(view: View, rng: np.random.Generator) -> Floats:
    classes = np.eye(view.labels.max() + 1)[view.labels]
    records, seed = np.column_stack([view.features, classes]).astype(np.float32), sklearn_seed(rng)
    scores = forest_votes(records, view.known, view.known_is_member, seed)
    if view.persons is not None:  # out of bag, a person's other rows would give them away
        order = np.argsort(view.known_is_member, kind="stable")
        known, is_member = view.known[order], view.known_is_member[order]
        folds = view.folds(_FOLDS, order)
        for is_out in (folds == fold for fold in np.unique(folds)):
            votes = forest_votes(records, known[~is_out], is_member[~is_out], seed)
            scores[known[is_out]] = votes[known[is_out]]
    return scores


ATTACKS = [
    Attack("blind", "Sees no model, only records. The control.", frozenset({"known"}), score)
]
