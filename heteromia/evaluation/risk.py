"""How well each record's own membership could be told (Knolle et al. 2026)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from heteromia.arrays import Floats, Ints
from heteromia.attacks.lira import moments, read_signals
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References

LEVELS = (0.75, 0.9, 0.99)


@dataclass(frozen=True, slots=True)
class RiskRow:
    level: float
    records: int
    above: int
    by_chance: float
    """How many the references' own noise would put above it, if training changed nothing."""


@dataclass(frozen=True)
class Risks:
    separation: Floats
    """(records,) z = (μ_in − μ_out) / √(v_in + v_out), over the references."""
    noise: Floats
    """(records,) the variance of z where the two means are equal."""
    is_two_sided: bool
    """A residual can move either way."""

    @classmethod
    def of(cls, target: TrainedTarget, references: References) -> "Risks":
        _, signals = read_signals(target.outputs, references.log_probabilities, target.labels)
        sides = references.trained_on, ~references.trained_on
        (inside, v_in), (outside, v_out) = (moments(signals, side) for side in sides)
        noise = (1 / sides[0].sum(axis=0) + 1 / sides[1].sum(axis=0)) / 2
        separation = (inside - outside).astype(float) / np.sqrt(v_in + v_out)
        return cls(separation, noise, target.is_regression)

    @classmethod
    def over_seeds(cls, seeds: Sequence["Risks"], records: Sequence[Ints]) -> "Risks":
        """Each record's mean, in the order of their numbers."""
        separation, noise = (
            pd.Series(np.concatenate(values)).groupby(np.concatenate(records))
            for values in ([s.separation for s in seeds], [s.noise for s in seeds])
        )
        noises = noise.mean() / noise.size()
        return cls(separation.mean().to_numpy(), noises.to_numpy(), seeds[0].is_two_sided)

    def take(self, rows: Ints) -> "Risks":
        return Risks(self.separation[rows], self.noise[rows], self.is_two_sided)

    @property
    def values(self) -> Floats:
        """Φ(z), from 0.5 to 1: the AUC of an attack on this record, over many trainings."""
        gaps = np.abs(self.separation) if self.is_two_sided else np.maximum(self.separation, 0)
        return np.asarray(special.ndtr(gaps))

    def counts(self) -> list[RiskRow]:
        tails = 1 + self.is_two_sided
        return [
            RiskRow(
                level,
                len(self.noise),
                int((self.values > level).sum()),
                float(tails * special.ndtr(-special.ndtri(level) / np.sqrt(self.noise)).sum()),
            )
            for level in LEVELS
        ]
