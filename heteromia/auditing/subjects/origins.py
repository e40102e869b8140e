"""The site and person columns of an audit's tables."""

from collections.abc import Collection

import pandas as pd

from heteromia.auditing.subjects.prediction_columns import require
from heteromia.datasets.card import Column
from heteromia.datasets.columns import category_key, id_key, present, to_categories
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person, repeats
from heteromia.datasets.table import site_names
from heteromia.evaluation.concerns import Concern, IdsDifferInCase, RepeatedPerson
from heteromia.names import quoted


def sites_in(table: Joined, name: str) -> pd.Series:
    sites = site_names(table.cells(name, is_name=True), table)
    require(sites.notna(), f"{name} is empty")
    return to_categories(sites, Column(), []).astype("str")


def persons_in(table: Joined, name: str) -> pd.Series:
    persons = present(table.cells(name, is_name=True))
    require(persons.notna(), f"{name} is empty")
    return persons.groupby(persons.map(id_key).array).transform("first")


def ids_differing_in_case(persons: pd.Series) -> list[Concern]:
    """Some systems tell people apart by case, and some typists write one person both ways."""
    ids = pd.Series(persons.unique())
    return [IdsDifferInCase()] if ids.map(category_key).duplicated().any() else []


def unnamed_persons(table: Joined, besides: Collection[str | None]) -> list[Concern]:
    """For tables in which no person column was named."""
    names = [name for name in table.names if name not in besides and is_named_like_person(name)]
    return [
        RepeatedPerson(shown(table, name), *counts)
        for name in names
        if (counts := repeats(present(table.cells(name, is_name=True))))
    ]


def shown(table: Joined, column: str) -> str:
    """A column as a message shows it: in quotes or, if its name may be a value, by its number."""
    return table.discreet(quoted(column))
