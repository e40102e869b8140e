"""Learning what the columns hold from noisy histograms, with nothing given but their names."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from heteromia.arrays import Floats, Mask
from heteromia.privacy.members import Histogram, Members
from heteromia.privacy.records import Name
from heteromia.reading.numbers import NOT_A_NUMBER

_WORDS_SHARE, _FINER_SHARE = 0.09, 0.03
_FINER_LOOKS = 2
RISK_SHARE = 1 / 6
"""For each of at most four looks here, and two at the label."""
_MAGNITUDES = np.array(
    [float(f"{digits}e{power}") for power in range(-12, 16) for digits in (1, 1.5, 2, 3, 4, 5, 7)]
)
_GRID = np.concatenate([-_MAGNITUDES[::-1], [0.0], _MAGNITUDES])
"""No data chose it. A number counts for the point that is nearest."""
_COARSE_GRID = _GRID[np.isin([f"{abs(point):.1e}"[:3] for point in _GRID], ("0.0", "1.0", "3.0"))]
_SOME, _LIKELY, _SURE = 1.6, 3.0, 4.0
"""Deviations of the noise. A point with some people counts for what it has beyond that."""
_HEAVY = 8
"""Deviations of the next look's noise, that a point must have to be split."""
_CODES = np.arange(-1.0, 6.0)
_MOSTLY_NUMBERS = 4
"""Times as many numbers as words make a column one of numbers."""


@dataclass(frozen=True)
class Numbers:
    grid: Floats
    counts: Floats
    """Of the people nearest to each point. 0 where it could be noise."""
    gaps: float
    deviation: float

    @property
    def points(self) -> Floats:
        return np.asarray(self.grid[self.counts > 0])

    def unseen(self, people: float) -> float:
        return float(people - self.gaps - self.counts.sum())

    def with_both_ends(self, unseen: float) -> tuple[Floats, Floats]:
        """Its points and their counts, with the people who were not seen put just beyond them."""
        counts, (first, last) = self.counts.copy(), np.flatnonzero(self.counts)[[0, -1]]
        beyond = {max(first - 1, 0): first, min(last + 1, len(counts) - 1): last}
        ends = [
            end
            for end, seen in beyond.items()
            if abs(self.grid[end] - self.grid[seen]) < abs(self.grid[seen]) and not self.are_codes
        ]
        counts[ends] += np.clip(unseen / 2, 0.001 * counts.sum(), 0.05 * counts.sum())
        return self.grid[counts > 0], counts[counts > 0]

    @property
    def is_yes_or_no(self) -> bool:
        return len(self.points) <= 2 and bool(np.isin(self.points, _CODES).all())

    @property
    def are_codes(self) -> bool:
        """Such as 0 and 1, or 1 to 4. A measurement would have people at 1.5 or 0.7 too."""
        return len(self.points) > 1 and bool(np.isin(self.points, _CODES).all())


Surveyed = Numbers | dict[Name, float]


def survey(
    members: Members, columns: Iterable[str | None], people: float, share: float
) -> tuple[dict[str | None, Surveyed], float]:
    """For each column, its numbers or its common names' counts; and how many make one common."""
    asked = dict.fromkeys(columns, _edges(_GRID))
    first = members.histograms(asked, share, RISK_SHARE)
    found: dict[str | None, Surveyed] = {}
    threshold, unseen = next(iter(first.values())).threshold, {}  # all columns have the same
    for column, histogram in first.items():
        found[column] = numbers = _numbers(histogram, _GRID, people)
        if column is not None and not _is_of_numbers(histogram, numbers, people):
            found[column] = histogram.names
            unseen[column] = people - histogram.gaps - sum(histogram.names.values())
    # They have rarer words, or numbers among their words, as the stages 1, 2, 3a and 3b do.
    if unseen := {name: n for name, n in unseen.items() if n > threshold}:
        known = {column: first[column].names for column in unseen}
        for column, further in members.further_names(known, _WORDS_SHARE, RISK_SHARE).items():
            shared_among = np.sqrt(1 + (sum(unseen.values()) - unseen[column]) / people)
            more = {name: shared_among * count for name, count in further.names.items()}
            found[column] = known[column] | more
    for _ in range(_FINER_LOOKS):
        found |= _finer(members, found, people)
    return found, threshold


def _is_of_numbers(histogram: Histogram, numbers: Numbers, people: float) -> bool:
    """Noise alone now and then puts a few people on the grid, and rare words are not seen."""
    words = sum(count for name, count in histogram.names.items() if not _means_a_gap(name))
    least = max(_MOSTLY_NUMBERS * words, numbers.unseen(people) / 2)
    return bool(numbers.counts.sum() > least)


