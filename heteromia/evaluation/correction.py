"""The AUC that an attack would have if the non-members were like the members.

Non-members from elsewhere are a confounder (Even et al., arXiv 2602.02819). A classifier that never
sees the model gives each record's odds of being a member, and the non-members are weighted by them.
Members whom the other side hardly has are weighted down instead. So the figure speaks for the
people whom both sides could have had.

1. Each record gets its odds of being a member, from learners that did not see it: extra trees, and
   a ridge regression on the features, the label and their products. A logistic regression stacks
   their votes with how easy the record's label is to predict, and in a study with the score of
   `blind`.
2. A non-member is weighted by those odds, up to 3. A member with higher odds is weighted down to
   match. A study uses all the members; an audit, up to 5,000 of each side.
3. It is null if the members' mean weight is under a half, or if either side is worth under ten
   people. It is null too if a blind attack, corrected with weights that did not use it, is surely
   over 0.1 from chance. In an audit that attack is a vote of ten neighbours.
4. Its interval is Student's over a study's seeds, or DeLong's with weights in an audit. A quarter
   of the correction, plus 0.01, is added in quadrature for what the weights miss. A study's summary
   is null unless most seeds have a figure.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import logit, ndtri

from heteromia import statistics
from heteromia.arrays import Floats, Mask
from heteromia.attacks.blind import forest_votes, linear_votes, stacked, standardised

Obstacle = Literal["no-overlap", "blind-not-at-chance", "no-features"]
_LEFT_OVER, _UNSEEN = 0.25, 0.01
"""The weights are estimates. So a correction may be off by this share of itself, and this AUC."""
_LARGEST_ODDS = 3
_LEAST_COVERED, _FEWEST_PEOPLE = 0.5, 10
"""The members' mean weight; and each side's effective number."""
_CLASSES_WITH_PRODUCTS = 3
_OFF_CHANCE, _SURELY = 0.1, 2.5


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
    return np.hypot(margin, _LEFT_OVER * np.abs(correction) + _UNSEEN)


def correction_for(
    features: Floats, labels: Any, is_member: Mask, blind: Floats | None, seed: int
) -> Correction:
    """A row for each person. `labels` are class numbers, or standardised outcomes.

    `blind` are the scores of a blind attack that learnt from other people. With weights that did
    not use it, it must be near chance. Without one, a learner of another kind is that check.
    """
    outcomes, everyone = _outcomes(labels), np.arange(len(labels))
    votes, ease = _votes(features, outcomes, is_member, seed)
    odds = checked = stacked(votes, everyone, is_member, besides=ease)
    if blind is None:
        blind = _neighbours_votes(standardised(np.column_stack([features, outcomes])), is_member)
    else:  # an attack that learns as it does would find what it finds
        odds = stacked(np.column_stack([votes, blind]), everyone, is_member, besides=ease)
    weights = _weights(odds, is_member)
    people = min(np.square(w.sum()) / (w @ w) for w in (weights[is_member], weights[~is_member]))
    auc, variance = statistics.weighted_auc(blind, is_member, _weights(checked, is_member))
    obstacle: Obstacle | None = None
    if weights[is_member].mean() < _LEAST_COVERED or people < _FEWEST_PEOPLE:
        obstacle = "no-overlap"
    elif abs(auc - 0.5) > max(_OFF_CHANCE, _SURELY * np.sqrt(variance)):
        obstacle = "blind-not-at-chance"
    separation = statistics.auc(odds[is_member], odds[~is_member])
    return Correction(is_member, weights, Overlap(separation, obstacle))


def _weights(log_odds: Floats, is_member: Mask) -> Floats:
    odds = np.exp(log_odds.clip(-30, 30))
    return np.asarray(np.minimum(odds, _LARGEST_ODDS) / np.where(is_member, odds, 1))


def _outcomes(labels: Any) -> Floats:
    """The outcome, or a column for each class, the commonest first."""
    if labels.dtype.kind == "f":
        return np.asarray(labels[:, None])
    classes, counts = np.unique(labels, return_counts=True)
    commonest = classes[np.argsort(-counts, kind="stable")]
    return np.asarray(1.0 * (labels[:, None] == commonest[: 1 if len(classes) == 2 else None]))


def _votes(features: Floats, outcomes: Floats, is_member: Mask, seed: int) -> tuple[Floats, Floats]:
    """On each record, by learners that did not see it; and its ease.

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
    return np.column_stack(votes), ease


def _neighbours_votes(records: Floats, is_member: Mask) -> Floats:
    from sklearn.neighbors import NearestNeighbors

    nearest = NearestNeighbors(n_neighbors=min(10, len(records) - 1), algorithm="brute")
    neighbours = nearest.fit(records).kneighbors(return_distance=False)
    return np.asarray(is_member[neighbours].mean(axis=1))
