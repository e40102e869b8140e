"""The likelihood-ratio attack (Carlini et al. 2022), on the logit margin or the residual.

Tree models can answer exactly 0 or 1, which has no logit. The arcsine of the probability's square
root is then used instead.

A few references give a poor estimate of one record's Gaussians. So `lira` and `lira-joint` borrow
information from records that are about as hard to predict:

- Each variance is pooled with the variance that is usual for such records, as in BaVarIA (arXiv
  2603.11799).
- The gap between the record's two means is moved toward the gap that is usual for such records, by
  at most two standard errors.

`lira-joint` also compresses very large margins, and fits Student's t distributions in place of
Gaussians.

The borrowing between records was chosen by experiments on the bundled Heart and Students tables.
The other settings were chosen on Heart, white Wine, Adult and the Students Mathematics table.
"""

import numpy as np
from scipy.special import expit, log_ndtr

from heteromia.arrays import Floats, Ints, Mask, by_row_blocks
from heteromia.attacks.protocol import Attack, View
from heteromia.models.observed import LOG_OF_ZERO, for_each_model, margins, residuals
from heteromia.statistics import placements

_PRIOR_MODELS = 8
"""A record's variance is pooled with that of other records, which counts as this many models."""


def _mean_and_squares(signals: Floats, chosen: Mask) -> tuple[Floats, Floats]:
    """Each record's mean over its chosen models, and the sum of their squared deviations."""
    mean = np.where(chosen, signals, 0).sum(axis=0) / chosen.sum(axis=0)
    return mean, np.where(chosen, (signals - mean) ** 2, 0).sum(axis=0)


def moments(signals: Floats, chosen: Mask) -> tuple[Floats, Floats]:
    """Each record's mean and variance over its chosen models; both inputs are (models, rows)."""
    counts = chosen.sum(axis=0)
    mean, squares = by_row_blocks(_mean_and_squares, signals, chosen)
    pooled = squares.sum() / max((counts - 1).sum(), 1) + 1e-9
    return mean, (squares + _PRIOR_MODELS * pooled) / (counts - 1 + _PRIOR_MODELS)


def in_and_out(signals: Floats, trained_on: Mask) -> tuple[Floats, Floats]:
    """(2, rows) means and variances, as a member and as a non-member.

    A few models say little about one record, but records that are as hard behave alike. So its
    variances, and the gap between its means, are drawn toward their trend in its hardness. The
    gap goes as far as its noise warrants (empirical Bayes).
    """
    sides = trained_on, ~trained_on
    counts = np.array([side.sum(axis=0) for side in sides])
    means, squares = np.stack([by_row_blocks(_mean_and_squares, signals, s) for s in sides], axis=1)
    middle, gap, own = means.mean(axis=0), means[0] - means[1], squares / np.maximum(counts - 1, 1)
    usual_gap, *trends = _trends(middle, np.vstack([gap, own]))
    usual = np.maximum(trends, own.mean(axis=1, keepdims=True) / 10) + 1e-9
    variances = (squares + _PRIOR_MODELS * usual) / (counts - 1 + _PRIOR_MODELS)
    errors = variances / counts
    noise = errors.sum(axis=0)
    real = max(np.mean((gap - usual_gap) ** 2 - noise), 0)
    pull, most = (usual_gap - gap) * noise / (real + noise), 2 * np.sqrt(noise)
    pull = np.clip(pull, -most, most)  # a true outlier stays one (Efron and Morris 1972)
    # The less certain mean moves more: a full tree's answer on a member is exact.
    return means + [[1], [-1]] * errors / noise * pull, variances


def _trends(along: Floats, values: Floats) -> Floats:
    """Each row of `values` as a cubic in the rank of `along`."""
    powers = np.vander(placements(along, along) - 0.5, 4)
    return np.asarray((powers @ np.linalg.lstsq(powers, values.T, rcond=1e-9)[0]).T)


def online_scores(target: Floats, signals: Floats, trained_on: Mask) -> Floats:
    """(rows,) log N(φ; μ_in, σ²_in) − log N(φ; μ_out, σ²_out), for the target's margin φ."""
    means, variances = in_and_out(signals, trained_on)
    inside, outside = -((target - means) ** 2 / variances + np.log(variances)) / 2
    return np.asarray(inside - outside)


def offline_scores(target: Floats, signals: Floats, trained_on: Mask) -> Floats:
    """(rows,) logit Φ((φ − μ_out) / σ_out), which unlike Φ itself does not round to 1."""
    mean, variance = moments(signals, ~trained_on)
    excess = (target - mean) / np.sqrt(variance)
    return np.asarray(log_ndtr(excess) - log_ndtr(-excess))


def read_signals(target: Floats, references: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """From the target's outputs and the references', on one scale."""
    if labels.dtype.kind == "f":
        return residuals(target, labels), for_each_model(residuals, references, labels)
    read = _vote_angles if _has_zeros(target[None]) or _has_zeros(references) else margins
    return read(target, labels), for_each_model(read, references, labels)


def _has_zeros(stack: Floats) -> bool:
    """Whether probabilities of exactly 0 are common, as they are where trees vote."""
    zeros = sum(
        np.count_nonzero(np.abs(each - LOG_OF_ZERO) <= -1e-7 * LOG_OF_ZERO) for each in stack
    )
    return bool(zeros > 0.001 * stack.size)


def _vote_angles(log_probabilities: Floats, labels: Ints) -> Floats:
    """A vote of 0 or 1 has no logit. The arcsine steadies a vote's variance."""
    return np.asarray(np.arcsin(np.sqrt(expit(margins(log_probabilities, labels)))))


def signals_of(view: View) -> tuple[Floats, Floats, Mask]:
    references = view.references
    return *read_signals(
        view.outputs, references.log_probabilities, view.labels
    ), references.trained_on


def offline(view: View, rng: np.random.Generator) -> Floats:
    target, signals, trained_on = signals_of(view)
    if view.is_regression:  # the test is one-sided, and a member's residual is nearer to 0
        target, signals = -np.abs(target), -np.abs(signals)
    return offline_scores(target, signals, trained_on)


ATTACKS = [
    Attack(
        "lira",
        "Sees probabilities, and trains reference models with and without each record.",
        frozenset({"outputs", "online"}),
        lambda view, rng: online_scores(*signals_of(view)),
        scores_regressors=True,
    ),
    Attack(
        "lira-offline",
        "Sees probabilities, and trains reference models on its own rows only.",
        frozenset({"outputs", "offline"}),
        offline,
        scores_regressors=True,
    ),
]
