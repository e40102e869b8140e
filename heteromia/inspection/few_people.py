"""Finding the numbers that rest on one or two people, with no knowledge of the library.

The model is refitted eight times, each with one eighth of the members changed. A sum over many
people moves every time. A number that rests on two of them moves at most twice.

Two changes are needed. Nudging the rare values shows a median or a knot, which any other change
would shift. Replacing the rows shows what no nudge moves: a rounded row, or a tiny group's count.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from heteromia.arrays import Floats, Mask
from heteromia.inspection.inventory import are_equal
from heteromia.inspection.notes import is_round
from heteromia.inspection.nudging import GROUPS, ROUNDING, Change, Nudge, Nudger
from heteromia.inspection.remakes import Remakes
from heteromia.runtime.limits import FEW_PEOPLE

_USUAL_MOST_STEPS = 1_000
_STILL = 0.07
"""Of a number's largest move. A scaler in front moves it by less than this in every refit."""
_ROUGHLY = 0.2
"""Of its largest move too: what counts in telling whether moves add up, or turn round."""
_MOSTLY_OTHERS = 0.05
"""A number is many people's if rare values move it by less than this, of what the common do."""


@dataclass(frozen=True)
class Resting:
    """Of the numbers at one path, how many rest on whom."""

    on_few_people: int = 0
    on_small_groups: int = 0
    """Exact figures of so few people that some eighth of the members has none of them."""


def resting_at(
    remakes: Remakes, nudger: Nudger, paths: Collection[str]
) -> dict[str, Resting | None]:
    """For a refit's numbers. None where the refits fail, do not repeat, or change their shape."""
    refits = _ChangedRefits(remakes, nudger, paths)
    return {path: refits.resting_at(path) for path in paths}


class _ChangedRefits:
    def __init__(self, remakes: Remakes, nudger: Nudger, paths: Collection[str]) -> None:
        self._remakes, self._nudger, self._paths = remakes, nudger, paths
        self._numbers: dict[Nudge, dict[str, Floats]] = {}

    def resting_at(self, path: str) -> Resting | None:
        same, unmoved = self._remakes.same, self._after(Nudge("nothing")).get(path)
        again = self._remakes.kept_inventory_of(same).numbers_at(path) if same else None
        if (
            unmoved is None
            or (unrepeated := _changes(unmoved, [again])) is None
            or unrepeated.any()
        ):
            return None
        if (follows := self._follows_rare_values(path, len(unmoved))) is None:
            return None
        # One small whole number is a size or a number of steps, which any group may tip by one.
        largest = max(len(self._remakes.members), _USUAL_MOST_STEPS)
        is_a_size = len(unmoved) == 1 and unmoved[0] % 1 == 0 and abs(unmoved[0]) <= largest
        if follows.all() or is_a_size:
            return Resting(int(follows.sum()))
        replaced = [self._after(nudge).get(path) for nudge in _by_group("rows")]
        if len(fitted := [numbers for numbers in replaced if numbers is not None]) < GROUPS:
            return Resting(int(follows.sum())) if follows.any() else None
        if (moves := _changes(unmoved, fitted)) is None:
            # An entry that goes with one group of people was theirs.
            lost = sum(max(0, len(unmoved) - len(numbers)) for numbers in fitted)
            return Resting(max(int((follows | _travels(unmoved, fitted)).sum()), lost))
        follows |= self._follows_rows(path, moves, ~follows) | _travels(unmoved, fitted)
        is_of_some = moves.any(axis=0) & ~moves.all(axis=0) & ~is_round(unmoved) & ~follows
        return Resting(int(follows.sum()), int(is_of_some.sum()))

    def _follows_rows(self, path: str, moves: Floats, is_open: Mask) -> Mask:
        """A whole group can tip a median over to the next value, where neither half of it does."""
        follows, strongest = _is_sparse(moves) & is_open, np.abs(moves).argmax(axis=0)
        for group in np.unique(strongest[follows]):
            halves = self._moves(path, [Nudge("rows", group, half=half) for half in range(2)])
            if halves is not None:
                is_of_a_half = np.abs(halves).max(axis=0) > _ROUGHLY * np.abs(moves[group])
                follows &= is_of_a_half | (strongest != group)
        return follows

    def _follows_rare_values(self, path: str, size: int) -> Mask | None:
        at_once = self._moves(path, [Nudge("rare values")]) if self._nudger.has_rare_values else 0
        if at_once is not None and not np.any(at_once):
            return np.zeros(size, bool)
        if (moves := self._moves(path, nudges := _by_group("rare values"))) is None:
            return None
        follows, largest = _is_sparse(moves), np.abs(moves).max(axis=0)
        if follows.any() and self._nudger.has_few_rare_values:
            follows &= ~self._is_mostly_others(path, largest)
        # A fit that stops one step later jumps, but not both ways.
        strongest = np.abs(moves).argmax(axis=0)
        for group in np.unique(strongest[follows]):
            back = self._moves(path, [replace(nudges[group], is_reversed=True)])
            if back is not None:
                turns_round = -back[0] * moves[group] > _ROUGHLY * largest**2
                follows &= turns_round | (strongest != group)
        return follows

    def _is_mostly_others(self, path: str, largest: Floats) -> Mask:
        """Where only a few values are rare, a sum too moves only with those, but by little.

        `largest` is how far they move each number.
        """
        is_others = np.zeros(len(largest), bool)
        common = self._moves(path, [Nudge("common values", draw=draw) for draw in range(3)])
        if common is not None:
            is_others |= largest <= _MOSTLY_OTHERS * np.abs(common).max(axis=0)
        cells = self._moves(path, [*_by_group("cells"), Nudge("cells")])
        if cells is not None:
            # The highest of many equal values follows whoever goes highest, and does not add up.
            sizes, left = np.abs(cells[:-1]), np.abs(cells[-1] - cells[:-1].sum(axis=0))
            adds_up = left < _ROUGHLY * sizes.max(axis=0)
            is_others |= adds_up & (largest <= 2 * np.median(sizes, axis=0))
        return is_others

    def _moves(self, path: str, nudges: Sequence[Nudge]) -> Floats | None:
        unmoved = self._after(Nudge("nothing")).get(path)
        return _changes(unmoved, [self._after(nudge).get(path) for nudge in nudges])

    def _after(self, nudge: Nudge) -> dict[str, Floats]:
        """Empty if the refit fails."""
        if nudge not in self._numbers:
            model = self._nudger.refit(nudge)[0]
            inventory = self._remakes.inventory_of(model) if model else None
            self._numbers[nudge] = {p: inventory.numbers_at(p) for p in self._paths if inventory}
        return self._numbers[nudge]


