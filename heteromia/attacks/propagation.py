"""Solving sums for unknowns that are each 0 or 1, such as who was a member."""

import numpy as np
from scipy.special import expit, logit

from heteromia.arrays import Floats
from heteromia.attacks.sums import Sums

_FEWEST_SWEEPS, _MOST_SWEEPS = 4, 25
_WORK = 4e11
"""Multiplications for all sweeps of one system. A large one gets only the linear answer."""
FIRST_NOISE = 1e-4
"""Of an equation that should be exact, as a share of its variance before anything is known."""
_LEAST_NOISE, _WARM, _COOLING = 0.01, 200, 0.4
"""As multiples of that: the least, where rounding takes over; the first sweep's; each next."""
_DAMPING = 0.6
_VAGUEST, _SUREST = 0.1, 1e5
"""The precisions of a person's Gaussian."""
_CALIBRATED = 1.1
_WILDEST = 10
"""Standard deviations."""
_SHIFT = 0.3
"""How far weights or resampling may move what a whole class adds, for each of its people."""


def tamed(variances: Floats, surprises: Floats) -> Floats:
    """A total that these rows could not make, as one of made-up rows, must not outweigh others."""
    return np.asarray(np.maximum(variances, np.square(surprises / _WILDEST)))


class Beliefs:
    """Expectation propagation (Minka 2001). Each person's 0-or-1 is stood in for by a Gaussian.

    The totals, and everyone else's Gaussian, give a person's odds, and those a better Gaussian.
    The columns after the people's are the classes' shifts, which stay as they are.
    """

    def __init__(
        self, sums: Sums, totals: Floats, people: int, share: float | Floats, unlisted: float
    ) -> None:
        self._sums, self._totals, self._share, self._unlisted = sums, totals, share, unlisted
        self.sweeps = int(min(_WORK // sums.cost, _MOST_SWEEPS))
        self._means, self._variances = np.full(people, share), np.full(people, share * (1 - share))

    def weigh(self, noise: float) -> tuple[Floats, float]:
        """Each person's log odds at this noise, and the noise that the totals then show.

        At first this is a ridge regression, with each person's own part left out.
        """
        sums, people = self._sums, len(self._means)
        shifts = sums.matrix.shape[1] - people
        every = np.append(self._variances + self._unlisted, np.full(shifts, _SHIFT**2))
        sums.assume(every, noise)
        left = self._totals - sums.matrix @ np.append(
            self._means + self._unlisted, np.zeros(shifts)
        )
        moved, forms = sums.estimate(left), np.maximum(sums.own_forms(), 1e-12)
        self._centres = self._means + (moved / every / forms)[:people]
        self._widths = np.maximum(1 / forms[:people] - self._variances, 1e-9)
        # MacKay's estimate: the misfit, over the equations that were not used up in fitting.
        shown = np.square(left - sums.matrix @ moved).sum() / max(len(left) - every @ forms, 1)
        return (self._centres - 0.5) / self._widths, float(shown)

    def doubt(self, log_odds: Floats) -> float:
        chances = expit(log_odds + logit(self._share))
        return float(np.mean(chances * (1 - chances)))

    def is_calibrated(self) -> bool:
        """Whether people lie as near to 0 or 1 as their widths claim. If not, it went astray."""
        nearest = np.minimum(np.square(self._centres), np.square(1 - self._centres))
        return bool(np.mean(nearest / self._widths) < _CALIBRATED)

    def sharpen(self, log_odds: Floats) -> Floats:
        """Move the Gaussians toward these odds. Returns each person's chance of being a member."""
        chances = expit(log_odds + logit(self._share))
        precision = 1 / np.maximum(chances * (1 - chances), 1e-9) - 1 / self._widths
        variances = 1 / np.clip(precision, _VAGUEST, _SUREST)
        means = chances + (chances - self._centres) * variances / self._widths
        self._means += _DAMPING * (means - self._means)
        self._variances += _DAMPING * (variances - self._variances)
        return np.asarray(chances)


def propagate(beliefs: Beliefs) -> Floats:
    """Each person's log odds."""
    sweeps, (log_odds, shown) = beliefs.sweeps, beliefs.weigh(1.0)
    if shown > 3 or (shown < 0.1 and sweeps >= _FEWEST_SWEEPS):
        log_odds, shown = beliefs.weigh(max(shown, _LEAST_NOISE))
    best, least_doubt, chances = log_odds, beliefs.doubt(log_odds), 0 * log_odds
    for sweep in range(sweeps if sweeps >= _FEWEST_SWEEPS else 0):
        # Trusting the totals only gradually keeps early mistakes from settling.
        allowed = max(_LEAST_NOISE, _WARM * _COOLING**sweep)
        log_odds, shown = beliefs.weigh(max(shown, allowed))
        if not beliefs.is_calibrated():
            break
        if (doubt := beliefs.doubt(log_odds)) < least_doubt:
            best, least_doubt = log_odds, doubt
        before, chances = chances, beliefs.sharpen(log_odds)
        if doubt < 1e-3 or (
            allowed <= max(shown, _LEAST_NOISE) and np.abs(chances - before).mean() < 2e-3
        ):
            break
    return best
