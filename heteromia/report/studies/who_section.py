"""Who is exposed in a benchmark run, and what is decided for each of its settings."""

from collections.abc import Iterator

import pandas as pd

from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Block, Table
from heteromia.report.studies.selection import Selection
from heteromia.report.wording import plain_words
from heteromia.report.wording.group_names import group_name
from heteromia.report.wording.who_tables import exposed_table, groups_table, risks_table

_LISTED_RECORDS = 5


def blocks(selection: Selection) -> Iterator[Block]:
    yield _decisions(selection)
    yield groups(selection)
    yield from records(selection)


def groups(selection: Selection) -> Table:
    note = "Counts are those of one seed. groups.parquet has every split, role and model."
    return groups_table(_leading(selection, selection.run.groups), naming_columns(selection), note)


def records(selection: Selection) -> Iterator[Table]:
    run, about = selection.run, naming_columns(selection)
    yield risks_table(_leading(selection, run.risk_counts), about)
    if "risk" in run.exposed:  # older runs listed the easiest records, when the loss did best
        each = _leading(selection, run.exposed).groupby([*about.values()], sort=False)
        yield _most_exposed(each.head(_LISTED_RECORDS), about)


def naming_columns(selection: Selection) -> dict[str, str]:
    """The headings and columns that say whose members a row is about."""
    if selection.is_consortium and len(selection.datasets) == 1:
        return {"Site": "target"}
    return {"Dataset": "dataset", "Site" if selection.is_consortium else "Target": "target"}


def _leading(selection: Selection, table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(selection.lead(table, name) for name in selection.datasets)


def _decisions(selection: Selection) -> Table:
    rows = [
        {name.capitalize(): each.scenario[name] for name in ("dataset", "split", "target", "model")}
        | {
            "Decision": each.decision.outcome,
            "Rests on": group_name(each.decision.about),
            "AUC": plain_words.group_auc(each.decision.about),
        }
        for each in selection.run.decisions
    ]
    caption = "Against the strict limit. The run passes only if all of these do."
    return Table.of("decisions", "Decisions", caption, rows)


def _most_exposed(exposed: pd.DataFrame, about: dict[str, str]) -> Table:
    rows = [
        {heading: getattr(r, column) for heading, column in about.items()}
        | {"File": r.file, "Row": str(r.row), "Attack": r.attack}
        | {"Exposure %": show.percent(r.exposure), "Seeds": str(r.seeds)}
        | {"Risk": show.number(r.risk)}
        for r in exposed.itertuples()
    ]
    note = (
        "Exposure is the share of held-out rows that score below the record, over the seeds in "
        "which it was a member."
    )
    return exposed_table(rows, "risk" if exposed["risk"].notna().any() else "loss", note)
