"""Record-level differential privacy: the sampling, and the accounting that it earns."""

import math
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from heteromia.arrays import Ints

# Whole orders have a closed form; fractional ones need a series that may not converge.
_ORDERS = (*range(2, 65), 80, 96, 128, 192, 256, 512, 1024)


@dataclass(frozen=True)
class Schedule:
    sampling_rate: float
    steps_per_epoch: int
    noise_multiplier: float


@dataclass(frozen=True)
class Privacy:
    """A budget for all of training. A record is at one client, so each client may spend it."""

    epsilon: float
    delta: float
    clip_norm: float
    epochs: int

    def schedule(self, rows: int, batch_size: int) -> Schedule:
        steps = math.ceil(rows / batch_size)
        noise = noise_multiplier(self.epsilon, self.delta, 1 / steps, steps * self.epochs)
        return Schedule(1 / steps, steps, noise)


def poisson_batch(rows: Ints, rate: float, rng: np.random.Generator) -> Ints:
    """Each row independently with probability `rate`, as the accountant assumes."""
    return rng.choice(rows, rng.binomial(len(rows), rate), replace=False)


@cache
def noise_multiplier(epsilon: float, delta: float, sampling_rate: float, steps: int) -> float:
    """The least σ, to within 0.01%, at which `steps` Poisson-sampled Gaussian mechanisms are
    (ε, δ)-DP by Rényi accounting (Mironov, Talwar and Zhang 2019).
    """
    import dp_accounting as dp

    def training(log_noise: float) -> Any:
        step = dp.PoissonSampledDpEvent(sampling_rate, dp.GaussianDpEvent(math.exp(log_noise)))
        return dp.SelfComposedDpEvent(step, steps)

    accountant, bracket = partial(dp.rdp.RdpAccountant, _ORDERS), dp.ExplicitBracketInterval(-5, 16)
    return math.exp(
        dp.calibrate_dp_mechanism(accountant, training, epsilon, delta, bracket, tol=1e-4)
    )


def advantage_bound(epsilon: float, delta: float) -> float:
    """TPR − FPR ≤ (e^ε − 1 + 2δ) / (e^ε + 1), if members and non-members are exchangeable
    (Humphries et al. 2023).
    """
    shrink = math.exp(-epsilon)
    return (1 - shrink + 2 * delta * shrink) / (1 + shrink)
