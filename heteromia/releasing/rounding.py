"""Rounding a knot, an edge or a fill value until it is nobody's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import pandas as pd

from heteromia.arrays import Floats, Ints, Mask
from heteromia.inspection.notes import is_round

COARSE, FINE = 0.5, 0.02
"""The largest first step, in standard deviations. A curve hardly changes with its knots."""
_SAME = 1e-6
"""In standard deviations."""
_MOST_STEPS = 30


def round_steps(largest_first: float) -> Iterator[float]:
    """1, 2, 5, 10, 20 and so on, at any power of ten."""
    powers = count(int(np.floor(np.log10(largest_first))))
    steps = (float(f"{digit}e{power}") for power in powers for digit in (1, 2, 5))
    before = next(steps)
    for step in steps:
        if step > largest_first:
            yield before
        before = step


def tidy(value: float) -> float:
    """Without the last digits, which a product of steps gets wrong."""
    return float(f"{value:.12g}") + 0.0


def spread_of(values: Floats) -> float:
    """A standard deviation that an outlier does not move."""
    inner = values.clip(*np.quantile(values, [0.01, 0.99]))
    return float(inner.std() or values.std() or 1.0)


@dataclass(frozen=True)
class Numbers:
    """The members' values in one column, without its gaps."""

    values: Floats
    whose: Ints
    fewest: int
    """Of the people who must share something for it to be nobody's own."""

    def are_enough(self, rows: Mask) -> bool:
        return len(np.unique(self.whose[rows])) >= self.fewest

    @cached_property
    def spread(self) -> float:
        return spread_of(self.values)

    def nobodys(self, value: float, fineness: float) -> float:
        """The value, if many have it or a person would type it; or a round one with many near."""
        is_equal = np.abs(self.values - value) <= _SAME * self.spread
        if self.are_enough(is_equal):
            return float(self.values[is_equal][0])
        typed = float(f"{value:.6g}")
        if is_round(np.array(typed), 2) and self._is_among_many(typed, COARSE * self.spread):
            return typed
        for step, _ in zip(round_steps(fineness * self.spread), range(_MOST_STEPS), strict=False):
            if self._is_among_many(rounded := tidy(round(value / step) * step), step):
                break
        return rounded

    def _is_among_many(self, value: float, width: float) -> bool:
        """Many lie this near it, or have the values on both sides of it. No few have just it."""
        if (is_equal := self.values == value).any():
            return self.are_enough(is_equal)
        below, above = self.values[self.values < value], self.values[self.values > value]
        is_between_many = len(below) * len(above) > 0 and all(
            self.are_enough(self.values == end) for end in (below.max(), above.min())
        )
        return is_between_many or self.are_enough(np.abs(self.values - value) <= width / 2)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """Round numbers beyond nearly everyone, which the most extreme few do not move."""
        return -self._upper_end(-self.values) + 0.0, self._upper_end(self.values)

    def _upper_end(self, values: Floats) -> float:
        highest = pd.Series(values).groupby(self.whose).max().nlargest(self.fewest).to_numpy()
        if highest[0] == highest[-1]:
            return float(highest[0])
        step = next(round_steps(COARSE * self.spread))
        ends = (tidy(n * step) for n in count(int(np.ceil((highest[-1] + self.spread) / step))))
        return next(end for end in ends if end not in highest)

    @property
    def span(self) -> tuple[float, float]:
        """Where there are members, within the ends."""
        return max(self.ends[0], self.values.min()), min(self.ends[1], self.values.max())
