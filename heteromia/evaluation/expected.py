"""The expected leak: what the references themselves give away, each attacked with the others.

A reference is a model of the target's recipe whose members are known. If the lists are right and
the recipe is whole, the target is one more such model. So the references show whether its figures
are plausible, and they say where its own leak lies when the non-members are too few to.

- Which references the attack may use. The attacked reference is left out. For each record, so is
  one more reference in which that record had the opposite membership. Every record then loses one
  model that trained on it and one that did not. If only the attacked reference were left out, the
  counts would reveal its members; with eight references that moved the AUC by up to 0.1.
- Which attacks run. All the audit's attacks, except `shadow`, which is slow and weak; the user's
  own, which may be slow; and the attacks on the model's file.
- The spread says how far one model's AUC may lie from the mean. It is the variance of the attacked
  references' AUCs, pooled with the variance that the numbers of members and non-members imply; the
  latter has the weight of eight references. The result is rescaled to the audit's numbers of
  members and non-members.
- The two checks ask whether the target leaks much less, or much more, than its references. The
  target is attacked once more, with as many references as each attacked reference had. Its AUC over
  all members is then compared with Student's prediction interval. "Much less" is tested under the
  attack that does best on the references. "Much more" is tested under every attack, with
  Bonferroni's correction for their number.
- The upper bound on the target's AUC uses only a part of the spread. It keeps the part that is due
  to which members were drawn, since the target was trained on one such draw. It drops the part that
  is due to which non-members were drawn.
- If the target trained on another share of the rows. References train on 25% to 75% of the rows
  given, so the target's share s may differ from theirs. The leak may then be the same, scale as
  1 / s, or scale as 1 / √(s(1 − s)). The checks and the bound allow for whichever is furthest off.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from heteromia import statistics
from heteromia.arrays import Floats, Ints, Mask
from heteromia.evaluation.concerns import Concern, ExcessLeak, WrongLists
from heteromia.evaluation.groups import LABEL, SITE, Population, each_group
from heteromia.evaluation.scores import Samples, Scores
from heteromia.models.observed import References
from heteromia.runtime.limits import SMALLEST_GROUP

FEWEST_TARGETS = 16
_SCORED_ROWS = 64_000
"""Over all the targets, for a decision. On a small table each says less, and costs less."""
FEWEST_NON_MEMBERS = 100
"""With fewer, a target could be quite unlike its references and still seem to agree with them."""
_FALSE_ALARMS = 0.02
"""Of each of the two checks: that the target leaks less than its references, and more."""
_DISAGREES = 0.005
"""A group's figure disagrees with the references' if it is this far into either tail."""
_MORE_ROWS = 1.035
"""What rounding the share to a whole number of 64 references can add to their rows."""
_PRIOR_TARGETS = 8
"""The spread that the sizes of the two sides imply counts as this many references."""


@dataclass(frozen=True)
class ExpectedGroup:
    by: str | None
    """None for all members together."""
    value: Any
    auc: float
    """The references' mean, under the attack that does best on them."""
    auc_low: float
    auc_high: float
    """Each bounds the target's own AUC 95 times in 100, if it is one more model of the recipe."""
    can_stand_in: bool
    """For the group's measured interval."""


@dataclass(frozen=True)
class Expected:
    auc: float
    auc_low: float
    auc_high: float
    groups: list[ExpectedGroup]
    """All members together, and then each class and site that was tested, and any narrow tails."""

    def of_group(self, by: str | None, value: Any) -> ExpectedGroup | None:
        return next((each for each in self.groups if (each.by, each.value) == (by, value)), None)


def targets_among(trained_on: Mask, is_deciding: bool = True) -> list[int]:
    """The references to attack. None if a record is in, or out of, only one of them.

    Complementary pairs lie side by side and leak alike, so every second model comes first.
    """
    if min(trained_on.sum(axis=0).min(), (~trained_on).sum(axis=0).min()) < 2:
        return []
    in_order = sorted(range(len(trained_on)), key=lambda number: number % 2)
    affordable = _SCORED_ROWS // trained_on.shape[1] if is_deciding else 0
    return in_order[: max(FEWEST_TARGETS, affordable)]


