"""From what the survey found in a column to its terms, and the features that descent works on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.equations.terms import Factor, Term, design
from heteromia.privacy.members import Encoding
from heteromia.privacy.records import Name
from heteromia.privacy.survey import Numbers, Surveyed

_SPREAD = 0.6
"""Of a number's main feature. That of an even yes or no is 0.5."""
_BENDS = 0.25
"""The variance of all of a number's bends, as a share of its main feature's."""
_MOST_LEVELS = 30


def encoding_of(column: str, found: Surveyed, people: float, pieces: int) -> Encoding | None:
    """None if the survey saw nothing in it that differs between people."""
    if isinstance(found, Numbers):
        return _of_numbers(column, found, people, pieces)
    return _of_names(column, found, people)


def _of_names(column: str, counts: dict[Name, float], people: float) -> Encoding | None:
    """All the rarer names, and the gaps, count as one more."""
    texts = [name for name in counts if isinstance(name, str)]
    commonest = sorted(texts or counts, key=lambda name: -counts[name])[:_MOST_LEVELS]
    if not (names := sorted(commonest)):
        return None
    terms = [(Factor(column, "level", plain(name)),) for name in names]
    weights = np.array([counts[name] for name in names])
    weights = np.append(weights, max(people - weights.sum(), 0.01 * people))
    return _centred(column, terms, [*names, None], weights, np.eye(len(names)), is_of_names=True)


def _of_numbers(column: str, found: Numbers, people: float, pieces: int) -> Encoding | None:
    """A line between the ends, or several that join. A gap counts as the median."""
    points, weights = found.points, found.counts[found.counts > 0]
    if not len(points):
        return None
    unseen = found.unseen(people)
    if len(points) == 1 and not found.gaps and unseen < 2 * found.deviation:
        return None
    if len(points) == 1 and points[0] == 0:  # the others are too few or too scattered to be seen
        terms: list[Term] = [(Factor(column, "over", 0, fill=0),)]
        points, weights = np.array([0.0, 1.0]), np.append(weights, max(unseen, 0.01 * people))
        basis: Floats = np.ones((1, 1))
    else:
        points, weights = found.with_both_ends(unseen)
        if len(points) < 2:
            return None
        knots, fill = _knots(points, weights, pieces), _quantiles(points, weights, [0.5])[0]
        terms = [
            (Factor(column, "ramp", plain(low), plain(high), plain(fill)),)
            for low, high in pairwise(knots)
        ]
        basis = _line_and_bends(knots, points, weights)
    if found.gaps:
        terms, basis = [*terms, (Factor(column, "gap"),)], np.pad(basis, (0, 1))
        basis[-1, -1] = 1
    return _centred(column, terms, [*points, np.nan], np.append(weights, found.gaps), basis)


def _quantiles(points: Floats, weights: Floats, shares: Any) -> Floats:
    return np.asarray(np.quantile(points, shares, weights=weights, method="inverted_cdf"))


def _knots(points: Floats, weights: Floats, pieces: int) -> Floats:
    """At even shares of the people, where a value that very many have counts for only a few."""
    shares = np.arange(1, pieces) / pieces
    evened = np.minimum(weights, np.sort(weights)[-2])
    return np.unique([points[0], *_quantiles(points, evened, shares), points[-1]])


def _line_and_bends(knots: Floats, points: Floats, weights: Floats) -> Floats:
    """(pieces, features). The first feature is the number, and each other one a bend at a knot."""
    widths = np.diff(knots)
    if len(points) == 2:
        return np.asarray(1 / widths[:, None])
    pieces = (points[:, None] - knots[:-1]).clip(0, widths)
    covariance = np.atleast_2d(np.cov(pieces.T, aweights=weights, ddof=0))
    line = np.ones(len(widths)) / np.sqrt(covariance.sum())
    bends = np.tri(len(widths))[:, 1:]
    bends -= np.outer(line, line @ covariance @ bends)
    # Bends that the survey's few points hardly tell from the line must not be blown up.
    variance = max(np.trace(bends.T @ covariance @ bends), 1e-3 * covariance.sum())
    return np.asarray(_SPREAD * np.column_stack([line, np.sqrt(_BENDS / variance) * bends]))


def _centred(
    column: str,
    terms: Sequence[Term],
    values: Sequence[Any],
    weights: Floats,
    basis: Floats,
    is_of_names: bool = False,
) -> Encoding:
    """`values` and their `weights` stand for the members."""
    table = pd.DataFrame({column: pd.Series(values, dtype=object if is_of_names else float)})
    rows = design(terms, table)
    centre = np.average(rows, axis=0, weights=weights)
    variances = np.average(np.square((rows - centre) @ basis), axis=0, weights=weights)
    return Encoding(column, is_of_names, terms, centre, basis, variances)


def plain(value: Any) -> Any:
    """As a person would write it: 3, and not 3.0."""
    if isinstance(value, str):
        return value
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else float(value)
