"""Who is exposed in a benchmark run, and what is decided for each of its settings."""

from collections.abc import Iterator

import pandas as pd

from heteromia.evaluation.groups import SITE
from heteromia.report import formats as show
from heteromia.report import plain_words
from heteromia.report.document import Block, Table
from heteromia.report.group_names import group_name
from heteromia.report.selection import Selection
from heteromia.report.who_tables import exposed_table, groups_table, risks_table


def blocks(selection: Selection) -> Iterator[Block]:
    run = selection.run

    def leading(table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(selection.lead(table, name) for name in selection.datasets)

    yield _decisions(selection)
    other_targets = run.groups.query(
        f"by == '{SITE}' and split == 'natural' and main_model and not main_roles"
    )
    worst_of_each = other_targets.sort_values("auc").drop_duplicates(
        ["dataset", "target"], keep="last"
    )
    yield groups_table(
        pd.concat([leading(run.groups), worst_of_each]),
        {"Dataset": "dataset"} | ({"Target": "target"} if len(other_targets) else {}),
        "Counts are those of one seed. groups.parquet has every split, role and model.",
    )
    yield risks_table(leading(run.risk_counts), {"Dataset": "dataset"})
    if "risk" in run.exposed:  # older runs listed the easiest records, when the loss did best
        yield _most_exposed(leading(run.exposed).groupby("dataset", sort=False).head(5))


def _decisions(selection: Selection) -> Table:
    rows = [
        {name.capitalize(): each.scenario[name] for name in ("dataset", "split", "target", "model")}
        | {
            "Decision": each.decision.outcome,
            "Rests on": group_name(each.decision.about),
            "AUC": plain_words.searched_auc(each.decision.about).removeprefix("AUC "),
        }
        for each in selection.run.decisions
    ]
    caption = "Against the strict limit. The run passes only if all of these do."
    return Table.of("decisions", "Decisions", caption, rows)


def _most_exposed(exposed: pd.DataFrame) -> Table:
    rows = [
        {"Dataset": r.dataset, "File": r.file, "Row": str(r.row), "Attack": r.attack}
        | {"Exposure %": show.percent(r.exposure), "Seeds": str(r.seeds)}
        | {"Risk": show.number(r.risk)}
        for r in exposed.itertuples()
    ]
    note = (
        "Exposure is the share of held-out rows that score below the record, over the seeds in "
        "which it was a member."
    )
    return exposed_table(rows, "risk" if exposed["risk"].notna().any() else "loss", note)
