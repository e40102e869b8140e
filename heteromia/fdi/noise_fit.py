"""Whether real pairs of a user and a target look as a noise model would make them.

They do not in any of these cases:

- A target is impossible under the model. Under `keep`, one new feature or one changed value is
  enough.
- The given p differs from the one estimated from the targets by more than three standard errors
  plus 0.005.
- Some users, features or columns change far more than others, or new values depend on the old ones.
- The targets distinguish a 0 from an empty cell, which `keep` and `retain` cannot.
- The users who have targets do not look like a random sample of the history.
- The rate measured on the real targets lies under the model's guarantee, or over its ceiling.

If only the values of features change, `hamming` keeps its guarantee, because it reads only which
features are present.

A long table has no row for a user of whom nothing was seen. So if no target is empty, both the fit
and the ceiling are computed on the condition that a target shows at least one feature.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse

from heteromia.arrays import Floats, Ints, generator
from heteromia.fdi.columns import Columns
from heteromia.fdi.overlap import holders, presence, row_sums

_ROUNDING = 0.005
"""A probability that is given with two decimals may be off by this."""
_SHUFFLES, _LEAST = 20, 0.0005


@dataclass(frozen=True)
class NoiseFit:
    """The models, fitted to real pairs."""

    retain: float
    keep: float
    appearing: float
    """The chance that an absent feature appears. `retain` says 1 − keep; `keep` says 0."""
    unexplained: float
    """The share of the targets' features that their users lack, which `keep` cannot produce."""
    dispersion: float
    """Variation between users in what they keep, over the binomial's. Independent noise gives 1."""
    best: str | None
    """The model that describes the pairs, if any does."""
    redraw: float | None = None
    """For tables only."""


@dataclass(frozen=True)
class _Counts:
    """For each user or feature: how often something happened, its mean and its variance."""

    seen: Floats | Ints
    mean: Floats
    variance: Floats

    @classmethod
    def binomial(cls, seen: Floats | Ints, trials: Floats | Ints, p: float) -> "_Counts":
        return cls(seen, trials * p, trials * p * (1 - p))

    @property
    def dispersion(self) -> float:
        varies = self.variance > 0
        squares = (self.seen - self.mean)[varies] ** 2 / self.variance[varies]
        return float(squares.mean()) if varies.any() else 1.0

    @property
    def is_uneven(self) -> bool:
        variances = self.variance[self.variance > 0]
        # Pearson's statistic is far from χ² where counts are small.
        spread = np.sqrt(np.sum(2 + 1 / variances)) / max(len(variances), 1)
        return bool(self.dispersion > 1.25 + 3 * spread)


@dataclass(frozen=True)
class Fitted:
    p: float
    error: float
    """The standard error of p."""
    objection: str
    """Why no p makes the model fit. Empty if one does."""

    def misfit(self, p: float) -> str:
        is_off = abs(p - self.p) > _ROUNDING + 3 * self.error
        return self.objection or (f"their probability is {self.p:.3f}" if is_off else "")


def _uneven(users: _Counts, features: _Counts, called: str = "features") -> str:
    for counts, name in ((users, "users"), (features, called)):
        if counts.is_uneven:
            return f"some {name} are changed far more than others"
    return ""


def _error(hits: float, trials: float) -> float:
    share = (hits + 1) / (trials + 2)  # off 0 and 1, where a few trials would look exact
    return float(np.sqrt(share * (1 - share) / max(trials, 1)))


