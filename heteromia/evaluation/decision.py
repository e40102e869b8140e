"""Pass, fail or undecided: intervals against a limit, for everyone and each class and site."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import Any, Literal

import pandas as pd
from scipy import special

from heteromia.attacks.registry import built_in
from heteromia.evaluation.concerns import (
    Blocker,
    Disqualifier,
    ExpectedOverLimit,
    MeasuredOverLimit,
    RehearsalNearLimit,
    UntestedGroups,
    WeakAttacks,
)
from heteromia.evaluation.counting import Counted
from heteromia.evaluation.evidence import Evidence
from heteromia.evaluation.expected import Expected
from heteromia.evaluation.groups import LABEL, POOLED, SITE
from heteromia.evaluation.verdict import Basis, Outcome, Verdict
from heteromia.runtime.limits import SMALLEST_SITE
from heteromia.statistics import ALPHA

FEWEST_REFERENCES = 4
"""With fewer, a record's signal has no spread to go by."""
REHEARSAL_ERROR = 0.07
"""How far a rehearsal can lie from the model's own AUC: above the worst in benchmarks/drift.py."""
LOOKS = (8, 16, 32)
"""After so many references, an audit may look whether it has failed already."""
_AT_A_LOOK = float(special.ndtri(0.001 / 2) / special.ndtri(ALPHA / 2))
"""Widens a 95% interval to a 99.9% one, so that all the looks together add next to no false FAILs
(Haybittle 1971)."""
_FEW = 0.1
"""The share of members that may be at small sites without non-members."""
_ENDLESS = 1e9
"""The growth for an AUC that is right on the limit. JSON has no infinity."""

GroupFigures = dict[str, Any]
"""A row of `groups`. For all members together, `by` and `value` are None."""
Standing = Literal["over", "under", "unsettled"]


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    limit: float
    about: GroupFigures
    """The group that decides."""
    everyone: GroupFigures
    everyone_is: Standing
    """How all members together stand to the limit."""
    growth: float = nan
    """If an interval holds the limit: about how many times the evidence would settle that."""
    blockers: list[Blocker] = field(default_factory=list)
    basis: Basis | Literal["proof"] = "non-members"

    @property
    def is_over_limit(self) -> bool:
        """It fails by its figures, and not only by a disqualifier."""
        return self.outcome == "fail" and self.about["auc_floor"] > self.limit

    @property
    def bars(self) -> list[str]:
        """The codes of the blockers, but for untested groups."""
        return [each.code for each in self.blockers if not isinstance(each, UntestedGroups)]

    @property
    def disqualifiers(self) -> list[Blocker]:
        return [each for each in self.blockers if isinstance(each, Disqualifier)]

    @property
    def untested(self) -> list[GroupFigures]:
        found = (each for each in self.blockers if isinstance(each, UntestedGroups))
        return [group for blocker in found for group in blocker.groups]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"blockers": [blocker.to_dict() for blocker in self.blockers]}


def weak_attacks(names: Iterable[str], references: int) -> list[WeakAttacks]:
    """Empty if one of ours ran whose references are trained with and without each record."""
    if references < FEWEST_REFERENCES:
        return [WeakAttacks("references")]
    if not any(name in built_in() and "online" in built_in()[name].needs for name in names):
        return [WeakAttacks("attacks")]
    return []


def assess(
    limit: float,
    verdict: Verdict,
    groups: pd.DataFrame,
    blockers: Sequence[Blocker],
    *,
    expected: Expected | None = None,
    set_aside: Evidence | None = None,
    by_file: Evidence | None = None,
    counted: Counted | None = None,
) -> Decision:
    """The one rule, for audits and studies. docs/audit.md states it in words.

    One group that is surely over the limit fails, which needs `auc_floor`. A pass needs all of them
    under it, so their plain intervals serve (an intersection-union test, Berger 1982).
    `set_aside` is the evidence against the non-members, where the verdict rests on a rehearsal.
    `by_file` is that of the attacks on the file alone, for which the expected leak cannot speak.
    `counted` is what the file's numbers can give away, from how many they are.
    """
    rows = _deciding_groups(verdict, groups)
    allowance = REHEARSAL_ERROR if verdict.basis == "rehearsal" else 0.0

    def standing(row: GroupFigures) -> Standing:
        if row["auc_floor"] > limit and row["auc"] - allowance > limit:
            return "over"
        # Answers come from the file, so its count bounds them too, where a rehearsal may be off.
        is_counted_under = not set_aside and _counted_high(row, limit, counted) <= limit
        if row["auc_high"] <= limit and (row["auc"] + allowance <= limit or is_counted_under):
            return "under"
        return "unsettled"

    blockers = [*blockers, *untested_groups(groups)]
    highest = max(rows, key=lambda row: row["auc_high"])
    decision = Decision(
        "undecided", limit, highest, rows[0], standing(rows[0]), nan, blockers, verdict.basis
    )
    if over := [row for row in rows if standing(row) == "over"]:
        return replace(decision, outcome="fail", about=max(over, key=lambda row: row["auc"]))

    if any(isinstance(each, Disqualifier) for each in blockers):
        return replace(decision, outcome="fail")

    blockers = [*blockers, *_other_evidence_over(limit, expected, set_aside)]
    blockers += counted.over(limit, rows) if counted else ()
    unsettled = [row for row in rows if standing(row) == "unsettled"]
    if allowance and any(abs(row["auc"] - limit) <= allowance for row in unsettled):
        nearest = max(unsettled, key=lambda row: row["auc"])
        return replace(decision, about=nearest, blockers=[*blockers, RehearsalNearLimit()])

    if not unsettled:
        return replace(decision, outcome="undecided" if blockers else "pass", blockers=blockers)

    of_file = _deciding_groups(by_file.verdict, by_file.groups) if by_file else []
    is_file_under = all(
        standing(row) == "under" or _counted_high(row, limit, counted) <= limit for row in of_file
    )
    stand_in = expected if is_file_under and verdict.basis != "rehearsal" else None
    still_open = [row for row in unsettled if not _expected_high(row, limit, stand_in) <= limit]
    if not (still_open or blockers):
        nearest = max(unsettled, key=lambda row: _expected_high(row, limit, stand_in))
        return replace(decision, outcome="pass", about=nearest, basis="expected")
    about = _to_wait_for(still_open or unsettled, limit)
    return replace(decision, about=about, growth=_growth(about, limit), blockers=blockers)


