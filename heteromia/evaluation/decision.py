"""Pass, fail or undecided: an interval against a limit, for everyone and each class and site."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from heteromia.attacks.registry import built_in
from heteromia.evaluation.groups import LABEL, POOLED, SITE
from heteromia.evaluation.verdict import Outcome, Verdict
from heteromia.runtime.limits import SMALLEST_SITE

_FEW = 0.1
"""The share of members that may be at small sites without non-members."""
FEWEST_REFERENCES = 4
"""With fewer, a record's signal has no spread to go by."""
WEAK = "only weak attacks ran"
"""A bar to passing. Each is a clause that can follow "because"."""


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    limit: float
    about: dict[str, Any]
    """The group that decides, as a row of `groups`. Its `by` is None for all members together."""
    growth: float = nan
    """If its interval holds the limit: about how many times the evidence would settle that."""
    bars: Sequence[str] = ()
    """What rules out a pass, whatever the numbers."""
    untested: list[dict[str, Any]] = field(default_factory=list)
    """Classes and sites whose members no test covers. They rule it out too."""


def has_strong_attack(names: Iterable[str], references: int) -> bool:
    """One of ours whose references are trained with and without each record."""
    is_online = (name in built_in() and "online" in built_in()[name].needs for name in names)
    return references >= FEWEST_REFERENCES and any(is_online)


def decide(limit: float, verdict: Verdict, groups: pd.DataFrame, bars: Sequence[str]) -> Decision:
    """One group that is surely over the limit fails, which needs `auc_floor`. A pass needs all of
    them under it, so their plain intervals serve (an intersection-union test, Berger 1982).
    """
    counted = groups[groups["by"].isin([LABEL, SITE]) & (groups["members"] > 0)]
    everyone = {"by": None, "value": None, "auc": verdict.auc, "auc_high": verdict.auc_high}
    rows: list[dict[str, Any]] = [everyone | {"auc_floor": verdict.auc_low}]
    rows += counted[counted["auc"].notna()].to_dict("records")
    if over := [row for row in rows if row["auc_floor"] > limit]:
        return Decision("fail", limit, max(over, key=lambda row: row["auc"]))
    untested = _untested(counted)
    if not (unsettled := [row for row in rows if not row["auc_high"] <= limit]):
        highest = max(rows, key=lambda row: row["auc_high"])
        outcome: Outcome = "undecided" if bars or untested else "pass"
        return Decision(outcome, limit, highest, nan, bars, untested)
    # To fail, the quickest group is enough. To pass, the slowest must be waited for.
    if above := [row for row in unsettled if row["auc"] > limit]:
        about = min(above, key=lambda row: _growth(row, limit))
    else:
        about = max(unsettled, key=lambda row: _growth(row, limit))
    return Decision("undecided", limit, about, _growth(about, limit), bars, untested)


def _untested(groups: pd.DataFrame) -> list[dict[str, Any]]:
    """A small site is tested in the pool, but nothing there speaks for one with no non-members."""
    sites = groups[(groups["by"] == SITE) & (groups["value"] != POOLED)]
    is_alone = groups["non_members"] == 0
    if sites.loc[sites["non_members"] == 0, "members"].sum() <= _FEW * sites["members"].sum():
        is_alone &= groups["members"] >= SMALLEST_SITE
    is_uncovered = (groups["by"] == LABEL) | (groups["value"] == POOLED) | is_alone
    return list(groups[groups["auc"].isna() & is_uncovered].to_dict("records"))


def _growth(row: dict[str, Any], limit: float) -> float:
    """An interval narrows as 1 / √n."""
    end = row["auc_floor"] if row["auc"] > limit else row["auc_high"]
    return (
        float(((end - row["auc"]) / (limit - row["auc"])) ** 2) if row["auc"] != limit else np.inf
    )
