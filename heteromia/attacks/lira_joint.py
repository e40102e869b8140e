"""LiRA with each record's noise predicted from the other records'.

What makes one model surer of a record than the next model is partly shared with similar records.
The reference models show that covariance. Taking out the part of a record's deviation that the
others predict leaves less noise around the part that membership causes.
"""

import numpy as np
from scipy.special import expit

from heteromia.arrays import Floats, Mask, by_row_blocks, row_blocks
from heteromia.attacks.lira import in_and_out, signals_of
from heteromia.attacks.protocol import Attack

_PRIOR_MODELS = 500
"""The correlation matrix is shrunk toward the identity, which counts as this many models."""
_LINEAR_MARGIN = 5
"""Margins beyond this are skewed, and are drawn in by an inverse hyperbolic sine."""
_DEGREES_OF_FREEDOM = 10
_ITERATIONS = 8


def drawn_in(signals: Floats, out: Floats | None = None) -> Floats:
    scaled = np.divide(signals, _LINEAR_MARGIN, out=out)
    return np.asarray(np.arcsinh(scaled, out=scaled))


def joint_scores(target: Floats, signals: Floats, trained_on: Mask) -> Floats:
    """(rows,) LiRA on zᵢ − E[zᵢ | the other z], the standardised deviations z having covariance
    NᵀN + 500 I up to a factor, where N is the (models, rows) noise of the references.

    To save memory, `signals` is overwritten.
    """
    target, signals = drawn_in(target), drawn_in(signals, out=signals)
    means, variances = in_and_out(signals, trained_on)
    scales = np.sqrt(variances)
    noise = signals
    for rows in row_blocks(len(target)):
        noise[:, rows] -= np.where(trained_on[:, rows], *means[:, rows])
        noise[:, rows] /= np.where(trained_on[:, rows], *scales[:, rows])
    # By Woodbury's identity the precision is I − Nᵀ·inverse·N, up to a factor: never rows × rows.
    inverse = np.linalg.inv(noise @ noise.T + _PRIOR_MODELS * np.eye(len(noise)))
    diagonal = 1 - by_row_blocks(lambda part: (part * (inverse @ part)).sum(axis=0), noise)
    deviations = (target - means) / scales
    scores = _log_ratio(deviations, scales)
    for _ in range(_ITERATIONS):  # the others' deviations depend on their membership, so iterate
        expected = expit(scores) * deviations[0] + expit(-scores) * deviations[1]
        predicted = expected - (expected - noise.T @ (inverse @ (noise @ expected))) / diagonal
        scores = (scores + _log_ratio(deviations - predicted, scales)) / 2
    return scores


def _log_ratio(deviations: Floats, scales: Floats) -> Floats:
    """Of Student's densities, whose constant cancels."""
    tails = (_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(deviations**2 / _DEGREES_OF_FREEDOM)
    inside, outside = -tails - np.log(scales)
    return np.asarray(inside - outside)


ATTACKS = [
    Attack(
        "lira-joint",
        "As lira, and scores all records together.",
        frozenset({"outputs", "online"}),
        lambda view, rng: joint_scores(*signals_of(view)),
        scores_regressors=True,
    )
]
