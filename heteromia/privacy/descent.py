"""Fitting the coefficients from noisy gradients, and then mending the bias of their clipping."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from heteromia.arrays import Floats
from heteromia.privacy.account import Account
from heteromia.privacy.members import Gradients

_CALIBRATION_SHARE, _CALIBRATION_STEPS = 0.08, 20
_REACH = 1.5
_LIKELY_BIAS = 0.3
_MOMENTUM, _RIDGE = 0.8, 0.5
_FEWEST_STEPS, _MOST_STEPS = 20, 500
_MOST_OVERFIT = 0.3


@dataclass(frozen=True)
class Loss:
    """What is known of it beforehand."""

    start: Floats
    """The best intercepts of a model without features."""
    curvature: float
    """Of a row's loss there."""
    usual_error: float
    large_error: float
    """Gradients are cut at the first while the model is fitted, and at this one afterwards."""
    unit: float = 1.0
    """Of the ridge, as a number's coefficients are smaller than those of log-odds."""


@dataclass(frozen=True)
class Descent:
    gradients: Gradients
    account: Account
    loss: Loss
    variances: Floats
    """Of the features."""
    people: float
    strength: float
    """How far the people stand above the noise."""

    def fit(self) -> tuple[Floats, Floats]:
        """The intercepts, and (features, sums) coefficients. It spends all that is left."""
        coefficients = self._descend(self.account.left - _CALIBRATION_SHARE)
        spread = sqrt((self.variances @ np.square(coefficients[1:])).sum())
        intercepts, slopes = coefficients[0], coefficients[1:] / spread
        intercepts, spread = self._calibrate(intercepts, slopes, spread)
        return intercepts, slopes * spread * (1 - self._overfit(spread))

    @property
    def _steps(self) -> int:
        """The less noise there is, the finer the detail that is worth fitting."""
        return int(np.clip(9 * sqrt(self.strength), _FEWEST_STEPS, _MOST_STEPS))

    @property
    def _ridge(self) -> float:
        return float(_RIDGE * self.loss.unit * self.variances.sum() / self.people)

    @property
    def _rate(self) -> float:
        return float(1 / (self.loss.curvature * (1 + self.variances.sum() / 2) + self._ridge))

    def _descend(self, share: float) -> Floats:
        """With Nesterov's momentum. Averaging the steps averages their noise."""
        clip = self.loss.usual_error * sqrt(1 + self.variances.sum())
        now = np.vstack([self.loss.start, np.zeros((len(self.variances), len(self.loss.start)))])
        velocity, path = np.zeros_like(now), []
        for _ in range(self._steps):
            ahead = now + _MOMENTUM * velocity
            gradient = self.gradients.at(ahead, clip, share / self._steps) / self.people
            gradient[1:] += self._ridge * ahead[1:]
            velocity = _MOMENTUM * velocity - self._rate * gradient
            path.append(now := now + velocity)
        return np.asarray(np.mean(path[self._steps // 10 :], axis=0))

    def _calibrate(self, intercepts: Floats, slopes: Floats, spread: float) -> tuple[Floats, float]:
        """Fits the intercepts again, and one factor for all the slopes.

        Cutting a gradient for its large error favours the common class. Here a row is weighted by
        its score alone, which favours none.
        """
        scores = self.gradients.of_scores(np.vstack([np.zeros(len(intercepts)), slopes]))
        clip, share = _REACH * self.loss.large_error, self.account.left / _CALIBRATION_STEPS
        before, path = np.append(spread, intercepts), []
        for _ in range(_CALIBRATION_STEPS):
            now = np.vstack([intercepts, spread * np.eye(len(intercepts))])
            step = scores.at(now, clip, share, _REACH) / self.people / self.loss.curvature
            intercepts, spread = intercepts - 0.7 * step[0], spread - 0.5 * np.trace(step[1:])
            path.append([spread, *intercepts])
        after = np.mean(path[_CALIBRATION_STEPS // 3 :], axis=0)
        # Where its own noise is larger than the bias is likely to be, it is mostly not heeded.
        noise = self.account.deviation(clip, _CALIBRATION_SHARE) / self.people / self.loss.curvature
        after = before + (after - before) / (1 + self.loss.unit * (noise / _LIKELY_BIAS) ** 2)
        return after[1:], max(after[0], 0.3 * before[0])

    def _overfit(self, spread: float) -> float:
        """By which the slope is too steep for new people: the degrees of freedom over the model's
        χ² (van Houwelingen and le Cessie 1990). Stopping early acts as a further ridge.
        """
        curvatures = self.loss.curvature * self.variances
        ridge = self._ridge + 2 * (1 - _MOMENTUM) / (self._rate * self._steps)
        chi_square = self.people * self.loss.curvature * spread**2
        return min(_MOST_OVERFIT, float((curvatures / (curvatures + ridge)).sum() / chi_square))
