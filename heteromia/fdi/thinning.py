"""How far the ceiling falls when a table's columns are dropped, alone and greedily together.

The columns are chosen on one set of noisy views, and the ceiling is measured on another. Where no
single column's removal changes the ceiling, the column with the most entropy goes first. If there
are over 40 columns, they are dropped in 40 batches. A large table gets as few as 300 views, and
correspondingly wide intervals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.fdi.bayes import Bayes
from heteromia.fdi.columns import Columns
from heteromia.fdi.noise import Noise
from heteromia.fdi.overlap import holders
from heteromia.fdi.ranking import over_blocks, top_k_chance
from heteromia.fdi.rates import rate_interval
from heteromia.runtime.compiling import compiled
from heteromia.runtime.progress import announce

_STEPS, _FEWEST_VIEWS, _MOST_VIEWS, _MOST_DRAWS = 40, 300, 2_000, 50
_TIE = 1e-7
_BUDGET = 2e9
"""Cells compared for a curve, a few seconds' worth. A large table gets fewer views."""


@dataclass(frozen=True)
class Thinning:
    in_turn: pd.DataFrame
    """For each `column`, the `ceiling` without it alone, lowest first."""
    greedy: pd.DataFrame
    """The `ceiling` with its interval, against the columns `kept`; `dropped` lists the latest."""
    views: int


@compiled
def _standings(cells: Ints, costs: Floats, views: tuple[Ints, Ints, Floats], own: Ints) -> Ints:
    """(2, views, columns + 1): closer and tied users without each column, then with all."""
    starts, features, gains = views
    columns, users = cells.shape
    found = np.zeros((2, len(own), columns + 1), np.int64)
    margins, near = np.empty(users), np.empty(users, np.uint32)
    dearest = abs(costs[0])  # no cell costs more than `Bayes.base`, whatever its sign
    for view in range(len(own)):
        for entry in range(starts[view], starts[view + 1]):
            costs[features[entry]] -= gains[entry]
        margins[:], reach, count = 0, 0.0, 0
        for values in cells:
            mine = costs[values[own[view]]]
            reach = max(reach, dearest - mine)
            for user in range(users):
                margins[user] += costs[values[user]] - mine
        for user in range(users):  # no single column can bring the others level
            near[count] = user
            count += margins[user] <= reach + _TIE
        for column in range(columns + 1):
            values, is_dropped = cells[column % columns], column < columns
            mine, closer, level = costs[values[own[view]]], 0, 0
            for user in near[:count]:
                left = margins[user] - is_dropped * (costs[values[user]] - mine)
                closer += left < -_TIE
                level += left <= _TIE
            found[0, view, column], found[1, view, column] = closer, level - closer
        for entry in range(starts[view], starts[view + 1]):
            costs[features[entry]] += gains[entry]
    return found


def thin(
    bayes: Bayes, noise: Noise, columns: Columns, rows: Ints, k: int, draws: int, seed: int
) -> Thinning | None:
    """Columns are chosen on some views and measured on others. None if the table is too large."""
    history, count = bayes.history, len(columns.names)
    steps = np.unique(np.rint(np.linspace(0, count, _STEPS + 1)).astype(int))[:0:-1]
    entries = noise.entries_per_row(history)
    affordable = int(_BUDGET / (history.shape[0] * steps.sum() + 10 * entries * len(steps)))
    if 10 * affordable < _FEWEST_VIEWS:
        return None
    views = max(affordable, _FEWEST_VIEWS)
    if len(rows) > views:
        rows = np.sort(generator(seed, "thinning").choice(rows, views, replace=False))
    measured = range(min(draws, _MOST_DRAWS, views // len(rows)))
    choosing = range(draws, draws + np.clip(min(views, _MOST_VIEWS) // len(rows), 1, _MOST_DRAWS))
    rates = _rates(bayes, noise, columns, rows, k, seed)
    is_kept, bits, names = np.ones(count, bool), _bits(bayes, columns), np.array(columns.names)
    curve, dropped, trials = [], np.arange(0), len(rows) * len(measured)
    for step, kept in enumerate(steps):
        announce("Dropping columns", step, len(steps))
        *without, ceiling = rates(is_kept, measured)
        curve.append((kept, names[dropped].tolist(), ceiling, *rate_interval(ceiling, trials)))
        if step == 0:
            in_turn = pd.DataFrame({"column": names, "ceiling": without})
        if step + 1 < len(steps):
            # While everyone is found whichever column goes, the most telling one goes first.
            order = np.lexsort((-bits[is_kept], rates(is_kept, choosing)[:-1].round(12)))
            dropped = np.flatnonzero(is_kept)[order[: kept - steps[step + 1]]]
            is_kept[dropped] = False
    guess = min(1, k / history.shape[0])
    curve.append((0, names[is_kept].tolist(), guess, guess, guess))
    return Thinning(
        in_turn.sort_values("ceiling", kind="stable", ignore_index=True),
        pd.DataFrame(curve, columns=["kept", "dropped", "ceiling", "ceiling_low", "ceiling_high"]),
        trials,
    )


def _rates(
    bayes: Bayes, noise: Noise, columns: Columns, rows: Ints, k: int, seed: int
) -> Callable[[Mask, range], Floats]:
    history = bayes.history
    # An empty cell is a last feature that costs nothing.
    cells = (columns.features(history) % (history.shape[1] + 1)).astype(np.uint32)
    costs = np.append(np.full(history.shape[1], bayes.base), 0)
    per_row = max(history.shape[0], noise.entries_per_row(history))  # as `rates.measure` has it

    def rates(is_kept: Mask, draws: range) -> Floats:
        kept = np.ascontiguousarray(cells.T[is_kept])

        def chances(draw: int, block: Ints) -> Floats:
            view = noise.view(history, block, seed, draw)
            starts, features = view.indptr.astype(np.int64), view.indices.astype(np.int64)
            parts = starts, features, bayes.gain[features]
            closer, level = _standings(kept, costs.copy(), parts, block.astype(np.int64))
            return top_k_chance(closer.ravel(), level.ravel() - 1, [k]).reshape(closer.shape)

        parts = (over_blocks(partial(chances, draw), rows, per_row) for draw in draws)
        return np.asarray(np.vstack([block for part in parts for block in part]).mean(axis=0))

    return rates


def _bits(bayes: Bayes, columns: Columns) -> Floats:
    shares = holders(bayes.history) / bayes.history.shape[0]
    per_column = partial(np.bincount, columns.of_feature, minlength=len(columns.names))
    return np.asarray(
        per_column(special.entr(shares)) + special.entr(np.maximum(1 - per_column(shares), 0))
    )
