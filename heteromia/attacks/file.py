"""Attacks by someone who holds a tree model's file, and solves its leaves' totals for its members.

`file-alone` descends from robust traceability (Dwork et al. 2015). docs/files.md has the method.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from heteromia.arrays import Floats, Ints, Mask
from heteromia.attacks.protocol import Attack, View
from heteromia.attacks.sums import Sums
from heteromia.models.totals import Equations

_FEWEST_SWEEPS, _MOST_SWEEPS = 4, 25
_WORK = 4e11
"""Multiplications for all sweeps of one system. A large one gets only the linear answer."""
_FIRST_NOISE = 1e-4
"""Of an equation that should be exact, as a share of its variance before anything is known."""
_LEAST_NOISE, _WARM, _COOLING = 0.01, 200, 0.4
"""As multiples of that: the least, where rounding takes over; the first sweep's; each next."""
_MISFIT = 0.003
"""Above this share, the equations are taken not to be those of a 0-or-1 membership."""
_DAMPING = 0.6
_VAGUEST, _SUREST = 0.1, 1e5
"""The precisions of a person's Gaussian."""
_CALIBRATED = 1.1
_WILDEST = 10
"""Standard deviations."""
_SHIFT = 0.3
"""How far weights or resampling may move what a whole class adds, for each of its people."""
_LARGEST_SAMPLE = 4_000


@dataclass(frozen=True)
class _Solution:
    log_odds: Floats
    misfit: float
    """The noise that the totals were found to have, beyond what sampling explains."""


def with_a_list(view: View, rng: np.random.Generator) -> Floats:
    """Each candidate's log odds, given all the totals and that everyone is in or out."""
    rows = np.arange(len(view.labels))
    whose = rows if view.persons is None else np.unique(view.persons, return_inverse=True)[1]
    classes = np.zeros_like(rows) if view.is_regression else view.labels
    found = []
    for system in view.totals.systems:
        every = np.ones(len(system.totals), bool)
        best = _solve(system, every, view.totals.listed, whose, classes)
        if best.misfit > _MISFIT and 0 < system.is_count.mean() < 1:  # as when rows had weights
            counts = _solve(system, system.is_count, view.totals.listed, whose, classes)
            best = min(best, counts, key=lambda each: each.misfit)
        found.append(np.arcsinh(best.log_odds))  # which keeps the order, and tames the size
    return np.asarray(np.max(found, axis=0)[whose])  # a member of any fold is a member


