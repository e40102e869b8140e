"""What a model's file stores about its members, as an attack sees it: equations A m = b."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Equations:
    """For what one set of rows trained. Each row has one entry in each block of A.

    A block is one total of each leaf of a tree, or one statistic of all the rows.
    """

    places: Ints
    """(blocks, rows) the equation that the row is in."""
    entries: Floats
    """(blocks, rows) what it adds to that, on average if the trees sampled their rows."""
    totals: Floats
    """(equations,) b"""
    sampling: Floats
    """(equations,) the variance that sampling or an unfinished fit adds for a member, as a multiple
    of its entry²."""
    is_count: Mask
    """(equations,) those that count rows, and so say how many were members."""
    leaves: Ints
    """(blocks,) how many equations each has."""
    trained: float
    """How many rows trained it, by the file if it says."""

    @property
    def matrix(self) -> sparse.csc_array:
        blocks, rows = self.places.shape
        parts = self.entries.T.ravel(), self.places.T.ravel(), np.arange(rows + 1) * blocks
        return sparse.csc_array(parts, shape=(len(self.totals), rows))

    def take(self, rows: Ints) -> "Equations":
        return replace(self, places=self.places[:, rows], entries=self.entries[:, rows])

    def beside(self, other: "Equations") -> "Equations":
        """These and the other's, which are about the same rows."""
        other = replace(other, places=other.places + np.int32(len(self.totals)))
        joined = "places", "entries", "totals", "sampling", "is_count", "leaves"
        parts = {name: np.concatenate([vars(self)[name], vars(other)[name]]) for name in joined}
        return Equations(**parts, trained=self.trained)


@dataclass(frozen=True)
class Totals:
    systems: Sequence[Equations]
    """One, unless the model holds several that were trained on different folds."""
    listed: int
    """How many of the rows asked about are members. The attacker is assumed to know."""

    @property
    def equations(self) -> int:
        return sum(len(system.totals) for system in self.systems)

    def take(self, rows: Ints) -> "Totals":
        return replace(self, systems=[each.take(rows) for each in self.systems])
