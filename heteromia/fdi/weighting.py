"""Features times their weights, as a distance compares them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats
from heteromia.errors import InputError, match_name
from heteromia.fdi.overlap import holders, with_values
from heteromia.fdi.pairing import Naming
from heteromia.fdi.profiles import without_point_zero
from heteromia.fdi.settings import Question
from heteromia.voice import setting


def feature_weights(
    weights: str | Mapping[Any, float], history: sparse.csr_array, naming: Naming
) -> Floats:
    names = naming.features
    if not isinstance(weights, str):
        bare = {name: weights[full] for name, full in naming.in_full.items() if full in weights}
        given = pd.Series(
            {str(name): weight for name, weight in {**bare, **weights}.items()}, dtype=float
        )
        given.index = without_point_zero(given.index.astype("str"))
        scale = given[~given.index.duplicated()].reindex(names.astype(str)).to_numpy()
        if (bad := ~(np.isfinite(scale) & (scale >= 0))).any():
            raise InputError(
                f"{bad.sum():,} features lack a weight of 0 or more; give one for each."
            )
        return np.asarray(scale)
    if match_name("weights", weights, ("uniform", "idf")) == "uniform":
        return np.ones(len(names))
    return np.asarray(1 + np.log((1 + history.shape[0]) / (1 + holders(history))))


def weighted(matrix: sparse.csr_array, scale: Floats, question: Question) -> sparse.csr_array:
    values = np.ones(matrix.nnz) if question.metric == "hamming" else matrix.data
    if question.retain is not None and (values != 1).any():
        raise InputError(
            f"{setting('retain')} flips bits, and these features are not 0 or 1. Use "
            f"{setting('keep')}, or hamming."
        )
    if question.metric == "js" and (values < 0).any():
        raise InputError("Jensen-Shannon compares distributions, so no feature may be negative.")
    found = with_values(matrix, values)
    if (scale != 1).any():
        found = with_values(matrix, values * scale[matrix.indices]).copy()
        found.eliminate_zeros()
    if found.nnz:
        _check_magnitudes(found, question)
    return found


def _check_magnitudes(matrix: sparse.csr_array, question: Question) -> None:
    """Distances take powers of the values, and a guarantee squares those."""
    power = {"l2": 2, "cosine": 2, "lp": question.order}.get(question.metric, 1)
    digits = (150 if question.keep else 300) / power
    starts = matrix.indptr[:-1][np.diff(matrix.indptr) > 0]
    of_users = np.log10(np.maximum.reduceat(np.abs(matrix.data), starts))
    smallest = of_users.min() if question.metric == "cosine" else of_users.max()
    if of_users.max() > digits or smallest < -digits:
        raise InputError(
            f"With {question.metric}, values must lie within 1e-{digits:.0f} and 1e{digits:.0f} in "
            "size. Rescale them."
        )
