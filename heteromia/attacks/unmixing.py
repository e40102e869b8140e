"""Which candidates' gradients an update is made of: one ridge regression, over all rounds.

With G the (candidates, coordinates) gradients and u the update, c solves
(G Gᵀ + λI) c = G u + λ c₀. Members get a coefficient, and the others next to none.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from heteromia.arrays import Floats, Ints
from heteromia.models.network import Factors

ALIGNED = 5.0
"""Standard deviations of the alignment of an update with a gradient that is unrelated to it."""
_RIDGE = 0.1
"""λ, as a share of the mean of G Gᵀ's diagonal."""
_EXACT_ROWS = 3_000
_BLOCK_ROWS = 1_500
_BLOCK_VALUES = 40_000_000
_KEPT_VALUES = 125_000_000
"""Of gradients. Beyond this they are computed again for each pass."""
_ITERATIONS = 12


@dataclass(frozen=True)
class Step:
    """One round. Each layer's gradient for a record is the outer product of its two factors."""

    update: Sequence[Floats]
    """sent − returned, for each layer, as (width of inputs, width of deltas)."""
    gradients: Callable[[Ints], Sequence[Factors]]
    """Of these candidates, at `probe`."""
    sent: Sequence[Floats] | None = None
    """Shaped as `update`, if the client may have decayed its weights."""


def probe(sent: Floats, returned: Floats) -> Floats:
    """Where gradients are taken: a third of the way, since a client moves as it trains."""
    return sent + (returned - sent) / 3


@dataclass(frozen=True)
class Unmixed:
    scores: Floats
    """(candidates,) the coefficients, standardised."""
    alignment: float
    """The cosine of the candidates' summed gradient with the updates, in units of chance's."""


