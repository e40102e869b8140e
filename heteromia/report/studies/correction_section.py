"""Third-party non-members: the correction for them, and whether their effect tracks distance."""

from collections.abc import Iterator

import pandas as pd

from heteromia.evaluation.tracking import FEWEST_SITES, rank_correlation
from heteromia.names import counted, listed, slug
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies.selection import Selection, main, split_name
from heteromia.report.wording import overlap_words
from heteromia.store.summary import of_scenario, where


def blocks(selection: Selection) -> Iterator[Block]:
    if "auc_corrected" not in selection.summary:  # an earlier release's run
        return
    for dataset in selection.datasets:
        cells = where(selection.sweep(dataset), knowledge=selection.knowledge)
        if (cells["ratio"] > 0).any():
            yield _table(selection, dataset, cells)
            if dataset in selection.figured:
                yield _chart(selection, dataset, where(cells, attack=selection.attack))
    for dataset in selection.figured:
        yield from _tracking(selection, dataset)


def _table(selection: Selection, dataset: str, cells: pd.DataFrame) -> Table:
    rows = [
        {
            "Attack": cell["attack"],
            "Third-party share": show.share(cell["ratio"]),
            "Measured": show.interval(cell, "auc"),
            "Corrected": show.interval(cell, "auc_corrected"),
            "True": show.interval(cell, "auc_membership"),
        }
        for _, cell in cells.sort_values("attack", kind="stable").iterrows()
    ]
    caption = (
        f"{overlap_words.MEANING} The true AUC is against non-members of the members' own site, "
        f"so this tests the correction on these data. {_why_none(selection, cells)}"
    )
    title = f"AUC as measured, corrected and true, {dataset}, {split_name(cells.iloc[0])}"
    return Table.of(slug(f"corrected-{dataset}"), title, caption.rstrip(), rows)


def _why_none(selection: Selection, cells: pd.DataFrame) -> str:
    results = of_scenario(main(selection.run.results), cells.iloc[0])
    shares: dict[str, list[str]] = {}
    for ratio in cells.loc[cells["auc_corrected"].isna(), "ratio"].unique():
        for obstacle in where(results, ratio=ratio)["obstacle"].mode()[:1]:
            shares.setdefault(overlap_words.why_none(obstacle), []).append(show.share(ratio))
    return " ".join(f"There is none at {listed(at)}, as {why}." for why, at in shares.items())


def _chart(selection: Selection, dataset: str, cells: pd.DataFrame) -> Block:
    names = {"measured": "auc", "corrected": "auc_corrected", "true": "auc_membership"}
    lines = {label: cells.dropna(subset=name) for label, name in names.items()}
    series = [
        Series.of(label, line["ratio"], line, names[label])
        for label, line in lines.items()
        if len(line)
    ]
    return chart(
        slug(f"corrected-{dataset}-chart"),
        f"The {selection.attack} attack as measured, corrected and true, {dataset}",
        "The correction works where its line follows the true one. Bands are 95% intervals. "
        f"{_why_none(selection, cells)}".rstrip(),
        Axis("Non-members from the third party", is_percent=True, ticks=[0, 0.25, 0.5, 0.75, 1]),
        Axis("AUC"),
        [*series, Series("chance", [0, 1], [0.5, 0.5], line=":", is_guide=True)],
    )


def pairs_of(selection: Selection, dataset: str) -> pd.DataFrame:
    """For each target and third party, their distance and what the attack gains by the latter."""
    results = where(selection.run.results, dataset=dataset, split="natural", main_model=True)
    results = where(results, attack=selection.attack, knowledge=selection.knowledge)
    results = results[(results["ratio"] == results["ratio"].max()) & (results["ratio"] > 0)]
    sites = [*selection.run.manifest["datasets"][dataset]["sites"]]
    results = results[results["target"].isin(sites) & results["third_party"].isin(sites)]
    pairs = pd.DataFrame(
        {
            "first": results["target"],
            "second": results["third_party"],
            "distance": results["third_party_distance"],
            "gain": results["auc"] - results["auc_membership"],
        }
    )
    return pairs.groupby(["first", "second"], as_index=False).mean().dropna()


def _tracking(selection: Selection, dataset: str) -> Iterator[Block]:
    if len(pairs := pairs_of(selection, dataset)) < 3:
        return
    found = rank_correlation(pairs)
    figure = show.with_interval(found.value, found.low, found.high)
    if pd.isna(found.low):
        says = f"An interval needs at least {FEWEST_SITES} sites, and more pairs of them."
    elif found.low > 0 or found.high < 0:
        says = f"The gain {'rises' if found.low > 0 else 'falls'} with the distance."
    else:
        says = "These sites do not show whether the gain rises with the distance."
    yield chart(
        slug(f"tracking-{dataset}"),
        f"Does the attack track heterogeneity? {dataset}",
        f"Each point is a target and a third party. The gain is the {selection.attack} attack's "
        "AUC at the highest third-party share, less its true one. Over "
        f"{counted(len(pairs), 'pair')} of {found.sites} sites, the rank correlation is {figure}. "
        f"Its interval allows for pairs that share a site. {says}",
        Axis("Heterogeneity between target and third party"),
        Axis("Gain in AUC"),
        [
            Series("pairs of sites", pairs["distance"], pairs["gain"], line=""),
            Series(
                "no gain", pairs["distance"].agg(["min", "max"]), [0, 0], line=":", is_guide=True
            ),
        ],
    )
    rows = [
        {
            "Target": pair.first,
            "Third party": pair.second,
            "Heterogeneity": show.number(pair.distance),
            "Gain": show.number(pair.gain),
        }
        for pair in pairs.sort_values("distance").itertuples()
    ]
    yield Table.of(slug(f"pairs-{dataset}"), f"Those pairs, {dataset}", "By distance.", rows)
