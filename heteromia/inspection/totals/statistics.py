"""Stored statistics and weights as equations in who they were computed from.

Unlike a tree's totals, these are dense and nearly dependent: a 0-or-1 column's mean says all that
its variance does. So they are turned into independent equations, each with its own noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.sums import Statistics, Sum
from heteromia.arrays import Floats, Mask
from heteromia.models.totals import Equations
from heteromia.runtime.limits import FEW_PEOPLE

MOST_EQUATIONS, MOST_ENTRIES = 2_000, 4_000_000
"""What is beyond either is counted."""
_OF_A_LARGER = 800
"""Equations. Those of a network could fail it, though a part of them can never pass it."""
_WILD = 1e4
"""Times the median misfit of its kind. Such an equation was lost to rounding."""
_ROUNDING = 1e-9
"""The least misfit that is believed."""
_SIGNAL = 0.25
"""The variance that membership gives an equation whose entries' squares add up to 1."""
_NOISIEST = 400
"""Times the signal. A noisier equation is left out."""
_OUTLIER = 0.95
"""One row's share of a total, from which the total gives its value away."""
_HELD = 0.95
"""The share of their signal that equations must keep, in spite of their misfit, to hold."""


@dataclass(frozen=True)
class Checked:
    """How one estimator's sums stand to the rows that are said to have trained it."""

    statistics: Statistics
    """Without its sums, which have a value for each row."""
    holds: bool
    """All its equations are in the attack, and they are those of these rows."""
    misfit: float
    """The mean square of its totals' errors, against what all the rows would add."""
    of_few_people: int
    """How many of its totals only one or two of those rows add to."""


@dataclass(frozen=True)
class _Dense:
    entries: Floats
    """(equations, rows)"""
    totals: Floats
    noises: Floats


def statistics_of(model: Adapter, X: Any, outcomes: Any, trained: Any) -> list[Statistics]:
    """Empty if anything keeps them from being read. Their numbers are then counted."""
    try:
        with np.errstate(all="ignore"):
            return model.statistics(X, outcomes, trained)
    except MemoryError:
        raise
    except Exception:
        return []


