"""The site and person columns of an audit's tables."""

from collections.abc import Collection

import pandas as pd

from heteromia.auditing.saved import require
from heteromia.datasets.card import Column
from heteromia.datasets.columns import category_key, present, to_categories
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person, repeats_warning
from heteromia.datasets.table import site_names


def sites_in(table: Joined, name: str) -> pd.Series:
    sites = site_names(table.cells(name, is_name=True), table)
    require(sites.notna(), f"{name} is empty")
    return to_categories(sites, Column(), []).astype("str")


def persons_in(table: Joined, name: str) -> pd.Series:
    persons = present(table.cells(name, is_name=True))
    require(persons.notna(), f"{name} is empty")
    return persons.groupby(persons.map(category_key).array).transform("first")


def unnamed_persons(table: Joined, besides: Collection[str | None]) -> list[str]:
    """Warnings, for tables in which no person column was named."""
    names = [name for name in table.names if name not in besides and is_named_like_person(name)]
    columns = (present(table.cells(name, is_name=True)) for name in names)
    return [warning for column in columns for warning in repeats_warning(column, "--person")]
