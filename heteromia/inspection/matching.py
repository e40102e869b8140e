"""Whether an array that a file holds is made of the members' own values.

Members must match clearly more often than non-members do, since common values match by chance.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.runtime.limits import FEW_PEOPLE

_SURE = 1e-6
"""A file has thousands of arrays."""
_FEWEST = 5
_WHOLE_ROW = 3
"""Columns."""
_SAMPLED_ROWS = 200
_COLUMNS_TRIED = 16
_WIDEST = 500
_MOST_VALUES = 20_000_000
_LEAST_GAP = 0.1
"""One column counts only if it matches this much more of the members than of the non-members,
or six times as many."""


def keys_of(column: Any) -> Ints:
    """A number for each cell, equal for equal text, and for numbers that are equal as float32."""
    values = column if isinstance(column, np.ndarray) else pd.Series(column).to_numpy()
    if values.dtype.kind in "mM":
        values = values.astype("str")
    if values.dtype.kind in "iufb":
        with np.errstate(over="ignore"):
            rounded = values.astype(np.float32) + np.float32(0)
        return np.where(np.isnan(rounded), -1, rounded.view(np.int32)).astype(np.int32)
    codes, distinct = pd.factorize(values.astype(object))
    texts = np.array([*map(str, distinct)], object)
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    keys = np.where(np.isnan(numbers), pd.util.hash_array(texts).astype(np.int32), keys_of(numbers))
    return np.asarray(np.append(keys, -1).astype(np.int32)[codes])


def columns_of(table: Any) -> list[Any]:
    """Of a wide or sparse table, those that vary most."""
    if isinstance(table, pd.DataFrame):
        return [column for _, column in table.iloc[:, :_WIDEST].items()]
    most = min(_WIDEST, max(_COLUMNS_TRIED, _MOST_VALUES // max(table.shape[0], 1)))
    if sparse.issparse(table):
        by_column = sparse.csc_array(table)
        table = by_column[:, np.sort(np.argsort(-np.diff(by_column.indptr))[:most])].toarray()
    return list(np.asarray(table).reshape(table.shape[0], -1).T[:most])


def _combined(so_far: Ints, keys: Ints) -> Ints:
    return so_far.astype(np.int64) * 1_000_003 + keys  # it wraps around, as a hash may


def _distinct(keys: Ints) -> Ints:
    """By sorting. NumPy's `unique` hashes whole numbers, which takes many times the memory."""
    keys = np.sort(keys)
    return np.asarray(keys[np.append(True, keys[1:] != keys[:-1])])