def _solve(system: Equations, used: Mask, listed: int, whose: Ints, classes: Ints) -> _Solution:
    rows = len(whose)
    share = float(np.clip(min(listed, system.trained) / rows, 0.02, 0.98))
    # Members who are not on the list add what so many more people like those on it would.
    unlisted = max(0.0, system.trained - listed) / rows
    matrix, totals, sampling = (
        system.matrix.tocsr()[used],
        system.totals[used],
        system.sampling[used],
    )
    squares = matrix.power(2).sum(axis=1)
    kept = squares > 1e-12 * squares.max()
    matrix, totals, sampling, squares = matrix[kept], totals[kept], sampling[kept], squares[kept]
    if not system.is_count[used].any():  # values alone would also fit a model of nobody
        matrix = sparse.vstack([matrix, np.ones((1, rows))])
        totals, sampling, squares = map(
            np.append, (totals, sampling, squares), (system.trained, 0, rows)
        )
    spread = share * (1 - share) + unlisted
    sampled = sampling * (share + unlisted) / spread
    # A total that these rows could not make, as one of made-up rows, must not outweigh the rest.
    surprise = totals - (share + unlisted) * matrix.sum(axis=1)
    variances = np.maximum(squares * spread, np.square(surprise / _WILDEST))
    scales = 1 / np.sqrt(variances * (sampled + _FIRST_NOISE))
    by_person = sparse.csc_array((np.ones(rows), (np.arange(rows), whose)))
    by_class = sparse.csc_array((np.ones(rows), (np.arange(rows), classes)))
    columns = sparse.diags_array(scales) @ matrix @ sparse.hstack([by_person, by_class])
    sums = Sums(columns.tocsc())
    beliefs = _Beliefs(sums, scales * totals, by_person.shape[1], share, unlisted)
    log_odds, noise = _propagate(beliefs, int(min(_WORK // sums.cost, _MOST_SWEEPS)))
    misfit = noise * (sampled.mean() + _FIRST_NOISE) - 1.5 * sampled.mean()
    return _Solution(log_odds, misfit)


class _Beliefs:
    """Expectation propagation (Minka 2001). Each person's 0-or-1 is stood in for by a Gaussian.

    The totals, and everyone else's Gaussian, give a person's odds, and those a better Gaussian.
    The columns after the people's are the classes' shifts, which stay as they are.
    """

    def __init__(
        self, sums: Sums, totals: Floats, people: int, share: float, unlisted: float
    ) -> None:
        self._sums, self._totals, self._share, self._unlisted = sums, totals, share, unlisted
        self._means, self._variances = np.full(people, share), np.full(people, share * (1 - share))

    def weigh(self, noise: float) -> tuple[Floats, float]:
        """Each person's log odds at this noise, and the noise that the totals then show.

        At first this is a ridge regression, with each person's own part left out.
        """
        sums, people = self._sums, len(self._means)
        shifts = sums.matrix.shape[1] - people
        every = np.append(self._variances + self._unlisted, np.full(shifts, _SHIFT**2))
        sums.assume(every, noise)
        left = self._totals - sums.matrix @ np.append(
            self._means + self._unlisted, np.zeros(shifts)
        )
        moved, forms = sums.estimate(left), np.maximum(sums.own_forms(), 1e-12)
        self._centres = self._means + (moved / every / forms)[:people]
        self._widths = np.maximum(1 / forms[:people] - self._variances, 1e-9)
        # MacKay's estimate: the misfit, over the equations that were not used up in fitting.
        shown = np.square(left - sums.matrix @ moved).sum() / max(len(left) - every @ forms, 1)
        return (self._centres - 0.5) / self._widths, float(shown)

    def doubt(self, log_odds: Floats) -> float:
        chances = expit(log_odds + logit(self._share))
        return float(np.mean(chances * (1 - chances)))

    def is_calibrated(self) -> bool:
        """Whether people lie as near to 0 or 1 as their widths claim. If not, it went astray."""
        nearest = np.minimum(np.square(self._centres), np.square(1 - self._centres))
        return bool(np.mean(nearest / self._widths) < _CALIBRATED)

    def sharpen(self, log_odds: Floats) -> Floats:
        """Move the Gaussians toward these odds. Returns each person's chance of being a member."""
        chances = expit(log_odds + logit(self._share))
        precision = 1 / np.maximum(chances * (1 - chances), 1e-9) - 1 / self._widths
        variances = 1 / np.clip(precision, _VAGUEST, _SUREST)
        means = chances + (chances - self._centres) * variances / self._widths
        self._means += _DAMPING * (means - self._means)
        self._variances += _DAMPING * (variances - self._variances)
        return np.asarray(chances)


def _propagate(beliefs: _Beliefs, sweeps: int) -> tuple[Floats, float]:
    """The log odds, and the noise that the totals show."""
    log_odds, shown = beliefs.weigh(1.0)
    if shown > 3 or (shown < 0.1 and sweeps >= _FEWEST_SWEEPS):
        log_odds, shown = beliefs.weigh(max(shown, _LEAST_NOISE))
    best, least_doubt, first_noise, chances = log_odds, beliefs.doubt(log_odds), shown, 0 * log_odds
    for sweep in range(sweeps if sweeps >= _FEWEST_SWEEPS else 0):
        # Trusting the totals only gradually keeps early mistakes from settling.
        allowed = max(_LEAST_NOISE, _WARM * _COOLING**sweep)
        log_odds, shown = beliefs.weigh(max(shown, allowed))
        if not beliefs.is_calibrated():
            break
        if (doubt := beliefs.doubt(log_odds)) < least_doubt:
            best, least_doubt = log_odds, doubt
        before, chances = chances, beliefs.sharpen(log_odds)
        if doubt < 1e-3 or (
            allowed <= max(shown, _LEAST_NOISE) and np.abs(chances - before).mean() < 2e-3
        ):
            break
    return best, max(shown, first_noise)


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
        "Holds a tree model's file, and a list of people with all the members among them.",
        frozenset({"file"}),
        with_a_list,
        scores_regressors=True,
    ),
    Attack(
        "file-alone",
        "Holds a tree model's file, one person's record, and a sample of non-members.",
        frozenset({"file", "known"}),
        alone,
        scores_regressors=True,
    ),
]
