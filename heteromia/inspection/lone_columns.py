"""Columns in which all but one or two members have the same value, as a rare category's has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Ints
from heteromia.runtime.limits import FEW_PEOPLE

_GLANCE = 1_000
"""Rows, in which most columns show that they are not such."""


@dataclass(frozen=True)
class LoneColumn:
    place: int
    name: Any
    """None in an array."""
    rows: Ints
    """Those of its few people, among the members."""
    usual_row: int


def lone_columns(members: Any, whose: Ints, few: int = FEW_PEOPLE) -> Iterator[LoneColumn]:
    """`members` are their features."""
    for place, name, rows in _odd_rows(members, whose, few):
        if 0 < len({*whose[rows]}) <= few and 2 * len(rows) < len(whose):
            usual = np.setdiff1d(np.arange(len(rows) + 1), rows)[0]
            yield LoneColumn(place, name, rows, int(usual))


def _odd_rows(members: Any, whose: Ints, few: int) -> Iterator[tuple[int, Any, Ints]]:
    most = few * int(np.bincount(whose).max())
    if sparse.issparse(members):
        by_column = sparse.csc_array(members != 0)
        ends = by_column.indptr
        for place in np.flatnonzero(np.diff(ends) <= most).tolist():
            yield place, None, by_column.indices[ends[place] : ends[place + 1]]
        return
    is_named = isinstance(members, pd.DataFrame)
    table = members if is_named else pd.DataFrame(members.reshape(len(members), -1))
    for place, (name, column) in enumerate(table.items()):
        if column.iloc[:_GLANCE].nunique() <= most + 1:
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            rows = np.flatnonzero(codes != np.bincount(codes).argmax())
            if len(rows) <= most:
                yield place, name if is_named else None, rows
