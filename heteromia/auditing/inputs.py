"""A user's arrays, frames and sparse matrices, as one table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.auditing.result import check_sides
from heteromia.datasets.persons import is_named_like_person, repeats_warning
from heteromia.errors import InputError
from heteromia.evaluation.assessment import one_row_each
from heteromia.models.estimators import take

_DENSE_VALUES = 25_000_000
Sides = tuple[Any, Any]
"""The members', and the non-members'."""


@dataclass(frozen=True)
class Sample:
    """Both sides together, in the types that the model takes."""

    features: Any
    labels: Any
    records: pd.DataFrame
    """`member`, `row` and `label`, and any `site` and `person`."""
    member_categories: dict[Any, Any]
    """Of the category columns in which non-members have more."""

    @property
    def is_member(self) -> Mask:
        return np.asarray(self.records["member"])

    @property
    def persons(self) -> Ints | None:
        return pd.factorize(self.records["person"])[0] if "person" in self.records else None

    @property
    def member_share(self) -> float:
        return float(one_row_each(self.records)["member"].mean())

    def shuffled(self, seed: int) -> tuple[Self, Ints]:
        order = generator(seed, "audit order").permutation(len(self.records))
        parts = {
            name: take(getattr(self, name), order) for name in ("features", "labels", "records")
        }
        return replace(self, **parts), order


def sample_of(features: Sides, labels: Sides, *, sites: Sides, persons: Sides) -> Sample:
    table, categories = _joined(*features)
    sizes = [np.shape(side)[0] for side in features]
    outcomes = _per_row("y", labels, sizes)
    rows = np.concatenate([*map(np.arange, sizes)])
    records = pd.DataFrame({"member": np.repeat([True, False], sizes), "row": rows})
    records["label"] = outcomes
    for name, sides in (("site", sites), ("person", persons)):
        if any(side is not None for side in sides):
            records[name] = _per_row(f"{name}s", sides, sizes)
    check_sides(records)
    if isinstance(table, pd.DataFrame) and isinstance(labels[0], pd.Series):
        outcomes = pd.Series(outcomes, table.index, name=labels[0].name)
    return Sample(table, outcomes, records, categories)


def person_warnings(sample: Sample) -> list[str]:
    table = sample.features
    if "person" in sample.records or not isinstance(table, pd.DataFrame):
        return []
    named = [values for name, values in table.items() if is_named_like_person(name)]
    cure = "persons_members and persons_non_members"
    return [warning for values in named for warning in repeats_warning(values, cure)]


def _joined(members: Any, others: Any) -> tuple[Any, dict[Any, Any]]:
    if np.shape(members)[1:] != np.shape(others)[1:]:
        raise InputError(
            f"Members have shape {np.shape(members)} and non-members {np.shape(others)}; their "
            "columns must match."
        )
    if isinstance(members, pd.DataFrame):
        if not isinstance(others, pd.DataFrame):
            others = pd.DataFrame(others, columns=members.columns)
        return _joined_frames(members.copy(), others.copy())
    if sparse.issparse(members) or sparse.issparse(others):
        both = [sparse.csr_array(members), sparse.csr_array(others)]
        return sparse.vstack(both, format="csr"), {}
    return np.concatenate([np.asarray(members), np.asarray(others)]), {}


def _joined_frames(members: pd.DataFrame, others: pd.DataFrame) -> tuple[Any, dict[Any, Any]]:
    """It keeps the caller's index if that tells all rows apart, for `train` to look them up."""
    if set(members.columns) != set(others.columns):
        raise InputError("Members and non-members must have the same column names.")
    extended = {}
    for name in members.select_dtypes("category"):
        known, theirs = members[name].cat.categories, others[name].astype("category")
        if new := [value for value in theirs.dropna().unique() if value not in known]:
            members[name], extended[name] = members[name].cat.add_categories(new), known
        kind = members[name].dtype
        others[name] = theirs.cat.set_categories(kind.categories, ordered=kind.ordered)
    table = pd.concat([members, others])
    return table if table.index.is_unique else table.reset_index(drop=True), extended


def _per_row(name: str, given: Sides, sizes: list[int]) -> Any:
    sides = [np.asarray(side).ravel() for side in given]
    if [len(side) for side in sides] != sizes:
        raise InputError(
            f"{name}_members and {name}_non_members need one value a row: {sizes[0]} and "
            f"{sizes[1]}."
        )
    joined = np.concatenate(sides)
    if pd.isna(joined).any():
        raise InputError(f"{name} has missing values.")
    return joined


def as_numbers(features: Any) -> Floats:
    """(rows, columns), finite. Text is coded in sorted order, and a gap is its column's median.

    Of a sparse matrix too large to write out, only the most used columns are kept.
    """
    if sparse.issparse(features):
        commonest = np.argsort(-np.bincount(features.indices, minlength=features.shape[1]))
        features = features[
            :, np.sort(commonest[: 1 + _DENSE_VALUES // features.shape[0]])
        ].toarray()
    if not isinstance(features, pd.DataFrame):
        features = pd.DataFrame(features.reshape(len(features), -1)).infer_objects()
    table = features.set_axis(range(features.shape[1]), axis=1)
    for name in (name for name, kind in table.dtypes.items() if kind.kind not in "iufb"):
        table[name] = pd.factorize(table[name].astype(str), sort=True)[0]
    values = table.to_numpy(float, na_value=np.nan).clip(-1e30, 1e30).astype(np.float32)
    if (gaps := np.isnan(values)).any():
        values = np.where(gaps, pd.DataFrame(values).median().fillna(0).to_numpy("float32"), values)
    return np.asarray(values)
