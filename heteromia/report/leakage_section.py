"""What the models leak about people, attack by attack."""

from collections.abc import Iterator

from heteromia.names import slug
from heteromia.report import formats as show
from heteromia.report.document import Block, Table
from heteromia.report.observers import observers_table
from heteromia.report.plots import Series, roc_chart
from heteromia.report.selection import Selection, main, split_name
from heteromia.report.verdict import auroc_cell, evidence, leak_word
from heteromia.store.decisions import stored_verdict
from heteromia.store.summary import of_scenario, where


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
                "On members %": show.percent(model["train_accuracy"]),
                "On held-out %": show.percent_interval(model, "test_accuracy"),
                "Baseline %": show.percent(model["baseline_accuracy"]),
                **auroc_cell(model),
                **evidence(verdict),
                "Leak": leak_word(stored_verdict(verdict)),
            }
        )
    return Table.of(
        "verdicts",
        "Verdicts, and the target model's accuracy",
        "A model that does much better on members than on held-out rows has memorised. The "
        "baseline always answers the commonest class, and AUROC is the model's own on held-out "
        "rows. Each p allows for picking the best attack; "
        "without a leak, about one row in twenty would still say there is one. It is "
        "'unclear' where p is small but the interval reaches 0.50.",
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
                show.interval(cell, "auc_membership"),
                show.interval(last, "auc_site"),
            )
            rows.append([dataset, cell["attack"], membership, accuracy, tpr, site])
    return Table(
        "attacks",
        "People or sites: every attack",
        "The first three measures, from the lowest third-party share run, hold members against "
        "held-out rows of their own site. Site AUC holds those held-out rows against the third "
        "party's, at the highest share run: both are non-members, so any distance from 0.50 is "
        "site recognition. A TPR at 1% FPR needs 100 non-members, and is a dash with fewer; with "
        "about 100, chance is near 2.",
        ["Dataset", "Attack", "Membership AUC", "Accuracy %", "TPR % at 1% FPR", "Site AUC"],
        rows,
    )
