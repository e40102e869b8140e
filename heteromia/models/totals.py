"""What a model's file stores about its members, as an attack sees it: equations A m = b."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Equations:
    """For the trees that one set of rows trained. Each row has one entry in each block of A."""

    places: Ints
    """(blocks, rows) the equation that the row is in."""
    entries: Floats
    """(blocks, rows) what it adds to that, on average if the trees sampled their rows."""
    totals: Floats
    """(equations,) b"""
    sampling: Floats
    """(equations,) the variance that sampling adds for a member, as a multiple of its entry²."""
    is_count: Mask
    """(equations,) those that hold even if rows were weighted."""
    leaves: Ints
    """(blocks,) how many equations each has."""
    trained: float
    """How many rows trained these trees, by the file if it says."""

    @property
    def matrix(self) -> sparse.csc_array:
        blocks, rows = self.places.shape
        parts = self.entries.T.ravel(), self.places.T.ravel(), np.arange(rows + 1) * blocks
        return sparse.csc_array(parts, shape=(len(self.totals), rows))

    def take(self, rows: Ints) -> "Equations":
        return replace(self, places=self.places[:, rows], entries=self.entries[:, rows])


@dataclass(frozen=True)
class Totals:
    systems: Sequence[Equations]
    """One, unless the model holds several that were trained on different folds."""
    listed: int
    """How many of the rows asked about are members. The attacker is assumed to know."""
    is_whole: bool
    """Whether every sum that the trees store is among the equations."""

    def take(self, rows: Ints) -> "Totals":
        return replace(self, systems=[each.take(rows) for each in self.systems])
