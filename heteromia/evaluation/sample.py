"""Members and non-members as one table, in the types that their model takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.evaluation.evidence import one_row_each
from heteromia.models.estimators import take

_DENSE_VALUES = 25_000_000


@dataclass(frozen=True)
class Sample:
    """Both sides together, in the types that the model takes."""

    features: Any
    labels: Any
    records: pd.DataFrame
    """`member`, `row`, `label` and `id`, and any `site` and `person`."""
    groupings: pd.DataFrame
    """The user's own."""
    member_categories: dict[Any, Any]
    """Of the category columns in which non-members have more."""
    label_name: str | None = None
    unused: pd.DataFrame | None = None
    """The columns of the user's tables that the model does not take, such as ids."""
    feature_names: Sequence[str] = ()
    """As the user's files have them, which an array does not."""

    @property
    def others(self) -> pd.DataFrame:
        return self.records[[]] if self.unused is None else self.unused

    @property
    def is_member(self) -> Mask:
        return np.asarray(self.records["member"])

    @property
    def persons(self) -> Ints | None:
        return pd.factorize(self.records["person"])[0] if "person" in self.records else None

    @property
    def whose(self) -> Ints:
        """Each row's person. Without persons, each row is one."""
        persons = self.persons
        return np.arange(len(self.records)) if persons is None else persons

    @property
    def member_share(self) -> float:
        return float(one_row_each(self.records)["member"].mean())

    @property
    def has_events(self) -> bool:
        """Then `labels` is a frame of `time` and `event`, and a record's class is its event."""
        return isinstance(self.labels, pd.DataFrame)

    def without_new_categories(self) -> Any:
        """The features, for a model that refuses a category it has not met. Those become gaps."""
        features = self.features.copy()
        for name, known in self.member_categories.items():
            features[name] = features[name].cat.set_categories(known)
        return features

    def take(self, rows: Ints) -> Self:
        per_row = "features", "labels", "records", "groupings"
        taken = {name: take(getattr(self, name), rows) for name in per_row}
        return replace(self, **taken, unused=take(self.others, rows))

    def shuffled(self, seed: int) -> Self:
        """`records` keeps its index, by which the caller's order is restored."""
        return self.take(generator(seed, "audit order").permutation(len(self.records)))


def as_numbers(features: Any) -> Floats:
    """(rows, columns), finite. Text is coded in sorted order, and a gap is beside the median.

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
    for column in (column for column in values.T if np.isnan(column).any()):
        column[np.isnan(column)] = _for_gaps(column[~np.isnan(column)])
    return np.asarray(values)


def _for_gaps(known: Floats) -> float:
    """A number that no row has, or a column that is 1 or blank would be the same for everyone."""
    distinct = np.unique(known)
    if len(distinct) < 2:
        return float(not distinct.any())
    above = np.searchsorted(distinct, np.median(known), "right").clip(max=len(distinct) - 1)
    return float(distinct[above - 1 : above + 1].mean())
