"""Ranking the history's users for each target, a block of targets at a time."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from heteromia.arrays import Floats, Ints
from heteromia.fdi import overlap
from heteromia.fdi.overlap import Index, per_entry, row_sums, with_values

Result = TypeVar("Result")
_BLOCK_VALUES = 1_000_000
_ORDERS = {"hamming": 1.0, "l1": 1.0, "l2": 2.0}


class Matcher(Protocol):
    history: sparse.csr_array
    sizes: Floats

    def distances(self, block: sparse.csr_array) -> Floats: ...

    def rounding(self, block: sparse.csr_array, truth: Ints) -> Floats: ...


class Ranker:
    """Distances from targets to a history; smaller is closer.

    ℓp gives its p-th power, which ranks the same. Cosine gives 1 − cosine and Jensen-Shannon the
    divergence in bits; under both, an empty user is at distance 1 from everyone. With `reverse` the
    farthest user ranks first, which is the paper's rule when most bits flip.
    """

    def __init__(
        self, history: sparse.csr_array, metric: str, *, order: float = 1.0, reverse: bool = False
    ) -> None:
        self.history, self.metric, self.sign = history, metric, -1.0 if reverse else 1.0
        self.order = _ORDERS.get(metric, order)
        self.is_lp = metric not in ("cosine", "js")
        self.index = Index(self.normalised(history))
        self.sizes = self.sizes_of(history)
        self.is_binary = bool((history.data == 1).all())
        self._is_non_negative = not (history.data < 0).any()

    def sizes_of(self, matrix: sparse.csr_array) -> Floats:
        if not self.is_lp:
            return np.full(matrix.shape[0], 0.5)
        return row_sums(matrix, np.abs(matrix.data) ** self.order)

    def normalised(self, matrix: sparse.csr_array) -> sparse.csr_array:
        if self.is_lp:
            return matrix
        lengths = (
            np.sqrt(row_sums(matrix, matrix.data**2))
            if self.metric == "cosine"
            else row_sums(matrix, matrix.data)
        )
        return with_values(matrix, matrix.data / per_entry(matrix, lengths))

    def distances(self, block: sparse.csr_array) -> Floats:
        term, weight = overlap.POWER, 1.0
        if self.metric == "js":
            term, weight = overlap.JENSEN_SHANNON, 0.5
        elif self.metric == "cosine":
            term = overlap.PRODUCT
        elif self.order == 2 or (self.is_binary and (block.data == 1).all()):
            term, weight = overlap.PRODUCT, 2.0
        elif self.order == 1 and self._is_non_negative and not (block.data < 0).any():
            term, weight = overlap.MINIMUM, 2.0
        found = self.index.sums(self.normalised(block), term, self.order)
        found *= -weight * self.sign
        found += self.sign * self.sizes
        found += self.sign * self.sizes_of(block)[:, None]
        return found

    def rounding(self, block: sparse.csr_array, truth: Ints) -> Floats:
        """Distances this close to the true user's are ties that floating point has pulled apart."""
        return np.asarray(1e-12 * (self.sizes_of(block) + self.sizes[truth]))[:, None]


def standing(distances: Floats, truth: Ints, rounding: Floats) -> tuple[Ints, Ints]:
    """For each target, how many rivals are closer than its true user, and how many are as close."""
    own = distances[np.arange(len(truth)), truth][:, None]
    closer = (distances < own - rounding).sum(axis=1)
    return closer, (distances <= own + rounding).sum(axis=1) - closer - 1


def top_k_chance(closer: Ints, tied: Ints, ks: Sequence[int]) -> Floats:
    """(targets, ks): the chance that the true user is in the Top-K, ties broken at random."""
    return np.asarray(np.clip((np.array(ks) - closer[:, None]) / (tied[:, None] + 1), 0, 1))


def over_blocks(
    work: Callable[[Ints], Result], rows: Ints, values_per_row: float, threads: int = 0
) -> list[Result]:
    """Apply `work` to runs of rows small enough that a block never holds much more than 8 MB."""
    size = max(1, int(_BLOCK_VALUES / max(values_per_row, 1)))
    blocks = [rows[start : start + size] for start in range(0, len(rows), size)]
    if threads == 1 or len(blocks) == 1:
        return [work(block) for block in blocks]
    with threadpool_limits(1), ThreadPoolExecutor(threads or min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, blocks))


def candidates(ranker: Matcher, targets: sparse.csr_array, k: int, threads: int = 0) -> Ints:
    """The paper's Algorithm 2: each target's K nearest users, nearest first."""
    users = ranker.history.shape[0]
    k = min(k, users)

    def nearest(rows: Ints) -> Ints:
        distances = ranker.distances(targets[rows])
        chosen = np.argpartition(distances, k - 1, axis=1)[:, :k]
        order = np.argsort(np.take_along_axis(distances, chosen, axis=1), axis=1, kind="stable")
        return np.take_along_axis(chosen, order, axis=1)

    return np.concatenate(over_blocks(nearest, np.arange(targets.shape[0]), users, threads))


def closer_of_two(pair: sparse.csr_array, targets: sparse.csr_array, retain: float) -> Ints:
    """The paper's Algorithm 1: which of two binary users each target came from."""
    return candidates(Ranker(pair, "hamming", reverse=retain < 0.5), targets, 1)[:, 0]
