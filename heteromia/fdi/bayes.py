"""The matcher that no other can beat under a noise model: it ranks users by likelihood."""

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.fdi.noise import Keep, Noise, Retain
from heteromia.fdi.overlap import Index, ValueIndex, holders, row_sums, with_values


class Bayes:
    """Under every model a user pays `base` for each feature, less its `gain` if the view has it.

    keep    fewest features, among the users who contradict the view least: a true view, not at all
    retain  Hamming distance, or its opposite when most bits flip
    redraw  the log-likelihood ratio of the columns that agree

    The history must be binary, except under `keep`. Under `redraw` each value is a feature.
    """

    def __init__(self, history: sparse.csr_array, noise: Noise) -> None:
        self.history = history
        self.sizes: Floats = np.diff(history.indptr).astype(float)
        self._index = Index(history) if (history.data == 1).all() else ValueIndex(history)
        if isinstance(noise, Keep):
            self.base, self.gain = 1.0, np.full(history.shape[1], self.sizes.max() + 2)
        elif isinstance(noise, Retain):
            self.base = 1.0 if noise.p > 0.5 else -1.0
            self.gain = np.full(history.shape[1], 2 * self.base)
        else:
            shares = np.maximum(holders(history), 1) / history.shape[0]
            self.base, self.gain = 0.0, np.log1p((1 - noise.p) / (max(noise.p, 1e-9) * shares))

    def agreeing(self, block: sparse.csr_array) -> Floats:
        """(block rows, users): how many features both have with the same value."""
        if isinstance(self._index, ValueIndex):
            return self._index.sums(block)
        return self._index.sums(with_values(block, (block.data == 1).astype(float)))

    def distances(self, block: sparse.csr_array) -> Floats:
        gains = self.gain[block.indices]
        if self.base:  # then every feature has the same gain
            found = self.agreeing(block)
            found *= -self.gain[:1].sum()
            found += self.base * self.sizes
        else:
            found = self._index.sums(with_values(block, -gains))
        found += row_sums(block, gains - self.base)[:, None]
        return found

    def rounding(self, block: sparse.csr_array, truth: Ints) -> Floats:
        precision = 0.0 if self.base else 1e-12
        return precision * row_sums(block, np.abs(self.gain[block.indices]))[:, None]