class Records:
    """The members and the non-members, in each form in which a model might have kept them."""

    def __init__(self, forms: Iterable[Sequence[Any]], is_member: Mask) -> None:
        """A form is a list of columns. Without non-members, shuffled columns stand for them."""
        self._forms = [[*map(keys_of, columns)] for columns in forms]
        self.is_member, self._has_non_members = is_member, not is_member.all()
        if not self._has_non_members:
            shuffled = generator(0, "made-up non-members").permutation
            self._forms = [[np.append(c, shuffled(c)) for c in form] for form in self._forms]
            self.is_member = np.append(is_member, ~is_member)
        self._values = [[_distinct(column) for column in form] for form in self._forms]
        self._any_value = _distinct(
            np.concatenate([each for form in self._values for each in form])
        )

    def held_in(self, stored: Sequence[Any]) -> Mask | None:
        """The members whose rows these columns hold, whole or in part; None if that is chance."""
        if len(stored[0]) < (2 if len(stored) >= _WHOLE_ROW else _FEWEST):
            return None
        some = np.linspace(0, len(stored[0]) - 1, min(len(stored[0]), _SAMPLED_ROWS)).astype(int)
        sampled = [keys_of(getattr(column, "iloc", column)[some]) for column in stored]
        usable = [
            place
            for place, keys in enumerate(sampled)
            if np.ptp(keys) and _among(keys, self._any_value).mean() >= 0.4
        ]
        usable.sort(key=lambda place: -len(np.unique(sampled[place])))
        for form, values in zip(self._forms, self._values, strict=True) if usable else ():
            for pairs in self._pairings(sampled, usable, form, values):
                theirs: Ints = np.zeros(len(stored[0]), np.int64)
                ours = np.zeros_like(form[0])
                for place, column in pairs:
                    theirs, ours = (
                        _combined(theirs, keys_of(stored[place])),
                        _combined(ours, form[column]),
                    )
                matched = _among(ours, _distinct(theirs))
                if self._is_clear(matched, len(pairs)) or self._is_peculiar(
                    matched, ours, len(pairs)
                ):
                    return np.asarray(matched[: len(matched) // (2 - self._has_non_members)])
        return None

    def is_a_rare_row(self, numbers: Floats) -> bool:
        """Whether these are all of one record, in some form, that one or two members have.

        Where records often repeat, a model's own numbers could equal one by chance.
        """
        for form in (form for form in self._forms if len(form) == len(numbers) > _WHOLE_ROW):
            is_equal = np.all([c == k for c, k in zip(form, keys_of(numbers), strict=True)], axis=0)
            if 0 < is_equal[self.is_member].sum() <= FEW_PEOPLE:
                return len(np.unique(reduce(_combined, form))) > 0.95 * len(is_equal)
        return False

    def _pairings(
        self, sampled: list[Ints], usable: list[int], form: list[Ints], values: list[Ints]
    ) -> Iterator[list[tuple[int, int]]]:
        """Which stored column may be which of the form's. Membership has no part in the choice."""
        if len(sampled) == len(form) > 1:
            yield [(place, place) for place in range(len(form))]
        pairs: list[tuple[int, int]] = []
        theirs, ours, before = np.zeros_like(sampled[0]), np.zeros_like(form[0]), 0.4
        for place in usable[:_COLUMNS_TRIED]:
            alone = [_among(sampled[place], each).mean() for each in values]
            # Among equals, the column with as many values, and then the one in the same place.
            distinct, best = len(np.unique(sampled[place])), None
            fitting = [
                c
                for c, share in enumerate(alone)
                if share >= before and c not in dict(pairs).values()
            ]
            fitting.sort(key=lambda c: (-alone[c], len(values[c]) > 2 * distinct, abs(c - place)))
            for column in fitting[:_COLUMNS_TRIED]:
                joint = _combined(theirs, sampled[place]), _combined(ours, form[column])
                if (share := pd.Series(joint[0]).isin(joint[1]).mean()) >= before:
                    best = column, joint, share
                    break
            if best:
                pairs.append((place, best[0]))
                (theirs, ours), before = best[1], max(0.4, 0.97 * best[2])
        if pairs:
            yield pairs

    def _is_clear(self, matched: Mask, columns: int) -> bool:
        members, others = matched[self.is_member], matched[~self.is_member]
        gap, chance = members.mean() - others.mean(), others.mean()
        least_gap = min(_LEAST_GAP, 5 * chance) if columns == 1 else chance / 4
        if members.sum() < _FEWEST or gap < least_gap:
            return False
        # Fisher's test. With few non-members or matches, it is their absence there that tells.
        p_value = stats.hypergeom.sf(members.sum() - 1, len(matched), matched.sum(), len(members))
        return bool(p_value < (1e-2 if columns > 2 and not others.any() else _SURE))

    def _is_peculiar(self, matched: Mask, keys: Ints, columns: int) -> bool:
        """Where hardly two records are alike, even a few whole rows are there by no chance."""
        if columns < _WHOLE_ROW or matched[~self.is_member].any() or len({*keys[matched]}) < 2:
            return False
        return len(np.unique(keys)) > 0.95 * len(keys)


def _among(keys: Ints, ordered: Ints) -> Mask:
    return np.asarray(ordered[np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)] == keys)


def rescaled(numbers: Floats, is_member: Mask) -> Iterator[list[Floats]]:
    """As the usual scalers would have them, for a model that scales in a step of its own."""
    own = numbers[is_member]
    low, mean = own.min(axis=0), own.mean(axis=0)
    scales = (mean, own.std(axis=0)), (mean, own.std(axis=0, ddof=1)), (low, np.ptp(own, axis=0))
    return (list(((numbers - at) / np.where(unit > 0, unit, 1)).T) for at, unit in scales)
