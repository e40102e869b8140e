"""The weights that a client returns, attacked as a model of its own rows.

The longer a client trains in a round, the less its update is a sum of gradients at one place, which
is what `unmix` reads. But it then nears its own optimum, where its members' gradients add up to
nothing but the penalty's. Those are equations in who is a member, as a model's file gives.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, stats

from heteromia.arrays import Floats, Ints, Mask
from heteromia.attacks.file import log_odds_in
from heteromia.models.totals import Equations

CONVERGED = 0.1
"""The `imbalance` under which weights count as a finished fit."""
_PENALTIES = 2
"""Ridge pulls along the weights and lasso along their signs, each by an unknown amount."""
_MOST_EQUATIONS, _MOST_ENTRIES = 2_000, 4_000_000


def most_coordinates(candidates: int) -> int:
    return min(_MOST_EQUATIONS, _MOST_ENTRIES // candidates)


@dataclass(frozen=True)
class ReturnedFit:
    entries: Floats
    """(coordinates, candidates) gradients, less whatever a penalty could balance."""

    @classmethod
    def of(cls, gradients: Floats, weights: Floats, arrays: Ints) -> Self:
        """`gradients` are (candidates, coordinates), at `weights`. `arrays` says which array each
        coordinate is in, since each may have its own penalty, and an intercept often has none.
        """
        norms, entries = linalg.norm(gradients, axis=0), [np.empty((0, len(gradients)))]
        for array in np.unique(arrays):
            used = np.flatnonzero((arrays == array) & (norms > 0))
            if len(used) > _PENALTIES:
                scaled = (gradients[:, used] / norms[used]).T.astype(float)
                pulls = np.column_stack([weights[used], np.sign(weights[used])]) / norms[used, None]
                entries.append(scaled - pulls @ linalg.lstsq(pulls, scaled)[0])
        return cls(np.concatenate(entries))

    def imbalance(self, is_member: Mask) -> float:
        """The members' summed gradient: 0 at their optimum, and about 1 for strangers or more."""
        own = self.entries[:, is_member]
        norms = linalg.norm(own, axis=1)
        if not norms.any():
            return np.inf
        typical = np.median(np.abs(own.sum(axis=1))[norms > 0] / norms[norms > 0])
        return float(typical / stats.halfnorm.median())

    def scores(self, members: int) -> Floats:
        """Of who is a member, the attacker knows only how many they are."""
        count, candidates = self.entries.shape
        if not self.entries.any():
            return np.zeros(candidates)
        system = Equations(
            places=np.repeat(np.arange(count, dtype=np.int32)[:, None], candidates, axis=1),
            entries=self.entries,
            totals=np.zeros(count),
            sampling=np.zeros(count),
            is_count=np.zeros(count, bool),
            leaves=np.ones(count, int),
            trained=members,
        )
        rows = np.arange(candidates)
        return np.asarray(np.arcsinh(log_odds_in(system, members, rows, np.zeros_like(rows))))
