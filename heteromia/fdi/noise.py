"""The ways in which a target is a noisy view of its user."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints, generator
from heteromia.fdi.overlap import per_entry


@dataclass(frozen=True)
class Keep:
    """Each of a user's features is seen with probability p."""

    p: float
    never_empty: bool = False
    """Given that something is seen: a long table has no row for a user of whom nothing was."""

    def entries_per_row(self, users: sparse.csr_array) -> float:
        return float(users.nnz / users.shape[0])

    def view(self, users: sparse.csr_array, rows: Ints, seed: int, draw: int) -> sparse.csr_array:
        block, rng = users[rows], generator(seed, "keep", draw, int(rows[0]))
        is_seen = rng.random(block.nnz) < self.p
        if self.never_empty and self.p < 1:  # the first that is seen has a truncated geometric law
            some = 1 - (1 - self.p) ** np.diff(block.indptr)
            first = np.log1p(-some * rng.random(len(rows))) // np.log1p(-self.p)
            beyond = np.arange(block.nnz) - per_entry(block, block.indptr[:-1] + first)
            is_seen = (beyond == 0) | (is_seen & (beyond > 0))
        block.data *= is_seen
        block.eliminate_zeros()
        return block


@dataclass(frozen=True)
class Retain:
    """Each bit stays with probability p, or flips. A set bit is worth its feature's weight."""

    p: float
    weights: Floats

    def entries_per_row(self, users: sparse.csr_array) -> float:
        return float(users.shape[1])

    def view(self, users: sparse.csr_array, rows: Ints, seed: int, draw: int) -> sparse.csr_array:
        # Flips fill a row in, which is why views are only ever made a small block at a time.
        flips = (
            generator(seed, "retain", draw, int(rows[0])).random((len(rows), users.shape[1]))
            >= self.p
        )
        return sparse.csr_array(((users[rows].toarray() != 0) ^ flips) * self.weights)


@dataclass(frozen=True)
class Redraw:
    """With probability p, a cell takes the value that a random user has in its column."""

    p: float
    entries: Ints
    """`Columns.entries` of the matrix that is viewed."""

    def entries_per_row(self, users: sparse.csr_array) -> float:
        return float(self.entries.shape[1])

    def view(self, users: sparse.csr_array, rows: Ints, seed: int, draw: int) -> sparse.csr_array:
        rng, (count, columns) = generator(seed, "redraw", draw, int(rows[0])), self.entries.shape
        is_redrawn = rng.random((len(rows), columns)) < self.p
        donors = np.where(is_redrawn, rng.integers(count, size=is_redrawn.shape), rows[:, None])
        taken = self.entries[donors, np.arange(columns)]
        starts, taken = np.append(0, np.cumsum((taken >= 0).sum(axis=1))), taken[taken >= 0]
        return sparse.csr_array(
            (users.data[taken], users.indices[taken], starts), shape=(len(rows), users.shape[1])
        )


Noise = Keep | Retain | Redraw
