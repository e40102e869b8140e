"""Finding the numbers that rest on one or two people, with no knowledge of the library.

The model is refitted eight times, each with one eighth of the members nudged. A sum over many
people moves every time. A number that rests on two of them moves at most twice.
"""

from collections.abc import Collection, Sequence
from typing import Literal

import numpy as np

from heteromia.arrays import Floats, Mask
from heteromia.inspection.nudging import GROUPS, ROUNDING, Nudge, Nudger
from heteromia.inspection.remakes import Remakes
from heteromia.runtime.limits import FEW_PEOPLE

_STILL = 0.07
"""Of a number's largest move. A scaler in front moves it by less than this in every refit."""
_ADDS_UP = 0.2
"""Of its largest move too: how far the groups' moves may be from that of all of them at once."""
_MOSTLY_OTHERS = 0.05
"""A number is many people's if rare values move it by less than this, of what the common do."""


def of_few_people(
    remakes: Remakes, nudger: Nudger, paths: Collection[str]
) -> dict[str, int | None]:
    """How many of a refit's numbers at each path rest on one or two people.

    None where that cannot be told, since the refits fail, do not repeat, or change their shape.
    """
    if not (paths and nudger.has_values):
        return dict.fromkeys(paths, 0)
    refits = _NudgedRefits(remakes, nudger, paths)
    return {path: refits.count_at(path) for path in paths}


class _NudgedRefits:
    def __init__(self, remakes: Remakes, nudger: Nudger, paths: Collection[str]) -> None:
        self._remakes, self._nudger, self._paths = remakes, nudger, paths
        self._numbers: dict[Nudge, dict[str, Floats]] = {}

    def count_at(self, path: str) -> int | None:
        same, unmoved = self._remakes.same, self._after(Nudge("nothing")).get(path)
        again = self._remakes.kept_inventory_of(same).numbers_at(path) if same else None
        if (unrepeated := _changes(unmoved, [again])) is None or unrepeated.any():
            return None
        at_once = [self._moves(path, [nudge]) for nudge in (Nudge("cells"), Nudge("rare values"))]
        if all(moves is not None and not moves.any() for moves in at_once):
            return 0
        if (by_rare := self._moves(path, _by_group("rare values"))) is None:
            return None
        follows_rare = _is_sparse(by_rare)
        follows_a_row, usual_move = self._by_cells(path, at_once[0])
        # Where only a few values are rare, a sum too moves only with those, but by little.
        if follows_rare.any():
            largest = np.abs(by_rare).max(axis=0)
            by_common = self._moves(path, [Nudge("common values", draw=draw) for draw in range(3)])
            follows_rare &= largest > 2 * usual_move
            if by_common is not None:
                follows_rare &= largest > _MOSTLY_OTHERS * np.abs(by_common).max(axis=0)
        return int((follows_rare | follows_a_row).sum())

    def _by_cells(self, path: str, together: Floats | None) -> tuple[Mask | bool, Floats | float]:
        """Which numbers follow one person's row, although others have each of its values; and how
        far a group usually moves each number.

        Both hold only where the groups' moves add up. The highest of many equal values follows
        whoever goes highest, so its moves do not.
        """
        if together is None or not self._nudger.has_common_values:
            return False, 0.0
        if (moves := self._moves(path, _by_group("cells"))) is None:
            return False, 0.0
        sizes = np.abs(moves)
        adds_up = np.abs(together[0] - moves.sum(axis=0)) < _ADDS_UP * sizes.max(axis=0)
        return _is_sparse(moves) & adds_up, np.median(sizes, axis=0) * adds_up

    def _moves(self, path: str, nudges: Sequence[Nudge]) -> Floats | None:
        unmoved = self._after(Nudge("nothing")).get(path)
        return _changes(unmoved, [self._after(nudge).get(path) for nudge in nudges])

    def _after(self, nudge: Nudge) -> dict[str, Floats]:
        """Empty if the refit fails."""
        if nudge not in self._numbers:
            model = self._nudger.refit(nudge)[0]
            inventory = model and self._remakes.inventory_of(model)
            self._numbers[nudge] = {p: inventory.numbers_at(p) for p in self._paths if inventory}
        return self._numbers[nudge]


def _by_group(moves: Literal["rare values", "cells"]) -> list[Nudge]:
    return [Nudge(moves, group) for group in range(GROUPS)]


def _changes(before: Floats | None, after: Sequence[Floats | None]) -> Floats | None:
    """(refits, numbers), and 0 where it is only rounding. None if their sizes differ."""
    if before is None or any(each is None or each.shape != before.shape for each in after):
        return None
    with np.errstate(invalid="ignore"):
        changes = np.nan_to_num(np.array(after) - before, posinf=0, neginf=0)
    return np.where(np.abs(changes).max(axis=0) > ROUNDING * np.abs(before), changes, 0)


def _is_sparse(moves: Floats) -> Mask:
    """For each number, whether it moved, and only in as many refits as a few people could cause."""
    sizes = np.sort(np.abs(moves), axis=0)
    return np.asarray(sizes[-1 - FEW_PEOPLE] < _STILL * sizes[-1])
