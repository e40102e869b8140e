"""A federation of all the sites, with each as the target in turn."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from heteromia.evaluation.verdict import Verdict
from heteromia.names import counted, slug
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.signing.obstacles import obstacles_among
from heteromia.report.studies.as_shown import BESIDE
from heteromia.report.studies.choice import compared_models
from heteromia.report.studies.glossary import attack_terms
from heteromia.report.studies.model_names import quoted_model
from heteromia.report.studies.observers import NAMES, observer_verdicts, who
from heteromia.report.studies.selection import Selection
from heteromia.report.studies.who_section import naming_columns
from heteromia.report.wording.verdict import utility_cells, verdict_cell
from heteromia.store.decisions import stored_verdict
from heteromia.store.summary import of_scenario, where

Observed = dict[str, dict[str, Verdict]]
"""For each observer, by its name in a report, what it finds at each site."""


def observed(selection: Selection, sites: pd.DataFrame) -> Observed:
    """From one model's rows of `verdicts`."""
    seen = [
        (observed, site)
        for site in sites.to_dict("records")
        for observed in observer_verdicts(selection.run, site)
    ]
    found: Observed = {}
    for observed, site in sorted(seen, key=lambda each: [*NAMES].index(each[0].observer)):
        name = who(selection.run, site, observed.observer)
        found.setdefault(name, {})[site["target"]] = observed.verdict
    return found


def finding(selection: Selection, dataset: str) -> str:
    """What each observer finds over all the sites."""
    sites, sentences = selection.lead(selection.run.verdicts, dataset), []
    for observer, by_site in observed(selection, sites).items():
        aucs = sorted(show.number(verdict.auc) for verdict in by_site.values())
        leaks = sum(verdict.is_clear_leak for verdict in by_site.values())
        span = aucs[0] if aucs[0] == aucs[-1] else f"{aucs[0]} to {aucs[-1]}"
        share = "all" if leaks == len(sites) else f"{leaks or 'none'} of the"
        if sites["seeds"].max() < 2:
            sentences.append(f"{observer} reaches AUC {span}; one seed cannot say how surely.")
            continue
        sentences.append(
            f"{observer} reaches AUC {span}, clearly above chance at {share} "
            f"{counted(len(sites), 'site')}."
        )
    return " ".join(sentences)


def by_site(selection: Selection) -> Iterator[Block]:
    for dataset in selection.datasets:
        sites = where(selection.run.verdicts, dataset=dataset)
        yield _sites_table(selection, dataset, sites)
        if dataset in selection.figured and sites["main_model"].any():
            yield _chart(selection, dataset)


def _sites_table(selection: Selection, dataset: str, sites: pd.DataFrame) -> Table:
    """In the order of the sites' sizes, so as to imply no ranking."""
    sizes = selection.run.manifest["datasets"][dataset]["sites"]
    models = {name: observed(selection, own) for name, own in sites.groupby("model", sort=False)}
    observers = dict.fromkeys(name for each in models.values() for name in each)
    rows = [
        ({"Model": site["model"]} if len(models) > 1 else {})
        | {
            "Site": site["target"],
            "Rows": show.count(sizes.get(site["target"].partition(BESIDE)[0])),
        }
        | {name: _cell(models[site["model"]].get(name, {}), site["target"]) for name in observers}
        | verdict_cell(stored_verdict(site), selection.outcome(site))
        for site in sites.to_dict("records")
    ]
    caption = (
        "Each site's members against its own held-out rows, under the best attack that each "
        "observer can run. A user has the finished model's answers."
    )
    if {*observers} - {NAMES["user"], NAMES["file"]}:
        caption += " Another site also sees each round's shared model, and the server every update."
    if selection.run.decisions:
        caption += " A decision counts every observer, and each of the site's classes."
        blockers = (b for decided in selection.run.decisions for b in decided.decision.blockers)
        if obstacles := obstacles_among(blockers):
            caption += f" Low figures are not enough for a pass, because {obstacles[0].reason}."
    title = f"Membership AUC by site, {dataset}"
    return Table.of(slug(f"sites-{dataset}"), title, caption, rows, is_main=True)


def _cell(by_site: dict[str, Verdict], site: str) -> str:
    verdict = by_site.get(site)
    return show.with_interval(verdict.auc, *verdict.interval) if verdict else show.DASH


def _chart(selection: Selection, dataset: str) -> Block:
    sites = selection.lead(selection.run.verdicts, dataset)
    names, seen, series = [*sites["target"]], observed(selection, sites), []
    for place, (observer, verdicts) in enumerate(seen.items()):
        points = [(names.index(site), v.auc, *v.interval) for site, v in verdicts.items()]
        x, auc, low, high = np.array(points).T
        series.append(
            Series(observer, x + 0.15 * (place - (len(seen) - 1) / 2), auc, low, high, "")
        )
    ends = [-0.5, len(names) - 0.5]
    series.append(Series("no leak", ends, [0.5] * 2, line=":", is_guide=True))
    if limit := selection.study.get("strict_limit"):
        series.append(Series("limit", ends, [limit] * 2, line="--", is_guide=True))
    return chart(
        slug(f"sites-{dataset}"),
        f"Leakage by site, {dataset}",
        "The largest site is on the left. Bars are 95% intervals. "
        + of_main_model(selection, dataset),
        Axis("Site", ticks=range(len(names)), names=names),
        Axis("Membership AUC"),
        series,
    )


def of_main_model(selection: Selection, dataset: str) -> str:
    """Where several models were compared, which of them a figure is for."""
    models = compared_models(selection, dataset)
    first = where(models, main_model=True)["model"]
    return (
        f"Figures are for {quoted_model(first.iloc[0])}." if len(models) > 1 and len(first) else ""
    )


def attacks_and_accuracy(selection: Selection) -> Iterator[Block]:
    """Each attack at each site, and how well the model serves it."""
    run, attacks, utility = selection.run, [], []
    for dataset in selection.datasets:
        for site in selection.lead(run.verdicts, dataset).to_dict("records"):
            named = {head: site[column] for head, column in naming_columns(selection).items()}
            cells = of_scenario(selection.per_attack, site)
            attacks.append(
                named
                | {name: _auc(selection, cells, name) for name in run.results["attack"].unique()}
            )
            utility.append(named | utility_cells(cells.iloc[0]))
    yield attack_terms(selection)
    yield Table.of("attacks", "Membership AUC of every attack", "0.50 is chance.", attacks)
    yield Table.of(
        "verdicts",
        "The model's accuracy at each site",
        "A model that does much better on members than on held-out rows has memorised. The "
        "baseline always answers the site's commonest class.",
        utility,
    )


def _auc(selection: Selection, cells: pd.DataFrame, attack: str) -> str:
    found = where(cells, attack=attack)
    return selection.membership_auc(found.iloc[0]) if len(found) else show.DASH