def leaving_out(references: References, target: int, rng: np.random.Generator) -> References:
    """The references that may attack one of their number: all but it, and but one more.

    For each record, that one is a model that had it on the other side. Otherwise the target's
    members would have one model fewer inside than its non-members, and attacks would feel that.
    Where the references come in complementary pairs, it is simply the target's complement.
    """
    is_opposite = references.trained_on != references.trained_on[target]
    spare = int(is_opposite.sum(axis=1).argmax())
    kept = np.delete(np.arange(len(is_opposite)), [target, spare])
    outputs, trained_on = references.log_probabilities[kept], references.trained_on[kept]
    # Where the spare model is not opposite, its answer takes the place of one that is.
    rows = np.flatnonzero(~is_opposite[spare])
    draws = rng.random((len(is_opposite), len(rows)))
    draws[~is_opposite[:, rows]] = 0
    replaced = np.searchsorted(kept, draws.argmax(axis=0))
    outputs[replaced, rows] = references.log_probabilities[spare, rows]
    trained_on[replaced, rows] = references.trained_on[spare, rows]
    return References(outputs, trained_on)


def expected_leak(
    draws: Sequence[Scores],
    groupings: pd.DataFrame,
    sites: Ints,
    target: Scores | None,
    tails: Mapping[str, Mask] | None = None,
    has_other_attacks: bool = False,
) -> tuple[Expected, list[Concern]]:
    """From the scores of the same people under each reference, and under the target.

    Without the target's there is nothing to check, and nothing to stand in for. `tails` are
    groups too small to measure on one model, which many references can still speak for. They cannot
    speak for a user's own attack, which does not run on them.
    """
    given = target or draws[0]
    compared = {
        (by, value): _Comparison.of(draws, given, rows, sites)
        for by, value, rows in _tested_groups(given, groupings, sites)
    }
    everyone = compared[None, None]
    may_stand_in = (
        target is not None
        and not has_other_attacks
        and len(draws) >= FEWEST_TARGETS
        and everyone.reference_share <= _MORE_ROWS * everyone.target_share
        and everyone.non_members >= FEWEST_NON_MEMBERS
    )
    groups = [
        ExpectedGroup(*name, *each.expectation(), may_stand_in and each.agrees())
        for name, each in compared.items()
    ]
    groups += [_of_tail(name, draws, is_in) for name, is_in in (tails or {}).items()]
    expected = Expected(groups[0].auc, groups[0].auc_low, groups[0].auc_high, groups)
    return expected, [*_mismatches(everyone)] if target else []


def _of_tail(name: str, draws: Sequence[Scores], is_in: Mask) -> ExpectedGroup:
    parts = [each.take(is_in) for each in draws]
    samples = Samples([part for part in parts if 0 < part.is_member.mean() < 1])
    return ExpectedGroup(LABEL, name, max(map(samples.auc, draws[0].attacks)), nan, nan, False)


def _tested_groups(
    given: Scores, groupings: pd.DataFrame, sites: Ints
) -> Iterator[tuple[str | None, Any, Ints]]:
    """With the rows of each that its measured figure compares."""

    def with_both_sides(rows: Ints, fewest: int) -> Ints:
        is_member = pd.Series(given.is_member[rows])
        sides = (side.groupby(sites[rows]).transform("sum") for side in (is_member, ~is_member))
        return np.asarray(rows[np.minimum(*sides) >= fewest])

    everyone = np.arange(len(sites))
    yield None, None, with_both_sides(everyone, SMALLEST_GROUP) if sites.any() else everyone
    deciding = Population(given, groupings.filter([LABEL, SITE]), sites)
    for by, value, rows, samples in each_group(deciding):
        if samples is not None:
            yield by, value, with_both_sides(rows, 1)


