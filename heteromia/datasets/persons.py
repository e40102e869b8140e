"""Whose rows are whose. Membership belongs to a person, however many rows they have."""

import re
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Ints
from heteromia.datasets.columns import category_key, id_key, present
from heteromia.datasets.joined import Cells

_WHO = (
    "person|patient|pat|pt|subject|subj|usubj|participant|individual|respondent|student|pupil|"
    "user|customer|client|employee|child|donor|speaker|nhs"
)
_PERSON_ID = re.compile(
    rf"(?i)({_WHO})[\W_]*(id|no|nr|nbr|num|number|code|key|name|identifier)?[\W_]*"
    rf"|id[\W_]*({_WHO})?|pid|uid|eid|mrn|ssn|(member|record|study)[\W_]*id"
)
_FEWEST_PERSONS = 10
"""A `subject` with fewer values is more likely a school's."""


def person_codes(cells: Cells, case_sensitive: bool = False) -> pd.Series:
    """A number for each person, which says nothing about them; NaN where the cell is empty."""
    key = str if case_sensitive else category_key
    codes = pd.factorize(present(cells).map(key, na_action="ignore"))[0]
    return pd.Series(np.where(codes < 0, np.nan, codes), cells.text.index)


def exact_ids(column: pd.Series) -> Any:
    """As texts, or None, each from its own cell. 7 and 7.0 are one, and ab and AB are two."""
    cells = zip(column.astype(object), column.isna(), strict=True)
    return np.array(
        [None if is_gap else id_key(str(cell)) or None for cell, is_gap in cells], object
    )


def is_named_like_person(name: object) -> bool:
    return bool(_PERSON_ID.fullmatch(str(name).strip()))


def repeats(values: pd.Series) -> tuple[int, int] | None:
    """The rows and persons of a column that is named like a person's id, if it repeats."""
    rows, persons = int(values.count()), int(values.nunique())
    return (rows, persons) if _FEWEST_PERSONS <= persons < rows else None


def repeats_warning(column: str, rows: int, persons: int, cure: str) -> str:
    return (
        f"Column {column} looks like a person's id, and repeats: {rows:,} rows have {persons:,} "
        "values. Counting one person's rows as several people gives false alarms and intervals "
        f"that are too narrow. Give it as {cure}."
    )


def rarest_classes(labels: Ints, persons: Ints) -> Ints:
    """For each row, the rarest class among its person's rows, so that no rare class is lost."""
    by_rarity = np.argsort(np.bincount(labels), kind="stable")
    rarest = pd.Series(np.argsort(by_rarity)[labels]).groupby(persons).transform("min")
    return np.asarray(by_rarity[rarest])


def main_sites(sites: Ints, persons: Ints) -> Ints:
    """For each row, the site that has most of its person's rows."""
    counts = pd.DataFrame({"person": persons, "site": sites}).groupby(["person", "site"]).size()
    best = counts.sort_values(ascending=False, kind="stable").reset_index()
    return np.asarray(best.drop_duplicates("person").set_index("person")["site"].loc[persons])