def _travels(before: Floats, after: Sequence[Floats]) -> Mask:
    """Which numbers stand again in most refits but not all, and not always in the same place.

    So do the values or the places of the people whom a model picks, as those that it fits worst.
    """
    is_there = np.array([np.isin(before, numbers) for numbers in after])
    is_in_place = np.array([are_equal(before, numbers) for numbers in after])
    is_in_most = (2 * is_there.sum(axis=0) >= GROUPS) & ~is_there.all(axis=0)
    # Among many small counts, some are equal by chance.
    is_in_most &= 4 * len(np.unique(before)) > 3 * len(before) and is_in_most.mean() > 0.25
    return np.asarray(is_in_most & (is_there & ~is_in_place).any(axis=0))


def _by_group(change: Change) -> list[Nudge]:
    return [Nudge(change, group) for group in range(GROUPS)]


def _changes(before: Floats | None, after: Sequence[Floats | None]) -> Floats | None:
    """(refits, numbers), and 0 where it is only rounding. None if their sizes differ."""
    if before is None or any(each is None or each.shape != before.shape for each in after):
        return None
    with np.errstate(invalid="ignore"):
        changes = np.nan_to_num(np.array(after) - before, posinf=0, neginf=0)
    changes += np.isnan(np.array(after)) != np.isnan(before)
    sizes = np.abs(np.nan_to_num(before, posinf=0, neginf=0))
    least = ROUNDING * (sizes + ROUNDING * sizes.max(initial=0))  # a 0 is rounded too
    return np.where(np.abs(changes).max(axis=0) > least, changes, 0)


def _is_sparse(moves: Floats) -> Mask:
    """For each number, whether it moved, and only in as many refits as a few people could cause."""
    sizes = np.sort(np.abs(moves), axis=0)
    return np.asarray(sizes[-1 - FEW_PEOPLE] < _STILL * sizes[-1])
