"""Attacks by someone who holds a model's file, and solves the totals in it for its members.

`file-alone` descends from robust traceability (Dwork et al. 2015). docs/method.md has the method.
"""

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.attacks.propagation import FIRST_NOISE, Beliefs, propagate, tamed
from heteromia.attacks.protocol import Attack, View
from heteromia.attacks.sums import Sums
from heteromia.models.totals import Equations

_LARGEST_SAMPLE = 4_000


def with_a_list(view: View, rng: np.random.Generator) -> Floats:
    """Each candidate's log odds, given all the totals and that everyone is in or out."""
    rows = np.arange(len(view.labels))
    whose = rows if view.persons is None else np.unique(view.persons, return_inverse=True)[1]
    classes = np.zeros_like(rows) if view.is_regression else view.labels
    listed = view.totals.listed
    log_odds = [log_odds_in(each, listed, whose, classes) for each in view.totals.systems]
    found = np.arcsinh(log_odds)  # which keeps the order, and tames the size
    return np.asarray(np.max(found, axis=0)[whose])  # a member of any fold is a member


def log_odds_in(system: Equations, listed: int, whose: Ints, classes: Ints) -> Floats:
    """For each person, if `listed` of the rows are members. `whose` numbers each row's person."""
    rows = len(whose)
    share = float(np.clip(min(listed, system.trained) / rows, 0.02, 0.98))
    # Members who are not on the list add what so many more people like those on it would.
    unlisted = max(0.0, system.trained - listed) / rows
    matrix, totals, sampling = system.matrix.tocsr(), system.totals, system.sampling
    squares = matrix.power(2).sum(axis=1)
    kept = squares > 1e-12 * squares.max()
    matrix, totals, sampling, squares = matrix[kept], totals[kept], sampling[kept], squares[kept]
    if not system.is_count.any():  # values alone would also fit a model of nobody
        matrix = sparse.vstack([matrix, np.ones((1, rows))])
        totals, sampling, squares = map(
            np.append, (totals, sampling, squares), (system.trained, 0, rows)
        )
    spread = share * (1 - share) + unlisted
    sampled = sampling * (share + unlisted) / spread
    variances = tamed(squares * spread, totals - (share + unlisted) * matrix.sum(axis=1))
    scales = 1 / np.sqrt(variances * (sampled + FIRST_NOISE))
    by_person = sparse.csc_array((np.ones(rows), (np.arange(rows), whose)))
    by_class = sparse.csc_array((np.ones(rows), (np.arange(rows), classes)))
    columns = sparse.diags_array(scales) @ matrix @ sparse.hstack([by_person, by_class])
    beliefs = Beliefs(Sums(columns.tocsc()), scales * totals, by_person.shape[1], share, unlisted)
    return propagate(beliefs)


def alone(view: View, rng: np.random.Generator) -> Floats:
    """Each record on its own, against the totals that a sample of non-members would lead one to
    expect: (a − μ)ᵀ S⁻¹ (b − nμ) − ½ (a − μ)ᵀ S⁻¹ (a − μ), with S the totals' covariance.
    """
    others = rng.permutation(view.known[~view.known_is_member])[:_LARGEST_SAMPLE]
    if len(others) < 2:
        return np.zeros(len(view.labels))
    members = view.known[view.known_is_member]
    return np.asarray(np.mean([_alone(each, others, members) for each in view.totals.systems], 0))


def _alone(system: Equations, others: Ints, members: Ints) -> Floats:
    """`members` are those that the attacker knows of, whose part of the totals it takes off."""
    matrix, size = system.matrix.astype(np.float64), len(others)
    unknown = max(system.trained - len(members), 1)
    # A leaf that none of the sample reached gets the variance that one more person would give it.
    typical = np.repeat(np.square(system.entries[:, others]).mean(axis=1), system.leaves) + 1e-12
    squares = (matrix[:, others].power(2).sum(axis=1) + typical) / size
    # The sample's own luck moves nμ, by as much as n² / size more members would.
    weight = unknown * (1 + unknown / size)
    ridge = weight * max(0.1, len(typical) / (len(typical) + 4 * size))
    scales = 1 / np.sqrt(squares * (ridge + system.trained * system.sampling))
    matrix = sparse.csc_array(sparse.diags_array(scales) @ matrix)
    sums, each = Sums(matrix[:, others]), weight / size
    sums.assume(np.full(size, each), 1.0)
    mean = sums.matrix.mean(axis=1)
    own = matrix[:, members].sum(axis=1)
    excess = scales * system.totals - own - unknown * mean
    to_excess, to_mean = sums.solve(excess), sums.solve(mean)
    # Under S⁻¹: aa, aμ and at for each row's column a; and μμ and μt.
    aa, am, at = np.zeros(matrix.shape[1]), matrix.T @ to_mean, matrix.T @ to_excess
    rest = np.setdiff1d(np.arange(len(aa)), others)
    aa[rest], aa[others] = sums.forms(matrix[:, rest]), sums.own_forms()
    uu, ut = aa - 2 * am + mean @ to_mean, at - mean @ to_excess
    # The attacker's own rows set its threshold, so each is scored as if it were not among them.
    ut[members] += uu[members]
    au, gain = (aa - am)[others], each / np.maximum(1 - each * aa[others], 1e-9)
    uu[others], ut[others] = uu[others] + gain * au**2, ut[others] + gain * au * at[others]
    stretch = size / (size - 1)
    ut[others] = stretch * (ut[others] + unknown / (size - 1) * uu[others])
    uu[others] *= stretch**2
    return np.asarray(ut - uu / 2)


ATTACKS = [
    Attack(
        "file",
        "Holds a model's file, and a list of people with all the members among them.",
        frozenset({"file"}),
        with_a_list,
        scores_regressors=True,
    ),
    Attack(
        "file-alone",
        "Holds a model's file, one person's record, and a sample of non-members.",
        frozenset({"file", "known"}),
        alone,
        scores_regressors=True,
    ),
]
