"""A run's stored verdicts and decisions, read back. Nothing is decided here."""

from dataclasses import dataclass
from itertools import product
from math import nan
from typing import Any

import pandas as pd

from heteromia.evaluation import concerns
from heteromia.evaluation.counting import Counted, CountedGroup
from heteromia.evaluation.decision import Decision
from heteromia.evaluation.verdict import Verdict
from heteromia.models.recipe import Model
from heteromia.store.tables import SCENARIO

_WORST_FIRST = ("fail", "undecided", "pass")
_BLOCKERS_OF_STUDIES: dict[str, type[concerns.Blocker]] = {
    kind.code: kind
    for kind in (
        concerns.WeakAttacks,
        concerns.RepeatedPerson,
        concerns.MissingResults,
        concerns.UntestedGroups,
        concerns.HoldsPeople,
        concerns.FewPeople,
        concerns.UnexplainedParts,
        concerns.CountedOverLimit,
    )
}
_MERGED_CODES = dict.fromkeys(("unread-trees", "unattacked-file"), concerns.CountedOverLimit.code)
"""Those that release 67d2cad stored, and that are one now."""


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

    typed = {
        "about": with_nan(stored["about"]),
        "everyone": with_nan(stored["everyone"]),
        "growth": nan if stored["growth"] is None else stored["growth"],
        "blockers": [*map(blocker_from, stored["blockers"])],
    }
    return Decision(**stored | typed)


def blocker_from(stored: dict[str, Any]) -> concerns.Blocker:
    fields = {name: value for name, value in stored.items() if name != "code"}
    return _BLOCKERS_OF_STUDIES[_MERGED_CODES.get(stored["code"], stored["code"])](**fields)


def file_of(manifest: dict[str, Any], scenario: Any) -> dict[str, Any] | None:
    """The account of this scenario's file, if the run made one."""
    wanted = [None if pd.isna(scenario[name]) else scenario[name] for name in SCENARIO]
    files = manifest.get("files", ())
    return next((file for file in files if [file[name] for name in SCENARIO] == wanted), None)


def counted_from(file: dict[str, Any] | None) -> Counted | None:
    if not file:
        return None
    groups = [CountedGroup(**group) for group in file["counted"]["groups"]]
    return Counted(**file["counted"] | {"groups": groups})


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
