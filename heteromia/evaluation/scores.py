"""Attacks' scores beside the truth. Only from here on is a score held against membership."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.arrays import Floats, Ints, Mask
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.splits.partition import Group


@dataclass(frozen=True)
class Scores:
    attacks: tuple[str, ...]
    values: Floats
    """(attacks, rows); higher means member."""
    groups: Ints
    """(rows,) each row's `Group`."""

    @classmethod
    def of(cls, by_attack: Mapping[str, Floats], groups: Ints) -> Self:
        return cls(tuple(by_attack), np.array(list(by_attack.values())), groups)

    def __getitem__(self, attack: str) -> Floats:
        return np.asarray(self.values[self.attacks.index(attack)])

    @property
    def is_member(self) -> Mask:
        return np.asarray(self.groups == Group.MEMBER)

    def take(self, rows: Ints | Mask) -> "Scores":
        return Scores(self.attacks, self.values[:, rows], self.groups[rows])

    def sides(self, attack: str) -> tuple[Floats, Floats]:
        """The scores of the members, and of the non-members from their own site."""
        return self[attack][self.is_member], self[attack][self.groups == Group.HELD_OUT]

    def auc_site(self, attack: str) -> float:
        """Both sides are non-members, so any distance from 0.5 is site recognition."""
        near, far = (self[attack][self.groups == g] for g in (Group.HELD_OUT, Group.THIRD_PARTY))
        return statistics.auc(near, far)

    def exposure(self, attack: str) -> Floats:
        """(members,) the share of their site's non-members that score lower."""
        return statistics.placements(*self.sides(attack))


@dataclass(frozen=True)
class Samples:
    """Members and non-members that are exchangeable within each part: a seed's, or a site's."""

    parts: Sequence[Scores]
    weights: Floats | None = None
    """For sites. Seeds count equally."""

    @classmethod
    def of_seeds(cls, seeds: Sequence[Scores]) -> Self:
        return cls([each.take(each.groups <= Group.HELD_OUT) for each in seeds])

    @classmethod
    def of_sites(cls, scores: Scores, sites: Ints) -> Self:
        """The sites with enough of both sides, weighted by mn / (m + n + 1) (van Elteren 1960)."""
        every = map(scores.take, pd.Series(sites).groupby(sites).indices.values())
        counted = ((part, np.bincount(part.is_member, minlength=2)) for part in every)
        kept = [(part, sizes) for part, sizes in counted if sizes.min() >= SMALLEST_GROUP]
        weights = np.array([sizes.prod() / (sizes.sum() + 1) for _, sizes in kept])
        return cls([part for part, _ in kept], weights / weights.sum())

    def auc(self, attack: str) -> float:
        return float(np.average(self._aucs(attack), weights=self.weights)) if self.parts else np.nan

    def margin(self, attack: str) -> float:
        """Half of the AUC's 95% interval: Student's over seeds, or DeLong's summed over sites."""
        if self.weights is None:
            return statistics.mean_margin(self._aucs(attack))
        margins = [statistics.auc_margin(*part.sides(attack)) for part in self.parts]
        return float(np.linalg.norm(self.weights * margins))

    def roc(self, attack: str) -> list[tuple[float, float]]:
        """The mean (FPR, TPR) curve, at the FPRs for which there are enough non-members."""
        curves = [statistics.roc(*part.sides(attack)) for part in self.parts]
        points = zip(statistics.ROC_FPRS, np.average(curves, 0, self.weights), strict=True)
        return [(fpr, tpr) for fpr, tpr in points if not np.isnan(tpr)]

    def _aucs(self, attack: str) -> Floats:
        return np.array([statistics.auc(*part.sides(attack)) for part in self.parts])