def equations_of(
    every: Sequence[Statistics], is_trained: Mask, trained: int
) -> tuple[Equations | None, Floats, list[Checked]]:
    """The equations; each row's leverage in those that hold; and how each estimator's stand."""
    rows, checks = len(is_trained), list[Checked]()
    room, kept = min(MOST_EQUATIONS, MOST_ENTRIES // rows), list[tuple[_Dense, bool]]()
    for statistics in every:
        sums = [total for total in statistics.sums if _is_finite(total)]
        misfits = [_misfits(total, is_trained) for total in sums]
        every_misfit = np.concatenate([[], *(each[~np.isnan(each)] for each in misfits)])
        is_whole = len(every_misfit) <= room and len(sums) == len(statistics.sums)
        most = room if is_whole else _OF_A_LARGER * (room >= _OF_A_LARGER)
        holds = False
        if most and len(every_misfit):
            dense = _stacked([*_written_out(sums, misfits, most)])
            room -= len(dense.totals)
            exact = replace(dense, noises=np.full(len(dense.totals), _ROUNDING))
            independent = _independent(dense)
            holds = is_whole and _worth(independent) >= _HELD * _worth(_independent(exact))
            kept.append((independent, holds))
        misfit = float(np.minimum(every_misfit, 10).mean()) if len(every_misfit) else 0.0
        few = sum(_of_few_people(total, is_trained) for total in sums)
        checks.append(Checked(replace(statistics, sums=()), holds, misfit, few))
    joint = _together([dense for dense, _ in kept], rows)
    of_held = [dense for dense, holds in kept if holds]
    held = joint if len(of_held) == len(kept) else _together(of_held, rows)
    if not len(joint.totals):
        return None, np.zeros(rows), checks
    count = len(joint.totals)
    equations = Equations(
        places=np.arange(count, dtype=np.int32)[:, None].repeat(rows, axis=1),
        entries=joint.entries.astype(np.float32),
        totals=joint.totals,
        sampling=joint.noises / max(is_trained.mean(), 0.01),
        is_count=np.zeros(count, bool),
        leaves=np.ones(count, int),
        trained=trained,
    )
    return equations, _signal_shares(held) @ np.square(held.entries), checks


def _is_finite(total: Sum) -> bool:
    return all(np.isfinite(each).all() for each in (total.left, total.right, total.totals))


def _misfits(total: Sum, is_trained: Mask) -> Floats:
    """Each total's squared error, against what all the rows would add. NaN if it is no equation."""
    squares = np.square(total.left).T @ np.square(total.right)
    errors = total.totals - total.left[is_trained].T @ total.right[is_trained]
    says = total.is_known & (squares > 1e-24 * squares.max())
    return np.asarray(errors**2 / np.where(says, squares, np.nan))


def _written_out(sums: Sequence[Sum], misfits: Sequence[Floats], most: int) -> Iterator[_Dense]:
    """The first `most` equations, each at a length of 1; of each sum, the largest first.

    The noise is one figure for each sum. One for each equation would tell the attack who the
    members are.
    """
    for total, misfit in zip(sums, misfits, strict=True):
        i, j = np.nonzero(~np.isnan(misfit))
        lengths = np.sqrt(np.square(total.left).T @ np.square(total.right))[i, j]
        largest = np.argsort(-lengths, kind="stable")[:most]
        if not len(largest):
            continue
        i, j, lengths, most = i[largest], j[largest], lengths[largest], most - len(largest)
        is_wild = misfit[i, j] > _WILD * max(float(np.median(misfit[i, j])), _ROUNDING)
        noise = max(float(misfit[i, j][~is_wild].mean()), _ROUNDING)
        yield _Dense(
            total.left.T[i] * total.right.T[j] / lengths[:, None],
            np.broadcast_to(total.totals, misfit.shape)[i, j] / lengths,
            np.where(is_wild, misfit[i, j], noise),
        )


def _of_few_people(total: Sum, is_trained: Mask) -> int:
    """A total to which only they add, or that is nearly all one outlier's."""
    left, right = np.abs(total.left[is_trained]), np.abs(total.right[is_trained])
    adding = (left > 0).astype(np.float32).T @ (right > 0).astype(np.float32)
    is_one_rows = np.square(left).T @ np.square(right) > np.square(_OUTLIER * left.T @ right)
    return int((total.is_known & (adding > 0) & ((adding <= FEW_PEOPLE) | is_one_rows)).sum())


def _stacked(parts: Sequence[_Dense]) -> _Dense:
    return _Dense(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def _together(parts: Sequence[_Dense], rows: int) -> _Dense:
    """Of sets of equations that are each independent within themselves."""
    if len(parts) > 1:
        return _independent(_stacked(parts))
    return parts[0] if parts else _Dense(np.empty((0, rows)), np.empty(0), np.empty(0))


def _independent(dense: _Dense) -> _Dense:
    """The same information, as equations at right angles and of length 1, with unrelated noises."""
    if not len(dense.totals):
        return dense
    entries, totals = (
        dense.entries / np.sqrt(dense.noises)[:, None],
        dense.totals / np.sqrt(dense.noises),
    )
    precisions, directions = linalg.eigh(entries @ entries.T)
    is_heard = precisions > 1 / (_NOISIEST * _SIGNAL)
    mixing = (directions[:, is_heard] / np.sqrt(precisions[is_heard])).T
    return _Dense(mixing @ entries, mixing @ totals, 1 / precisions[is_heard])


def _signal_shares(independent: _Dense) -> Floats:
    return np.asarray(_SIGNAL / (_SIGNAL + independent.noises))


def _worth(independent: _Dense) -> float:
    """As a number of exact equations."""
    return float(_signal_shares(independent).sum())