class RealPairs:
    """The targets of known users. `truth` has each one's row of the history."""

    def __init__(
        self,
        history: sparse.csr_array,
        truth: Ints,
        views: sparse.csr_array,
        columns: Columns | None,
        never_empty: bool,
        tells_zero_from_empty: bool,
    ) -> None:
        self._never_empty, self._tells_zero = never_empty, tells_zero_from_empty
        self._history, self._truth, self._views, self._columns = history, truth, views, columns
        self._users = history[truth]
        self._had, self._seen = presence(self._users), presence(views)
        self._kept = self._had.multiply(self._seen).tocsr()

    def fitted(self, model: str) -> Fitted:
        found = {"keep": self._keep, "retain": self._retain, "redraw": self._redraw}[model]()
        if self._tells_zero and model != "redraw":
            return replace(found, objection="they tell a 0 from an empty cell, and it does not")
        if not found.objection and self._is_picked(found.p if model == "keep" else 1):
            return replace(found, objection="their users are no random sample of the history")
        return found

    def summary(self) -> NoiseFit:
        models = ["keep", "retain", "redraw"][: 3 if self._columns else 2]
        fits = {model: self.fitted(model) for model in models}
        appeared, absent = self._seen.nnz - self._kept.nnz, self._bits - self._had.nnz
        return NoiseFit(
            fits["retain"].p,
            fits["keep"].p,
            appeared / max(absent, 1),
            appeared / max(self._seen.nnz, 1),
            self._kept_counts(fits["keep"].p)[0].dispersion,
            next((model for model, fit in fits.items() if not fit.objection), None),
            fits["redraw"].p if self._columns else None,
        )

    @property
    def _bits(self) -> int:
        return int(self._had.shape[0]) * int(self._had.shape[1])

    @property
    def _kept_share(self) -> float:
        return float(self._kept.nnz / max(self._had.nnz, 1))

    def _shown(self, sizes: Ints, p: float) -> Floats:
        """The chance that a user with so many features has a target at all, up to a factor."""
        return 1 - (1 - p) ** sizes if self._never_empty else np.ones(len(sizes))

    def _is_picked(self, p: float) -> bool:
        """A ceiling is a mean over all users. On a chosen few, another matcher can beat it."""
        history, sizes, count = (
            presence(self._history),
            np.diff(self._history.indptr),
            len(self._truth),
        )
        weights = self._shown(sizes, p) / self._shown(sizes, p).sum()
        shares = np.minimum(weights @ history, 1)
        spread = np.sqrt(weights @ (sizes - weights @ sizes) ** 2 / count)
        is_larger = abs(sizes[self._truth].mean() - weights @ sizes) > 3.5 * spread + 1e-9
        by_feature = _Counts(holders(self._had), count * shares, count * shares * (1 - shares))
        return count < len(sizes) and (bool(is_larger) or by_feature.is_uneven)

    def _kept_counts(self, p: float) -> tuple[_Counts, _Counts]:
        sizes = np.diff(self._had.indptr)
        each = p / self._shown(sizes, p)
        mean, variance = sizes * each, sizes * each * (1 - p + sizes * (p - each))
        return (
            _Counts(np.diff(self._kept.indptr), mean, variance.round(9)),
            _Counts(
                holders(self._kept), each @ self._had, (each * (1 - each)).round(9) @ self._had
            ),
        )

    def _keep(self) -> Fitted:
        p, sizes = self._kept_share, np.diff(self._had.indptr)
        if self._never_empty and p < 1:

            def excess(p: float) -> float:
                return float((sizes * p / self._shown(sizes, p)).sum() - self._kept.nnz)

            p = optimize.brentq(excess, _LEAST, 1) if excess(_LEAST) < 0 else _LEAST
        by_user, by_feature = self._kept_counts(p)
        objection = _uneven(by_user, by_feature) if p > _LEAST else "they keep too little to tell"
        if (self._users.multiply(self._seen) != self._views).nnz:
            objection = "some have another value of a feature than their user"
        if self._kept.nnz < self._seen.nnz:
            objection = "some have a feature that their user lacks"
        # Nothing is learnt from the one feature that a target must have.
        error = _error(self._kept.nnz, self._had.nnz)
        if self._never_empty and 0 < p < 1:
            error = max(error, p * (1 - p) / np.sqrt(by_user.variance.sum() + 1e-9))
        return Fitted(p, error, objection)

    def _retain(self) -> Fitted:
        flips, (users, features) = abs(self._had - self._seen), self._had.shape
        flipped, absent = flips.nnz / self._bits, self._bits - self._had.nnz
        objection = _uneven(
            _Counts.binomial(row_sums(flips, flips.data), np.full(users, features), flipped),
            _Counts.binomial(holders(flips), np.full(features, users), flipped),
        )
        lost, appeared = 1 - self._kept_share, self._seen.nnz - self._kept.nnz
        chance = 3 * np.hypot(_error(self._kept.nnz, self._had.nnz), _error(appeared, absent))
        if abs(appeared / max(absent, 1) - lost) > 0.1 * lost + chance:
            objection = "features do not appear as often as they vanish"
        if (self._views.data != 1).any():
            objection = "they have values, where it makes bits"
        return Fitted(1 - flipped, _error(flips.nnz, self._bits), objection)

    def _redraw(self) -> Fitted:
        assert self._columns
        both, count = sparse.vstack([self._history, self._views], "csr"), self._history.shape[0]
        bits, columns = self._columns.by_value(both, fill=True)
        history, new = np.split(columns.features(bits), [count])
        old, shares = history[self._truth], holders(bits[:count]) / count
        is_changed, noticed = old != new, 1 - shares[old]  # a draw may give the same value again
        p = min(1.0, is_changed.sum() / max(noticed.sum(), 1))
        mean = p * noticed
        by_user, by_column = (
            _Counts(is_changed.sum(axis), mean.sum(axis), (mean * (1 - mean)).sum(axis))
            for axis in (1, 0)
        )
        objection = _uneven(by_user, by_column, "columns")
        if (shares[new] == 0).any():
            objection = "some have a value that nobody in the history has"
        elif not objection and _follows_the_old_value(history, old, new, p):
            objection = "a changed value is not a random draw from its column"
        error = _error(is_changed.sum(), old.size) * old.size / max(noticed.sum(), 1)
        return Fitted(float(p), error, objection)


def _follows_the_old_value(history: Ints, old: Ints, new: Ints, p: float) -> bool:
    """Rounding or a year's ageing makes fewer kinds of change than draws from the column do."""

    def variety(values: Ints) -> float:
        changes = (old * (history.max() + 1) + values)[old != values]
        counts = np.unique(changes, return_counts=True)[1]
        return float(-(counts @ np.log(counts / len(changes))) / max(len(changes), 1))

    rng, made = generator(0, "redraw's fit"), []
    for _ in range(_SHUFFLES):
        drawn = history[rng.integers(len(history), size=old.shape), np.arange(old.shape[1])]
        made.append(variety(np.where(rng.random(old.shape) < p, drawn, old)))
    return bool(abs(variety(new) - np.mean(made)) > 0.01 + 4 * np.std(made))
