"""Telling a known user's data from a new user's.

The threshold is set on half of the known users. Each of their targets is ranked twice: against the
whole history, and against the history without its own user, which simulates a newcomer. The AUC and
the error rates of this detection are measured on the other half. If the table of targets has real
newcomers, they take the place of the simulated ones in that measurement.
"""

from dataclasses import dataclass

import numpy as np

from heteromia import statistics
from heteromia.arrays import Floats, Ints, generator


@dataclass(frozen=True)
class Detection:
    auc: float
    threshold: float
    """A target whose nearest user is at least this far away is called new."""
    known_accepted: float
    new_detected: float
    simulated: bool
    """There were no real newcomers, so known users with their own history removed stood in."""


def nearest(distances: Floats, truth: Ints) -> Floats:
    """(targets, 2): the distance to the nearest user, and to the nearest wrong one."""
    anyone = distances.min(axis=1)
    known = np.flatnonzero(truth >= 0)
    distances[known, truth[known]] = np.inf
    return np.column_stack([anyone, distances.min(axis=1)])


def detect(known: Floats, new: Floats, seed: int) -> Detection | None:
    """Set the threshold on half of the known users, and measure it on the rest and on newcomers.

    `known` comes from `nearest`. `new` holds real newcomers' distances, and may be empty.
    """
    if len(known) < 4 or not np.isfinite(known).all():
        return None
    held_out, tested = np.array_split(-generator(seed, "new users").permutation(known), 2)
    cut = statistics.best_threshold(held_out[:, 0], held_out[:, 1])
    strangers = -new if len(new) else tested[:, 1]
    return Detection(
        auc=statistics.auc(tested[:, 0], strangers),
        threshold=-cut,
        known_accepted=float(np.mean(tested[:, 0] > cut)),
        new_detected=float(np.mean(strangers <= cut)),
        simulated=not len(new),
    )
