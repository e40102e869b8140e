"""Lower bounds on Top-K inferability that are derived here, and are not in the paper.

Each is built in two steps: find q, an upper bound on the chance that one given rival ties with the
true user or beats them; then combine the q of all the rivals.

Below, u is the true user, w a rival, v the target and d the distance. |u| is the number of u's
features, and |u ∖ w| the number that u has and w lacks. Bin(k, p) is a binomial count of k trials,
and ℓr is the metric `l1`, `l2` or `lp`, of order r.

For any Top-K. The true user misses the Top-K only if at least K rivals tie or win. Set aside the
j < K rivals with the largest q. At least K − j of the others must then tie or win. By Markov's
inequality, that has probability at most (Σ of the remaining q) / (K − j). We take the j that gives
the best bound.

A product bound, under `keep`. For some matchers, seeing one more of the user's features never helps
a rival. They are `bayes`, `hamming`, `l1`, and on 0-or-1 data any ℓr. By Harris's inequality, the
user then beats all rivals with probability at least Π(1 − q). For Top-K, leave the K − 1 largest q
out of the product. We take the better of this bound and the previous one.

`bayes`, under `keep`. A rival can tie or win only if |w| ≤ |u|, and only if all of u's features
that the rival lacks go unseen. So q = (1 − p)^|u ∖ w|.

0-or-1 features, under `retain`. Only the Γ bits in which u and w differ matter, and each favours
the true user with probability p. So q = P(Bin(Γ, p) ≤ Γ/2), exactly.

0-or-1 features, under `keep`. The target has only features of u, so d(v, w) − d(v, u) = |w| − |u| +
2|v ∖ w|. So q = P(Bin(|u ∖ w|, p) ≤ (|u| − |w|)/2), exactly.

Weighted features. The true user's margin over the rival can be written as c + Σ Bᵢtᵢ. Here c is a
constant, and the Bᵢ are independent: Bᵢ is 1 with probability p, when the noise leaves feature i
alone, and otherwise 0. If the margin's mean μ is positive, Hoeffding's inequality gives
q = exp(−μ² / (2κ Σ tᵢ²)), where κ is Kearns and Saul's constant, (1 − 2p) / (2 ln((1 − p)/p)).
Below, ωᵢ is feature i's weight, and û and ŵ are u and w scaled to unit length.

- ℓr, keep: the margin is d(v, w)^r − d(v, u)^r, and tᵢ = |uᵢ − wᵢ|^r − |wᵢ|^r + |uᵢ|^r.
- ℓr, retain: the same margin, and tᵢ = 2ωᵢ^r where u and w differ.
- cosine, keep: the margin is v · (û − ŵ), and tᵢ = uᵢ(ûᵢ − ŵᵢ).
- cosine, retain: the same margin, and tᵢ = ±ωᵢ(ûᵢ − ŵᵢ).
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from heteromia.arrays import Floats, Ints
from heteromia.fdi import overlap
from heteromia.fdi.bayes import Bayes
from heteromia.fdi.noise import Keep, Noise, Redraw, Retain
from heteromia.fdi.overlap import Index, row_sums, with_values
from heteromia.fdi.ranking import Matcher, Ranker

RivalChances = Callable[[Ints], Floats]
"""For a block of users: (users, rivals) upper bounds q on the chance that a rival ties or wins."""


def top_k_guarantee(chances: Floats, own: Ints, ks: Sequence[int], is_monotone: bool) -> Floats:
    """(users, ks): 1 − min over j < K of (the sum of q without its j largest) / (K − j).

    If `is_monotone`, the product of 1 − q without the K − 1 largest holds too, and may be higher.
    """
    users = chances.shape[1]
    chances[np.arange(len(own)), own] = 0
    depth = max([k for k in ks if k < users], default=1)
    small, large = np.split(np.partition(chances, users - depth, axis=1), [users - depth], axis=1)
    large.sort(axis=1)
    sums = (small.sum(axis=1)[:, None] + np.cumsum(large, axis=1))[:, ::-1]
    products = np.zeros(sums.shape)
    if is_monotone:
        products = ((1 - small).prod(axis=1)[:, None] * np.cumprod(1 - large, axis=1))[:, ::-1]
    found = [
        np.maximum(1 - (sums[:, :k] / (k - np.arange(k))).min(axis=1), products[:, k - 1])
        if k < users
        else np.ones(len(own))
        for k in ks
    ]
    return np.asarray(np.clip(np.column_stack(found), 0, 1))


def is_monotone(ranker: Matcher, noise: Noise) -> bool:
    """Whether seeing one more of a user's features can never help a rival."""
    if isinstance(ranker, Ranker) and isinstance(noise, Keep):
        return ranker.is_lp and (ranker.order == 1 or ranker.is_binary)
    return isinstance(noise, Keep)


def rival_chances(ranker: Matcher, noise: Noise) -> RivalChances | None:
    """The tightest bound that we have for this metric and noise, if we have one."""
    if isinstance(noise, Redraw):
        return None
    if isinstance(ranker, Bayes):
        return _bayes_keep(ranker, noise) if isinstance(noise, Keep) else _flips(ranker, noise)
    assert isinstance(ranker, Ranker)
    if ranker.metric == "js":
        return None
    if ranker.metric == "cosine":
        return _cosine(ranker, noise)
    if isinstance(noise, Keep):
        return _binary_keep(ranker, noise) if ranker.is_binary else _lp_keep(ranker, noise)
    is_binary = ranker.is_binary and (noise.weights == 1).all()
    return _flips(ranker, noise) if is_binary else _lp_retain(ranker, noise)


