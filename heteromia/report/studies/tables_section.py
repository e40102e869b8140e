"""The paper's two tables, and the chart of the second."""

from collections.abc import Iterator

import pandas as pd

from heteromia.models.recipe import Model
from heteromia.names import slug
from heteromia.report.charts.plots import Axis, Series, chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies import published
from heteromia.report.studies.selection import Selection, main, split_name
from heteromia.store.summary import where
from heteromia.study.presets import PRESETS


def tables(selection: Selection) -> Iterator[Table]:
    yield _table_1(selection)
    for dataset in selection.datasets:
        if len(cells := selection.sweep(dataset)):
            yield _table_2(selection, dataset, cells)


def blocks(selection: Selection) -> Iterator[Block]:
    yield f"These are the tables of the first paper: {published.FIRST_PAPER}. {set_up(selection)}"
    yield _table_1(selection)
    yield from third_party_blocks(selection)


def third_party_blocks(selection: Selection) -> Iterator[Block]:
    swept = {name: cells for name in selection.datasets if len(cells := selection.sweep(name))}
    yield from (_table_2(selection, name, cells) for name, cells in swept.items())
    yield from (_chart(selection, name, swept[name]) for name in selection.figured if name in swept)


def set_up(selection: Selection) -> str:
    """Whether these figures can be held against the paper's."""
    run, preset = selection.run, selection.voice.option("--preset")
    bundled = [name for name in selection.datasets if published.is_bundled(run, name)]
    heart = run.manifest["datasets"]["heart"] if "heart" in bundled else {"roles_inferred": True}
    is_as_in_the_paper = {
        "model": Model.parse(selection.study["models"][0])
        == Model.parse(PRESETS["paper"]["models"][0]),
        "attack": selection.attack == "nasr",
        "data": bundled == selection.datasets,
        "sites' roles": heart.get("roles_inferred", False)
        and all(published.applies(run, name) for name in bundled),
    }
    if not (others := [part for part, is_same in is_as_in_the_paper.items() if not is_same]):
        return "This run has the paper's set-up, as far as its text and code tell it."
    if "model" not in others and "attack" not in others and "data" in others:
        return "This run has the paper's model and attack on other data, so its figures differ."
    flag = "--preset paper" if preset == "--preset" else f"paper in {preset}"
    return (
        f"This run is not the paper's set-up: it differs in its {' and '.join(others)}. For that "
        f"set-up, use {flag}, with the bundled tables and no other model or roles."
    )


def _table_1(selection: Selection) -> Table:
    compared = {
        dataset for dataset in selection.datasets if published.applies(selection.run, dataset)
    }
    cells = where(main(selection.cells), attack=selection.attack)
    rows = []
    for _, measured in where(main(selection.distances), metric="wasserstein").iterrows():
        key = measured["dataset"], measured["split"]
        accuracy = where(cells, dataset=key[0], split=key[1], ratio=0.0)
        row = {
            "Dataset": key[0],
            "Split": split_name(measured),
            "Heterogeneity": show.number(measured["distance"]),
            "Noise floor": show.number(measured["noise_floor"]),
            "p": show.p_value(measured["p_value"]),
            "Accuracy %": _accuracy(accuracy),
        }
        if compared:
            papers = (key[0] in compared and published.TABLE_1.get(key)) or (show.DASH, show.DASH)
            row["Paper: heterogeneity"], row["Paper: accuracy %"] = papers
        rows.append(row)
    order = {dataset: place for place, dataset in enumerate(selection.datasets)}
    return Table.of(
        "table-1",
        "Table 1: heterogeneity and attack accuracy",
        "Heterogeneity between the target's and the attacker's rows means something only above "
        f"its noise floor; p is the median over seeds. Accuracy is the {selection.attack} "
        "attack's, with non-members from the target's own site; 50 is chance, and brackets hold "
        "95% intervals."
        + (
            " The paper's heterogeneity comes from another recipe, so only its ordering is "
            "comparable."
            if compared
            else ""
        ),
        sorted(rows, key=lambda row: order.get(row["Dataset"], len(order))),
        is_main=True,
    )


def _accuracy(cells: pd.DataFrame) -> str:
    return show.percent_interval(cells.iloc[0], "accuracy") if len(cells) else show.DASH


def _lines(selection: Selection, cells: pd.DataFrame) -> dict[str, pd.DataFrame]:
    wanted = [
        (selection.attack, "informed"),
        (selection.attack, "uninformed"),
        ("blind", selection.knowledge),
        ("file-alone", "informed"),
        ("file-alone", "uninformed"),
    ]
    lines = {
        f"{attack}, {knowledge}": where(cells, attack=attack, knowledge=knowledge)
        for attack, knowledge in wanted
    }
    return {name: line for name, line in lines.items() if len(line)}


def _has_paper(selection: Selection, cells: pd.DataFrame) -> bool:
    first = cells.iloc[0]
    return bool(
        (first["dataset"], first["split"]) == ("heart", "natural")
        and published.applies(selection.run, "heart")
    )


def _table_2(selection: Selection, dataset: str, cells: pd.DataFrame) -> Table:
    first, lines = cells.iloc[0], _lines(selection, cells)
    rows = [
        {"Third-party share": show.share(ratio)}
        | {name: _accuracy(where(line, ratio=ratio)) for name, line in lines.items()}
        | (
            {"Paper": show.number(published.TABLE_2.get(ratio))}
            if _has_paper(selection, cells)
            else {}
        )
        for ratio in cells["ratio"].unique()
    ]
    is_inferred = selection.run.manifest["datasets"][dataset].get("roles_inferred", False)
    return Table.of(
        slug(f"table-2-{dataset}"),
        f"Table 2: accuracy % by third-party share, {dataset}, {split_name(first)}",
        f"Target {first['target']}, attacker {first['attacker']}, third party "
        f"{first['third_party']}. An informed attacker learns from the same mix of non-members as "
        "it is tested on; an uninformed one from its own site alone. Whatever the blind attack "
        "reaches needs no model."
        + (" These roles are our inference from the authors' code." if is_inferred else ""),
        rows,
        is_main=True,
    )


def _chart(selection: Selection, dataset: str, cells: pd.DataFrame) -> Block:
    lines = _lines(selection, cells)
    for verdict in where(
        main(selection.run.verdicts), dataset=dataset, split=cells["split"].iloc[0]
    ).itertuples():
        lines[f"{verdict.attack}, {selection.knowledge}"] = where(
            cells, attack=verdict.attack, knowledge=selection.knowledge
        )
    series = [Series.of(name, line["ratio"], line, "accuracy") for name, line in lines.items()]
    if _has_paper(selection, cells):
        papers = pd.Series(published.TABLE_2) / 100
        series.append(Series("paper", papers.index, papers, line=""))
    return chart(
        slug(f"accuracy-{dataset}"),
        f"Accuracy against third-party share, {dataset}, {split_name(cells.iloc[0])}",
        "Only the left edge measures leakage about people. A line that climbs with the blind "
        "attack's is recognising the site. Bands are 95% intervals.",
        Axis("Non-members from the third party", is_percent=True, ticks=[0, 0.25, 0.5, 0.75, 1]),
        Axis("Attack accuracy", is_percent=True),
        [*series, Series("chance", [0, 1], [0.5, 0.5], line=":", is_guide=True)],
    )