def _mismatches(everyone: "_Comparison") -> Iterator[Concern]:
    best, measured, expected = everyone.best_attack, everyone.target, everyone.draws.mean(axis=0)
    lowest, _ = everyone.plausible(everyone.draws[:, best], _FALSE_ALARMS)
    if measured[best] < lowest:
        # Swapped lists mirror the leak around chance, where other wrong lists only erase it.
        look_swapped = measured[best] < 0.5 - (expected[best] - 0.5) / 2
        yield WrongLists(float(measured[best]), float(expected[best]), bool(look_swapped))
        return
    # References inherit a step that was fitted outside, so their best attack may not show it.
    for attack, aucs in enumerate(everyone.draws.T):
        _, highest = everyone.plausible(aucs, _FALSE_ALARMS / len(measured))
        if measured[attack] > highest:
            yield ExcessLeak(float(measured[attack]), float(expected[attack]))
            return


@dataclass(frozen=True)
class _Comparison:
    """One group's AUCs under the references, beside those under the target."""

    draws: Floats
    """(references, attacks)"""
    target: Floats
    """(attacks,)"""
    draws_variance: float
    target_variance: float
    """Of an AUC of chance, for the sizes of the two sides."""
    reference_share: float
    target_share: float
    """Of the group's people, those that were trained on."""
    non_members: int

    @classmethod
    def of(cls, draws: Sequence[Scores], target: Scores, rows: Ints, sites: Ints) -> "_Comparison":
        own, *theirs = (
            Samples.of_sites(each.take(rows), sites[rows], smallest=1) for each in (target, *draws)
        )
        theirs = [each for each in theirs if each.parts]
        return cls(
            np.array([[*map(each.auc, target.attacks)] for each in theirs]),
            np.array([*map(own.auc, target.attacks)]),
            float(np.mean([each.chance_variance() for each in theirs])),
            own.chance_variance(),
            float(np.mean([each.is_member[rows] for each in draws])),
            float(target.is_member[rows].mean()),
            int((~target.is_member[rows]).sum()),
        )

    @property
    def best_attack(self) -> int:
        return int(self.draws.mean(axis=0).argmax())

    def expectation(self) -> tuple[float, float, float]:
        """The mean, and the bounds on the target's AUC against unlimited non-members.

        Of a measured AUC's variance, the members cause a part equal to the non-members' share.
        That part stays, since it is the luck of who this very model was trained on.
        """
        aucs = self.draws[:, self.best_attack]
        low, high = self.plausible(aucs, statistics.ALPHA, 1 - self.target_share)
        return float(aucs.mean()), max(low, 0.0), min(high, 1.0)

    def agrees(self) -> bool:
        low, high = self.plausible(self.draws.max(axis=1), _DISAGREES)
        return bool(low <= self.target.max() <= high)

    def plausible(self, aucs: Floats, tail: float, noise: float = 1.0) -> tuple[float, float]:
        """Student's prediction interval for the target's AUC, from the references' `aucs`.

        `noise` is the part of the target's sampling variance that counts.
        """
        count, mean = len(aucs), float(aucs.mean())
        # An AUC near 1 varies less than one of chance, though never not at all.
        implied = self.draws_variance * max(4 * mean * (1 - mean), 0.1)
        freedom = count - 1 + _PRIOR_TARGETS
        variance = (np.square(aucs - mean).sum() + _PRIOR_TARGETS * implied) / freedom
        variance *= noise * self.target_variance / self.draws_variance + 1 / count
        margin = float(statistics.t_above(tail, freedom) * np.sqrt(variance))
        centres = special.ndtr(special.ndtri(mean) * self._stretches())
        return float(centres.min()) - margin, float(centres.max()) + margin

    def _stretches(self) -> Floats:
        """How the leak may change from the references' share of the rows to the target's.

        A model that memorises leaks the same. Overfitting goes as 1 / rows. And a record's
        influence stands out from the others' as 1 / √(share · (1 − share)).
        """
        theirs, own = self.reference_share, self.target_share
        return np.array([1, theirs / own, np.sqrt(theirs * (1 - theirs) / (own * (1 - own)))])
