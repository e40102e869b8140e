"""What Gaussian differential privacy proves (Dong, Roth and Su 2022), as an AUC and as (ε, δ)."""

from dataclasses import dataclass
from math import exp, hypot, log1p, sqrt
from numbers import Real
from typing import Self

from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr, ndtri

from heteromia.errors import InputError

DELTA = 1e-5
NAMING_RISK = 1e-8
"""The most that one release risks naming a category or a class which only one person has."""


@dataclass(frozen=True)
class Proof:
    """A bound on every test of whether any one person was added to the members."""

    mu: float
    epsilon: float
    delta: float
    auc: float

    @classmethod
    def of(cls, *mus: float) -> Self:
        """Of one release or of several together, which add up as √(μ₁² + μ₂² + …).

        The AUC is at most Φ(μ / √2), but for each release's `NAMING_RISK`.
        """
        mu, risk = hypot(*mus), NAMING_RISK * len(mus)
        epsilon = _epsilon(mu, DELTA - risk) - log1p(-risk)
        return cls(mu, epsilon, DELTA, min(float(ndtr(mu / sqrt(2))) + risk, 1.0))


def mu_for(limit: float) -> float:
    """The largest whose AUC is within the limit. A second `NAMING_RISK` is room for rounding."""
    if not (isinstance(limit, Real) and 0.501 <= limit <= 0.999):
        raise InputError(f"A proof needs a limit from 0.501 to 0.999, such as 0.65; not {limit!r}.")
    return sqrt(2) * float(ndtri(limit - 2 * NAMING_RISK))


def _epsilon(mu: float, delta: float) -> float:
    """Solves δ = Φ(μ/2 − ε/μ) − e^ε Φ(−μ/2 − ε/μ), which is their corollary 2.13."""

    def excess(epsilon: float) -> float:
        second = exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))
        return float(ndtr(mu / 2 - epsilon / mu) - second - delta)

    return 0.0 if excess(0.0) <= 0 else float(brentq(excess, 0.0, mu * (mu / 2 + 10)))
