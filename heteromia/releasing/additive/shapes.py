"""The terms that give one column's effect: a line, a polynomial, a logarithm, steps or a spline."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.equations.terms import Factor, Form, Term, design
from heteromia.releasing.rounding import COARSE, FINE, Numbers

Effect = Callable[[Floats], Floats]
"""From values of one column to the model's sums, as (values, sums)."""
NOTHING = 1e-9
"""A change in a sum that is only rounding."""
_POINTS, _CLOSER_POINTS = 1_025, 64
_EXACT = 1e-5
"""Of an effect's size. A model in single precision is still within it."""
_ROUNDING = 1e-12
_HIGHEST_DEGREE = 3
_FUNCTIONS: tuple[Form, ...] = ("log", "log1p", "sqrt")
_QUANTILES = np.linspace(0.1, 0.9, 5)


def exact_shape(name: str, column: Numbers, effect: Effect) -> list[Term] | None:
    """Exact but for the rounding of its knots. None if the effect has none of the shapes."""
    distinct = np.unique(column.values)
    grid = distinct if len(distinct) <= 2 else np.linspace(*column.span, _POINTS)
    if (is_known := ~np.isnan(sums := effect(grid)).any(axis=1)).sum() < 2:
        return None
    grid, sums = grid[is_known], sums[is_known]
    if np.ptp(sums, axis=0).max() <= NOTHING:
        return []
    for terms in _smooth_shapes(name):
        if _fits(terms, pd.DataFrame({name: grid}), sums):
            return terms
    for degree in range(_HIGHEST_DEGREE + 1):
        if len(breaks := _breaks(grid, sums, degree)):
            if degree:
                return spline(name, column, breaks, degree)
            return _steps(name, column, effect, breaks, grid[1] - grid[0])
    return None


def near_shape(name: str, column: Numbers) -> list[Term]:
    """For any other smooth effect."""
    return spline(name, column, np.quantile(column.values, _QUANTILES), _HIGHEST_DEGREE)


def _smooth_shapes(name: str) -> Iterator[list[Term]]:
    powers = [(Factor(name),) * power for power in range(1, _HIGHEST_DEGREE + 1)]
    yield powers[:1]
    functions: list[Term] = [(Factor(name, form),) for form in _FUNCTIONS]
    yield from ([function] for function in functions)
    yield from (powers[:degree] for degree in range(2, _HIGHEST_DEGREE + 1))
    yield from ([powers[0], function] for function in functions)


def _fits(terms: list[Term], table: pd.DataFrame, sums: Floats) -> bool:
    if not np.isfinite(matrix := design(terms, table)).all():
        return False
    matrix, sums = matrix - matrix.mean(axis=0), sums - sums.mean(axis=0)
    matrix /= np.linalg.norm(matrix, axis=0)
    errors = sums - matrix @ np.linalg.lstsq(matrix, sums)[0]
    return bool(np.abs(errors).max() <= _EXACT * np.abs(sums).max() + NOTHING)


def _breaks(grid: Floats, sums: Floats, degree: int) -> Floats:
    """Where pieces of this degree meet. Empty if the effect is not made of such.

    The differences of one order more are 0 within a piece. Around a knot they are a B-spline,
    whose centre of mass is the knot.
    """
    sizes = np.abs(np.diff(sums, degree + 1, axis=0)).sum(axis=1)
    is_bent = sizes > _ROUNDING * (1 + np.abs(sums).max())
    if not 0 < is_bent.mean() < 0.25:
        return np.empty(0)
    middles = (grid[: len(sizes)] + grid[degree + 1 :]) / 2
    runs = np.cumsum(np.diff(is_bent, prepend=False) & is_bent)[is_bent] - 1
    return np.bincount(runs, (sizes * middles)[is_bent]) / np.bincount(runs, sizes[is_bent])


def _with_many_on_both_sides(column: Numbers, knots: list[float]) -> list[float]:
    return [
        knot
        for knot in sorted({*knots})
        if column.are_enough(column.values < knot) and column.are_enough(column.values > knot)
    ]


def spline(name: str, column: Numbers, knots: Floats, degree: int) -> list[Term]:
    """In truncated powers. It is flat beyond the column's ends."""
    start, top = column.ends
    inner = _with_many_on_both_sides(column, [column.nobodys(knot, COARSE) for knot in knots])
    first = [(Factor(name, "ramp", start, top),) * power for power in range(1, degree + 1)]
    return [*first, *((Factor(name, "ramp", knot, top),) * degree for knot in inner)]


def _steps(name: str, column: Numbers, effect: Effect, edges: Floats, width: float) -> list[Term]:
    terms: list[Term] = []
    for edge in edges:
        below, above = edge - width / 2, edge + width / 2
        for _ in range(3):
            closer = np.linspace(below, above, _CLOSER_POINTS)
            place = np.abs(np.diff(effect(closer), axis=0)).sum(axis=1).argmax()
            below, above = closer[place : place + 2]
        at = column.nobodys((below + above) / 2, FINE)
        is_over = np.abs(np.diff(effect(np.array([below, at])), axis=0)).max() <= NOTHING
        step = Factor(name, "over" if is_over else "from", at)
        is_in = step.values(pd.DataFrame({name: column.values})) == 1
        if column.are_enough(is_in) and column.are_enough(~is_in):
            terms.append((step,))
    return [*dict.fromkeys(terms)]
