"""Columns by which leakage is broken down, such as sex or age. They need not be features."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from heteromia.datasets.card import Column
from heteromia.datasets.columns import is_numeric, present, to_categories
from heteromia.datasets.joined import Joined
from heteromia.errors import InputError
from heteromia.names import ID_NAME, quoted
from heteromia.runtime import limits

MISSING = "(missing)"
_FEW_VALUES, _MOST_GROUPS = 10, 20
_CODE_NAME = re.compile(
    r"(?i)(^|[\W_])(ward|site|cent(re|er)|[ck]lini[ck]|hospital|school|department|dept|unit|region"
    r"|state|county|country|district|category|type)$|code$"
)


def grouping_in(table: Joined, name: str, rule: Column | None = None) -> pd.Series:
    rule = rule or Column()
    cells = table.cells(name, rule.missing, is_name=True)
    is_number = rule.kind == "numeric" or (rule.kind != "categorical" and is_numeric(cells))
    if is_number and _needs_bands(cells.numbers):
        return as_groups(table.cells(name, rule.missing).numbers)
    return as_groups(to_categories(present(cells), rule, []))


def groupings_in(table: Joined, names: Sequence[str]) -> pd.DataFrame:
    found = [table.find("column to group by", name) for name in names]
    columns = {name: grouping_in(table, name).array for name in found}
    return pd.DataFrame(columns, pd.RangeIndex(len(table.index)))


def as_groups(values: pd.Series) -> pd.Series:
    """A categorical without gaps. Numbers with many values are cut at quartiles."""
    if values.dtype.kind in "iuf" and _needs_bands(values):
        values = bands_of(values.astype(float))
    elif values.dtype.kind == "f" and (values.dropna() % 1 == 0).all():
        values = values.astype("Int64")  # a gap had made them floats
    elif values.dtype.kind in "mM":
        values = values.astype("str")
    groups = values.astype("category").cat.remove_unused_categories()
    distinct = len(groups.cat.categories)
    if distinct > min(limits.SITES, max(_FEW_VALUES, len(values) / 3)):
        raise InputError(
            f"{quoted(str(values.name))} has {distinct:,} different values in {len(values):,} "
            "rows, which is too many to group by. Merge them into fewer groups."
        )
    if groups.isna().any():
        groups = groups.cat.set_categories([*dict.fromkeys([*groups.cat.categories, MISSING])])
        groups = groups.fillna(MISSING)
    return groups


def _needs_bands(numbers: pd.Series) -> bool:
    """If each value has few rows, or they are many and not named as those of wards or clinics."""
    counts = numbers.value_counts()
    is_thin = counts.median() < limits.SMALLEST_SITE
    is_code = _CODE_NAME.search(str(numbers.name)) or ID_NAME.search(str(numbers.name))
    is_measurement = len(counts) > _MOST_GROUPS and not is_code
    return bool(len(counts) > _FEW_VALUES and (is_thin or is_measurement))


def bands_of(numbers: pd.Series) -> pd.Series:
    finite = numbers[np.isfinite(numbers)]
    quartiles = finite.quantile([0.25, 0.5, 0.75], interpolation="higher")
    # Where most values are the least one, it gets a band to itself.
    exact = np.maximum(quartiles, finite[finite > finite.min()].min())
    cuts = sorted({float(f"{cut:.6g}") for cut in exact})
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(cuts)]
    names = [f"under {cuts[0]:g}", *between, f"{cuts[-1]:g} or more"]
    codes = np.where(numbers.isna(), -1, np.searchsorted(cuts, numbers, "right"))
    return pd.Series(pd.Categorical.from_codes(codes, names), numbers.index, name=numbers.name)
