"""Each column's own part in a model: its terms, what a gap counts as, and values to try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Floats, Ints
from heteromia.equations.fitting import baseline_terms
from heteromia.equations.terms import Factor, Term, factors_of
from heteromia.releasing.additive.asking import Asker
from heteromia.releasing.additive.shapes import NOTHING, Effect, exact_shape, near_shape
from heteromia.releasing.rounding import COARSE, FINE, Numbers, round_steps, tidy
from heteromia.runtime.limits import CATEGORIES

_UNKNOWN = "(any other)"
_CURVE_POINTS = 24
_BASELINE_KNOTS = 20


@dataclass(frozen=True)
class Column:
    name: str
    terms: list[Term]
    probes: list[Any]
    """Values at which its terms are told apart. The first is its value in the made-up row."""
    example: Any
    """A round or common value, for the worked example."""
    numbers: Numbers | None = None
    """None for categories, and for the follow-up time."""
    fill: Any = None

    def shape_of(self, effect: Effect) -> list[Term] | None:
        """Its terms in an interaction."""
        if self.numbers is None:
            return self.terms
        shape = exact_shape(self.name, self.numbers, effect)
        return shape and _filled(shape, self.fill)


def _filled(terms: list[Term], fill: Any) -> list[Term]:
    return [tuple(replace(factor, fill=fill) for factor in term) for term in terms]


class ColumnReader:
    def __init__(self, asker: Asker, whose: Ints, fewest: int, categorical: Sequence[Any]) -> None:
        self._asker, self._whose, self._fewest = asker, whose, fewest
        self._categorical = categorical

    def read(self, name: str) -> Column | None:
        """None if too few members differ from the rest for it to be in the equation."""
        values = self._asker.table[name]
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        if not self._are_enough(codes != np.bincount(codes).argmax()):
            return None
        is_known = values.notna().to_numpy()
        if values.dtype.kind not in "iuf" or name in self._categorical or self._has_codes(name):
            return self._of_categories(name)
        if not self._are_enough(is_known):
            return None
        numbers = Numbers(values[is_known].to_numpy(float), self._whose[is_known], self._fewest)
        return self._of_numbers(name, numbers)

    def _are_enough(self, rows: Any) -> bool:
        return len(np.unique(self._whose[np.asarray(rows)])) >= self._fewest

    def _effect(self, name: str) -> Callable[[Any], Floats]:
        return lambda values: self._asker.ask({name: values})

    def _answer(self, name: str, values: Any) -> Floats:
        """NaN if the model refuses such values."""
        try:
            return self._effect(name)(values)
        except Exception:
            return np.full((len(values), 1), np.nan)

    def _has_codes(self, name: str) -> bool:
        """Whole numbers, between which the model knows nothing."""
        distinct = self._asker.table[name].dropna().unique()
        if not 2 < len(distinct) <= CATEGORIES or (distinct % 1).any():
            return False
        between = self._answer(name, np.sort(distinct)[:-1] + 0.5)
        is_flat = np.isnan(between).all() or np.ptp(between, axis=0).max() <= NOTHING
        return bool(is_flat and not _are_equal(self._answer(name, distinct), between[0]).all())

    def _of_categories(self, name: str) -> Column | None:
        """The rare ones count as the reference, which must not be a few people's own."""
        values = self._asker.table[name]
        people = pd.Series(self._whose).groupby(values.to_numpy(object)).nunique()
        if not (levels := pd.Series(people.index[people >= self._fewest], dtype=object).tolist()):
            return None
        commonest, effects = max(levels, key=people.__getitem__), self._effect(name)(levels)
        unknown = _UNKNOWN if isinstance(commonest, str) else people.index.max() + CATEGORIES
        is_as_unknown = _are_equal(effects, of_unknown := self._answer(name, [unknown])[0])
        if is_as_unknown.any():
            reference = levels[is_as_unknown.argmax()]
        elif len(levels) == len(people) and not np.isnan(of_unknown).any():
            reference = unknown
        else:
            reference = commonest
        listed = [level for level in levels if level != reference]
        terms: list[Term] = [(Factor(name, "level", level),) for level in listed]
        is_as_gap = _are_equal(effects, of_gap := self._answer(name, [np.nan])[0])
        fill = next((level for level in listed if is_as_gap[levels.index(level)]), None)
        column = Column(name, _filled(terms, fill), [reference, *listed], commonest, fill=fill)
        return column if is_as_gap.any() else self._with_gap(column, of_gap)

    def _with_gap(self, column: Column, of_gap: Floats) -> Column:
        if np.isnan(of_gap).any() or not self._are_enough(self._asker.table[column.name].isna()):
            return column
        terms = [*column.terms, (Factor(column.name, "gap"),)]
        return replace(column, terms=terms, probes=[*column.probes, np.nan])

    def _of_numbers(self, name: str, numbers: Numbers) -> Column:
        shape = exact_shape(name, numbers, self._effect(name))
        shape = near_shape(name, numbers) if shape is None else shape
        median = float(np.quantile(numbers.values, 0.5, method="lower"))
        example = numbers.nobodys(median, COARSE)
        column = Column(name, shape, _probes(numbers, shape, median), example, numbers)
        if np.isnan(of_gap := self._answer(name, [np.nan])[0]).any():
            return column
        known = pd.Series(numbers.values)
        usual_fills = [known.median(), known.mean(), known.mode()[0], 0.0]
        is_as_gap = _are_equal(self._answer(name, usual_fills), of_gap)
        fill = usual_fills[is_as_gap.argmax()]
        fill = fill and numbers.nobodys(fill, FINE)
        column = replace(column, terms=_filled(shape, float(fill)), fill=float(fill))
        return column if is_as_gap.any() else self._with_gap(column, of_gap)


def _are_equal(effects: Floats, one: Floats) -> Any:
    return np.abs(effects - one).max(axis=1) <= NOTHING * (1 + np.abs(one).max())


def _probes(numbers: Numbers, shape: list[Term], first: float) -> list[float]:
    """A curve is fitted where the members are, and along its whole length."""
    distinct, shares = np.unique(numbers.values), np.linspace(0.02, 0.98, _CURVE_POINTS)
    if len(distinct) <= 2:
        return [*dict.fromkeys([first, *distinct.tolist()])]
    knots = sorted({f.at for f in factors_of(shape) if f.at is not None} | {*numbers.span})
    points = [*np.linspace(*numbers.span, _CURVE_POINTS), *np.quantile(numbers.values, shares)]
    points = np.clip([*points, *(np.add(knots[1:], knots[:-1]) / 2)], *numbers.span).tolist()
    return [*dict.fromkeys([first, *(float(f"{point:.9g}") for point in sorted(points))])]


def time_column(name: str, event_times: Numbers) -> Column:
    """A baseline through round times, with many events from each to the next."""
    times, knots = event_times.values, list[float]()
    for time in np.quantile(
        times[times > 0], np.linspace(0.01, 1, _BASELINE_KNOTS), method="lower"
    ):
        step = next(round_steps(time / 10))
        rounded, after = tidy(np.floor(time / step) * step), knots[-1] if knots else -1
        is_someones = (times == rounded).any() and not event_times.are_enough(times == rounded)
        knot = tidy(rounded + step / 2) if is_someones else rounded
        if knot < times.max() + step and event_times.are_enough((times > after) & (times <= knot)):
            knots.append(knot)
    middle = knots[len(knots) // 2]
    return Column(name, baseline_terms(name, knots), [*dict.fromkeys([middle, *knots])], middle)
