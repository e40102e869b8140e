"""Fitting an equation's terms by maximum likelihood, as R's lm, glm and coxph do."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

from heteromia.arrays import Floats
from heteromia.equations.terms import Equation, Factor, Family, Term, design, is_of_time

_NEXT_TO_NO_PENALTY = 1e-8
"""It keeps a category that has only one outcome from an endless coefficient."""
_FLAT = 1e-9
"""Of the design's largest spread. A direction with less is a dependence among its columns."""


def fitted(family: Family, terms: Sequence[Term], table: pd.DataFrame, y: Any) -> Equation:
    """`y` are class numbers, numbers, or a frame of `time` and `event`."""
    from sklearn import linear_model

    own = [term for term in terms if not is_of_time(term)]
    matrix = design(own, table)
    centre, back = _whitening(matrix)
    white = (matrix - centre) @ back
    if family == "cox":
        slopes = back @ _partial_likelihood(white, y)
        bare = Equation(family, own, slopes[:, None], np.zeros(1))
        return with_baseline(bare, [term for term in terms if is_of_time(term)], table, y)
    exact = {"solver": "newton-cholesky", "tol": 1e-10}
    model = {
        "linear": linear_model.LinearRegression(),
        "poisson": linear_model.PoissonRegressor(alpha=_NEXT_TO_NO_PENALTY / len(y), **exact),
    }.get(family, linear_model.LogisticRegression(C=1 / _NEXT_TO_NO_PENALTY, **exact))
    slopes = back @ np.atleast_2d(model.fit(white, y).coef_).T
    return Equation(family, own, slopes, np.ravel(model.intercept_) - centre @ slopes)


def _whitening(matrix: Floats) -> tuple[Floats, Floats]:
    """The centre, and the map to columns that are unrelated and have a variance of 1."""
    centre, spread = matrix.mean(axis=0), matrix.std(axis=0)
    scale = np.where(spread > 0, spread, 1)
    _, sizes, directions = np.linalg.svd((matrix - centre) / scale, full_matrices=False)
    is_kept = sizes > _FLAT * sizes[0]
    return centre, directions[is_kept].T / sizes[is_kept] * np.sqrt(len(matrix)) / scale[:, None]


def _breslow(risks: Floats, y: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    """The different times, the baseline's cumulative hazard at each, and the risk then left."""
    times, places = np.unique(y["time"], return_inverse=True)
    at_risk = np.cumsum(np.bincount(places, risks)[::-1], dtype=float)[::-1]
    return times, np.cumsum(np.bincount(places, y["event"]) / at_risk), at_risk


def _partial_likelihood(white: Floats, y: pd.DataFrame) -> Floats:
    events, places = y["event"].to_numpy(float), np.unique(y["time"], return_inverse=True)[1]

    def loss(slopes: Floats) -> tuple[float, Floats]:
        risks = np.exp(scores := white @ slopes)
        _, hazards, at_risk = _breslow(risks, y)
        residuals = risks * hazards[places] - events
        return events @ (np.log(at_risk[places]) - scores), white.T @ residuals

    start, until = np.zeros(white.shape[1]), {"ftol": 1e-14, "gtol": 1e-8}
    return np.asarray(optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=until).x)


def baseline_terms(time: str, knots: Sequence[float]) -> list[Term]:
    return [(Factor(time, "log-ramp", at, top),) for at, top in pairwise(knots)]


def with_baseline(
    bare: Equation, baseline: Sequence[Term], table: pd.DataFrame, y: pd.DataFrame
) -> Equation:
    """With the terms that go through Breslow's estimate at their knots."""
    scores = bare.sums(table)[:, 0] - bare.intercepts[0]
    times, hazards, _ = _breslow(np.exp(scores - scores.mean()), y)
    knots = np.array([baseline[0][0].at, *(term[0].top for term in baseline)], float)
    at_knots = hazards[(np.searchsorted(times, knots, "right") - 1).clip(0)]
    logs = np.log(at_knots.clip(hazards[hazards > 0][0])) - scores.mean()
    slopes = np.diff(logs) / np.diff(np.log(knots))
    coefficients = np.vstack([bare.coefficients, slopes[:, None]])
    return Equation("cox", [*bare.terms, *baseline], coefficients, logs[:1])
