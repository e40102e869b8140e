"""Other models and defences: what each costs in accuracy and buys in privacy."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from heteromia.models.privacy import advantage_bound
from heteromia.names import slug
from heteromia.report.charts.chart_parts import LONGEST_LEGEND
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies.choice import choice, compared_models, of_every_model, to_a_user
from heteromia.report.studies.selection import Selection
from heteromia.report.wording.verdict import auroc_cell, evidence
from heteromia.statistics import t_above
from heteromia.store.decisions import Decided, deciding
from heteromia.store.summary import over_seeds, where
from heteromia.store.tables import Utility

_OVER_SITES = " Utility is the mean over the sites, and leakage that of the highest."


def blocks(selection: Selection) -> Iterator[Block]:
    for dataset in selection.datasets:
        verdicts = compared_models(selection, dataset)
        if len(verdicts) > 1:
            yield from _trade_off(selection, dataset, verdicts)
        cells = of_every_model(selection, selection.cells, dataset)
        private = where(cells, control=False).dropna(subset="epsilon")
        if len(private):
            yield from _bound(dataset, private)


def _trade_off(selection: Selection, dataset: str, verdicts: pd.DataFrame) -> Iterator[Block]:
    pairs = [(_utility(selection, verdict), verdict) for _, verdict in verdicts.iterrows()]
    baseline = np.mean([model["baseline_accuracy"] for model, _ in pairs])
    was_watched = (selection.run.attacks["observer"] != "user").any()
    decided = [each for each in selection.run.decisions if each.scenario["dataset"] == dataset]
    numbers = {}
    if verdicts["model"].str.len().max() > LONGEST_LEGEND:  # the chart could not tell them apart
        numbers = {name: str(number) for number, name in enumerate(verdicts["model"], 1)}
    if chosen := choice(selection, dataset):
        yield f"{dataset}: {chosen}"
    yield Table.of(
        slug(f"models-{dataset}"),
        f"Utility and leakage by model, {dataset}",
        "Accuracy and AUROC are on held-out rows. Reference models are trained as the target is, "
        f"defence included. Always answering the commonest class is {show.percent(baseline)}% "
        "accurate, with an AUROC of 0.50; a model near both has little use, however private it is."
        + (_OVER_SITES if selection.is_consortium else "")
        + (" A decision counts every split and site that was run." if decided else ""),
        [
            ({"No.": numbers[v["model"]]} if numbers else {})
            | {"Model": v["model"], "On held-out %": show.percent_interval(m, "test_accuracy")}
            | auroc_cell(m)
            | evidence(v)
            | ({"To a user": _to_a_user(selection, v)} if was_watched else {})
            | ({"Decision": _outcome(decided, v)} if decided else {})
            for m, v in pairs
        ],
    )
    if dataset not in selection.figured:
        return
    utility, axis = "test_accuracy", Axis("Accuracy on held-out rows", is_percent=True)
    guides = [Series("commonest class", [baseline] * 2, [0.5, 1], line=":", is_guide=True)]
    if all(pd.notna(model.get("test_auroc")) for model, _ in pairs):
        utility, axis = "test_auroc", Axis("AUROC on held-out rows")
        ends = [model[f"test_auroc{end}"] for model, _ in pairs for end in ("_low", "", "_high")]
        span = [np.nanmin(ends) - 0.01, np.nanmax(ends) + 0.01]
        guides = [Series("no leak", span, [0.5, 0.5], line=":", is_guide=True)]
    points = [
        replace(
            Series.of(
                f"No. {numbers[v['model']]}" if numbers else v["model"].removeprefix("federated "),
                [m[utility]],
                pd.DataFrame([v]),
                "auc_membership",
                "",
            ),
            x_range=(m[f"{utility}_low"], m[f"{utility}_high"]),
        )
        for m, v in pairs[:16]
    ]
    yield chart(
        slug(f"utility-{dataset}"),
        f"Utility against leakage, {dataset}",
        "Lower right is better: good on new rows, and near 0.5 for the best attack. Bars are 95% "
        "intervals.",
        axis,
        Axis("Membership AUC of the best attack"),
        points + guides,
    )


def _utility(selection: Selection, model: Any) -> Any:
    """Over seeds. In a consortium, a seed's figure is the mean over the sites."""
    rows = of_every_model(selection, selection.run.results, model["dataset"])
    rates = [field.name for field in fields(Utility) if field.name in rows]
    by_seed = where(rows, model=model["model"]).groupby(["model", "seed"])[rates].mean()
    return over_seeds(by_seed.reset_index(), ["model"], rates).iloc[0]


