"""What trees store about one or two people: thresholds at their values, and leaves of their own."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from heteromia.adapters.trees import Cuts, Ensemble
from heteromia.arrays import Floats, Ints, Mask
from heteromia.inspection.nudging import ROUNDING, Nudge, Nudger, rarity
from heteromia.inspection.remakes import Remakes
from heteromia.inspection.totals.trees import ensembles_of
from heteromia.models.estimators import take

_NEIGHBOURS = 8
"""On each side of a threshold, so many common values are tried as one of its two ends."""
_REACH = 4
"""A threshold that follows a value moves by at most so many times the value's nudge."""


def leaf_sizes(ensemble: Ensemble, members: Ints, whose: Ints) -> Floats:
    """In people, for each leaf that has any: by its own count, if that is lower."""
    sizes = [np.empty(0)]
    has_persons = len(np.unique(whose[members])) < len(members)
    for tree in ensemble.trees:
        reached = tree.reached[members]
        if has_persons:
            reached = np.unique([reached, whose[members]], axis=1)[0]
        people = np.bincount(reached, minlength=len(tree.values)).astype(float)
        if tree.counts is not None and not (tree.counts % 1).any():
            people = np.where(people > 0, np.minimum(people, tree.counts), tree.counts)
        sizes.append(people[people > 0])
    return np.concatenate(sizes)


class Thresholds:
    """A threshold is nobody's if it is a common value, or midway between two.

    Any other is taken to rest on a rare value, unless a refit has it too, and keeps it when the
    rare values are nudged.
    """

    def __init__(self, remakes: Remakes, nudger: Nudger) -> None:
        self._remakes, self._nudger = remakes, nudger
        self._whose = remakes.sample.whose[remakes.members]

    def of_few_people(self, ensemble: Ensemble, number: int) -> int:
        """`number` is its place among the model's ensembles."""
        count = 0
        for place, cuts in (ensemble.cuts or {}).items():
            column = pd.Series(cuts.column[self._remakes.members])
            is_known = column.notna().to_numpy()
            levels, values = pd.factorize(column[is_known], sort=True)
            if not (is_rare := rarity(levels, self._whose[is_known])).any():
                continue
            if cuts.stored is None:
                count += int(is_rare.sum())
                continue
            values = np.asarray(values, float)
            tolerance = ROUNDING * np.abs(values[np.isfinite(values)]).max(initial=0)
            # A library's own stand-ins for 0 and for no limit are nobody's values.
            stored = cuts.stored[(np.abs(cuts.stored) > 1e-30) & (np.abs(cuts.stored) < 1e30)]
            suspects = stored[~_is_common(stored, values, is_rare, tolerance)]
            if (coarse := _cuts_at(self._on_rounded_rows, number, place)) is not None:
                grid = np.unique(pd.Series(coarse.column, dtype=float).dropna())
                suspects = suspects[
                    ~_is_common(suspects, grid, np.zeros(len(grid), bool), tolerance)
                ]
            if len(suspects):
                count += int((~self._stays(suspects, number, place, tolerance)).sum())
        return count

    def _stays(self, suspects: Floats, number: int, place: int, tolerance: float) -> Mask:
        unmoved = _cuts_at(self._unmoved, number, place)
        if unmoved is None or not (stays := _is_near(suspects, unmoved.stored, tolerance)).any():
            return np.zeros(len(suspects), bool)
        for ensembles in self._nudged:
            if (moved := _cuts_at(ensembles, number, place)) is None:
                return np.zeros(len(suspects), bool)
            shifts = np.asarray(moved.column, float) - np.asarray(unmoved.column, float)
            reach = _REACH * np.nanmax(np.abs(shifts))
            # One that is gone, with none in its place, was only rounded the other way.
            is_gone = ~_is_near(suspects, moved.stored, tolerance)
            stays &= ~(is_gone & _is_near(suspects, moved.stored, reach))
        return stays

    @cached_property
    def _on_rounded_rows(self) -> list[Ensemble]:
        """If its recipe rounds the rows first, the values of that grid are nobody's."""
        remakes, rounded = self._remakes, getattr(self._remakes.refits.train, "rounded", None)
        members = take(remakes.sample.features, remakes.members)
        return ensembles_of(remakes.model, rounded(members)) if rounded else []

    @cached_property
    def _unmoved(self) -> list[Ensemble]:
        same, features = self._remakes.same, self._remakes.sample.features
        return ensembles_of(same, take(features, self._remakes.members)) if same else []

    @cached_property
    def _nudged(self) -> list[list[Ensemble]]:
        """Three times, since the two ends of a threshold can move in opposite ways."""

        def read() -> Iterator[list[Ensemble]]:
            for number in range(3):
                model, features = self._nudger.refit(Nudge("rare values", draw=number))
                yield ensembles_of(model, features) if model else []

        return [*read()]


def _cuts_at(ensembles: Sequence[Ensemble], number: int, place: int) -> Cuts | None:
    return (ensembles[number].cuts or {}).get(place) if number < len(ensembles) else None


def _is_near(numbers: Floats, others: Floats | None, tolerance: float) -> Mask:
    """`others` are in order."""
    if others is None:
        return np.zeros(numbers.shape, bool)
    below = np.searchsorted(others, numbers - tolerance)
    return np.asarray(np.searchsorted(others, numbers + tolerance, "right") > below)


def _is_common(stored: Floats, values: Floats, is_rare: Mask, tolerance: float) -> Mask:
    common = values[~is_rare]
    if not len(common):
        return np.zeros(len(stored), bool)
    nearest = np.searchsorted(common, stored)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS)
    other_ends = 2 * stored[:, None] - common[nearest.clip(0, len(common) - 1)]
    is_midway = _is_near(other_ends, common, 2 * tolerance).any(axis=1)
    is_midway &= ~_is_near(stored, values[is_rare], tolerance)
    return np.asarray(is_midway | _is_near(stored, common, tolerance))
