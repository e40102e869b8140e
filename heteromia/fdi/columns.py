"""A table's columns among its features: each user has at most one feature of a column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from heteromia.arrays import Ints


@dataclass(frozen=True)
class Columns:
    names: list[str]
    of_feature: Ints

    def entries(self, matrix: sparse.csr_array) -> Ints:
        """(rows, columns): each cell's place among the matrix's entries, or −1 if it has none."""
        found = np.full((matrix.shape[0], len(self.names)), -1)
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        found[rows, self.of_feature[matrix.indices]] = np.arange(matrix.nnz)
        return found

    def features(self, matrix: sparse.csr_array) -> Ints:
        """(rows, columns): each cell's feature, or −1."""
        return np.append(matrix.indices, -1)[self.entries(matrix)]

    def by_value(self, matrix: sparse.csr_array, fill: bool) -> tuple[sparse.csr_array, Self]:
        """A binary feature for each value of a column; with `fill`, also for having none."""
        entries = self.entries(matrix)
        cells = np.append(matrix.indices + 1j * matrix.data, -1)[entries]
        codes, widths = np.empty_like(entries), [0]
        for column, values in enumerate(cells.T):
            distinct, code = np.unique(values, return_inverse=True)
            is_skipped = not fill and distinct[0] == -1
            codes[:, column] = code - is_skipped + sum(widths)
            widths.append(len(distinct) - is_skipped)
        is_held = (entries >= 0) | fill
        starts = np.append(0, np.cumsum(is_held.sum(axis=1)))
        bits = sparse.csr_array(
            (np.ones(starts[-1]), codes[is_held], starts), shape=(len(codes), sum(widths))
        )
        return bits, type(self)(self.names, np.repeat(np.arange(len(self.names)), widths[1:]))
