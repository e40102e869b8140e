"""The coefficients with which given terms answer as a model does."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from heteromia.arrays import Floats
from heteromia.equations.terms import Term, columns_of, design
from heteromia.releasing.additive.asking import Asker, Changes

Probes = Mapping[str, Sequence[Any]]
_MOST_COMBINATIONS = 4_000


def combinations(probes: Probes, names: Sequence[str], most: int = _MOST_COMBINATIONS) -> Changes:
    """Of these columns' probes. If there are too many, the columns with the most are thinned."""
    values = [list(probes[name]) for name in names]
    while np.prod([len(each) for each in values]) > most:
        numeric = [each for each in values if isinstance(each[0], float) and len(each) > 3]
        if not numeric:
            break
        del max(numeric, key=len)[2::2]
    return dict(zip(names, zip(*product(*values), strict=True), strict=True))


def equations_for(asker: Asker, terms: Sequence[Term], probes: Probes) -> tuple[Floats, Floats]:
    """The terms' values and the model's sums. The first row is the made-up one."""
    sets = dict.fromkeys(tuple(sorted(columns_of([term]))) for term in terms)
    rows = asker.rows([{}, *(combinations(probes, names) for names in sets)])
    matrix, sums = design(terms, rows), asker.sums(rows)
    is_known = np.asarray(np.isfinite(np.hstack([matrix, sums])).all(axis=1))
    if not is_known[0]:
        raise ValueError("it gives no answer for a usual row")
    return matrix[is_known], sums[is_known]


def solved(matrix: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the intercepts.

    They are exact at the made-up row, so that one column's rounded knots move no other's weight.
    """
    changes = matrix - matrix[0]
    lengths = np.linalg.norm(changes, axis=0).clip(1e-300)
    coefficients = np.linalg.lstsq(changes / lengths, sums - sums[0])[0] / lengths[:, None]
    return coefficients, sums[0] - matrix[0] @ coefficients
