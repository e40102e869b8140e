"""Statistics of two sides' scores, each a vector. Higher means member.

Tied scores move together, so row order never matters. Here and in whatever a cached run imports,
`scipy.stats` is avoided or loaded on first use: it takes a second.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from scipy import special

from heteromia.arrays import Floats, Mask, generator
from heteromia.runtime.limits import SMALLEST_GROUP

ALPHA = 0.05
_SHUFFLED_ROWS = 10_000
ROC_FPRS = np.array(
    [0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1]
)


def auc(members: Floats, non_members: Floats) -> float:
    """P(member > non-member) + ½ P(tie), which is Mann and Whitney's U / mn."""
    if not len(members) or not len(non_members):
        return np.nan
    return float(placements(np.sort(members), non_members).mean())


def placements(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of `others` below it, counting ties as half."""
    ordered = np.sort(others)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return np.asarray(below / (2 * len(others)))


def auc_variance(members: Floats, non_members: Floats) -> float:
    """var V₁ / m + var V₀ / n, V being each side's placements (DeLong et al. 1988).

    A handful of scores cannot show their spread, and get the variance of an AUC of chance.
    """
    m, n = len(members), len(non_members)
    if min(m, n) < SMALLEST_GROUP:
        return (m + n + 1) / (12 * m * n)
    members, non_members = np.sort(members), np.sort(non_members)  # searches then stay in cache
    sides = (placements(members, non_members), placements(non_members, members))
    return float(sum(side.var(ddof=1) / len(side) for side in sides))


def weighted_auc(scores: Floats, is_member: Mask, weights: Floats) -> tuple[float, float]:
    """The AUC where each pair counts by its weights' product; and DeLong's variance likewise."""
    values, places = np.unique(scores, return_inverse=True)
    shares = weights / np.where(is_member, weights[is_member].sum(), weights[~is_member].sum())
    members, others = (
        np.bincount(places, shares * side, len(values)) for side in (is_member, ~is_member)
    )
    beaten, beating = others.cumsum() - others / 2, 1 - members.cumsum() + members / 2
    found = float(members @ beaten)
    own = np.where(is_member, beaten[places], beating[places])
    return found, float(np.square(shares * (own - found)).sum())


def change_variance(before: tuple[Floats, Floats], after: tuple[Floats, Floats]) -> float:
    """The same for the difference of two AUCs on the same members and non-members."""
    changes = (
        placements(after[own], after[1 - own]) - placements(before[own], before[1 - own])
        for own in (0, 1)
    )
    return float(sum(side.var(ddof=1) / len(side) for side in changes))


def concordance(risks: Floats, times: Floats, is_event: Mask) -> float:
    """Harrell's: how often, of two people, the one who had the event first has the higher risk."""
    agreeing = pairs = 0.0
    for time in np.unique(times[is_event]):
        later = np.sort(risks[(times > time) | ((times == time) & ~is_event)])
        own = risks[(times == time) & is_event]
        agreeing += (np.searchsorted(later, own) + np.searchsorted(later, own, "right")).sum() / 2
        pairs += len(own) * len(later)
    return float(agreeing / pairs) if pairs else np.nan


def score_interval(
    auc: float, variance: float, fewer: float, alpha: float = ALPHA
) -> tuple[float, float]:
    """Wilson's interval, as for a share of N = (θ(1 − θ) + ½ / k) / (variance + ½ / k²) trials.

    k is the size of the smaller side. Near θ = 1 a sample may hold none of the few records that an
    attack gets wrong, and then shows no variance. The added halves take N to k there, which is the
    least that any AUC can have (Birnbaum and Klose 1957), and fade elsewhere.
    """
    trials = (auc * (1 - auc) + 0.5 / fewer) / (variance + 0.5 / fewer**2)
    pull = special.ndtri(alpha / 2) ** 2 / trials
    centre, margin = auc + pull / 2, np.sqrt(pull * (auc * (1 - auc) + pull / 4))
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return float(np.clip(low, 0, auc)), float(np.clip(high, auc, 1))


def auc_interval(members: Floats, non_members: Floats, alpha: float = ALPHA) -> tuple[float, float]:
    found, fewer = auc(members, non_members), min(len(members), len(non_members))
    return score_interval(found, auc_variance(members, non_members), fewer, alpha)


def roc(
    members: Floats, non_members: Floats, weights: Floats | None = None, fprs: Floats = ROC_FPRS
) -> Floats:
    """The best TPR of any threshold within each FPR; NaN with too few non-members for it.

    Non-members count by their weights.
    """
    order = np.argsort(-non_members)
    alarms = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    first_refused = np.searchsorted(alarms / alarms[-1], fprs + 1e-12)
    cuts = np.append(non_members[order], -np.inf)[first_refused]
    found = (len(members) - np.searchsorted(np.sort(members), cuts, "right")) / len(members)
    return np.where(fprs * len(non_members) + 1e-9 < 1, np.nan, found)


def tpr_at_fpr(members: Floats, non_members: Floats, fpr: float) -> float:
    if not len(members) or fpr * len(non_members) + 1e-9 < 1:
        return np.nan
    return float(roc(members, non_members, fprs=np.array([fpr]))[0])


def tpr_interval(members: Floats, non_members: Floats, fpr: float) -> tuple[float, float]:
    """A 95% bootstrap interval. Both sides are resampled, since the threshold is uncertain too."""
    if np.isnan(measured := tpr_at_fpr(members, non_members, fpr)):
        return np.nan, np.nan
    rng, count = generator(0, "bootstrap"), len(non_members)
    # The k-th largest of a resample is drawn directly, through the order statistics of a uniform.
    rank = int(fpr * count + 1e-9) + 1
    picks = (rng.beta(count - rank + 1, rank, 4000) * count).astype(int).clip(max=count - 1)
    found = len(members) - np.searchsorted(np.sort(members), np.sort(non_members)[picks], "right")
    rates = rng.beta(found + 0.5, len(members) - found + 0.5)
    low, high = np.quantile(rates, [ALPHA / 2, 1 - ALPHA / 2])
    return min(float(low), measured), max(float(high), measured)


def accuracy(members: Floats, non_members: Floats, threshold: float) -> float:
    """The mean of the rates on the two sides, so chance is 0.5 whatever their sizes."""
    return float(np.mean(members > threshold) + np.mean(non_members <= threshold)) / 2


def best_threshold(members: Floats, non_members: Floats) -> float:
    """The most accurate cut, midway between two scores."""
    values = np.unique(np.concatenate([members, non_members]))
    passed = [np.searchsorted(np.sort(s), values, "right") / len(s) for s in (members, non_members)]
    best = int(np.argmax(passed[1] - passed[0]))
    return float(values[best : best + 2].mean())


def t_above(tail: float, freedom: Any) -> Any:
    """The value that Student's t exceeds with this chance."""
    return -special.stdtrit(freedom, tail)


def mean_margin(values: Floats, alpha: float = ALPHA) -> float:
    """t(n − 1) · s / √n: half the width of the mean's interval. One value has none."""
    if len(values) < 2:
        return np.nan
    return float(t_above(alpha / 2, len(values) - 1) * np.std(values, ddof=1) / len(values) ** 0.5)


def leakage_p_value(
    samples: Sequence[tuple[Floats, Mask]], weights: Floats | None = None, permutations: int = 999
) -> float:
    """How often chance alone gives the best of several attacks a mean AUC this high.

    Each sample is (attacks × rows scores, membership), one for each seed or site. Membership is
    shuffled within a sample and the best attack taken again each time (Westfall and Young's max-T),
    which allows exactly for the number of attacks and their correlation.
    """
    rng = generator(0, "verdict")
    total = np.zeros((permutations + 1, len(samples[0][0])))
    for number, (scores, is_member) in enumerate(samples):
        ranks = scipy.stats.rankdata(scores, axis=1).T - (len(is_member) + 1) / 2
        ranks *= (1 if weights is None else weights[number]) / (
            is_member.sum() * (~is_member).sum()
        )
        total[0] += is_member @ ranks
        total[1:] += _shuffled_sums(ranks, is_member, permutations, rng)
    best = total.max(axis=1)
    return float(np.mean(best >= best[0] - 1e-12))


def _shuffled_sums(ranks: Floats, is_member: Mask, draws: int, rng: np.random.Generator) -> Floats:
    """(draws, attacks) sums of the (n, attacks) centred ranks R over m rows chosen at random.

    In a large sample where no row weighs much they are normal, with covariance
    m(n − m) / (n(n − 1)) · RᵀR (Hájek 1961), and cost nothing to draw.
    """
    n, m = len(is_member), int(is_member.sum())
    if n <= _SHUFFLED_ROWS:
        shuffled, sums = is_member.astype(float), []
        for _ in range(draws + 1):
            rng.shuffle(shuffled)
            sums.append(shuffled @ ranks)
        return np.array(sums[:draws])
    squares, fewer = ranks.T @ ranks, min(m, n - m)
    if (np.square(ranks).max(axis=0) * n / fewer <= 0.01 * np.diag(squares)).all():
        return rng.multivariate_normal(0 * ranks[0], m * (n - m) / n / (n - 1) * squares, draws)
    sums = [ranks[rng.choice(n, fewer, replace=False)].sum(axis=0) for _ in range(draws)]
    return np.array(sums) * (1 if fewer == m else -1)
