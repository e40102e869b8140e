"""Whether real pairs of a user and a target look as a noise model would make them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints, generator
from heteromia.fdi.columns import Columns
from heteromia.fdi.overlap import holders, presence, row_sums

_ROUNDING = 0.005
"""A probability that is given with two decimals may be off by this."""
_SHUFFLES = 20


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
        columns: Columns | None = None,
    ) -> None:
        self._history, self._truth, self._views, self._columns = history, truth, views, columns
        self._users = history[truth]
        self._had, self._seen = presence(self._users), presence(views)
        self._kept = self._had.multiply(self._seen).tocsr()

    def fitted(self, model: str) -> Fitted:
        return {"keep": self._keep, "retain": self._retain, "redraw": self._redraw}[model]()

    def summary(self) -> NoiseFit:
        models = ["keep", "retain", "redraw"][: 3 if self._columns else 2]
        fits = {model: self.fitted(model) for model in models}
        appeared, absent = self._seen.nnz - self._kept.nnz, self._bits - self._had.nnz
        return NoiseFit(
            fits["retain"].p,
            fits["keep"].p,
            appeared / max(absent, 1),
            appeared / max(self._seen.nnz, 1),
            self._kept_by_users.dispersion,
            next((model for model, fit in fits.items() if not fit.objection), None),
            fits["redraw"].p if self._columns else None,
        )

    @property
    def _bits(self) -> int:
        return int(self._had.shape[0]) * int(self._had.shape[1])

    @property
    def _kept_share(self) -> float:
        return float(self._kept.nnz / max(self._had.nnz, 1))

    @property
    def _kept_by_users(self) -> _Counts:
        kept, had = np.diff(self._kept.indptr), np.diff(self._had.indptr)
        return _Counts.binomial(kept, had, self._kept_share)

    def _keep(self) -> Fitted:
        p = self._kept_share
        by_feature = _Counts.binomial(holders(self._kept), holders(self._had), p)
        objection = _uneven(self._kept_by_users, by_feature)
        if (self._users.multiply(self._seen) != self._views).nnz:
            objection = "some have another value of a feature than their user"
        if self._kept.nnz < self._seen.nnz:
            objection = "some have a feature that their user lacks"
        return Fitted(p, _error(self._kept.nnz, self._had.nnz), objection)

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
