"""From a sample's Top-1 rate to its population's (Rocher, Hendrickx and de Montjoye 2025).

The rate is first computed at eight sizes, from a tenth of the history to all of it. At each size it
is the exact mean over all sub-samples. A curve is then fitted to the eight rates and extended to N.
The curve is the scaling law of Rocher, Hendrickx and de Montjoye (Nature Communications, 2025), in
which κ(n) is the rate among n users, Γ is the gamma function, and α and d are fitted:

    κ(n) = [Γ(1+α) Γ(n+d+α) / (Γ(d+α) Γ(n+α)) − α] / (n d)

The interval comes from resampling the users, both as targets and as rivals. Since the law itself
may be wrong, the interval is widened by a tenth of the projected fall in the rate. Its lower end
also reaches at least as far down as a second extrapolation, in which the rate's log-odds keep their
last slope against log n.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from heteromia.arrays import Floats, Ints, generator

FEWEST_USERS = 20
_SIZES, _SPAN, _RESAMPLES = 8, 10, 200
_LAWS_ERROR = 0.1
"""The share of its fall by which the law may be off; benchmarks/projection.py has the cases."""


@dataclass(frozen=True)
class Projection:
    """Top-1 against the number of users: measured up to the sample's size, projected beyond."""

    sizes: Ints
    measured: Floats
    beyond: Floats
    projected: Floats
    low: Floats
    high: Floats


def sample_sizes(users: int) -> Ints:
    smallest = min(users, max(2, users / _SPAN))
    return np.unique(np.rint(np.geomspace(smallest, users, _SIZES)).astype(np.int64))


class SampleChances:
    """A target's Top-1 chance in a random sub-sample that holds its user, over all such samples.

    It is found if the sample has none of the users who rank ahead of its own.
    """

    def __init__(self, users: int) -> None:
        ahead, sizes = np.arange(users - 1), sample_sizes(users)[:, None]
        left_out = np.maximum(users - sizes - ahead, 0) / (users - 1 - ahead)
        by_rank = np.cumprod(np.insert(left_out, 0, 1, axis=1), axis=1)
        self._below = np.insert(np.cumsum(by_rank, axis=1), 0, 0, axis=1).T

    def __call__(self, closer: Ints, tied: Ints) -> Floats:
        over_ranks = self._below[closer + tied + 1] - self._below[closer]
        return np.asarray(over_ranks / (tied[:, None] + 1))


def pitman_yor(users: Floats | Ints, discount: Floats, strength: Floats) -> Floats:
    """κ(n), the expected number of kinds among n draws from a Pitman-Yor process, over n."""
    ratio = special.poch(discount + strength, 1 - discount) * special.poch(
        users + strength, discount
    )
    return np.asarray((ratio - strength) / (users * discount))


def project(in_samples: Floats, users: int, population: int, seed: int) -> Projection:
    """`in_samples` has each target's chance at each of `sample_sizes(users)`."""
    sizes, beyond = sample_sizes(users), np.geomspace(users, population, _SIZES)
    measured = in_samples.mean(axis=0)
    curves = _extend(np.vstack([measured, _resampled(in_samples, sizes, seed)]), sizes, beyond)
    projected, (low, high) = curves[0], np.quantile(curves[1:], [0.025, 0.975], axis=0)
    error = _LAWS_ERROR * (measured[-1] - projected)
    below, above = np.hypot(np.maximum([projected - low, high - projected], 0), error)
    low = np.clip(projected - below, 0, _straight_odds(measured, sizes, beyond))
    return Projection(sizes, measured, beyond, projected, low, np.minimum(projected + above, 1))


def _extend(rates: Floats, sizes: Ints, beyond: Floats) -> Floats:
    """The law that is nearest to each row of rates, scaled to pass through the last of them.

    A grid, as a descent stalls on the plateau where nearly everyone is unique.
    """
    shifted = np.geomspace(1e-3, 100.0 * sizes[-1] ** 2, 400)
    discounts, shifts = (
        axis.reshape(-1, 1) for axis in np.meshgrid(np.linspace(0.005, 0.995, 100), shifted)
    )
    laws = pitman_yor(sizes, discounts, shifts - discounts)
    lengths = (laws**2).sum(axis=1)
    best = [np.argmin(lengths - 2 * (laws @ row)) for row in rates]
    later = pitman_yor(beyond, discounts[best], (shifts - discounts)[best])
    return np.asarray(rates[:, -1:] * np.minimum(later / later[:, :1], 1))


def _resampled(in_samples: Floats, sizes: Ints, seed: int) -> Floats:
    """(resamples, sizes): the rates that other samples might have given."""
    # A user counts twice: as a target, and as a rival who takes others' chances as n grows.
    influence = in_samples + np.gradient(in_samples, np.log(sizes), axis=1)
    influence -= influence.mean(axis=0)
    rng, targets = generator(seed, "projection"), len(in_samples)
    shifts = np.array([(rng.exponential(size=targets) - 1) @ influence for _ in range(_RESAMPLES)])
    # Jeffreys's half of a confusion, or a sample without any would look certain.
    unseen = rng.gamma(0.5, size=(_RESAMPLES, 1)) * sizes / sizes[-1]
    return np.asarray(np.clip(in_samples.mean(axis=0) + (shifts - unseen) / targets, 0, 1))


def _straight_odds(measured: Floats, sizes: Ints, beyond: Floats) -> Floats:
    """A second law, which falls faster on noisy tables: the log-odds keep their last slope."""
    before, last = special.logit(np.clip(measured[-2:], 1e-12, 1 - 1e-12))
    slope = min(0, last - before) / np.log(sizes[-1] / sizes[-2])
    return np.asarray(special.expit(last + slope * np.log(beyond / sizes[-1])))