def _bayes_keep(ranker: Bayes, noise: Keep) -> RivalChances:
    """A rival needs to be no larger, and every feature that it lacks to go unseen."""
    sizes = ranker.sizes.astype(np.intp)
    all_unseen = (1 - noise.p) ** np.arange(sizes.max() + 1)

    def chances(rows: Ints) -> Floats:
        lacking = sizes[rows, None] - ranker.agreeing(ranker.history[rows]).astype(np.intp)
        return np.asarray(all_unseen[lacking] * (sizes <= sizes[rows, None]))

    return chances


def _flips(ranker: Matcher, noise: Retain) -> RivalChances:
    counts = np.arange(2 * int(ranker.sizes.max()) + 1)
    tails = stats.binom.cdf(counts // 2, counts, max(noise.p, 1 - noise.p))
    return lambda rows: tails[np.abs(ranker.distances(ranker.history[rows])).astype(np.intp)]


def _binary_keep(ranker: Ranker, noise: Keep) -> RivalChances:
    sizes = ranker.sizes.astype(np.int64)

    def chances(rows: Ints) -> Floats:
        lacking = sizes[rows, None] - ranker.index.sums(ranker.history[rows]).astype(np.int64)
        allowed = (sizes[rows, None] - sizes) // 2
        found = np.zeros(lacking.shape)
        width, possible = sizes.max() + 1, allowed >= 0
        # Far in the tail Hoeffding's bound is negligible too, and much cheaper than the binomial.
        found[possible] = _tail(
            noise.p * lacking[possible] - allowed[possible], lacking[possible], noise.p
        )
        close = found > 1e-15
        places, pairs = pd.factorize(lacking[close] * width + allowed[close])
        found[close] = stats.binom.cdf(pairs % width, pairs // width, noise.p)[places]
        return found

    return chances


def _tail(mean: Floats, squares: Floats | Ints, p: float) -> Floats:
    """P(c + Σ Bᵢtᵢ ≤ 0) for independent Bernoulli(p) terms, given its mean and Σ tᵢ².

    Hoeffding's inequality, with the sharp constant for a Bernoulli (Kearns and Saul 1998).
    """
    proxy = 0.0 if p in (0, 1) else 0.25 if p == 0.5 else (1 - 2 * p) / (2 * np.log((1 - p) / p))
    with np.errstate(over="ignore"):
        return np.asarray(
            np.exp(-(np.maximum(mean, 0) ** 2) / (2 * proxy * np.maximum(squares, 0) + 1e-300))
        )


def _slack(ranker: Ranker, rows: Ints) -> Floats:
    """Taken off each mean margin and added to each variance, so that rounding cannot flatter."""
    return np.asarray(1e-9 * (ranker.sizes[rows, None] + ranker.sizes))


def _lp_keep(ranker: Ranker, noise: Keep) -> RivalChances:
    def chances(rows: Ints) -> Floats:
        block, slack = ranker.history[rows], _slack(ranker, rows)
        if_none_kept = ranker.sizes - ranker.sizes[rows, None]
        mean = noise.p * ranker.distances(block) + (1 - noise.p) * if_none_kept
        alone = 4 * row_sums(block, np.abs(block.data) ** (2 * ranker.order))[:, None]
        squares = alone * (1 + 1e-9) + ranker.index.sums(block, overlap.KEEP_SQUARES, ranker.order)
        return _tail(mean - slack, squares, noise.p)

    return chances


def _lp_retain(ranker: Ranker, noise: Retain) -> RivalChances:
    doubled = Ranker(with_values(ranker.history, ranker.history.data ** (2 * ranker.order)), "l1")

    def chances(rows: Ints) -> Floats:
        mean = abs(2 * noise.p - 1) * np.abs(ranker.distances(ranker.history[rows]))
        squares = 4 * (doubled.distances(doubled.history[rows]) + _slack(doubled, rows))
        return _tail(mean - _slack(ranker, rows), squares, noise.p)

    return chances


def _cosine(ranker: Ranker, noise: Keep | Retain) -> RivalChances:
    """The margin is Σ vᵢ(ûᵢ − ŵᵢ), for unit vectors û and ŵ."""
    units = ranker.normalised(ranker.history)
    squared_units = Index(with_values(units, units.data**2))
    if isinstance(noise, Retain):
        weighted = noise.weights[units.indices] * units.data
        totals, total_squares = row_sums(units, weighted), row_sums(units, weighted**2)

    def chances(rows: Ints) -> Floats:
        block, unit = ranker.history[rows], units[rows].data
        on_own = row_sums(block, block.data * unit)[:, None] - ranker.index.sums(block)
        own_squares = row_sums(block, (block.data * unit) ** 2)[:, None]
        cross = ranker.index.sums(with_values(block, block.data**2 * unit))
        if isinstance(noise, Keep):
            mean = noise.p * on_own
            rival_squares = squared_units.sums(with_values(block, block.data**2))
        else:
            mean = (2 * noise.p - 1) * on_own + (1 - noise.p) * (totals[rows, None] - totals)
            rival_squares = total_squares
        spread = (own_squares + rival_squares) * (1 + 1e-9)
        return _tail(ranker.sign * mean - 1e-9 * np.sqrt(spread), spread - 2 * cross, noise.p)

    return chances
