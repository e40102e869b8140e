"""The one account that every look at the members draws on, and the noise that it pays for."""

from math import fsum, sqrt
from os import urandom

import numpy as np
from scipy.special import ndtri

from heteromia.arrays import Floats
from heteromia.privacy.guarantee import NAMING_RISK

_STEPS_IN_A_DEVIATION = 8
_ROUNDING = 1e-12
"""Shares that add up to 1 may do so only nearly. `mu_for` leaves room for that."""


class Account:
    """A budget of μ², spent in shares, and of `NAMING_RISK`."""

    def __init__(self, mu: float) -> None:
        self.mu = mu
        self._shares: list[float] = []
        self._risks: list[float] = []

    @property
    def left(self) -> float:
        return 1 - fsum(self._shares)

    @property
    def spent_mu(self) -> float:
        return self.mu * sqrt(fsum(self._shares))

    def deviation(self, sensitivity: float, share: float) -> float:
        """Gaussian noise of sensitivity / μ makes a sum μ-private. A share of μ² is √share μ."""
        return sensitivity / (self.mu * sqrt(share))

    def noisy(self, exact: Floats, sensitivity: float, share: float) -> Floats:
        """`sensitivity` is the furthest, in Euclidean length, that one person can move `exact`.

        The last digits of a sum of two floats can give its terms away (Mironov 2012). So the answer
        is rounded to a coarse grid, and the whole steps of `exact` are kept out of that sum.
        """
        if not 0 < share <= self.left + _ROUNDING:
            raise RuntimeError("the privacy budget would be overdrawn")
        self._shares.append(share)
        step = self.deviation(sensitivity, share) / _STEPS_IN_A_DEVIATION
        whole, fraction = np.divmod(exact / step, 1)
        noise = _STEPS_IN_A_DEVIATION * _gaussians(exact.size).reshape(exact.shape)
        return np.asarray(step * (whole + np.round(fraction + noise)))

    def naming_threshold(self, deviation: float, counts: int, risk_share: float) -> float:
        """A noisy count must be over this for its value to be named.

        One person brings at most `counts` new values, each counted once. The chance that any of
        them gets over is then at most this share of `NAMING_RISK`.
        """
        if not 0 < risk_share <= 1 - fsum(self._risks) + _ROUNDING:
            raise RuntimeError("the naming risk would be overdrawn")
        self._risks.append(risk_share)
        deviations = -float(ndtri(NAMING_RISK * risk_share / counts))
        return 1 + deviation * (deviations + 0.5 / _STEPS_IN_A_DEVIATION)  # rounding can add that


def _gaussians(count: int) -> Floats:
    """From the operating system's secure source. There is no seed, and nothing keeps them."""
    bits = np.frombuffer(urandom(8 * count), np.uint64) >> np.uint64(12)
    return np.asarray(ndtri((bits + 0.5) / 2**52))
