"""A run's stored verdicts and decisions, read back. Nothing is decided here."""

from dataclasses import dataclass
from itertools import product
from math import nan
from typing import Any

import pandas as pd

from heteromia.evaluation import concerns
from heteromia.evaluation.decision import Decision
from heteromia.evaluation.verdict import Verdict
from heteromia.models.recipe import Model

_WORST_FIRST = ("fail", "undecided", "pass")
_BLOCKERS_OF_STUDIES: dict[str, type[concerns.Blocker]] = {
    kind.code: kind
    for kind in (
        concerns.WeakAttacks,
        concerns.RepeatedPerson,
        concerns.MissingResults,
        concerns.UntestedGroups,
        concerns.UnreadTrees,
        concerns.PartialTotals,
        concerns.UnattackedFile,
    )
}


@dataclass(frozen=True)
class Decided:
    scenario: dict[str, Any]
    """Its row of `verdicts`."""
    decision: Decision


def decision_from(stored: dict[str, Any]) -> Decision:
    """The reverse of `Decision.to_dict`, after JSON has made null of NaN."""

    def with_nan(figures: dict[str, Any]) -> dict[str, Any]:
        gaps = (name for name in ("auc", "auc_high", "auc_floor") if figures[name] is None)
        return figures | dict.fromkeys(gaps, nan)

    def blocker(code: str, **fields: Any) -> concerns.Blocker:
        return _BLOCKERS_OF_STUDIES[code](**fields)

    typed = {
        "about": with_nan(stored["about"]),
        "everyone": with_nan(stored["everyone"]),
        "growth": nan if stored["growth"] is None else stored["growth"],
        "blockers": [blocker(**each) for each in stored["blockers"]],
    }
    return Decision(**stored | typed)


def stored_verdict(row: Any) -> Verdict:
    low, high = row["auc_membership_low"], row["auc_membership_high"]
    found = row["attack"], row["auc_membership"], (high - low) / 2, low, high
    return Verdict(bool(row["leaks"]), row["p_value"], *found)


def clients_of(manifest: dict[str, Any], scenario: Any) -> int:
    """The attacker's sites are one client, except in a consortium."""
    others = scenario["attacker" if manifest["study"].get("each_target") else "other_clients"]
    count = others.count(" + ") + 1 if isinstance(others, str) else 0
    return count + (1 if manifest["study"].get("each_target") else 2)


def unchecked(manifest: dict[str, Any], verdicts: pd.DataFrame) -> list[tuple[str, str]]:
    """The study's (dataset, model) pairs that have no verdict, or in a consortium lack a site's."""
    if manifest["study"].get("each_target") and len(verdicts):
        attacked = verdicts.groupby(["dataset", "model"])["target"].transform("nunique")
        verdicts = verdicts[attacked >= [clients_of(manifest, r) for _, r in verdicts.iterrows()]]
    checked = set(zip(verdicts["dataset"], verdicts["model"], strict=True))
    models = [Model.parse(model).label for model in manifest["study"]["models"]]
    return [pair for pair in product(manifest["datasets"], models) if pair not in checked]


def deciding(decisions: list[Decided]) -> Decided:
    """The one with the worst outcome, and of those the highest AUC."""
    return min(
        decisions,
        key=lambda each: (_WORST_FIRST.index(each.decision.outcome), -each.decision.about["auc"]),
    )
