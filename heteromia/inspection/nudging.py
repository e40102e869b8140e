"""Refitting a model after some members' values were moved a little, or their rows replaced.

Nudging deals the members into eight groups, and refits the model with one group's values moved by
about an eighth of their column's smallest gap. A sum over many members moves in every refit, and a
number that rests on two moves in two at most. Some numbers that rest on three or four people are
caught as well. Then each group's rows are replaced in turn, which shows what no nudge moves, such
as a rounded row or the share of deaths in a tiny group.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.inspection.remakes import Remakes
from heteromia.models.estimators import take
from heteromia.models.outputs import Classes
from heteromia.runtime.limits import FEW_PEOPLE

GROUPS = 8
ROUNDING = 1e-6
"""Of a number. A smaller move is no move."""
_LEAST_STEP = 20 * ROUNDING
"""Of a column's largest value, or a library that works in single precision would not feel it."""
_IN_TURN = np.array([1, -0.5, -0.5])
"""The steps of a group's values, in order. They cancel in a scaler, and not in a midpoint."""
_MOST_CODES = 20
"""A column with no more whole numbers than this may be taken as categories."""


Change = Literal["nothing", "rare values", "common values", "cells", "rows"]
"""A value moves for all who have it, and with "cells" equal values move apart. With "rows", people
are replaced by copies of one member of their class."""


@dataclass(frozen=True)
class Nudge:
    moves: Change
    group: int | None = None
    """Of the people, who are dealt into `GROUPS`. None is everyone."""
    draw: int = 0
    """Of the directions and sizes, from 0 to 2."""
    is_reversed: bool = False
    half: int | None = None
    """Of the group, if only those rows are replaced."""


@dataclass(frozen=True)
class _Column:
    """One column of the members' numbers, with an entry for each of its cells that is not a gap."""

    place: int
    """Among the features; −1 for the outcome."""
    rows: Ints
    levels: Ints
    """The cell's place among the column's different values."""
    is_rare: Mask
    holders: Ints
    """One of the people who have the cell's value."""
    step: float
    may_be_codes: bool


