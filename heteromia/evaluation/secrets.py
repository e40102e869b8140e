"""How far a model gives away a secret column, beyond what is known without it, against a limit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from heteromia import statistics
from heteromia.arrays import Floats, Mask
from heteromia.datasets.groupings import MISSING
from heteromia.evaluation.concerns import Blocker, SecretNearLimit, SecretOverLimit, UntestedSecret
from heteromia.runtime.limits import SMALLEST_GROUP

KNOWN = 0.98
"""A base above this means that the secret is known without the model."""


@dataclass(frozen=True)
class SecretRow:
    """Those who have one value against the rest. One that is too rare has only its `members`."""

    column: str = ""
    value: Any = None
    observer: str = ""
    auc_members: float = nan
    auc_members_low: float = nan
    auc_members_high: float = nan
    auc_non_members: float = nan
    auc_no_model: float = nan
    members: int = 0
    found: float = nan
    found_no_model: float = nan
    """The share of those members who are found by naming as many as there are."""
    gains: tuple[tuple[float, float], ...] = ()
    """Against the guess, and against the non-members: each gain and its standard error."""

    @property
    def base(self) -> float:
        return float(np.fmax(self.auc_no_model, self.auc_non_members))

    @property
    def is_tested(self) -> bool:
        return not np.isnan(self.auc_members)

    @property
    def counts(self) -> bool:
        return self.base <= KNOWN

    @property
    def gain(self) -> float:
        """(members − base) / (1 − base). The higher base gives the lower gain."""
        return min(gain for gain, _ in self.gains) if self.counts else nan

    def gain_bound(self, tail: float) -> float:
        """What the gain exceeds with this chance."""
        reach = float(statistics.t_above(tail, self.members - 1))
        return min(gain + reach * error for gain, error in self.gains)


def measured(told: Floats, guessed: Floats, has_it: Mask, is_member: Mask) -> SecretRow:
    """From each person's score with the model and without it."""

    def sides(scores: Floats, among: Mask) -> tuple[Floats, Floats]:
        return scores[among & has_it], scores[among & ~has_it]

    own, guess, others = sides(told, is_member), sides(guessed, is_member), sides(told, ~is_member)
    if min(map(len, own)) < SMALLEST_GROUP:
        return SecretRow(members=len(own[0]))
    if statistics.auc(*guess) < 0.5:  # then tossing a coin is the better guess
        guess = sides(np.zeros_like(guessed), is_member)
    auc, no_model = statistics.auc(*own), statistics.auc(*guess)
    # 1 − gain = (1 − auc) / (1 − base). Its variance follows by the delta method.
    kept = (1 - auc) / (room := max(1 - no_model, 1e-9))
    gains, non_members = [(1 - kept, np.sqrt(_paired_variance(own, guess, kept)) / room)], nan
    if min(map(len, others)) >= SMALLEST_GROUP:
        non_members = statistics.auc(*others)
        kept = (1 - auc) / (room := max(1 - non_members, 1e-9))
        variance = statistics.auc_variance(*own) + kept**2 * statistics.auc_variance(*others)
        gains.append((1 - kept, np.sqrt(variance) / room))
    aucs = auc, *statistics.auc_interval(*own), non_members, no_model
    return SecretRow("", None, "", *aucs, len(own[0]), _found(*own), _found(*guess), tuple(gains))


def _paired_variance(
    own: tuple[Floats, Floats], guess: tuple[Floats, Floats], factor: float
) -> float:
    """Of one AUC less a multiple of another, on the same people (DeLong et al. 1988)."""
    changes = (
        statistics.placements(own[side], own[1 - side])
        - factor * statistics.placements(guess[side], guess[1 - side])
        for side in (0, 1)
    )
    return float(sum(each.var(ddof=1) / len(each) for each in changes))


def _found(having: Floats, rest: Floats) -> float:
    """Those at the cut share the places that are left."""
    everyone = np.append(having, rest)
    cut = np.sort(everyone)[-len(having)]
    left = (len(having) - (everyone > cut).sum()) / (everyone == cut).sum()
    return float(np.mean((having > cut) + left * (having == cut)))


def allowed_gain(limit: float) -> float:
    """The same share of the way to certainty as the limit is from chance."""
    return 2 * (limit - 0.5)


def _gravity(row: SecretRow) -> tuple[bool, float, int]:
    """An empty cell counts, but it heads a finding only if no real value is given away."""
    return row.value != MISSING, round(row.gain, 6), -row.members


def against(rows: Sequence[SecretRow], limit: float) -> Iterator[Blocker]:
    """The worst row of each column, if that is not clearly under the limit.

    As for groups, failing allows for the number of tests, and passing needs all of them.
    """
    counted, allowed, tail = (
        [r for r in rows if r.counts],
        allowed_gain(limit),
        statistics.ALPHA / 2,
    )
    for column in dict.fromkeys(row.column for row in rows):
        if not any(row.is_tested for row in rows if row.column == column):
            yield UntestedSecret(column)
        own = [row for row in counted if row.column == column]
        over = [row for row in own if row.gain_bound(1 - tail / len(counted)) > allowed]
        near = [row for row in own if row.gain_bound(tail) > allowed]
        if over or near:
            worst = max(over or near, key=_gravity)
            kind = SecretOverLimit if over else SecretNearLimit
            yield kind(column, worst.value, worst.observer, worst.gain, allowed)
