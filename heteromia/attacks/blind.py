"""The control: tell members from non-members by the records alone, with no model at all.

Trees find a shift in a few columns, and a linear learner one that is spread over many.
"""

from typing import Any

import numpy as np
import scipy
from scipy.special import expit

from heteromia.arrays import Floats, Ints, Mask, sklearn_seed
from heteromia.attacks.protocol import Attack, View

_TREES, _FOLDS = 50, 5
_PENALTIES = np.logspace(-1.5, 2, 8)
"""For each column."""
_MOST_COLUMNS = 1_000
_USUAL_WEIGHT = 0.3
_FURTHEST = 5
"""Standard deviations, at which a value is cut off."""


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


def standardised(records: Floats, by: Ints | slice = slice(None)) -> Floats:
    """By the mean and the spread of these rows."""
    records = records.astype(float)
    own = records[by]
    spreads = np.where(np.ptp(own, axis=0) > 0, own.std(axis=0), 1)
    return np.asarray(((records - own.mean(axis=0)) / spreads).clip(-_FURTHEST, _FURTHEST))


def linear_votes(records: Floats, known: Ints, wanted: Floats | Mask, seed: int) -> Floats:
    """For each record, the answer of a ridge regression that did not see it.

    Leaving each known record out in turn has a closed form, which also chooses the penalty.
    """
    from sklearn.linear_model import RidgeCV

    if (width := records.shape[1]) > _MOST_COLUMNS:  # added up at random, as in feature hashing
        rng = np.random.default_rng(seed)
        places = np.arange(width), rng.integers(_MOST_COLUMNS, size=width)
        records = records @ scipy.sparse.csr_array((rng.choice([-1.0, 1.0], width), places))
    records, mean = records - records[known].mean(axis=0), wanted.mean()
    penalties = _PENALTIES * max(np.square(records[known]).mean(axis=0).sum(), 1)
    # An intercept of the others would be lower for each member, and so give them away.
    ridge = RidgeCV(penalties, fit_intercept=False, store_cv_results=True, scoring=_closeness)
    votes = ridge.fit(records[known], wanted - mean).predict(records)
    votes[known] = ridge.cv_results_[:, np.argmax(penalties == ridge.alpha_)]
    return np.asarray(votes + mean)


def _closeness(estimator: Any, answers: Floats, wanted: Floats) -> float:
    """With a scorer, RidgeCV keeps each left-out record's answer, and not only its error."""
    return -float(np.square(answers - wanted).mean())


def stacked(
    votes: Floats, known: Ints, is_member: Mask, prior: float = 0.0, besides: Floats | None = None
) -> Floats:
    """The log-odds of being a member, from (rows, learners) votes, with the sides made even.

    It is a logistic regression on the known rows' votes, which must be out of sample. No learner
    counts against its own vote, and each is drawn toward the weight `prior`. The columns `besides`
    may count either way.
    """
    learners, inputs = votes.shape[1], votes if besides is None else np.hstack([votes, besides])
    spreads = inputs[known].std(axis=0)
    inputs = (inputs - inputs[known].mean(axis=0)) / np.where(spreads > 1e-9, spreads, 1)
    inputs = np.column_stack([np.ones(len(inputs)), inputs])
    rows, counts = inputs[known], np.bincount(is_member, minlength=2)
    weights = counts.min() / counts[1 * is_member]
    start = np.pad(np.full(learners, prior), (1, rows.shape[1] - learners - 1))

    def cost(slopes: Floats) -> tuple[float, Floats]:
        odds, pull = rows @ slopes, np.append(0, (slopes - start)[1:])
        loss = weights @ (np.logaddexp(0, odds) - is_member * odds) + pull @ pull
        return float(loss), rows.T @ (weights * (expit(odds) - is_member)) + 2 * pull

    bounds = [(prior / 10 if 0 < place <= learners else None, None) for place in range(len(start))]
    return np.asarray(inputs @ scipy.optimize.minimize(cost, start, jac=True, bounds=bounds).x)


def score(view: View, rng: np.random.Generator) -> Floats:
    classes = np.eye(view.labels.max() + 1)[view.labels]
    records, seed = np.column_stack([view.features, classes]).astype(np.float32), sklearn_seed(rng)
    scaled = standardised(records, view.known)

    def votes_of(known: Ints, is_member: Mask) -> Floats:
        by_trees = forest_votes(records, known, is_member, seed)
        return np.column_stack([by_trees, linear_votes(scaled, known, is_member, seed)])

    votes = votes_of(view.known, view.known_is_member)
    if view.persons is not None:  # left out alone, a row is given away by its person's others
        order = np.argsort(view.known_is_member, kind="stable")
        known, is_member = view.known[order], view.known_is_member[order]
        folds = view.folds(_FOLDS, order)
        for is_out in (folds == fold for fold in np.unique(folds)):
            votes[known[is_out]] = votes_of(known[~is_out], is_member[~is_out])[known[is_out]]
    return stacked(votes, view.known, view.known_is_member, _USUAL_WEIGHT)


ATTACKS = [
    Attack("blind", "Sees no model, only records. The control.", frozenset({"known"}), score)
]