def _outcome(decided: list[Decided], model: Any) -> str:
    own = [each for each in decided if each.scenario["model"] == model["model"]]
    return deciding(own).decision.outcome


def _to_a_user(selection: Selection, model: Any) -> str:
    first = to_a_user(selection, model)
    auc = show.with_interval(first.verdict.auc, *first.verdict.interval)
    return auc if first.observer == "user" else show.DASH


def _strongest(cells: pd.DataFrame, ratio: float) -> pd.DataFrame:
    """For each model, the largest advantage, and whether it is clearly over the bound."""
    cells = where(cells, ratio=ratio)
    best = cells.loc[cells.groupby("model")["advantage"].idxmax()].sort_values("epsilon")
    bounds = [advantage_bound(row.epsilon, row.delta) for row in best.itertuples()]
    # The interval is widened for having looked at every attack and model.
    freedom = np.maximum(best["seeds"] - 1, 1)
    widening = t_above(0.025 / len(cells), freedom) / t_above(0.025, freedom)
    surely = best["advantage"] - widening * (best["advantage"] - best["advantage_low"])
    return best.assign(bound=bounds, is_over=surely > bounds)


def _bound(dataset: str, private: pd.DataFrame) -> Iterator[Block]:
    ends = {
        ratio: _strongest(private, ratio)
        for ratio in sorted({private["ratio"].min(), private["ratio"].max()})
    }
    for ratio, best in ends.items():
        over = ", ".join(f"{value:g}" for value in best[best["is_over"]]["epsilon"])
        if ratio == 0 and not over:
            yield (
                f"{dataset}: with same-site non-members, no attack is clearly above the DP bound "
                "at any ε tried. These non-members are exchangeable with members, which is the "
                "case that the bound covers."
            )
        elif ratio == 0:
            yield (
                f"{dataset}: with same-site non-members, an attack is above the DP bound at ε = "
                f"{over}. Check for near-duplicate records, or several "
                "records of one person. ε covers one row, also where the study counts people."
            )
        elif over:
            yield (
                f"{dataset}: with {show.share(ratio)} third-party non-members, the bound is "
                f"broken at ε = {over}. DP itself has not failed. It limits what one record "
                "changes in the model, and says nothing about recognising the site that a record "
                "comes from."
            )
        else:
            yield (
                f"{dataset}: with {show.share(ratio)} third-party non-members, no attack is "
                "clearly above the bound either, although nothing guarantees that."
            )
    yield Table(
        slug(f"dp-bound-{dataset}"),
        f"The DP bound on advantage, {dataset}",
        "Advantage is the true positive rate less the false positive rate, for the strongest "
        "attack on the model. 'Clearly over' allows for noise and for the number of attacks.",
        ["Model", "Third-party share", "Bound", "Attack", "Advantage", "Clearly over"],
        [
            [
                row["model"],
                show.share(ratio),
                show.number(row["bound"]),
                row["attack"],
                show.interval(row, "advantage"),
                "yes" if row["is_over"] else "no",
            ]
            for ratio, best in ends.items()
            for _, row in best.iterrows()
        ],
    )
    grid = np.geomspace(private["epsilon"].min() / 1.5, private["epsilon"].max() * 1.5, 50)
    bounds = [advantage_bound(epsilon, private["delta"].max()) for epsilon in grid]
    yield chart(
        slug(f"dp-{dataset}"),
        f"Advantage against ε, {dataset}",
        "The bound applies only to non-members that are exchangeable with members: the 0% line.",
        Axis("Privacy budget ε", is_log=True, ticks=sorted(set(private["epsilon"]))),
        Axis("Advantage of the strongest attack"),
        [
            Series.of(f"{show.share(ratio)} third-party", b["epsilon"], b, "advantage")
            for ratio, b in ends.items()
        ]
        + [Series("DP bound", grid, bounds, line="--", is_guide=True)],
    )