def _finer(
    members: Members, found: dict[str | None, Surveyed], people: float
) -> dict[str | None, Surveyed]:
    """Years, or a pH, all fall on one or two points of the first grid.

    The few amounts in a column of zeros have the opposite trouble, and get a coarser one.
    """
    measured = {
        column: numbers
        for column, numbers in found.items()
        if isinstance(numbers, Numbers) and len(numbers.points) and not numbers.are_codes
    }
    deviation = members.account.deviation(np.sqrt(len(measured)), _FINER_SHARE)
    grids = {
        column: _split(numbers.grid, is_heavy)
        for column, numbers in measured.items()
        if (is_heavy := _are_worth_splitting(numbers, deviation)).any()
    }
    grids |= {
        column: _COARSE_GRID
        for column, numbers in measured.items()
        if not numbers.points.any() and numbers.unseen(people) > numbers.deviation
    }
    asked = {column: _edges(grid) for column, grid in grids.items()}
    answers = members.histograms(asked, _FINER_SHARE, RISK_SHARE) if asked else {}
    finer: dict[str | None, Surveyed] = {}
    for column, grid in grids.items():
        numbers = _numbers(answers[column], grid, people)
        if numbers.counts.sum() > 0.8 * measured[column].counts.sum():
            finer[column] = _with_the_rest(numbers, measured[column])
    return finer


def _are_worth_splitting(numbers: Numbers, deviation: float) -> Mask:
    is_heavy = numbers.counts > max(_HEAVY * deviation, numbers.counts.sum() / 8)
    return np.asarray(is_heavy & (numbers.grid != 0))


def _split(grid: Floats, is_heavy: Mask) -> Floats:
    """With about ten round points more on either side of each heavy one."""
    added = []
    for place in np.flatnonzero(is_heavy[1:-1]) + 1:
        low, high = grid[place - 1], grid[place + 1]
        power = int(np.floor(np.log10((high - low) / 4)))
        steps = range(int(np.ceil(low / 10.0**power)), int(high / 10.0**power) + 1)
        added += [float(f"{step}e{power}") for step in steps]
    return np.union1d(grid, added)


def _with_the_rest(finer: Numbers, before: Numbers) -> Numbers:
    """The earlier look was the less noisy, so it stands for the gaps and for any far tails."""
    counts = finer.counts.copy()
    edges = np.concatenate([[-np.inf], _edges(before.grid), [np.inf]])
    for place in np.flatnonzero(before.counts):
        is_within = (edges[place] <= finer.grid) & (finer.grid <= edges[place + 1])
        if not finer.counts[is_within].any():
            counts[finer.grid == before.grid[place]] = before.counts[place]
    return Numbers(finer.grid, counts, before.gaps, before.deviation)


def _edges(grid: Floats) -> Floats:
    return (grid[1:] + grid[:-1]) / 2


def _numbers(histogram: Histogram, grid: Floats, people: float) -> Numbers:
    """A stray point, far from all the people, would spoil the column's scale.

    So points are kept in runs, which must be sure as a whole. Only 0 and 1 may stand alone.
    """
    scores = histogram.bins / histogram.deviation
    # Zeros say nothing of the tiniest numbers, which are their neighbours on the grid.
    gains = np.where(grid == 0, -_SURE, np.minimum(scores - _SOME, _SURE))
    is_kept = _in_sure_runs(gains) & (scores > _SOME / 2) | (grid == 0) & (scores > _SURE)
    is_kept |= np.isin(grid, (0, 1)) & (scores > _LIKELY) & is_kept.any()
    gaps = histogram.gaps * (histogram.gaps > 2.5 * histogram.deviation)
    gaps += sum(histogram.names.values())
    codes = Numbers(
        grid, histogram.bins * (is_kept & (scores > _LIKELY)), gaps, histogram.deviation
    )
    if codes.are_codes and codes.unseen(people) < _LIKELY * histogram.deviation:
        return codes  # what lies between them is noise
    return Numbers(grid, histogram.bins * is_kept, gaps, histogram.deviation)


def _in_sure_runs(gains: Floats) -> Mask:
    """The run of points with the largest sum, then that of the rest, and so on."""
    is_in = np.zeros(len(gains), bool)
    while True:
        sums = np.append(0, np.where(is_in, -_SURE * len(gains), gains).cumsum())
        end = int(np.argmax(sums - np.minimum.accumulate(sums)))
        start = int(np.argmin(sums[: end + 1]))
        if sums[end] - sums[start] < 0.999 * _SURE:
            return is_in
        is_in[start:end] = True


def _means_a_gap(name: Name) -> bool:
    return str(name).lower() in NOT_A_NUMBER
