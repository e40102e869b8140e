"""How a table was read, and a card that says so."""

import math
import os
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from heteromia.datasets.card import Card
from heteromia.datasets.cautions import cautions
from heteromia.datasets.encoding import check_size
from heteromia.datasets.table import Table
from heteromia.errors import InputError, match_name


def describe(table: Table) -> dict[str, Any]:
    return {
        "rows": len(table.frame),
        "read_as": table.read_as,
        "label": table.label,
        "site": table.site,
        "person": table.person,
        "columns": [_column(table, name) for name in table.kinds],
        "sites": table.counts(table.site),
        "classes": table.counts(table.label),
        "warnings": _warnings(table),
    }


def _warnings(table: Table) -> list[str]:
    try:
        check_size(table)
    except InputError as too_large:
        return [*table.notes, str(too_large)]
    return cautions(table)


def _column(table: Table, name: str) -> dict[str, Any]:
    about: dict[str, Any] = {"name": name, "kind": table.kinds[name]}
    if name in table.left_out:
        return about | {"missing": table.empty_cells[name], "reason": table.left_out[name]}
    values = table.frame[name]
    if name in table.encoded:
        return about | {"missing": int((values == "").sum())} | table.encoded[name].about()
    about |= {"missing": int(values.isna().sum())}
    if values.dtype == "category":
        return about | {"categories": list(values.cat.categories)}
    numbers = pd.to_numeric(values, errors="coerce")
    return about | {"mean": float((numbers / numbers.count()).sum(min_count=1))}  # never overflows


def starting_card(table: Table, card: Card, folder: Path) -> str:
    """A card that reads the table as it was just read, and accepts new rows like those in it."""
    given = card.model_dump(mode="json", exclude_defaults=True)
    for source, written in zip(card.source, given["source"], strict=True):
        written["path"] = source.path if source.is_url else os.path.relpath(source.path, folder)
    every_name = dict.fromkeys([*table.kinds, *filter(None, (table.label, table.site))])
    columns = {
        match_name("column", name, every_name): rule
        for name, rule in given.pop("columns", {}).items()
    }
    for name in table.kinds:
        rule = columns.setdefault(name, {})
        if name not in table.doubtful:  # declaring it would silence a warning, or fail on a stray
            rule["kind"] = table.kinds[name]
        if (
            table.kinds[name] == "categorical"
            and len(categories := table.frame[name].cat.categories) <= 20
        ):
            rule.setdefault("categories", list(categories))
    for key, column in (("sites", table.site), ("classes", table.label)):
        if column:
            given.setdefault(key, list(table.counts(column)))
    heading = "# Add min, max or max_missing to a column to have every run check them.\n"
    if table.label is None:
        heading += (
            "# A run needs a label: add `label: COLUMN`, and `site: COLUMN` if there are sites.\n"
        )
    return heading + yaml.safe_dump(
        given | {"columns": columns},
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=math.inf,
    )
