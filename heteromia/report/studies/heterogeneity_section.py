"""Heterogeneity in detail: what drives it, other distances, the dial and every role."""

import json
from collections.abc import Iterator

import pandas as pd

from heteromia.names import listed, slug
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies.selection import Selection, main
from heteromia.store.summary import where


def blocks(selection: Selection) -> Iterator[Block]:
    yield _parts(selection)
    others = main(selection.distances).query(
        "metric != 'wasserstein' and split in ('natural', 'uniform')"
    )
    yield Table(
        "distances",
        "Other distances",
        "Each has its own scale, so compare it with its own floor. 'authors' is the recipe in "
        "the paper's code, which has no floor. It swings by orders of magnitude between uniform "
        "splits, so its mean follows the largest.",
        ["Dataset", "Split", "Distance", "Mean", "Noise floor", "p"],
        [
            [
                r.dataset,
                r.split,
                r.metric,
                show.number(r.distance),
                show.number(r.noise_floor),
                show.p_value(r.p_value),
            ]
            for r in others.itertuples()
        ],
    )
    for dataset in selection.figured:
        yield from _dial(selection, dataset)
    for dataset in selection.figured:
        yield from _roles(selection, dataset)


def _parts(selection: Selection) -> Table:
    rows = []
    for dataset in selection.datasets:
        measured = where(selection.lead(selection.run.heterogeneity, dataset), metric="wasserstein")
        if measured.empty:
            continue
        classes, drivers = (
            pd.DataFrame(map(json.loads, measured[name])).mean()
            for name in ("per_class", "drivers")
        )
        left_out = sorted(
            {name for names in measured["classes_left_out"] for name in json.loads(names)}
        )
        rows.append(
            [
                dataset,
                measured["split"].iloc[0],
                listed(
                    (f"{name} {show.number(value)}" for name, value in classes.items()), most=10
                ),
                listed(left_out) or show.DASH,
                ", ".join(
                    f"{name} {100 * value:.0f}%" for name, value in drivers.nlargest(4).items()
                ),
                show.number(measured["label_skew"].mean()),
            ]
        )
    return Table(
        "heterogeneity-parts",
        "What makes the sites differ",
        "Columns are ranked by their share of the squared distance. A class with under two rows "
        "on a side is left out. Label skew, from 0 to 1, is the difference in class shares, "
        "which the distance ignores.",
        ["Dataset", "Split", "By class", "Classes left out", "Leading columns", "Label skew"],
        rows,
    )


def _dial(selection: Selection, dataset: str) -> Iterator[Block]:
    cells = where(main(selection.per_attack), dataset=dataset)
    if not cells["split"].str.startswith("dial:").any():
        return
    on_dial = cells[cells["split"].str.match("dial:|natural$|uniform$")].sort_values(
        "heterogeneity"
    )
    yield chart(
        slug(f"dial-{dataset}"),
        f"From uniform to natural, {dataset}",
        "Each point is a position of the dial, placed at its measured heterogeneity. A flat line "
        "means that the attack does not depend on how unlike the target's the attacker's data is.",
        Axis("Heterogeneity between target and attacker"),
        Axis("Membership AUC"),
        [
            Series.of(name, line["heterogeneity"], line, "auc_membership")
            for name, line in on_dial.groupby("attack")
            if line["split"].str.startswith("dial:").any()
        ],
    )


def _roles(selection: Selection, dataset: str) -> Iterator[Block]:
    cells = where(
        selection.cells, dataset=dataset, split="natural", main_model=True, attack=selection.attack
    )
    if cells["main_roles"].all() or selection.is_consortium:
        return
    sites = list(selection.run.manifest["datasets"][dataset]["sites"])
    measured = where(selection.distances, dataset=dataset, split="natural", metric="wasserstein")
    pairs = {
        frozenset(
            (r.target, r.attacker)
        ): f"{show.number(r.distance)} ({show.number(r.noise_floor)})"
        for r in measured.itertuples()
    }
    sites = [site for site in sites if any(site in pair for pair in pairs)][:12]
    yield Table(
        slug(f"site-map-{dataset}"),
        f"Heterogeneity site by site, {dataset}",
        "Each pair's distance, with its noise floor in parentheses.",
        ["Site", *sites],
        [[a, *(pairs.get(frozenset((a, b)), show.DASH) for b in sites)] for a in sites],
    )
    roles = ["target", "attacker", "third_party", "other_clients"]
    top = where(cells, ratio=cells["ratio"].max()).sort_values("accuracy", ascending=False)
    rows = []
    for _, cell in top.iterrows():
        same = where(
            selection.cells, dataset=dataset, split="natural", main_model=True, **cell[roles]
        )
        beside = [
            where(same, attack="blind", ratio=cell["ratio"]),
            where(same, attack=selection.attack, ratio=0.0),
        ]
        rows.append(
            [*map(show.text, cell[roles]), show.percent_interval(cell, "accuracy")]
            + [show.percent(each["accuracy"].mean()) for each in beside]
        )
    at = show.share(top["ratio"].iloc[0])
    yield Table(
        slug(f"roles-{dataset}"),
        f"Accuracy % by who plays which role, {dataset}",
        f"At a third-party share of {at}, the {selection.attack} attack ranges from "
        f"{show.percent(top['accuracy'].min())}% to {show.percent(top['accuracy'].max())}% with "
        "the roles alone.",
        [
            "Target",
            "Attacker",
            "Third party",
            "Other clients",
            f"{selection.attack} at {at}",
            f"blind at {at}",
            f"{selection.attack}, same site",
        ],
        rows,
    )
