"""Fitting the coefficients from noisy gradients, and then mending the bias of their clipping."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.privacy.account import Account
from heteromia.privacy.members import Encoding, Gradients

_CALIBRATION_SHARE, _CALIBRATION_STEPS = 0.08, 20
_REACH, _LIKELY_BIAS = 1.5, 0.3
_MOMENTUM = 0.8
_RIDGE, _SMALL_EFFECT = 2.0, 0.05
_FEWEST_STEPS, _MOST_STEPS = 20, 500
_OVERFIT, _MOST_OVERFIT = 0.8, 0.4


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
    saturation: float = np.pi / 8
    unit: float = 1.0
    """How many times smaller its squared coefficients are than those of log-odds."""


@dataclass(frozen=True)
class Descent:
    gradients: Gradients
    account: Account
    loss: Loss
    encodings: Sequence[Encoding]
    people: float
    strength: float
    """How far the people stand above the noise."""

    def fit(self) -> tuple[Floats, Floats]:
        """The intercepts, and (features, sums) coefficients. It spends all that is left."""
        coefficients = self._descend(self.account.left - _CALIBRATION_SHARE)
        spread = sqrt((self.variances @ np.square(coefficients[1:])).sum())
        ridges = self._ridges(coefficients[1:])
        intercepts, slopes = coefficients[0], coefficients[1:] / spread
        intercepts, spread = self._calibrate(intercepts, slopes, spread)
        return intercepts, slopes * spread * (1 - self._overfit(spread, ridges))

    @cached_property
    def variances(self) -> Floats:
        """Of the features."""
        return np.concatenate([each.variances for each in self.encodings])

    @cached_property
    def _groups(self) -> Ints:
        """A column's categories are one group. So is a number, and so are its bends."""
        return np.concatenate(
            [
                2 * number + (np.arange(len(each.variances)) > 0) * (not each.is_of_names)
                for number, each in enumerate(self.encodings)
            ]
        )

    @property
    def _steps(self) -> int:
        """The less noise there is, the finer the detail that is worth fitting."""
        return int(np.clip(2 * self.strength**0.8, _FEWEST_STEPS, _MOST_STEPS))

    @property
    def _rate(self) -> float:
        return float(1 / (self.loss.curvature * (1 + self.variances.sum() / 2)))

    @property
    def _calibration_noise(self) -> float:
        """In an intercept."""
        deviation = self.account.deviation(_REACH * self.loss.large_error, _CALIBRATION_SHARE)
        return deviation / self.people / self.loss.curvature

    def _ridges(self, slopes: Floats) -> Floats:
        """For each feature. A group with a small effect is mostly noise, and is held back more."""
        squares = np.bincount(self._groups, self.variances * np.square(slopes).mean(axis=1))
        sizes = squares / np.bincount(self._groups, self.variances).clip(1e-12)
        ridges = _RIDGE / self.people / (sizes + _SMALL_EFFECT / self.loss.unit)
        return np.asarray(ridges[self._groups].clip(max=0.3 / self._rate))

    def _descend(self, share: float) -> Floats:
        """With Nesterov's momentum. Averaging the steps averages their noise."""
        tighter = min(1, self.strength / 250) ** 0.15  # with few people, noise is worse than bias
        clip = tighter * self.loss.usual_error * sqrt(1 + self.variances.sum())
        now = np.vstack([self.loss.start, np.zeros((len(self.variances), len(self.loss.start)))])
        velocity, path = np.zeros_like(now), list[Floats]()
        for step in range(self._steps):
            ahead = now + _MOMENTUM * velocity
            gradient = self.gradients.at(ahead, clip, share / self._steps) / self.people
            if step > self._steps // 5:
                lately = np.mean(path[step // 2 :], axis=0)
                gradient[1:] += self._ridges(lately[1:])[:, None] * ahead[1:]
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
            intercepts = intercepts - 0.7 * step[0]
            spread -= 0.5 * np.trace(step[1:]) * self._flatness(before[0])
            path.append([spread, *intercepts])
        after = np.mean(path[_CALIBRATION_STEPS // 3 :], axis=0)
        # Where its own noise is larger than the bias is likely to be, it is mostly not heeded.
        noise = self._calibration_noise
        after = before + (after - before) / (1 + self.loss.unit * (noise / _LIKELY_BIAS) ** 2)
        return after[1:], max(after[0], 0.3 * before[0])

    def _flatness(self, spread: float) -> float:
        """How many times flatter the loss is along the slope, where a model is sure of many rows.

        The formula is for normal scores and a probit link.
        """
        return float(min((1 + self.loss.saturation * spread**2) ** 1.5, 6))

    def _overfit(self, spread: float, ridges: Floats) -> float:
        """By which the slope is too steep for new people: it goes with the degrees of freedom over
        the model's χ² (van Houwelingen and le Cessie 1990). Stopping early acts as a further ridge.

        The slope's own noise adds to it.
        """
        curvatures = self.loss.curvature * self.variances
        ridges = ridges + 2 * (1 - _MOMENTUM) / (self._rate * self._steps)
        freedom = float((curvatures / (curvatures + ridges)).sum())
        chi_square = self.people * self.loss.curvature * spread**2 / self._flatness(spread)
        noise = self._calibration_noise * self._flatness(spread) / spread
        return min(_MOST_OVERFIT, _OVERFIT * freedom / chi_square + 3 * noise**2)
