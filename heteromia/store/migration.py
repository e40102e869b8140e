"""The decisions of runs that stored none, as releases e3ef0ed and c1ba55b made them at each load.

This is frozen. It repeats those releases' rules on purpose, so that today's can change without
changing what someone has signed. It is also the one place that may read a sentence.
"""

from collections.abc import Iterator
from math import isnan
from typing import Any

import pandas as pd

from heteromia.models.recipe import Model
from heteromia.store.summary import of_scenario

_STRONG_ATTACKS = {"lira", "lira-joint", "rmia"}
_REPEATS = "looks like a person's id, and repeats"
_POOLED = "(small sites, pooled)"


def with_released_decisions(
    manifest: dict[str, Any], tables: dict[str, pd.DataFrame]
) -> dict[str, Any]:
    limit, verdicts = manifest["study"].get("strict_limit"), tables["verdicts"]
    decisions = [
        _decision(limit, row, of_scenario(tables["groups"], row), [*_bars(manifest, tables, row)])
        for row in (verdicts.to_dict("records") if limit is not None else ())
    ]
    return manifest | {"decisions": decisions, "leakage_check": _leakage_check(manifest, tables)}


def _bars(
    manifest: dict[str, Any], tables: dict[str, pd.DataFrame], row: Any
) -> Iterator[dict[str, Any]]:
    study = manifest["study"]
    if study["preset"] == "quick":
        yield {"code": "weak-attacks", "cause": "quick-preset"}
    elif study["reference_models"] < 4:
        yield {"code": "weak-attacks", "cause": "references"}
    elif not _STRONG_ATTACKS & {*of_scenario(tables["roc"], row)["attack"]}:
        yield {"code": "weak-attacks", "cause": "attacks"}
    if any(_REPEATS in each for each in manifest["datasets"][row["dataset"]]["warnings"]):
        yield {"code": "repeated-person", "column": "", "rows": 0, "persons": 0}
    if manifest["failed"] or _unchecked(manifest, tables["verdicts"]):
        yield {"code": "missing-results"}


def _unchecked(manifest: dict[str, Any], verdicts: pd.DataFrame) -> list[tuple[str, str]]:
    if manifest["study"].get("each_target") and len(verdicts):
        attacked = verdicts.groupby(["dataset", "model"])["target"].transform("nunique")
        verdicts = verdicts[attacked >= [each.count(" + ") + 2 for each in verdicts["attacker"]]]
    checked = {*zip(verdicts["dataset"], verdicts["model"], strict=True)}
    models = [Model.parse(model).label for model in manifest["study"]["models"]]
    return [(d, m) for d in manifest["datasets"] for m in models if (d, m) not in checked]


def _decision(
    limit: float, verdict: Any, groups: pd.DataFrame, bars: list[dict[str, Any]]
) -> dict[str, Any]:
    counted = groups[groups["by"].isin(["label", "site"]) & (groups["members"] > 0)]
    everyone = {"by": None, "value": None, "auc": verdict["auc_membership"]}
    everyone |= {"auc_high": verdict["auc_membership_high"]}
    everyone |= {"auc_floor": verdict["auc_membership_low"]}
    rows = [everyone, *counted[counted["auc"].notna()].to_dict("records")]
    over = [row for row in rows if row["auc_floor"] > limit]
    unsettled = [row for row in rows if not row["auc_high"] <= limit]
    blockers, growth = [] if over else [*bars, *_untested(counted)], None

    def needed(row: dict[str, Any]) -> float:
        end = row["auc_floor"] if row["auc"] > limit else row["auc_high"]
        return ((end - row["auc"]) / (limit - row["auc"])) ** 2 if row["auc"] != limit else 1e9

    if over:
        outcome, about = "fail", max(over, key=lambda row: row["auc"])
    elif not unsettled:
        outcome = "undecided" if blockers else "pass"
        about = max(rows, key=lambda row: row["auc_high"])
    else:
        above = [row for row in unsettled if row["auc"] > limit]
        outcome, about = (
            "undecided",
            min(above, key=needed) if above else max(unsettled, key=needed),
        )
        growth = None if isnan(needed(about)) else needed(about)
    standing = "under" if everyone["auc_high"] <= limit else "unsettled"
    return {
        "outcome": outcome,
        "limit": limit,
        "about": about,
        "everyone": everyone,
        "everyone_is": "over" if everyone["auc_floor"] > limit else standing,
        "growth": growth,
        "blockers": blockers,
    }


def _untested(groups: pd.DataFrame) -> list[dict[str, Any]]:
    sites = groups[(groups["by"] == "site") & (groups["value"] != _POOLED)]
    is_alone = groups["non_members"] == 0
    if sites.loc[sites["non_members"] == 0, "members"].sum() <= 0.1 * sites["members"].sum():
        is_alone &= groups["members"] >= 20
    is_uncovered = (groups["by"] == "label") | (groups["value"] == _POOLED) | is_alone
    found = groups.loc[
        groups["auc"].isna() & is_uncovered, ["by", "value", "members", "non_members"]
    ]
    return [{"code": "untested-groups", "groups": found.to_dict("records")}] if len(found) else []


def _leakage_check(manifest: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Any:
    if (limit := manifest["study"]["leakage_limit"]) is None:
        return None
    for dataset, model in _unchecked(manifest, tables["verdicts"]):
        return {"standing": "unchecked", "dataset": dataset, "model": model}
    is_unasked = tables["attacks"]["attack"].isin(manifest["study"].get("unasked", ()))
    is_partial = is_unasked.any() and not is_unasked.all()
    counted = tables["attacks"][~is_unasked] if is_partial else tables["verdicts"]
    worst = counted.nlargest(1, "auc_membership").to_dict("records")[0]
    standing = "over" if worst["auc_membership"] > limit else "within"
    return {"standing": standing, "about": worst, "has_unasked": bool(is_unasked.any())}
