"""The AUC that an attack would have if the non-members were like the members.

Non-members from elsewhere are a confounder (Even et al., arXiv 2602.02819). A classifier that never
sees the model gives each record's odds of being a member, and the non-members are weighted by them.
Members whom the other side hardly has are weighted down instead. So the figure speaks for the
people whom both sides could have had.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import logit, ndtri

from heteromia import statistics
from heteromia.arrays import Floats, Mask
from heteromia.attacks.blind import forest_votes, linear_votes, stacked, standardised

Obstacle = Literal["no-overlap", "blind-not-at-chance", "no-features"]
_LEFT_OVER = 0.25
"""The share of a correction by which it may be off, as the weights are estimates."""
_LARGEST_ODDS = 8
_MOST_SEPARATION, _FEWEST_PEOPLE = 0.95, 10
_CLASSES_WITH_PRODUCTS = 3
_OFF_CHANCE, _SURELY = 0.04, 2.5


@dataclass(frozen=True)
class Overlap:
    separation: float
    """The AUC with which the records alone tell the two sides apart."""
    obstacle: Obstacle | None
    """Why there is no corrected AUC."""


@dataclass(frozen=True)
class Correction:
    is_member: Mask
    weights: Floats
    overlap: Overlap

    def auc(self, scores: Floats) -> tuple[float, float, float]:
        """With the two ends of its 95% interval. All NaN if there is an obstacle."""
        if self.overlap.obstacle:
            return np.nan, np.nan, np.nan
        auc, variance = statistics.weighted_auc(scores, self.is_member, self.weights)
        measured = statistics.auc(scores[self.is_member], scores[~self.is_member])
        margin = float(widened(-ndtri(statistics.ALPHA / 2) * np.sqrt(variance), measured - auc))
        return auc, max(auc - margin, 0.0), min(auc + margin, 1.0)


def widened(margin: Any, correction: Any) -> Any:
    """Half the width of an interval, with room for what the weights miss."""
    return np.hypot(margin, _LEFT_OVER * correction)


def correction_for(
    features: Floats, labels: Any, is_member: Mask, blind: Floats | None, seed: int
) -> Correction:
    """A row for each person. `labels` are class numbers, or standardised outcomes.

    The weights are checked on a blind attack that they did not use: by `blind`, the scores of one
    that learnt from other people, or else by a learner of another kind.
    """
    outcomes = _outcomes(labels)
    odds = np.exp(_log_odds(features, outcomes, is_member, seed).clip(-30, 30))
    weights = np.minimum(odds, _LARGEST_ODDS) / np.where(is_member, odds, 1)
    separation = statistics.auc(odds[is_member], odds[~is_member])
    people = min(np.square(w.sum()) / (w @ w) for w in (weights[is_member], weights[~is_member]))
    if separation > _MOST_SEPARATION or people < _FEWEST_PEOPLE:
        return Correction(is_member, weights, Overlap(separation, "no-overlap"))
    if blind is None:
        blind = _neighbours_votes(standardised(np.column_stack([features, outcomes])), is_member)
    auc, variance = statistics.weighted_auc(blind, is_member, weights)
    is_off = abs(auc - 0.5) > max(_OFF_CHANCE, _SURELY * np.sqrt(variance))
    overlap = Overlap(separation, "blind-not-at-chance" if is_off else None)
    return Correction(is_member, weights, overlap)


def _outcomes(labels: Any) -> Floats:
    """The outcome, or a column for each class, the commonest first."""
    if labels.dtype.kind == "f":
        return labels[:, None]
    classes, counts = np.unique(labels, return_counts=True)
    commonest = classes[np.argsort(-counts, kind="stable")]
    return np.asarray(1.0 * (labels[:, None] == commonest[: 1 if len(classes) == 2 else None]))


def _log_odds(features: Floats, outcomes: Floats, is_member: Mask, seed: int) -> Floats:
    """Each record's, by learners that did not see it.

    Most attacks score how easy a record is. So the sides are also matched on that, as a ridge
    regression of the outcome on all the other records has it.
    """
    everyone, records = np.arange(len(is_member)), np.column_stack([features, outcomes])
    scaled, first = standardised(features), standardised(outcomes[:, :_CLASSES_WITH_PRODUCTS])
    products = (0.7 * scaled * each[:, None] for each in first.T)
    with_products = np.column_stack([scaled, standardised(outcomes), *products])
    by_trees = forest_votes(records.astype(np.float32), everyone, is_member, seed)
    votes = logit(by_trees.clip(0.02, 0.98)), linear_votes(with_products, everyone, is_member, seed)
    outcome = outcomes[:, 0]
    guessed = linear_votes(scaled, everyone, outcome, seed)
    ease = np.column_stack([outcome, guessed, outcome * guessed])
    return stacked(np.column_stack(votes), everyone, is_member, besides=ease)


def _neighbours_votes(records: Floats, is_member: Mask) -> Floats:
    from sklearn.neighbors import NearestNeighbors

    nearest = NearestNeighbors(n_neighbors=min(10, len(records) - 1), algorithm="brute")
    neighbours = nearest.fit(records).kneighbors(return_distance=False)
    return np.asarray(is_member[neighbours].mean(axis=1))
