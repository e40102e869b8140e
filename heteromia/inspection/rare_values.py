"""Text in a model's file that only one or two of its members have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from heteromia.arrays import Ints
from heteromia.runtime.limits import FEW_PEOPLE

_FEWEST_WORDS = 5
"""Any file has a few words that happen to be in somebody's notes."""
Texts = Mapping[str, set[str]]
"""All the text in a file, by its path."""


@dataclass(frozen=True)
class Rare:
    column: str
    by_path: dict[str, int]
    """How many of that column's the file has, in each place that has any."""
    people: int


def rare_values(
    members: pd.DataFrame, whose: Ints, listed: Mapping[Any, list[Any]], texts: Texts
) -> Iterator[Rare]:
    """`listed` are the categories that the model is known to have, for some columns."""
    for name, values in members.items():
        if values.dtype.kind in "iufb" and name not in listed:
            continue
        people = (
            pd.Series(whose)
            .groupby(values.to_numpy(object), sort=False)
            .nunique()
            .rename(index=str)
        )
        places = {**texts, f"the categories of {name}": {*map(str, listed.get(name, ()))}}
        if found := _rare_in(places, people, 1) or _rare_words(texts, people):
            people_in = max(int(each.sum()) for each in found.values())
            yield Rare(str(name), {path: len(each) for path, each in found.items()}, people_in)


def _rare_in(texts: Texts, people: pd.Series, fewest: int) -> dict[str, pd.Series]:
    """`people` says how many have each value."""
    if (rare := people[people <= FEW_PEOPLE]).empty:
        return {}
    found = {path: rare[rare.index.isin(own)] for path, own in texts.items() if len(own) >= fewest}
    return {path: each for path, each in found.items() if len(each) >= fewest}


def _rare_words(texts: Texts, people: pd.Series) -> dict[str, pd.Series]:
    """As in a vectoriser's vocabulary."""
    if people.empty or all(len(own) < _FEWEST_WORDS for own in texts.values()):
        return {}
    words = people.index.to_series().str.lower().str.findall(r"\w\w+").map(set).map(list)
    pairs = pd.DataFrame({"word": words.to_numpy(), "people": people.to_numpy()}).explode("word")
    return _rare_in(texts, pairs.groupby("word")["people"].sum(), _FEWEST_WORDS)
