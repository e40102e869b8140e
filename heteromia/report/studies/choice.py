"""Which of a study's models to release: the least leaky of those that are no less useful."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from heteromia import statistics
from heteromia.attacks.registry import built_in
from heteromia.report.documents import formats as show
from heteromia.report.studies.model_names import quoted_model
from heteromia.report.studies.observers import ObserverVerdict, observer_of, observer_verdicts
from heteromia.report.studies.selection import Selection
from heteromia.store.decisions import stored_verdict
from heteromia.store.summary import where

_FEWEST_SEEDS = 3
_TOO_UNSURE = 0.05
"""A loss of utility that "within noise" must not hide."""


def compared_models(selection: Selection, dataset: str) -> pd.DataFrame:
    """Each model's verdict on the dataset's lead split. In a consortium, its highest site's."""
    verdicts = of_every_model(selection, selection.run.verdicts, dataset)
    return verdicts.loc[verdicts.groupby("model", sort=False)["auc_membership"].idxmax()]


def of_every_model(selection: Selection, frame: pd.DataFrame, dataset: str) -> pd.DataFrame:
    found = where(frame, dataset=dataset, split=selection.lead_split(dataset))
    return found if selection.is_consortium else where(found, main_roles=True)


def choice(selection: Selection, dataset: str) -> str | None:
    verdicts = compared_models(selection, dataset)
    if len(verdicts) < 2 or "test_auroc" not in selection.run.results:
        return None
    rows = of_every_model(selection, selection.run.results, dataset)
    rows = rows[rows["model"].isin(verdicts["model"])]
    by_seed = rows.pivot_table("test_auroc", "seed", "model", "mean", dropna=False).dropna()
    was_watched = (
        rows["attack"].map(observer_of).isin(["client", "server"]).groupby(rows["model"]).any()
    )
    aside = ""
    if was_watched.nunique() > 1:
        found = [to_a_user(selection, row).verdict for row in verdicts.to_dict("records")]
        aside = " These figures are for a user of the model."
        verdicts = verdicts.assign(
            attack=[each.attack for each in found],
            auc_membership=[each.auc for each in found],
            auc_membership_low=[each.auc_low for each in found],
            auc_membership_high=[each.auc_high for each in found],
            leaks=[each.leaks for each in found],
        )
    tried = rows.groupby("model")["attack"].agg(set)
    failed = {
        each.scenario["model"]
        for each in selection.run.decisions
        if each.decision.outcome == "fail" and each.scenario["dataset"] == dataset
    }
    return choose(verdicts.set_index("model"), by_seed, tried, failed) + aside


def to_a_user(selection: Selection, model: Any) -> ObserverVerdict:
    """For a row of `compared_models`, the first observer's. In a consortium, the highest."""
    verdicts = of_every_model(selection, selection.run.verdicts, model["dataset"])
    sites = where(verdicts, model=model["model"]).to_dict("records")
    return max(
        (observer_verdicts(selection.run, site)[0] for site in sites), key=lambda s: s.verdict.auc
    )


def choose(
    verdicts: pd.DataFrame, auroc: pd.DataFrame, attacks: pd.Series, failed: Collection[str] = ()
) -> str:
    """`auroc` is seeds × models. Models that share a seed share their rows, so they are paired."""
    lead = f"of the {len(verdicts)} models,"
    if len(auroc) < _FEWEST_SEEDS:
        return f"{lead} none can be chosen: comparing their AUROCs takes {_FEWEST_SEEDS} seeds."
    best = auroc.mean().idxmax()
    if auroc[best].mean() - statistics.mean_margin(auroc[best].to_numpy()) <= 0.5:
        return f"{lead} none predicts clearly better than chance, so none is chosen."
    shortfalls = auroc.rsub(auroc[best], axis=0)
    means = shortfalls.mean()
    margins = shortfalls.apply(lambda column: statistics.mean_margin(column.to_numpy()))
    leaks = verdicts.loc[means.index[means <= margins], "auc_membership"]
    name = min(leaks.index, key=lambda model: (leaks[model], means[model]))
    found, at_worst = verdicts.loc[name], means[name] + margins[name]
    utility = f"Its AUROC is {show.number(auroc[name].mean())}, "
    utility += (
        "the highest"
        if name == best
        else f"against {show.number(auroc[best].mean())} for {quoted_model(best)} and at worst "
        f"{show.number(at_worst)} less"
    )
    leakage = (
        f"its membership AUC is {show.interval(found, 'auc_membership')}, where the leakiest "
        f"model's is {show.number(verdicts['auc_membership'].max())}."
    )
    if name in failed:
        leakage += " It fails the strict limit too."
    white_box = {each.name for each in built_in().values() if each.observer != "user"}
    untried = sorted({*verdicts["attack"]} - attacks[name] - white_box)
    doubt = ""
    if at_worst > _TOO_UNSURE:
        doubt = "more seeds must show whether it is as useful"
    elif untried:
        doubt = f"{' and '.join(untried)}, the best attack on another model, was not run on it"
    if doubt:
        return (
            f"{lead} {quoted_model(name)} may be the best choice, but {doubt}. {utility}; {leakage}"
        )
    caution = (
        "It still leaks." if stored_verdict(found).is_clear_leak else "That does not prove it safe."
    )
    return (
        f"{lead} the one to prefer is {quoted_model(name)}: the least leaky of those that "
        f"predict no worse than the best, within noise. {utility}; {leakage} {caution}"
    )