def unmix(steps: Sequence[Step], count: int, block_rows: int | None = None) -> Unmixed:
    """Up to 3,000 candidates it is exact. Beyond, conjugate gradients are preconditioned with
    exact solves within blocks, and neither G nor G Gᵀ is ever held whole.
    """
    usual = count if count <= _EXACT_ROWS else min(_BLOCK_ROWS, 1 + _BLOCK_VALUES // count)
    block_rows = block_rows or usual
    blocks = np.array_split(np.arange(count), -(-count // block_rows))
    grams = [np.zeros((len(rows), len(rows)), np.float32) for rows in blocks]
    products, rounds, summed = np.zeros(count), [], 0.0
    values = count * sum(sum(layer.shape) for step in steps for layer in step.update)
    for step in steps:
        scaled = _Scaled(step, blocks, keeps=len(blocks) == 1 or values <= _KEPT_VALUES)
        if len(blocks) > 1:
            rounds.append(scaled)
        totals = [np.zeros_like(layer) for layer in scaled.update]
        for (rows, layers), gram in zip(scaled.blocks(), grams, strict=True):
            for (a, d), update, total in zip(layers, scaled.update, totals, strict=True):
                gram += np.multiply(inner := a @ a.T, d @ d.T, out=inner)
                products[rows] += ((a @ update) * d).sum(axis=1)
                total += a.T @ d
        summed += sum(np.square(total, dtype=float).sum() for total in totals)
    if not summed:
        return Unmixed(np.zeros(count), 0.0)
    ridge, common = _RIDGE * sum(map(np.trace, grams)) / count, products.sum() / summed
    factors = [linalg.cho_factor(gram + ridge * np.eye(len(gram))) for gram in grams]

    def solve_blocks(vector: Floats) -> Floats:
        pairs = zip(factors, blocks, strict=True)
        return np.concatenate([linalg.cho_solve(factor, vector[rows]) for factor, rows in pairs])

    def multiply(vector: Floats) -> Floats:
        return np.asarray(ridge * vector + sum(each.gram_times(vector) for each in rounds))

    wanted = products + ridge * common  # c₀ is the best coefficient for all to share
    if len(blocks) == 1:
        found = solve_blocks(wanted)
    else:
        system, inverse = (
            LinearOperator((count, count), f, dtype=float) for f in (multiply, solve_blocks)
        )
        found = cg(system, wanted, np.full(count, common), M=inverse, maxiter=_ITERATIONS)[0]
    scores = (found - found.mean()) / (found.std() or 1)
    return Unmixed(scores, float(products.sum() / np.sqrt(summed)))


class _Scaled:
    """A round in which each coordinate's gradient has about the same norm over the candidates.

    Adam gives the update that scale already, and SGD does not; the slope of log |u| on the log of
    the norm, near 0 or near 1, tells which it was. The update gets a root mean square of 1.
    """

    def __init__(self, step: Step, blocks: Sequence[Ints], keeps: bool) -> None:
        self._gradients, self._blocks = step.gradients, blocks
        squares, sums = ([np.zeros(layer.shape) for layer in step.update] for _ in range(2))
        kept: list[Sequence[Factors]] = []
        for layers in map(step.gradients, blocks):
            if keeps:
                kept.append(layers)
            for square, total, layer in zip(squares, sums, layers, strict=True):
                square += np.square(layer.inputs).T @ np.square(layer.deltas, dtype=np.float32)
                total += layer.inputs.T @ layer.deltas if step.sent else 0
        update = _without_decay(step.update, step.sent, sums, squares) if step.sent else step.update
        self._scales = [*map(_rank_one_scales, squares)]
        weights = [np.outer(*pair) for pair in self._scales]
        if not _follows_gradients(update, squares):
            weights = [(each > 0).astype(float) for each in weights]
        update = [layer * weight for layer, weight in zip(update, weights, strict=True)]
        size = np.sqrt(
            sum(np.square(layer).sum() for layer in update) / sum(u.size for u in update)
        )
        self.update = [(layer / (size or 1)).astype(np.float32) for layer in update]
        self._kept = [*map(self._scaled, kept)]

    def blocks(self) -> Iterator[tuple[Ints, list[tuple[Floats, Floats]]]]:
        anew = map(self._scaled, map(self._gradients, self._blocks))
        return zip(self._blocks, self._kept or anew, strict=True)

    def _scaled(self, layers: Sequence[Factors]) -> list[tuple[Floats, Floats]]:
        return [
            (np.multiply(layer.inputs, a, dtype=np.float32), (layer.deltas * d).astype(np.float32))
            for layer, (a, d) in zip(layers, self._scales, strict=True)
        ]

    def gram_times(self, vector: Floats) -> Floats:
        mixed, weights = [np.zeros_like(layer) for layer in self.update], vector.astype(np.float32)
        for rows, layers in self.blocks():
            for total, (a, d) in zip(mixed, layers, strict=True):
                total += a.T @ (d * weights[rows, None])
        found = np.zeros(len(vector))
        for rows, layers in self.blocks():
            for total, (a, d) in zip(mixed, layers, strict=True):
                found[rows] += ((a @ total) * d).sum(axis=1)
        return found


def _without_decay(
    update: Sequence[Floats],
    sent: Sequence[Floats],
    summed: Sequence[Floats],
    squares: Sequence[Floats],
) -> list[Floats]:
    """Weight decay adds a multiple of the weights, which can drown the records' part.

    Only what has a gradient can show it. Batch normalisation's running statistics have none, and
    move by far more than any weight.
    """
    every = np.column_stack([np.concatenate([*map(np.ravel, x)]) for x in (update, sent, summed)])
    trained = every[np.concatenate([*map(np.ravel, squares)]) > 0]
    decay = max(0.0, linalg.lstsq(trained[:, 1:], trained[:, 0])[0][0]) if len(trained) else 0.0
    return [layer - decay * weights for layer, weights in zip(update, sent, strict=True)]


def _rank_one_scales(squares: Floats) -> tuple[Floats, Floats]:
    """1 / √(row sums) and 1 / √(column sums), which keep a gradient an outer product.

    A gradient that is written out has one column, and its rows' scales are then exact.
    """
    rows, columns = (np.sqrt(squares.sum(axis=axis)) for axis in (1, 0))
    columns = columns if len(columns) > 1 else np.ones(1)
    by_row, by_column = (np.divide(1, n, out=0 * n, where=n > 1e-18) for n in (rows, columns))
    return by_row, by_column


def _follows_gradients(update: Sequence[Floats], squares: Sequence[Floats]) -> bool:
    sizes, norms = (np.concatenate([np.abs(x).ravel() for x in each]) for each in (update, squares))
    used = (sizes > 0) & (norms > 0)
    x, y = np.log(norms[used]) / 2, np.log(sizes[used])
    return bool(len(x) > 1 and (x - x.mean()) @ y > 0.5 * len(x) * x.var())
