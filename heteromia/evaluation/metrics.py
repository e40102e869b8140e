"""How well one attack did, and where its threshold comes from."""

import zlib
from dataclasses import dataclass

import numpy as np

from heteromia import statistics
from heteromia.arrays import Floats, Ints, generator
from heteromia.evaluation.scores import Samples, Scores
from heteromia.models.observed import margins


@dataclass(frozen=True, slots=True)
class Metrics:
    """The first four are on the challenge as posed, with any third party among its non-members."""

    accuracy: float
    advantage: float
    """TPR − FPR, which is 2 · accuracy − 1 (Yeom et al. 2018)."""
    auc: float
    tpr_at_1pct_fpr: float
    auc_membership: float
    """Within sites: what leaks about people."""
    auc_site: float


def measure(
    attack: str,
    scores: Scores,
    samples: Samples,
    challenge: tuple[Floats, Floats],
    threshold: float | None = None,
) -> Metrics:
    """`challenge` is its members' and non-members' scores. With no threshold, it cross-fits."""
    if threshold is None:
        accuracy = _cross_fitted_accuracy(*challenge)
    else:
        accuracy = statistics.accuracy(*challenge, threshold)
    return Metrics(
        accuracy=accuracy,
        advantage=2 * accuracy - 1,
        auc=statistics.auc(*challenge),
        tpr_at_1pct_fpr=statistics.tpr_at_fpr(*challenge, 0.01),
        auc_membership=samples.auc(attack),
        auc_site=scores.auc_site(attack),
    )


def auroc(log_probabilities: Floats, labels: Ints) -> float:
    """A model's own: the mean, over the classes present, of each one's AUC against the rest."""
    odds = {c: margins(log_probabilities, np.full_like(labels, c)) for c in np.unique(labels)}
    return float(np.mean([statistics.auc(v[labels == c], v[labels != c]) for c, v in odds.items()]))


def threshold_for(members: Floats, non_members: Floats) -> float:
    """The lowest of the cuts that are most accurate on the attacker's known rows.

    Its own members come from another site than the target's, and may well score higher, so the cut
    stays close to its non-members.
    """
    best = statistics.best_threshold(members, non_members)
    below = non_members[non_members <= best]
    return float(below.max()) if len(below) else best


def _cross_fitted_accuracy(members: Floats, others: Floats) -> float:
    """Each half is judged at the other's threshold. Sorting makes row order irrelevant."""
    members, others = np.sort(members), np.sort(others)
    # Folds that always took the same ranks would be biased, by up to 0.03 in small samples.
    rng = generator(0, "folds", zlib.crc32(np.searchsorted(others, members).tobytes()))
    sides = [np.array_split(rng.permutation(side), 2) for side in (members, others)]
    halves = [(sides[0][i], sides[1][i]) for i in (0, 1)]
    cuts = [statistics.best_threshold(*half) for half in halves]
    return (statistics.accuracy(*halves[0], cuts[1]) + statistics.accuracy(*halves[1], cuts[0])) / 2
