"""Statistics of two sides' scores, each a vector. Higher means member.

Tied scores move together, so row order never matters.
"""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from heteromia.arrays import Floats, Mask, generator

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


def auc_margin(members: Floats, non_members: Floats) -> float:
    """1.96 √(var V₁ / m + var V₀ / n), V being each side's placements (DeLong et al. 1988)."""
    members, non_members = np.sort(members), np.sort(non_members)  # searches then stay in cache
    sides = (placements(members, non_members), placements(non_members, members))
    variance = sum(side.var(ddof=1) / len(side) for side in sides)
    return float(stats.norm.isf(ALPHA / 2) * np.sqrt(variance))


def auc_interval(members: Floats, non_members: Floats) -> tuple[float, float]:
    centre, margin = auc(members, non_members), auc_margin(members, non_members)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def tpr_at_fpr(members: Floats, non_members: Floats, fpr: float) -> float:
    """The best TPR of any threshold within this FPR; NaN with too few non-members for it."""
    allowed = int(fpr * len(non_members) + 1e-9)
    if allowed < 1:
        return np.nan
    if allowed >= len(non_members):
        return 1.0
    return float(np.mean(members > np.sort(non_members)[-allowed - 1]))


def roc(members: Floats, non_members: Floats) -> Floats:
    return np.array([tpr_at_fpr(members, non_members, fpr) for fpr in ROC_FPRS])


def tpr_interval(members: Floats, non_members: Floats, fpr: float) -> tuple[float, float]:
    """A 95% bootstrap interval. Both sides are resampled, since the threshold is uncertain too."""
    if np.isnan(tpr_at_fpr(members, non_members, fpr)):
        return np.nan, np.nan
    rng, count = generator(0, "bootstrap"), len(non_members)
    # The k-th largest of a resample is drawn directly, through the order statistics of a uniform.
    rank = int(fpr * count + 1e-9) + 1
    picks = (rng.beta(count - rank + 1, rank, 4000) * count).astype(int).clip(max=count - 1)
    found = len(members) - np.searchsorted(np.sort(members), np.sort(non_members)[picks], "right")
    rates = rng.beta(found + 0.5, len(members) - found + 0.5)
    low, high = np.quantile(rates, [ALPHA / 2, 1 - ALPHA / 2])
    measured = tpr_at_fpr(members, non_members, fpr)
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


def mean_margin(values: Floats) -> float:
    """t(n − 1) · s / √n: half the width of the mean's 95% interval. One value has none."""
    if len(values) < 2:
        return np.nan
    return float(
        stats.t.isf(ALPHA / 2, len(values) - 1) * values.std(ddof=1) / np.sqrt(len(values))
    )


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
        ranks = stats.rankdata(scores, axis=1).T - (len(is_member) + 1) / 2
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
