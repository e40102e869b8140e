"""What the models leak about people, attack by attack."""

from collections.abc import Iterator

from heteromia.names import slug
from heteromia.report.charts.plots import Series, roc_chart
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies.observers import observers_table
from heteromia.report.studies.selection import Selection, main, split_name
from heteromia.report.wording.verdict import evidence, utility_cells, verdict_cell
from heteromia.store.decisions import stored_verdict
from heteromia.store.summary import of_scenario, where

_UNCLEAR = " A leak is 'unclear' where p is small but the interval reaches 0.50."


def blocks(selection: Selection) -> Iterator[Block]:
    yield observers_table(selection)
    yield _verdicts(selection)
    yield _attacks(selection)
    for dataset in selection.figured:
        curves = selection.lead(selection.run.roc, dataset).groupby("attack", sort=False)
        if series := [Series(name, curve["fpr"], curve["tpr"]) for name, curve in curves]:
            yield roc_chart(
                slug(f"roc-{dataset}"), f"Members against their own site, {dataset}", series
            )


def _verdicts(selection: Selection) -> Table:
    rows = []
    verdicts = main(selection.run.verdicts)
    by_dataset = verdicts["dataset"].factorize()[0].argsort(stable=True)
    for _, verdict in verdicts.iloc[by_dataset].iterrows():
        model = of_scenario(selection.per_attack, verdict).iloc[0]
        rows.append(
            {
                "Dataset": verdict["dataset"],
                "Split": split_name(verdict),
                **utility_cells(model),
                **evidence(verdict),
                **verdict_cell(stored_verdict(verdict), selection.outcome(verdict)),
            }
        )
    return Table.of(
        "verdicts",
        "Verdicts, and the target model's accuracy",
        "A model that does much better on members than on held-out rows has memorised. The "
        "baseline always answers the commonest class, and AUROC is the model's own on held-out "
        "rows. Each p allows for picking the best attack; "
        "without a leak, about one row in twenty would still have a p under 0.05."
        + ("" if selection.run.decisions else _UNCLEAR),
        rows,
    )


def _attacks(selection: Selection) -> Table:
    rows = []
    for dataset in selection.datasets:
        for _, cell in selection.lead(selection.per_attack, dataset).iterrows():
            last = (
                where(of_scenario(selection.cells, cell), attack=cell["attack"])
                .sort_values("ratio")
                .iloc[-1]
            )
            accuracy, tpr = (
                show.percent_interval(cell, name) if cell["ratio"] == 0 else show.DASH
                for name in ("accuracy", "tpr_at_1pct_fpr")
            )
            membership, site = (
                selection.membership_auc(cell),
                show.interval(last, "auc_site"),
            )
            rows.append([dataset, cell["attack"], membership, accuracy, tpr, site])
    caption = (
        "Members are held against held-out rows of their own site, at the lowest third-party "
        "share that was run."
    )
    if any(row[-1] != show.DASH for row in rows):
        caption += (
            " Site AUC alone holds those held-out rows against the third party's, at the highest "
            "share: both are non-members, so any distance from 0.50 is site recognition."
        )
    if any(row[-2] != show.DASH for row in rows):
        caption += (
            " A TPR at 1% FPR needs 100 non-members, and is a dash with fewer; with about 100, "
            "chance is near 2."
        )
    header = ["Dataset", "Attack", "Membership AUC", "Accuracy %", "TPR % at 1% FPR", "Site AUC"]
    return Table("attacks", "People or sites: every attack", caption, header, rows)
