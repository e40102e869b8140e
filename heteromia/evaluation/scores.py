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
    def of_sites(cls, scores: Scores, sites: Ints, smallest: int = SMALLEST_GROUP) -> Self:
        """The sites with enough of both sides, weighted by mn / (m + n + 1) (van Elteren 1960)."""
        every = map(scores.take, pd.Series(sites).groupby(sites).indices.values())
        counted = ((part, np.bincount(part.is_member, minlength=2)) for part in every)
        kept = [(part, sizes) for part, sizes in counted if sizes.min() >= smallest]
        weights = np.array([sizes.prod() / (sizes.sum() + 1) for _, sizes in kept])
        return cls([part for part, _ in kept], weights / weights.sum())

    def auc(self, attack: str) -> float:
        return float(np.average(self._aucs(attack), weights=self.weights)) if self.parts else np.nan

    def interval(self, attack: str, alpha: float = statistics.ALPHA) -> tuple[float, float]:
        """Of the AUC: Student's over seeds, or else from the records."""
        if self.weights is not None:
            return self.interval_from_records(attack, alpha)
        auc, margin = self.auc(attack), statistics.mean_margin(self._aucs(attack), alpha)
        return float(np.maximum(auc - margin, 0)), float(np.minimum(auc + margin, 1))

    def interval_from_records(self, attack: str, alpha: float) -> tuple[float, float]:
        """Each part is taken as a sample of its own."""
        equal = np.full(len(self.parts), 1 / len(self.parts))
        squares = np.square(equal if self.weights is None else self.weights)
        sides = [part.sides(attack) for part in self.parts]
        variance = squares @ [statistics.auc_variance(*each) for each in sides]
        fewer = 1 / (squares @ [1 / min(map(len, each)) for each in sides])
        return statistics.score_interval(self.auc(attack), float(variance), float(fewer), alpha)

    def chance_variance(self) -> float:
        """Of the sites' weighted AUC, for scores that say nothing about membership."""
        sizes = np.array([np.bincount(part.is_member) for part in self.parts])
        variances = (sizes.sum(axis=1) + 1) / (12 * sizes.prod(axis=1))
        return float(np.square(np.asarray(self.weights)) @ variances)

    def roc(self, attack: str) -> list[tuple[float, float]]:
        """(FPR, TPR), at the FPRs for which there are enough non-members.

        Seeds' curves are averaged. Sites share a threshold, and their non-members are weighted to
        the members' mix of sites, so that recognising a site gains nothing.
        """
        sides = [part.sides(attack) for part in self.parts]
        if self.weights is None:
            curve = np.mean([statistics.roc(*each) for each in sides], axis=0)
        else:
            weights = [np.full(len(others), len(own) / len(others)) for own, others in sides]
            curve = statistics.roc(*map(np.concatenate, (*zip(*sides, strict=True), weights)))
        points = zip(statistics.ROC_FPRS, curve, strict=True)
        return [(fpr, tpr) for fpr, tpr in points if not np.isnan(tpr)]

    def _aucs(self, attack: str) -> Floats:
        return np.array([statistics.auc(*part.sides(attack)) for part in self.parts])