def standing_at_a_look(limit: float, evidence: Evidence) -> Standing:
    """It is "over" if a FAIL is certain, and "under" if no AUC at all is over the limit."""
    rows = _deciding_groups(evidence.verdict, evidence.groups)
    if any(row["auc"] - _AT_A_LOOK * (row["auc"] - row["auc_floor"]) > limit for row in rows):
        return "over"
    return "unsettled" if any(row["auc"] > limit for row in rows) else "under"


def _deciding_groups(verdict: Verdict, groups: pd.DataFrame) -> list[GroupFigures]:
    """All members together, and then each class and site that was tested."""
    everyone = {"by": None, "value": None, "auc": verdict.auc}
    everyone |= {"auc_high": verdict.auc_high, "auc_floor": verdict.auc_low}
    counted = _classes_and_sites(groups)
    return [everyone, *counted[counted["auc"].notna()].to_dict("records")]


def _classes_and_sites(groups: pd.DataFrame) -> pd.DataFrame:
    return groups[groups["by"].isin([LABEL, SITE]) & (groups["members"] > 0)]


def untested_groups(every_group: pd.DataFrame) -> list[UntestedGroups]:
    """A small site is tested in the pool, but nothing there speaks for one with no non-members."""
    groups = _classes_and_sites(every_group)
    sites = groups[(groups["by"] == SITE) & (groups["value"] != POOLED)]
    is_alone = groups["non_members"] == 0
    if sites.loc[sites["non_members"] == 0, "members"].sum() <= _FEW * sites["members"].sum():
        is_alone &= groups["members"] >= SMALLEST_SITE
    is_uncovered = (groups["by"] == LABEL) | (groups["value"] == POOLED) | is_alone
    found = groups.loc[groups["auc"].isna() & is_uncovered]
    named = found[["by", "value", "members", "non_members"]].to_dict("records")
    return [UntestedGroups(named)] if named else []


def _other_evidence_over(
    limit: float, expected: Expected | None, set_aside: Evidence | None
) -> Iterator[Blocker]:
    """Neither is sure to be this model's own leak, so neither fails it."""
    if expected and (worst := max(expected.groups, key=lambda group: group.auc)).auc > limit:
        yield ExpectedOverLimit(worst.by, worst.value, worst.auc)
    measured = _deciding_groups(set_aside.verdict, set_aside.groups) if set_aside else []
    if set_aside and pd.isna(set_aside.verdict.auc_low):  # no site has both sides
        pooled = set_aside.table.loc[set_aside.table["auc"].idxmax()]
        measured[0] |= {"auc_floor": pooled["auc_low"]}
    if over := [row for row in measured if row["auc_floor"] > limit]:
        row = max(over, key=lambda each: each["auc"])
        yield MeasuredOverLimit(row["by"], row["value"], row["auc"])


def _expected_high(row: GroupFigures, limit: float, expected: Expected | None) -> float:
    """The upper end of the group's expected leak, where that may replace its measured one."""
    group = expected.of_group(row["by"], row["value"]) if expected else None
    return group.auc_high if group and group.can_stand_in and row["auc"] <= limit else inf


def _counted_high(row: GroupFigures, limit: float, counted: Counted | None) -> float:
    """The same for an attack on statistics alone, whose AUC their leverage foretells."""
    group = counted.of_group(row["by"], row["value"]) if counted and not counted.has_trees else None
    return group.auc_high if group and row["auc"] <= limit else inf


def _to_wait_for(unsettled: list[GroupFigures], limit: float) -> GroupFigures:
    """To fail, the quickest group is enough. To pass, the slowest must be waited for."""
    if above := [row for row in unsettled if row["auc"] > limit]:
        return min(above, key=lambda row: _growth(row, limit))
    return max(unsettled, key=lambda row: _growth(row, limit))


def _growth(row: GroupFigures, limit: float) -> float:
    """An interval narrows as 1 / √n."""
    if row["auc"] == limit:
        return _ENDLESS
    end = row["auc_floor"] if row["auc"] > limit else row["auc_high"]
    return float(((end - row["auc"]) / (limit - row["auc"])) ** 2)
