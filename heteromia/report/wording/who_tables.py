"""Who is exposed, as tables: groups, and counts of records by risk. For benchmarks and audits."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from heteromia.evaluation.groups import LABEL, is_exposed
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Table

_ORDERS = {
    "risk": "Ordered by risk, which is noisy: other seeds give another list. Rely on the counts.",
    "loss": "There are no references, so no risk. The model finds these members the hardest.",
    "score": "There are no references, so no risk. These have the attack's highest scores.",
}


def groups_table(groups: pd.DataFrame, about: Mapping[str, str], note: str = "") -> Table:
    """`about` gives the headings and columns that tell scenarios apart. The highest come first."""
    ordered = groups.sort_values("auc", ascending=False, kind="stable")
    rows = [
        {heading: show.text(row[column]) for heading, column in about.items()}
        | {
            "By": "class" if row["by"] == LABEL else row["by"],
            "Group": str(row["value"]),
            "Members": show.count(row["members"]),
            "Non-members": show.count(row["non_members"]),
            "AUC": show.with_interval(row["auc"], row["auc_floor"], row["auc_high"]),
            "TPR % at 1% FPR": show.percent(row["tpr_at_1pct_fpr"]),
            "Attack": show.text(row["attack"]),
            "Leak": _leak(row),
        }
        for row in ordered.to_dict("records")
    ]
    if groups[["members", "non_members"]].isna().any(axis=None):
        note += " Counts that would give away a group of under five people are withheld."
    return Table.of(
        "groups",
        "Leakage by group",
        "Each group's members against its own non-members, under the attack that does best there. "
        "The lower end of each 95% interval allows for the number of groups and attacks, and "
        f"'leaks' means that it is above 0.50. {note.strip()}".rstrip(),
        rows,
    )


def _leak(row: Any) -> str:
    if pd.isna(row["auc"]):
        return "not tested"
    return "leaks" if is_exposed(row) else "not shown"


def risks_table(counts: pd.DataFrame, about: Mapping[str, str]) -> Table:
    rows = [
        {heading: row[column] for heading, column in about.items()}
        | {
            "Risk above": f"{row['level']:g}",
            "Records": show.count(row["above"]),
            "Out of": show.count(row["records"]),
            "By chance alone": show.count(round(row["by_chance"])),
        }
        for row in counts.to_dict("records")
    ]
    return Table.of(
        "risks",
        "Members' records by risk",
        "A record's risk is the AUC of an attack on that record alone, over reference models "
        "trained with and without it. The last column is how many their noise would put there if "
        "training changed nothing.",
        rows,
    )


def exposed_table(rows: list[dict[str, str]], order: str, note: str) -> Table:
    caption = f"{_ORDERS[order]} {note}"
    return Table.of("most-exposed", "Most exposed members", caption, rows, is_private=True)
