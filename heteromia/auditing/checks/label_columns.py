"""Columns that were made from the labels outside the model, as a target encoding is.

Refits get such a column as it stands, with every member's label already in it, so the attacks
cannot see what it leaks. The tables themselves show it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

from heteromia.arrays import Floats, Ints, Mask
from heteromia.evaluation.concerns import LabelInColumn
from heteromia.evaluation.sample import Sample
from heteromia.names import quoted
from heteromia.runtime.limits import CLASSES

_LEVEL = 1e-5
"""Of one test, of which a table gets some dozens."""
_FEWEST_VALUES, _MOST_VALUES = 5, 200
_LEAST_FILLED = 0.02
"""The share of a sparse column that is not zero. It spares a search of a whole vocabulary."""


def columns_made_from_labels(sample: Sample) -> list[LabelInColumn]:
    """An encoder may have been fitted on the members, or on all rows before they were split."""
    outcomes, is_member = _outcomes(sample), sample.is_member
    persons = np.arange(len(is_member)) if sample.persons is None else sample.persons
    fitted_on = [is_member] if is_member.all() else [is_member, np.ones_like(is_member)]
    sides = [(rows, outcomes[rows], persons[rows]) for rows in fitted_on]
    of_members = sides[0][1].tocsc()
    return [
        LabelInColumn(name)
        for name, values in _numeric_columns(sample)
        if any(_follows_mean_labels(values[rows], *of_rows) for rows, *of_rows in sides)
        or _averages_other_rows(values, is_member, of_members, persons)
    ]


def _outcomes(sample: Sample) -> Any:
    """A sparse matrix with a column for all that an encoder may average: a class, or a number."""
    labels = np.asarray(sample.labels["event"] if sample.has_events else sample.labels)
    codes, names = pd.factorize(labels, sort=True)
    columns = []
    if len(names) <= CLASSES:
        columns.append(sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes))))
    numbers = sample.labels["time"] if sample.has_events else pd.to_numeric(labels, "coerce")
    numbers = np.asarray(numbers if np.isfinite(numbers).all() else codes, float)
    if sample.has_events or len(names) > 2:
        columns.append(sparse.csr_array(numbers[:, None]))
    return sparse.hstack(columns, format="csr")


def _numeric_columns(sample: Sample) -> Iterator[tuple[str, Floats]]:
    """One at a time, so that the table is never copied as a whole. A gap is NaN."""
    table = sample.features
    if np.ndim(table) != 2:
        return
    names = [*sample.feature_names] or [*getattr(table, "columns", ())]
    places = np.arange(table.shape[1])
    if sparse.issparse(table):
        filled = np.bincount(table.indices, minlength=len(places)) / table.shape[0]
        places = places[filled >= _LEAST_FILLED]
        columns = (table[:, [place]].toarray().ravel() for place in places)
    else:
        columns = (getattr(table, "iloc", table)[:, place] for place in places)
    for place, given in zip(places, columns, strict=True):
        if (column := pd.Series(given).infer_objects()).dtype.kind in "iuf":
            values = column.to_numpy(float, na_value=np.nan)
            name = quoted(str(names[place])) if names else f"column {place + 1}"
            yield name, np.where(np.abs(values) < 1e100, values, np.nan)


def _follows_mean_labels(values: Floats, outcomes: Any, persons: Ints) -> bool:
    """Rows with the same value are a group. The largest groups say enough."""
    codes, levels = pd.factorize(values)
    sizes = np.bincount(codes + 1)[1:]
    repeated = np.flatnonzero(sizes > 1)
    if len(repeated) < _FEWEST_VALUES:
        return False
    largest = repeated[np.argsort(-sizes[repeated], kind="stable")[:_MOST_VALUES]]
    groups = pd.Index(largest).get_indexer(codes)
    rows, sizes, levels = np.flatnonzero(groups >= 0), sizes[largest], levels[largest]
    groups, levels = groups[rows], (levels - levels.mean()) / (levels.std() or 1)
    grouping = sparse.csr_array((np.ones(len(rows)), (groups, rows)), (len(sizes), len(values)))
    sums, squares = ((grouping @ powers).toarray().T for powers in (outcomes, outcomes.power(2)))
    curves = _leftover_projections(levels, sizes)
    least = special.chdtri(len(sizes), 1 - _LEVEL) / len(sizes)
    for place, (total, square) in enumerate(zip(sums, squares, strict=True)):
        if np.array_equal(total, square) and _is_shrunk_exactly(levels, sizes, total.astype(int)):
            return True
        # The test at its most lenient, which costs nothing and clears nearly every honest column.
        variance = ((square - total**2 / sizes) / (sizes - 1)).sum()
        scatters = (np.square(curve @ (total / np.sqrt(sizes))).sum() for curve in curves)
        if min(scatters) < least * variance:
            outcome = outcomes[:, [place]].toarray().ravel()[rows]
            if _chance_of_scatter(outcome, groups, persons[rows], curves) < _LEVEL:
                return True
    return False


def _leftover_projections(levels: Floats, sizes: Ints) -> list[Floats]:
    """For each curve of mean labels on values, the matrix that gives what it leaves over.

    A line fits plain means, and a bend log odds. The terms in 1 / size fit means that were shrunk
    toward a prior. Groups are weighted by the root of their size, which evens out their noise.
    """
    powers, roots = np.vander(levels, 4, increasing=True), np.sqrt(sizes)[:, None]
    shrinking = powers[:, :2] / sizes[:, None]
    curves = [powers[:, :terms] for terms in (2, 3, 4)]
    curves += [np.hstack([powers[:, :terms], shrinking]) for terms in (2, 4)]
    bases = (linalg.orth(curve * roots) for curve in curves)
    return [np.eye(len(sizes)) - basis @ basis.T for basis in bases if basis.shape[1] < len(sizes)]


def _chance_of_scatter(outcome: Floats, groups: Ints, persons: Ints, curves: list[Floats]) -> float:
    """How often an honest column's mean labels lie this near a curve: the low tail of an F test.

    The noise is measured within the groups, so a column that predicts the label perfectly has none
    to lack. It is summed by person, since groups that share people, as visits do, scatter less.
    """
    sizes = np.bincount(groups)
    means = np.bincount(groups, outcome) / sizes
    errors = (outcome - means[groups]) / np.sqrt(sizes - 1)[groups]
    by_person = sparse.csr_array((errors, (persons, groups)))
    covariance = (by_person.T @ by_person).toarray()
    # A matched design gives all groups one mean, without scatter and without any encoding.
    between = sizes @ np.square(means - outcome.mean())
    if not min(between, covariance.trace()) > 1e-9 * outcome.var() > 0:
        return 1.0
    # Counts are whole, so a small group can hit a curve exactly by luck. This charges for that.
    is_mixed = covariance.diagonal() > 1e-9 * outcome.var()
    graininess = is_mixed * np.diff(np.unique(outcome)).min() ** 2 / 12 / sizes
    chances = [1.0]
    for curve in curves:
        scatter = np.square(curve @ (means * np.sqrt(sizes))).sum() + curve.diagonal() @ graininess
        expected, parts = curve @ covariance @ curve, curve.diagonal() * covariance.diagonal()
        if (noise := expected.trace()) > 1e-9 * between:
            # Both degrees of freedom are Satterthwaite's.
            freedom = noise**2 / np.array([np.square(expected).sum(), parts**2 @ (1 / (sizes - 1))])
            chances.append(special.fdtr(*freedom, scatter / min(noise, between)))
    return float(min(chances))


def _is_shrunk_exactly(levels: Floats, sizes: Ints, counts: Ints) -> bool:
    """Whether each value is (count + m × prior) / (size + m), on any scale.

    Small categories with the same count and size get the same value, and merge into a group that
    fits no curve. A group whose count and size have no common divisor cannot be such a one.
    """
    is_single = np.gcd(counts, sizes) == 1
    levels, sizes, counts = levels[is_single], sizes[is_single], counts[is_single]
    # Without the values, a line already fits groups that all have one case, or one control.
    if len(sizes) < 8 or min((counts > 1).sum(), (sizes - counts > 1).sum()) < 4:
        return False
    terms = np.column_stack([np.ones(len(sizes)), sizes, levels, levels * sizes])
    return bool(np.abs(terms @ linalg.lstsq(terms, counts)[0] - counts).max() < 0.02)


def _averages_other_rows(values: Floats, is_member: Mask, outcomes: Any, persons: Ints) -> bool:
    """Cross-fitting and leave-one-out keep a row's own label out of its value, so no curve fits.

    But the column keeps the label's mean, with less spread. That can be luck, so either the two
    means must agree exactly, or the non-members must have common values that no member has.
    """
    inside, count = values[is_member], is_member.sum()
    means = outcomes.sum(axis=0) / count
    spreads = np.sqrt(np.maximum(outcomes.power(2).sum(axis=0) / count - means**2, 0))
    errors = spreads / np.sqrt(count)
    is_near = (np.abs(means - inside.mean()) < errors / 2) & (inside.std() < 0.99 * spreads)
    # Centring gives any two columns the same mean.
    places = np.flatnonzero(is_near & (np.abs(means) > errors))
    if not len(places) or len(levels := np.unique(inside)) < 2 * _FEWEST_VALUES:
        return False
    # Sums of coarse values, such as two years' grades, can be equal by luck.
    for place in places[np.diff(levels).min() < spreads[places] / 50]:
        differences = inside - outcomes[:, [place]].toarray().ravel()
        # A category of one row gets the prior, which upsets the sum.
        gaps = differences.sum(), differences[~np.isclose(inside, means[place])].sum()
        if np.abs(gaps).min() < 1e-4 * spreads[place]:
            return True
    others = pd.Series(persons[~is_member]).groupby(values[~is_member]).nunique()
    unshared = others[(others > 1) & ~others.index.isin(inside)]
    return bool(len(unshared) >= _FEWEST_VALUES and unshared.sum() > others.sum() / 4)
