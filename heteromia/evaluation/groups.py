"""Leakage within each class, site and named group. An average can hide a few who are exposed.

A person with several rows counts in the rarest of their classes, and in the groups of their first
row. A regressor's lowest and highest outcomes each make a class of 2% of the rows. If that is under
100 people, it is widened until it has 100, but to no more than a fifth of the rows. The outermost
2% then still count: their expected leak must be under the limit.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Ints
from heteromia.evaluation.scores import Samples, Scores
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.statistics import ALPHA

LABEL, SITE = "label", "site"
POOLED = "(small sites, pooled)"
LOWEST, MIDDLE, HIGHEST = "(lowest outcomes)", "(middle outcomes)", "(highest outcomes)"
VERY_LOWEST, VERY_HIGHEST = "(lowest 2% of outcomes)", "(highest 2% of outcomes)"
EVENT, CENSORED = "(had the event)", "(censored)"
_FEW_OUTCOMES = 10
_TAIL_SHARE, _TAIL_PEOPLE, _WIDEST_TAIL = 0.02, 100, 0.2


@dataclass(frozen=True, slots=True)
class GroupRow:
    """Members against non-members of one group. One that is too small to test has only counts."""

    by: str
    value: Any
    members: int
    non_members: int
    """Of several seeds, both are the mean."""
    auc: float = nan
    auc_low: float = nan
    auc_high: float = nan
    tpr_at_1pct_fpr: float = nan
    attack: str | None = None
    """The best on this group."""
    auc_floor: float = nan
    """The interval's lower end, allowing for the number of groups and attacks (Bonferroni)."""


@dataclass(frozen=True)
class Population:
    """Members and non-members, with a column for each way of grouping them."""

    scores: Scores
    groupings: pd.DataFrame
    parts: Ints
    """Each one's site or seed. Membership is compared only within a part."""
    seeds: int = 0
    """0 if the parts are sites."""

    @classmethod
    def of_seeds(cls, seeds: Sequence[Scores], groupings: Sequence[pd.DataFrame]) -> "Population":
        values, sides = np.hstack([s.values for s in seeds]), np.hstack([s.groups for s in seeds])
        parts = np.repeat(np.arange(len(seeds)), [*map(len, groupings)])
        return cls(Scores(seeds[0].attacks, values, sides), pd.concat(groupings), parts, len(seeds))

    def counts(self, rows: Ints) -> tuple[int, int]:
        totals = np.bincount(self.scores.is_member[rows], minlength=2)
        others, members = np.maximum(np.round(totals / (self.seeds or 1)), totals > 0)
        return int(members), int(others)

    def samples(self, rows: Ints) -> Samples | None:
        """None if too few of these rows have the other side in their part."""
        found = Samples.of_sites(self.scores.take(rows), self.parts[rows], smallest=1)
        compared = sum((np.bincount(part.is_member) for part in found.parts), np.zeros(2))
        if compared.min() < SMALLEST_GROUP * (self.seeds or 1):
            return None
        return Samples(found.parts) if self.seeds else found


def outcome_classes(outcomes: pd.Series, people: float) -> pd.Series:
    """What serves a regressor as classes: its values if they are few, or else its two tails.

    A tail holds 2% of the rows. It is widened, up to a fifth, until it has the hundred people that
    a test needs. Equal outcomes stay together.
    """
    if outcomes.nunique() <= _FEW_OUTCOMES:
        return outcomes
    numbers = pd.to_numeric(outcomes).astype(float)
    share = np.clip(_TAIL_PEOPLE / people, _TAIL_SHARE, _WIDEST_TAIL)
    low = numbers.quantile(share, interpolation="lower")
    high = numbers.quantile(1 - share, interpolation="higher")
    # A floor or a cap that many share, such as a cost of 0, must not swallow the other tail.
    is_low = (numbers <= low) & (numbers < numbers.max())
    names = np.select([is_low, numbers >= high], [LOWEST, HIGHEST], MIDDLE)
    return pd.Series(names, outcomes.index)


def with_named(own: pd.DataFrame, named: pd.DataFrame) -> pd.DataFrame:
    """The class and site columns, and then the user's, which must not pass for them."""
    found = own.copy()
    for name, column in named.items():
        if name not in own:
            found[name] = column.array
        elif not np.array_equal(own[name].astype(str), column.astype(str)):
            found[f"{name} (column)"] = column.array
    return found


def group_rows(population: Population, among: int = 1) -> list[GroupRow]:
    """`among` is the number of such populations in which the worst group is looked for."""
    groups = list(each_group(population))
    tests = sum(samples is not None for *_, samples in groups) * len(population.scores.attacks)
    return [
        _row((by, value, *population.counts(rows)), samples, tests * among)
        for by, value, rows, samples in groups
    ]


def group_table(population: Population) -> pd.DataFrame:
    rows = group_rows(population)
    columns = {f.name: [getattr(row, f.name) for row in rows] for f in fields(GroupRow)}
    return pd.DataFrame(columns | {"value": pd.Series(columns["value"], dtype=object)})


def each_group(population: Population) -> Iterator[tuple[str, Any, Ints, Samples | None]]:
    """Its `by` and `value`, its rows, and its samples if it is large enough to test."""
    for by, column in population.groupings.items():
        codes, values = pd.factorize(column, sort=True)
        small = []
        for code, rows in sorted(pd.Series(codes).groupby(codes).indices.items()):
            samples = population.samples(rows)
            yield by, values[code], rows, samples
            if by == SITE and samples is None and all(population.counts(rows)):
                small.append(rows)
        if small:
            yield SITE, POOLED, (rows := np.concatenate(small)), population.samples(rows)


def _row(about: tuple[str, Any, int, int], samples: Samples | None, tests: int) -> GroupRow:
    if samples is None:
        return GroupRow(*about)
    best = max(samples.parts[0].attacks, key=samples.auc)
    tpr, floor = dict(samples.roc(best)).get(0.01, nan), _interval(samples, best, ALPHA / tests)[0]
    return GroupRow(*about, samples.auc(best), *_interval(samples, best, ALPHA), tpr, best, floor)


def _interval(samples: Samples, attack: str, alpha: float) -> tuple[float, float]:
    """A small group can score 1 in every seed, so its records set the least width."""
    both = np.array([samples.interval(attack, alpha), samples.interval_from_records(attack, alpha)])
    return float(both[:, 0].min()), float(both[:, 1].max())


def worst_group(groups: pd.DataFrame) -> "pd.Series[Any] | None":
    """The highest of the groups that are surely exposed, or else of all that were tested.

    A class or site that holds every member is no group.
    """
    tested = groups[~holds_everyone(groups) & groups["auc"].notna()]
    exposed = tested[is_exposed(tested)]
    among = exposed if len(exposed) else tested
    return among.loc[among["auc"].idxmax()] if len(among) else None


def holds_everyone(groups: pd.DataFrame) -> pd.Series:
    """For each row, whether its grouping has all the members in one group."""
    grouping = [groups[name] for name in ("target", "by") if name in groups]
    return groups["members"].ne(0).groupby(grouping).transform("sum") <= 1


def is_exposed(groups: Any) -> Any:
    """Whether the interval, as shown, is above chance after allowing for the search."""
    return np.round(groups["auc_floor"], 2) > 0.5
