"""A run's stored verdicts, and how each stands to the study's `strict_limit`."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from heteromia.datasets.persons import REPEATS
from heteromia.evaluation.decision import WEAK, Decision, decide, has_strong_attack
from heteromia.evaluation.verdict import Verdict
from heteromia.models.recipe import Model
from heteromia.store.summary import of_scenario

_WORST_FIRST = ("fail", "undecided", "pass")


@dataclass(frozen=True)
class Decided:
    scenario: dict[str, Any]
    """Its row of `verdicts`."""
    decision: Decision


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


def decide_each(
    manifest: dict[str, Any], verdicts: pd.DataFrame, groups: pd.DataFrame, roc: pd.DataFrame
) -> list[Decided]:
    if (limit := manifest["study"].get("strict_limit")) is None:
        return []
    has_gaps = bool(manifest["failed"] or unchecked(manifest, verdicts))

    def bars(row: Any) -> Iterator[str]:
        if manifest["study"]["preset"] == "quick":
            yield "the quick preset is only a first look"
        elif not has_strong_attack(
            of_scenario(roc, row)["attack"].unique(), manifest["study"]["reference_models"]
        ):
            yield WEAK
        if any(REPEATS in each for each in manifest["datasets"][row["dataset"]]["warnings"]):
            yield "a person's id repeats, and was not given as such"
        if has_gaps:
            yield "some results are missing"

    return [
        Decided(row, decide(limit, stored_verdict(row), of_scenario(groups, row), [*bars(row)]))
        for row in verdicts.to_dict("records")
    ]


def deciding(decisions: list[Decided]) -> Decided:
    """The one with the worst outcome, and of those the highest AUC."""
    return min(
        decisions,
        key=lambda each: (_WORST_FIRST.index(each.decision.outcome), -each.decision.about["auc"]),
    )