def rarity(levels: Ints, whose: Ints) -> Mask:
    """For each level from 0 up, whether only one or two people have it."""
    pairs = np.unique(levels.astype(np.int64) * (whose.max(initial=0) + 1) + whose)
    return np.asarray(np.bincount(pairs // (whose.max(initial=0) + 1)) <= FEW_PEOPLE)


class Nudger:
    def __init__(self, remakes: Remakes) -> None:
        self._remakes, sample = remakes, remakes.sample
        self._features = take(sample.features, remakes.members)
        self._labels = take(sample.labels, remakes.members)
        self._whose = pd.factorize(sample.whose[remakes.members])[0]
        people = self._whose.max() + 1
        turns = generator(remakes.seed, "nudged groups").permutation(people)
        self._groups, self._halves = turns % GROUPS, turns // GROUPS % 2

    @property
    def has_rare_values(self) -> bool:
        return any(column.is_rare.any() for column in self._columns)

    @property
    def has_few_rare_values(self) -> bool:
        """Whether some column has rare values, but not in every group."""
        rare_groups = (len({*self._groups[c.holders[c.is_rare]]}) for c in self._columns)
        return any(0 < count < GROUPS for count in rare_groups)

    def refit(self, nudge: Nudge) -> tuple[Adapter | None, Any]:
        """The model of the changed members, and their features."""
        if nudge.moves == "rows":
            features, labels = self._with_rows_replaced(nudge)
            return self._remakes.on_values(features, labels), features
        way = -1 if nudge.is_reversed else 1
        moved = {c.place: (c.rows, way * c.step * self._steps(nudge, c)) for c in self._columns}
        labels = _with_outcomes_moved(self._labels, *moved.pop(-1)) if -1 in moved else self._labels
        features = _with_cells_moved(self._features, moved)
        return self._remakes.on_values(features, labels), features

    def _with_rows_replaced(self, nudge: Nudge) -> tuple[Any, Any]:
        """Everyone else keeps their place, so that a seed draws the same rows."""
        remakes, rows = self._remakes, np.arange(len(self._whose))
        has_classes = isinstance(remakes.refits.outputs, Classes) or remakes.sample.has_events
        classes = (
            remakes.sample.records["label"].to_numpy()[remakes.members] if has_classes else 0 * rows
        )
        # From the middle, since what a model keeps by its place is usually the first or the last.
        donors = pd.Series(rows).groupby(classes).transform(lambda own: own.iloc[len(own) // 2])
        is_chosen = (self._groups == nudge.group) & (
            nudge.half is None or self._halves == nudge.half
        )
        sources = np.where(is_chosen[self._whose], donors, rows)
        both = ((table, take(table, sources)) for table in (self._features, self._labels))
        features, labels = (
            new.set_axis(old.index) if hasattr(old, "iloc") else new for old, new in both
        )
        return features, labels

    def _steps(self, nudge: Nudge, column: _Column) -> Floats:
        """For each cell, about one step, half a step, or none. Equal values go the same way."""
        rng = generator(self._remakes.seed, "nudge", column.place, nudge.draw)
        count, is_rare = column.levels.max() + 1, column.is_rare
        if nudge.moves == "common values":  # all up, apart, and at random
            ways = np.ones(count), np.linspace(-1, 1, count), rng.choice([-1, 1], count)
            return np.asarray(ways[nudge.draw][column.levels] * (~is_rare & is_rare.any()))
        groups = np.zeros(count, int)
        groups[column.levels] = self._groups[column.holders]
        turns = np.argsort(np.argsort(groups, kind="stable"), kind="stable")
        of_levels = _IN_TURN[turns % len(_IN_TURN)] * rng.choice([-1, 1], GROUPS)[groups]
        steps = (of_levels * rng.uniform(0.85, 1.15, count))[column.levels]
        if nudge.moves == "cells":
            steps = np.where(is_rare, steps, np.sign(steps) * rng.uniform(0.5, 1, len(steps)))
        is_moved = {"nothing": False, "rare values": is_rare, "cells": not column.may_be_codes}
        whose = np.where(is_rare, column.holders, self._whose[column.rows])
        is_chosen = nudge.group is None or self._groups[whose] == nudge.group
        return np.asarray(steps * is_moved[nudge.moves] * is_chosen)

    @cached_property
    def _columns(self) -> list[_Column]:
        """Those that can be nudged. A category cannot, and the search looks for the rare ones."""
        columns = []
        for place, rows, values in self._cells():
            is_known = np.isfinite(values)
            rows, values = rows[is_known], values[is_known]
            distinct, first, levels = np.unique(values, return_index=True, return_inverse=True)
            if len(distinct) <= 2:
                continue
            is_rare = rarity(levels, self._whose[rows])[levels]
            may_be_codes = len(distinct) <= _MOST_CODES and not (distinct % 1).any()
            if is_rare.any() or not may_be_codes:
                step = max(np.diff(distinct).min() / 8, _LEAST_STEP * np.abs(distinct).max())
                holders = self._whose[rows[first]][levels]
                columns.append(_Column(place, rows, levels, is_rare, holders, step, may_be_codes))
        return columns

    def _cells(self) -> Iterator[tuple[int, Ints, Floats]]:
        """A zero is never moved: it may stand for a gap, or be the least that a library accepts."""
        X, y = self._features, self._labels
        if not isinstance(self._remakes.refits.outputs, Classes):
            outcomes = np.asarray(y["time"] if isinstance(y, pd.DataFrame) else y, float)
            yield -1, np.flatnonzero(outcomes), outcomes[outcomes != 0]
        if sparse.issparse(X):
            by_column = sparse.csc_array(X, dtype=float)
            for place, (a, b) in enumerate(pairwise(by_column.indptr)):
                yield place, by_column.indices[a:b], by_column.data[a:b]
            return
        fitted = self._remakes.model.categories(lambda _: set())
        for place, (name, column) in enumerate(pd.DataFrame(X).infer_objects().items()):
            is_category = name in (*fitted.known, *fitted.typed, *fitted.texts)
            if column.dtype.kind in "iuf" and not is_category:
                values = column.to_numpy(float, na_value=np.nan)
                yield place, np.flatnonzero(values), values[values != 0]


def _with_outcomes_moved(labels: Any, rows: Ints, by: Floats) -> Any:
    change = np.bincount(rows, by, len(labels))
    if isinstance(labels, pd.DataFrame):
        return labels.assign(time=labels["time"] + change)
    return labels + change


def _with_cells_moved(X: Any, moved: dict[int, tuple[Ints, Floats]]) -> Any:
    if not moved:
        return X
    if sparse.issparse(X):
        rows, by = (np.concatenate(each) for each in zip(*moved.values(), strict=True))
        places = np.repeat([*moved], [len(each) for each, _ in moved.values()])
        return (X + sparse.csr_array((by, (rows, places)), X.shape)).asformat(X.format)
    is_frame = isinstance(X, pd.DataFrame)
    changed = X.copy() if is_frame or X.dtype.kind in "fO" else X.astype(float)
    for place, (rows, by) in moved.items():
        change = np.bincount(rows, by, len(X))
        if is_frame:
            column = X.iloc[:, place]
            kind = column.dtype if column.dtype.kind == "f" else float
            changed.isetitem(place, (column.astype(float) + change).astype(kind))
        else:
            changed[:, place] = X[:, place] + change
    return changed
