"""How identifiable a benchmark's training records are."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from heteromia.fdi.paper import rival_bound
from heteromia.names import listed, slug
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies.published import SECOND_PAPER
from heteromia.report.studies.selection import Selection, main, split_name
from heteromia.store.summary import over_seeds, where

_TELLING_CHANCE = 0.05
_RATES = {
    "measured": "measured, the ceiling",
    "guaranteed": "guaranteed (exact tail)",
    "paper_bound": "the paper's bound",
}


def blocks(selection: Selection) -> Iterator[Block]:
    if selection.run.fdi.empty:
        return
    yield (
        f"This follows the second paper: {SECOND_PAPER}. Its adversary holds noisy copies of "
        "records, and no model. The results show how identifiable the target's training rows are; "
        "they are no upper bound on the attacks."
    )
    if selection.is_consortium:
        yield "They are for the largest site alone."
    retain = selection.study["fdi"]["retain"]
    yield _why_the_papers_bound_is_zero(selection, retain)
    yield _noise_models(selection, retain)
    for dataset in selection.figured:
        rates = where(selection.lead(selection.run.fdi, dataset), kind="top_k")
        if len(rates):
            means = over_seeds(rates, ["retain", "k"], list(_RATES))
            k = int(means["k"].min())
            yield _curve(
                f"fdi-k-{dataset}",
                f"Inferability against K, {dataset}, p = {retain:g}",
                where(means, retain=retain),
                "k",
                Axis("Candidates K", True, ticks=sorted(set(means["k"]))),
            )
            yield _curve(
                f"fdi-p-{dataset}",
                f"Top-{k} inferability against p, {dataset}",
                where(means, k=k),
                "retain",
                Axis("Chance p that a bit is retained"),
            )
    yield _new_users(selection)
    yield from _identifying(selection)


def _why_the_papers_bound_is_zero(selection: Selection, retain: float) -> str:
    cases = {}
    for dataset in selection.figured:
        rates = where(selection.lead(selection.run.fdi, dataset), kind="top_k", retain=retain)
        if len(rates) and not where(rates, k=rates["k"].min())["paper_bound"].any():
            cases[dataset] = len(selection.run.manifest["datasets"][dataset]["features"])
    if not cases:
        return ""
    text = (
        f"The paper's bound is 0% on {listed(cases)}: true, but it says nothing. It starts from "
        "100%, and takes off a generous chance of a mix-up for each rival record. That chance is "
        "small only if records differ in very many bits."
    )
    for dataset, columns in cases.items():
        least = min(1.0, float(rival_bound(np.array(2.0 * columns), retain)))
        if least >= _TELLING_CHANCE:
            text += (
                f" In {dataset} they differ in at most {2 * columns}, so each rival takes off "
                f"{100 * least:.0f} points or more."
            )
    return f"{text} The guarantee beside it uses each rival's exact chance."


def _noise_models(selection: Selection, retain: float) -> Table:
    rows = []
    for dataset in selection.datasets:
        found = selection.lead(selection.run.fdi, dataset)
        if (redrawn := where(found, kind="redraw")).empty:
            continue
        flipped = over_seeds(where(found, kind="top_k", retain=retain), ["k"], ["measured"])
        means, p = over_seeds(redrawn, ["k"], ["measured", "ceiling"]), redrawn["redraw"].iloc[0]
        rows += [
            {
                "Dataset": dataset,
                "K": str(row["k"]),
                f"Retain {retain:g}: ceiling": show.percent_interval(flips, "measured"),
                f"Redraw {p:g}: Hamming": show.percent_interval(row, "measured"),
                f"Redraw {p:g}: ceiling": show.percent_interval(row, "ceiling"),
            }
            for flips, row in zip(flipped.to_dict("records"), means.to_dict("records"), strict=True)
        ]
    return Table.of(
        "fdi-noise-models",
        "Records inferred under two kinds of noise (%)",
        "Retain is the paper's model. It flips one-hot bits, so a copy can have two ages. Redraw "
        "replaces a value by a draw from its column. A ceiling is the rate of the best possible "
        "matcher, which under retain is Hamming distance. Numbers with over 32 values are "
        "binned, and exact ones would give more away.",
        rows,
    )


def _curve(key: str, title: str, means: pd.DataFrame, along: str, axis: Axis) -> Block:
    return chart(
        slug(key),
        title,
        "How often the true record is among the nearest. The two bounds are proven minimums; the "
        "higher one is the more telling.",
        axis,
        Axis("Records inferred", is_percent=True, limits=(-0.03, 1.03)),
        [Series.of(label, means[along].astype(float), means, n) for n, label in _RATES.items()],
    )


def _new_users(selection: Selection) -> Table:
    found = where(selection.run.fdi, kind="new_user")
    attacks = [
        name for name in selection.study["attacks"] if name in main(selection.cells)["attack"].array
    ][:6]
    rows = []
    for _, row in over_seeds(
        found, ["dataset", "split", "made_sites", "ratio"], ["auc"]
    ).iterrows():
        beside = where(
            main(selection.cells), dataset=row["dataset"], split=row["split"], ratio=row["ratio"]
        )
        aucs = [show.number(where(beside, attack=name)["auc"].mean()) for name in attacks]
        rows.append(
            [
                row["dataset"],
                split_name(row),
                show.share(row["ratio"]),
                show.interval(row, "auc"),
                *aucs,
            ]
        )
    return Table(
        "fdi-new-users",
        "New-user detection beside the attacks (AUC)",
        "Members should link to a training record, and non-members to none. The attacks are "
        f"{selection.knowledge}, on the same challenge.",
        ["Dataset", "Split", "Third-party share", "New-user detection", *attacks],
        rows,
    )


def _identifying(selection: Selection) -> Iterator[Table]:
    columns, records = [], []
    for dataset in selection.datasets:
        found = selection.lead(selection.run.fdi, dataset)
        if len(entropies := where(found, kind="column")):
            bits = entropies.groupby("column")["bits"].mean().nlargest(5)
            columns.append([dataset, ", ".join(f"{name} ({b:.1f})" for name, b in bits.items())])
            rates = where(found, kind="record").groupby(["file", "row"])["guaranteed"]
            top = rates.agg(["size", "mean"]).nlargest(5, ["size", "mean"])["mean"]
            top = top[top >= 0.001]  # where nothing is guaranteed, the order is arbitrary
            named = (f"{file} row {row} ({show.percent(p)}%)" for (file, row), p in top.items())
            records.append([dataset, ", ".join(named) or "none has a guarantee"])
    yield Table(
        "fdi-identifying",
        "Most identifying columns",
        "A column's bits are its entropy: coarsen or drop the leading ones first.",
        ["Dataset", "Columns (bits)"],
        columns,
    )
    yield Table(
        "fdi-records",
        "Most inferable records",
        "Those most often among a seed's ten most inferable, with their guaranteed rate.",
        ["Dataset", "Records"],
        records,
        is_private=True,
    )
