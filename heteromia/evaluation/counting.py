"""What a file's numbers can give away, from how many they are.

k independent numbers over N candidates, of whom the share p are members, separate members from the
others by μ² = h / (p (1 − p) (1 − h)), with h = k / N. The AUC is then Φ(μ / √2), and the μ² of
separate parts add. For a group, h is its people's mean leverage if the equations are known. If
they are not, each class is taken to have an equal share of the numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from heteromia.arrays import Floats, Mask
from heteromia.evaluation.concerns import CountedOverLimit
from heteromia.evaluation.groups import LABEL, SITE
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.statistics import ALPHA

_CERTAIN = 100.0
"""A μ² at which the AUC is 1. JSON has no infinity."""


@dataclass(frozen=True)
class CountedGroup:
    by: str | None
    """None for all members together."""
    value: Any
    members: int
    unattacked: float
    """μ² of the counted numbers."""
    attacked: float
    """μ² of the statistics that were attacked, as their leverage has it."""

    @property
    def auc(self) -> float:
        return auc_of(self.unattacked + self.attacked)

    @property
    def auc_high(self) -> float:
        """With the luck of who the members were. It bounds the AUC 95 times in 100."""
        return self.auc - float(special.ndtri(ALPHA) / np.sqrt(12 * self.members))


@dataclass(frozen=True)
class Counted:
    numbers: int
    groups: list[CountedGroup]
    """All members together, and then each class and site that is large enough to name."""
    has_trees: bool
    """Their totals were attacked, and no formula says what they give away."""

    def of_group(self, by: str | None, value: Any) -> CountedGroup | None:
        return next(
            (group for group in self.groups if (group.by, group.value) == (by, value)), None
        )

    def over(
        self, limit: float, measured: Sequence[dict[str, Any]] = ()
    ) -> Iterator[CountedOverLimit]:
        """For the worst group. With `measured` groups, only those count, and what the trees give
        away about each is its AUC there.
        """
        of_trees = {(row["by"], row["value"]): row["auc"] for row in measured}
        aucs = {}
        for group in self.groups:
            auc = of_trees.get((group.by, group.value), None if measured else 0.5)
            if auc is not None:
                attacked = separation_of(auc) if self.has_trees and auc <= limit else 0
                aucs[group] = auc_of(group.unattacked + max(group.attacked, attacked))
        if aucs and aucs[worst := max(aucs, key=aucs.__getitem__)] > limit:
            yield CountedOverLimit(self.numbers, worst.by, worst.value, aucs[worst])


def auc_of(separation: float) -> float:
    return float(special.ndtr(np.sqrt(separation / 2)))


def separation_of(auc: float) -> float:
    """μ²"""
    return min(_CERTAIN, 2 * float(special.ndtri(max(auc, 0.5))) ** 2)


def counted(
    numbers: int, leverages: Floats, is_member: Mask, groupings: pd.DataFrame, has_trees: bool
) -> Counted:
    """The arrays have an entry for each person. With members alone, as many others are assumed."""
    share, growth = (0.5, 2) if is_member.all() else (float(is_member.mean()), 1)
    classes = groupings.loc[is_member, LABEL].nunique()

    def separation(leverage: float) -> float:
        if (h := leverage / growth) >= 1:
            return _CERTAIN
        return min(_CERTAIN, h / (share * (1 - share) * (1 - h)))

    def group(by: str | None, value: Any, is_in: Mask) -> CountedGroup:
        each = numbers / classes / is_in.sum() if by == LABEL else numbers / len(is_in)
        members = int((is_in & is_member).sum())
        return CountedGroup(
            by, value, members, separation(each), separation(leverages[is_in].mean())
        )

    groups = [group(None, None, np.ones(len(is_member), bool))]
    for by, column in groupings.filter([LABEL, SITE]).items():
        groups += [group(by, v, (column == v).to_numpy()) for v in column[is_member].unique()]
    return Counted(numbers, [each for each in groups if each.members >= SMALLEST_GROUP], has_trees)
