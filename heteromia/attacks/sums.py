"""Gaussian reasoning about sums over people, on whichever side is smaller: people or equations."""

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from heteromia.arrays import Floats

_BLOCK_VALUES = 20_000_000
_DENSE_FROM = 0.02
"""The share of entries from which multiplying written-out blocks is the quicker."""


def _blocks(matrix: sparse.csc_array) -> list[slice]:
    """Of its columns, each small enough to write out."""
    step = max(1, _BLOCK_VALUES // matrix.shape[0])
    return [slice(start, start + step) for start in range(0, matrix.shape[1], step)]


def _outer_sum(matrix: sparse.csc_array) -> Floats:
    """M Mᵀ"""
    if matrix.nnz < _DENSE_FROM * matrix.shape[0] * matrix.shape[1]:
        rows, step = matrix.tocsr(), max(1, _BLOCK_VALUES // 4 // matrix.shape[0])
        starts = range(0, matrix.shape[0], step)
        return np.vstack([(rows[at : at + step] @ matrix.T).toarray() for at in starts])
    total = np.zeros((matrix.shape[0],) * 2)
    for part in _blocks(matrix):
        dense = matrix[:, part].toarray()
        total += dense @ dense.T
    return total


class Sums:
    """Totals t = A x + noise, where each x is independent. Their covariance is S = A D Aᵀ + σ² I.

    A is (equations, people). Call `assume` with D and σ² before asking anything.
    """

    def __init__(self, matrix: sparse.csc_array) -> None:
        self.matrix = matrix.astype(np.float64)
        self._by_people = matrix.shape[1] <= matrix.shape[0]
        self._gram = _outer_sum(self.matrix.T.tocsc()) if self._by_people else np.empty(0)
        # Statistics' equations have no zeros, and would be written out again in every sweep.
        is_full = 2 * matrix.nnz > np.prod(matrix.shape) and not self._by_people
        self._written_out = self.matrix.toarray(order="F") if is_full else None

    @property
    def cost(self) -> float:
        """About how many multiplications `assume` and `own_forms` take together."""
        equations, people = map(int, self.matrix.shape)
        return people**3 / 3 if self._by_people else equations**2 * (people + equations / 6)

    def assume(self, variances: Floats, noise: float) -> None:
        self._variances, self._noise, self._factor = variances, noise, np.empty(0)
        if self._by_people:  # by Woodbury's identity, through AᵀA / σ² + D⁻¹
            square, diagonal = self._gram / noise, 1 / variances
        else:
            square = self._covariance(np.sqrt(variances))
            diagonal = np.full(len(square), noise)
        square[np.diag_indices_from(square)] += diagonal
        self._factor = linalg.cholesky(square.T, lower=True, overwrite_a=True, check_finite=False)

    def _covariance(self, spreads: Floats) -> Floats:
        if self._written_out is None:
            return _outer_sum(sparse.csc_array(self.matrix * spreads))
        return np.asarray((scaled := self._written_out * spreads) @ scaled.T)

    def _solved(self, vector: Floats) -> Floats:
        return np.asarray(linalg.cho_solve((self._factor, True), vector, check_finite=False))

    def solve(self, totals: Floats) -> Floats:
        """S⁻¹ t"""
        if not self._by_people:
            return self._solved(totals)
        return np.asarray(totals - self.matrix @ self.estimate(totals)) / self._noise

    def estimate(self, totals: Floats) -> Floats:
        """D Aᵀ S⁻¹ t, the mean of x given the totals."""
        if self._by_people:
            return self._solved(self.matrix.T @ totals / self._noise)
        return np.asarray(self._variances * (self.matrix.T @ self._solved(totals)))

    def own_forms(self) -> Floats:
        """aᵀ S⁻¹ a for each column a of A."""
        if self._written_out is not None:
            return self._whitened_squares(self._written_out.copy(order="F"))
        if not self._by_people:
            return self.forms(self.matrix)
        inverse = lapack.dtrtri(self._factor, lower=True)[0]
        return (
            np.asarray(self._variances - np.einsum("ij,ij->j", inverse, inverse))
            / self._variances**2
        )

    def forms(self, columns: sparse.csc_array) -> Floats:
        """The same for other columns."""
        step, found = max(1, _BLOCK_VALUES // 2 // len(self._factor)), []
        for start in range(0, columns.shape[1], step):
            part = columns[:, start : start + step]
            dense = (self.matrix.T @ part if self._by_people else part).toarray(order="F")
            squares = self._whitened_squares(dense)
            if self._by_people:
                squares = (part.power(2).sum(axis=0) - squares / self._noise) / self._noise
            found.append(squares)
        return np.concatenate(found)

    def _whitened_squares(self, columns: Floats) -> Floats:
        """It overwrites them."""
        whitened = linalg.solve_triangular(
            self._factor, columns, lower=True, overwrite_b=True, check_finite=False
        )
        return np.asarray(np.einsum("ij,ij->j", whitened, whitened))
