"""Telling a withheld column: each value that a record could have is scored as a candidate.

Arrays are (records, values) here. docs/method.md has the method.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax

from heteromia.arrays import Floats, Ints
from heteromia.attacks.propagation import FIRST_NOISE, Beliefs, propagate, tamed
from heteromia.attacks.sums import Sums
from heteromia.models.totals import Equations

_LEAST_CHANCE = 1e-4


def best_guess(known: Floats, truths: Ints, values: int, folds: Ints) -> Floats:
    """Log chances without the model, from what is `known` of each record, and the other folds."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    learners = (
        make_pipeline(StandardScaler(), LogisticRegression(C=0.05, max_iter=300)),
        HistGradientBoostingClassifier(
            max_iter=50, max_depth=3, l2_regularization=1, early_stopping=False, random_state=0
        ),
    )
    chances = np.full((len(learners), len(truths), values), _LEAST_CHANCE)
    for fold in np.unique(folds):
        own, seen = np.flatnonzero(folds == fold), np.unique(truths[folds != fold])
        for found, learner in zip(chances, learners, strict=True) if len(seen) > 1 else ():
            with warnings.catch_warnings(action="ignore"):
                learner.fit(known[folds != fold], truths[folds != fold])
            found[np.ix_(own, seen)] += learner.predict_proba(known[own])
    guesses = [log_softmax(np.log(each), axis=1) for each in (*chances, chances.mean(axis=0))]
    return np.asarray(max(guesses, key=lambda each: each[np.arange(len(truths)), truths].mean()))


def from_totals(system: Equations, chances: Floats) -> Floats:
    """Log odds of each value against the record's likeliest, if all these records are members.

    With a₀ what a record adds under its likeliest value, Σ s (a − a₀) = b − Σ a₀ for its bits s.
    The system has a column for each record and value, record by record.
    """
    records, values = chances.shape
    share = system.trained / records  # of them, that these trees had
    matrix, likeliest = share * system.matrix.astype(np.float64), chances.argmax(axis=1)
    first = np.arange(records) * values + likeliest
    others = np.setdiff1d(np.arange(chances.size), first)
    changes = sparse.csr_array(matrix[:, others] - matrix[:, first[others // values]])
    prior = chances.ravel()[others].clip(0.002, 0.5)
    left = system.totals - matrix[:, first].sum(axis=1)
    variances = changes.power(2) @ (prior * (1 - prior))
    sampling = (system.sampling + abs(1 / share - 1)) * (matrix.power(2) @ chances.ravel())
    log_odds, kept = np.zeros(chances.size), variances > 1e-12 * variances.max()
    if kept.any():  # or else no tree uses the column
        noises = FIRST_NOISE * tamed(variances, left - changes @ prior) + sampling
        scales = 1 / np.sqrt(noises[kept])
        sums = Sums(sparse.csc_array(sparse.diags_array(scales) @ changes[kept]))
        log_odds[others] = propagate(Beliefs(sums, scales * left[kept], len(others), prior, 0))
    return log_odds.reshape(chances.shape)


def weights_for(signals: Sequence[Floats], truths: Ints) -> Floats:
    """How much to trust each signal: a conditional logit, which has only that many parameters.

    The first is the guess. A real attacker would learn them on models of its own.
    """
    stacked, rows = np.stack(signals, axis=-1), np.arange(len(truths))

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(stacked @ weights, axis=1)
        slopes = np.einsum("rv,rvs->s", np.exp(logs), stacked) - stacked[rows, truths].sum(axis=0)
        return weights @ weights / 2 - logs[rows, truths].sum(), slopes + weights

    # Out of its folds, a guess that knows nothing is worse than chance. That must not pay.
    bounds = [(0, None), *[(None, None)] * (len(signals) - 1)]
    return np.asarray(optimize.minimize(loss, np.eye(len(signals))[0], jac=True, bounds=bounds).x)
