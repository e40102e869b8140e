"""A user's arrays, frames and sparse matrices, as one table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, Mask
from heteromia.errors import InputError

_DENSE_VALUES = 25_000_000


def joined(members: Any, others: Any) -> Any:
    if np.shape(members)[1:] != np.shape(others)[1:]:
        raise InputError(
            f"Members have shape {np.shape(members)} and non-members {np.shape(others)}; their "
            "columns must match."
        )
    if isinstance(members, pd.DataFrame):
        others = (
            others
            if isinstance(others, pd.DataFrame)
            else pd.DataFrame(others, columns=members.columns)
        )
        if set(members.columns) != set(others.columns):
            raise InputError("Members and non-members must have the same column names.")
        return pd.concat([members, others], ignore_index=True)
    if sparse.issparse(members) or sparse.issparse(others):
        return sparse.vstack([sparse.csr_array(members), sparse.csr_array(others)], format="csr")
    return np.concatenate([np.asarray(members), np.asarray(others)])


def per_row(name: str, members: Any, others: Any, sizes: list[int]) -> Any:
    sides = [np.asarray(side).ravel() for side in (members, others)]
    if [len(side) for side in sides] != sizes:
        raise InputError(
            f"{name}_members and {name}_non_members need one value a row: {sizes[0]} and "
            f"{sizes[1]}."
        )
    joined = np.concatenate(sides)
    if pd.isna(joined).any():
        raise InputError(f"{name} has missing values.")
    return joined


def classes_of(estimator: Any, labels: Any, is_member: Mask) -> list[Any]:
    """The estimator's classes, then any that only non-members have."""
    known = list(estimator.classes_)
    if any(label not in known for label in pd.unique(labels[is_member])):
        raise InputError(
            "y_members holds labels that the estimator was not fitted on. Are they encoded in "
            "the same way?"
        )
    return known + [label for label in pd.unique(labels) if label not in known]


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
