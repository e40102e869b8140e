"""Text in a model's file that only one or two of its members have."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from heteromia.arrays import Ints

_RARE = 2
"""A value that at most this many people have names them."""
_FEWEST_WORDS = 5
"""Any file has a few words that happen to be in somebody's notes."""
Texts = Mapping[str, set[str]]
"""All the text in a file, by its path."""


@dataclass(frozen=True)
class Rare:
    column: str
    path: str
    """Where the file has most of that column's."""
    values: int
    people: int


def rare_values(
    members: pd.DataFrame, whose: Ints, listed: Mapping[Any, list[Any]], texts: Texts
) -> Iterator[Rare]:
    """`listed` are the categories that the model is known to have, for some columns."""
    for name, values in _text_columns(members, listed):
        people = pd.Series(whose).groupby(values.to_numpy(), sort=False).nunique().rename(index=str)
        places = {**texts, f"the categories of {name}": {*map(str, listed.get(name, ()))}}
        if found := _rare_in(places, people, 1) or _rare_words(texts, people):
            path = max(found, key=lambda each: len(found[each]))
            yield Rare(str(name), path, len(found[path]), int(found[path].sum()))


def _rare_in(texts: Texts, people: pd.Series, fewest: int) -> dict[str, pd.Series]:
    """`people` says how many have each value."""
    if (rare := people[people <= _RARE]).empty:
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


def _text_columns(
    members: pd.DataFrame, listed: Mapping[Any, list[Any]]
) -> Iterator[tuple[Any, pd.Series]]:
    """Also each set of one-hot columns, whose names are the values: post_01234 and so on."""
    one_hot: dict[str, pd.Series] = {}
    for name, column in members.items():
        if column.dtype.kind not in "iufb" or name in listed:
            yield name, column.astype(object)
        elif "_" in str(name) and column.isin([0, 1]).all() and 0 < column.sum() <= _RARE:
            prefix = str(name).rpartition("_")[0]
            before = one_hot.get(prefix, pd.Series(None, column.index, object))
            one_hot[prefix] = before.mask(column == 1, name)
    yield from one_hot.items()
