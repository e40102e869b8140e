"""A run's tables as its report shows them: one interval for each AUC, and models by their settings.

Nothing here changes what is stored, or any decision.
"""

from dataclasses import replace
from typing import Any

import pandas as pd

from heteromia.evaluation.groups import SITE
from heteromia.report.studies.model_names import shown_names
from heteromia.store.runs import Run
from heteromia.store.summary import of_scenario
from heteromia.store.tables import TABLES

BESIDE = ", without "


def as_shown(run: Run) -> Run:
    return _with_federations_apart(_with_models_named(_with_one_interval(run)))


def _with_federations_apart(run: Run) -> Run:
    """Each third party makes another federation of the other sites, with results of its own."""
    if not run.manifest["study"].get("each_target") or run.results["third_party"].nunique() < 2:
        return run
    tables = {name: getattr(run, name) for name in TABLES}
    apart = {n: t.assign(target=t["target"] + BESIDE + t["third_party"]) for n, t in tables.items()}
    return replace(run, **apart)


def is_the_target(groups: pd.DataFrame) -> pd.Series:
    """For each row of a run's `groups`, whether it is the site that holds all of its members."""
    return (groups["split"] == "natural") & (groups["by"] == SITE) & ~groups["made_sites"]


def _with_one_interval(run: Run) -> Run:
    """The target's row among the groups repeats its verdict, so it is left out.

    Its interval also allows for how few records it has. A pass needs that upper end, so under a
    strict limit it becomes the verdict's.
    """
    is_repeat = is_the_target(run.groups)
    verdicts, attacks = run.verdicts.copy(), run.attacks.copy()
    decisions = [*run.manifest["decisions"]]
    for place, verdict in run.verdicts.iterrows() if decisions else ():
        repeated = of_scenario(run.groups[is_repeat], verdict).dropna(subset="auc_high")
        if repeated.empty:
            continue
        high = max(verdict["auc_membership_high"], repeated["auc_high"].max())
        best = of_scenario(attacks, verdict).query("attack == @verdict.attack").index
        verdicts.loc[place, "auc_membership_high"] = high
        attacks.loc[best, "auc_membership_high"] = high
        decisions[place] = _about_everyone(decisions[place], high)
    return replace(
        run,
        manifest=run.manifest | {"decisions": decisions},
        verdicts=verdicts,
        attacks=attacks,
        groups=run.groups[~is_repeat],
    )


def _about_everyone(decision: dict[str, Any], high: float) -> dict[str, Any]:
    everyone = decision["everyone"] | {"auc_high": high}
    found = decision | {"everyone": everyone}
    if decision["about"]["by"] in (None, SITE):
        found["about"] = everyone
    if decision["everyone_is"] == "under" and high > decision["limit"]:
        found["everyone_is"] = "unsettled"
    return found


def _with_models_named(run: Run) -> Run:
    names = {label: name for label, name in shown_names(run.manifest).items() if label != name}
    if not names:
        return run

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: renamed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(renamed, value)]
        for label, name in names.items() if isinstance(value, str) else ():
            value = value.replace(label, name)
        return value

    tables = {name: getattr(run, name) for name in TABLES}
    tables = {name: table.replace({"model": names}) for name, table in tables.items()}
    mentions = (
        "skipped",
        "failed",
        "warnings",
        "leakage_check",
        "from_python",
        "files",
    )
    manifest = {key: renamed(run.manifest[key]) for key in mentions if key in run.manifest}
    return replace(run, manifest=run.manifest | manifest, **tables)
