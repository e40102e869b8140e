"""Sums over the features that two users share: the one loop behind every distance and bound."""

from functools import partial

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.runtime.compiling import compiled

PRODUCT, MINIMUM, POWER, JENSEN_SHANNON, KEEP_SQUARES = range(5)
_SHORT = 32
"""So few holders of a feature are quicker to go through than to sort and search."""


@partial(compiled, reorder=False)
def _accumulate(
    out: Floats,
    rows: tuple[Ints, Ints, Floats],
    columns: tuple[Ints, Ints, Floats],
    term: int,
    order: float,
) -> None:
    row_starts, features, row_values = rows
    column_starts, all_users, all_values = columns
    for row in range(len(out)):
        total = out[row]
        for entry in range(row_starts[row], row_starts[row + 1]):
            start, end = column_starts[features[entry]], column_starts[features[entry] + 1]
            users, values, v = all_users[start:end], all_values[start:end], row_values[entry]
            if term == PRODUCT:
                for i in range(len(users)):
                    total[users[i]] += v * values[i]
            elif term == MINIMUM:
                for i in range(len(users)):
                    total[users[i]] += min(v, values[i])
            elif term == JENSEN_SHANNON:
                own = v * np.log2(v)
                for i in range(len(users)):
                    u = values[i]
                    total[users[i]] += (u + v) * np.log2(u + v) - own - u * np.log2(u)
            else:
                own = abs(v) ** order
                for i in range(len(users)):
                    u = values[i]
                    other, gap = (
                        (abs(u), abs(u - v))
                        if order == 1
                        else (abs(u) ** order, abs(u - v) ** order)
                    )
                    if term == POWER:
                        total[users[i]] += own + other - gap
                    else:
                        total[users[i]] += (gap - other + own) ** 2 - 4 * own * own


@partial(compiled, reorder=False)
def _count_equal(
    out: Floats, rows: tuple[Ints, Ints, Floats], columns: tuple[Ints, Ints, Floats]
) -> None:
    row_starts, features, row_values = rows
    column_starts, users, values = columns
    for row in range(len(out)):
        total = out[row]
        for entry in range(row_starts[row], row_starts[row + 1]):
            start, end = column_starts[features[entry]], column_starts[features[entry] + 1]
            v = row_values[entry]
            if end - start > _SHORT:
                ascending = values[start:end]
                end = start + np.searchsorted(ascending, v, side="right")
                for user in users[start + np.searchsorted(ascending, v) : end]:
                    total[user] += 1
            else:
                for i in range(start, end):
                    total[users[i]] += values[i] == v


class Index:
    """A users × features matrix, inverted: for each feature, the users who have it."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        inverted = matrix.tocsc()
        self.users = matrix.shape[0]
        # Unsigned indices spare the loop its check for negative ones.
        users = inverted.indices.astype(np.uint32)
        self._columns = (inverted.indptr.astype(np.int64), users, inverted.data)
        # Most of the work is in the few features that many users have, and BLAS is quicker there.
        # Written out they take at most four times the room that they did.
        self._is_popular = 4 * np.diff(inverted.indptr) >= self.users
        self._popular = inverted[:, self._is_popular].toarray().T

    def sums(self, block: sparse.csr_array, term: int = PRODUCT, order: float = 1.0) -> Floats:
        """(block rows, users): the term summed over the features that both have."""
        if term == PRODUCT:
            out: Floats = block[:, self._is_popular].toarray() @ self._popular
            block = with_values(block, block.data * ~self._is_popular[block.indices]).copy()
            block.eliminate_zeros()
        else:
            out = np.zeros((block.shape[0], self.users))
        _accumulate(out, _parts(block), self._columns, term, float(order))
        return out


class ValueIndex:
    """Like `Index`, with each feature's holders in the order of their values."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        inverted = matrix.tocsc()
        self.users = matrix.shape[0]
        starts, users, values = inverted.indptr, inverted.indices, inverted.data
        for feature in np.flatnonzero(np.diff(starts) > _SHORT):
            held = slice(starts[feature], starts[feature + 1])
            order = np.argsort(values[held])
            users[held], values[held] = users[held][order], values[held][order]
        self._columns = (starts.astype(np.int64), users.astype(np.uint32), values)

    def sums(self, block: sparse.csr_array) -> Floats:
        """(block rows, users): how many features both have with the same value."""
        out = np.zeros((block.shape[0], self.users))
        _count_equal(out, _parts(block), self._columns)
        return out


def _parts(block: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    return block.indptr.astype(np.int64), block.indices.astype(np.int64), block.data


def with_values(matrix: sparse.csr_array, values: Floats) -> sparse.csr_array:
    """The same pattern with other values, sharing its index arrays."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def presence(matrix: sparse.csr_array) -> sparse.csr_array:
    return matrix if (matrix.data == 1).all() else with_values(matrix, np.ones(matrix.nnz))


def holders(matrix: sparse.csr_array) -> Ints:
    """For each feature, how many rows have it."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def row_sums(matrix: sparse.csr_array, values: Floats) -> Floats:
    return np.asarray(with_values(matrix, values) @ np.ones(matrix.shape[1]))


def per_entry(matrix: sparse.csr_array, of_rows: Floats) -> Floats:
    return np.repeat(of_rows, np.diff(matrix.indptr))
