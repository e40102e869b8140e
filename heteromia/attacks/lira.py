"""The likelihood-ratio attack (Carlini et al. 2022), on the logit margin or the residual."""

import numpy as np
from scipy.special import expit, log_ndtr

from heteromia.arrays import Floats, Ints, Mask
from heteromia.attacks.protocol import Attack, View
from heteromia.models.observed import LOG_OF_ZERO, margins, residuals

_PRIOR_MODELS = 8
"""A record's variance is pooled with that of all records, which counts as this many models."""


def moments(signals: Floats, chosen: Mask) -> tuple[Floats, Floats]:
    """Each record's mean and variance over its chosen models; both inputs are (models, rows)."""
    counts = chosen.sum(axis=0)
    mean = np.where(chosen, signals, 0).sum(axis=0) / counts
    squares = np.where(chosen, (signals - mean) ** 2, 0).sum(axis=0)
    pooled = squares.sum() / max((counts - 1).sum(), 1) + 1e-9
    return mean, (squares + _PRIOR_MODELS * pooled) / (counts - 1 + _PRIOR_MODELS)


def online_scores(target: Floats, signals: Floats, trained_on: Mask) -> Floats:
    """(rows,) log N(φ; μ_in, σ²_in) − log N(φ; μ_out, σ²_out), for the target's margin φ."""

    def log_density(chosen: Mask) -> Floats:
        mean, variance = moments(signals, chosen)
        return np.asarray(-((target - mean) ** 2 / variance + np.log(variance)) / 2)

    return log_density(trained_on) - log_density(~trained_on)


def offline_scores(target: Floats, signals: Floats, trained_on: Mask) -> Floats:
    """(rows,) logit Φ((φ − μ_out) / σ_out), which unlike Φ itself does not round to 1."""
    mean, variance = moments(signals, ~trained_on)
    excess = (target - mean) / np.sqrt(variance)
    return np.asarray(log_ndtr(excess) - log_ndtr(-excess))


def read_signals(target: Floats, references: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """From the target's outputs and the references', on one scale."""
    if labels.dtype.kind == "f":
        return residuals(target, labels), residuals(references, labels)
    logs = target, references
    own, theirs = (margins(each, labels) for each in logs)
    if any(np.isclose(each, LOG_OF_ZERO, rtol=1e-7, atol=0).mean() > 0.001 for each in logs):
        # Trees vote, and a vote of 0 or 1 has no logit. The arcsine steadies a vote's variance.
        own, theirs = (np.arcsin(np.sqrt(expit(each))) for each in (own, theirs))
    return own, theirs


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
