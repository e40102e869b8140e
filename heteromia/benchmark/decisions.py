"""How a finished study stands to its two limits. It is decided once, and kept in the manifest."""

from typing import Any

import pandas as pd

from heteromia.evaluation.concerns import (
    Blocker,
    HoldsPeople,
    MissingResults,
    RepeatedPerson,
    WeakAttacks,
)
from heteromia.evaluation.decision import assess, weak_attacks
from heteromia.store.decisions import blocker_from, counted_from, file_of, stored_verdict, unchecked
from heteromia.store.summary import of_scenario


def with_decisions(manifest: dict[str, Any], tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """`decisions` has one for each row of `verdicts`, if there is a `strict_limit`."""
    limit, verdicts = manifest["study"].get("strict_limit"), tables["verdicts"]
    gaps = [MissingResults()] if manifest["failed"] or unchecked(manifest, verdicts) else []
    decisions = [
        assess(
            limit,
            stored_verdict(row),
            of_scenario(tables["groups"], row),
            [*_blockers(manifest, tables["roc"], row), *gaps],
            counted=counted_from(file_of(manifest, row)),
        ).to_dict()
        for row in (verdicts.to_dict("records") if limit is not None else ())
    ]
    return manifest | {"decisions": decisions, "leakage_check": _leakage_check(manifest, verdicts)}


def _blockers(manifest: dict[str, Any], roc: pd.DataFrame, scenario: Any) -> list[Blocker]:
    study, dataset = manifest["study"], manifest["datasets"][scenario["dataset"]]
    weak = weak_attacks(of_scenario(roc, scenario)["attack"].unique(), study["reference_models"])
    if study["preset"] == "quick":
        weak = [WeakAttacks("quick-preset")]
    repeated = (RepeatedPerson(*each) for each in dataset.get("repeated_ids", ()))
    return [*weak, *repeated, *_about_the_file(manifest, scenario)]


def _about_the_file(manifest: dict[str, Any], scenario: Any) -> list[Blocker]:
    if manifest["study"].get("sharing") != "file":
        return []
    file = file_of(manifest, scenario)
    return [*map(blocker_from, file["blockers"])] if file else [MissingResults()]


def _leakage_check(manifest: dict[str, Any], verdicts: pd.DataFrame) -> Any:
    """The highest mean AUC of any attack against `leakage_limit`. A file of records is over it."""
    if (limit := manifest["study"]["leakage_limit"]) is None:
        return None
    if missing := unchecked(manifest, verdicts):
        return {"standing": "unchecked", "dataset": missing[0][0], "model": missing[0][1]}
    worst = verdicts.nlargest(1, "auc_membership").to_dict("records")[0]
    if worst["auc_membership"] > limit:
        return {"standing": "over", "about": worst}
    for row in verdicts.to_dict("records"):
        if any(isinstance(each, HoldsPeople) for each in _about_the_file(manifest, row)):
            return {"standing": "over", "about": row, "holds_people": True}
    # What failed might have been the attack that is over the limit.
    return (
        {"standing": "unchecked"} if manifest["failed"] else {"standing": "within", "about": worst}
    )
