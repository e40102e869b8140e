"""Whether the references are like the target. LiRA and RMIA assume it, and read low if not.

They are taken to be unlike it in three cases:

- The target's mean answer, over the members or over the non-members, differs from the references'.
  The difference must exceed half the standard deviation of one record's answer across the
  references. It must also be significant at 0.1%, given how much the references differ from each
  other.
- The references all answer alike, whatever they were trained on.
- Training on a record lowers a reference's loss on it, but the mean fall for members is under a
  third of that for non-members. That is how refits behave if they already know the members.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from heteromia.arrays import Floats, Mask
from heteromia.attacks.lira import read_signals
from heteromia.attacks.lira_joint import drawn_in
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References, for_each_model, of_label, residuals
from heteromia.statistics import t_above

_SURE = 0.001
_MATTERS = 0.5
"""A shift of the target, in standard deviations of one record's signal across the references."""
_WORST_LOSS = 5.0
"""So that a few sure mistakes, or outliers, do not decide a mean."""


@dataclass(frozen=True)
class Resemblance:
    target: list[float]
    """Its mean loss on members, and on any non-members."""
    references: list[float]
    """Theirs on the same members when they trained on them, and non-members when they did not."""
    is_frozen: bool
    """The references answer alike whatever they were trained on."""
    remembers: bool
    """Training adds little to the members, as if refitting did not start afresh."""
    is_unlike: bool


def resemblance(target: TrainedTarget, references: References, is_member: Mask) -> Resemblance:
    """Each record is held against the references that had it on the same side as the target."""
    inside = references.trained_on
    alike, sides = inside == is_member, [side for side in (is_member, ~is_member) if side.any()]
    is_frozen, is_shifted = _compared_on_liras_scale(target, references, alike, sides)
    losses = _residual_losses if target.is_regression else _class_losses
    own_loss = losses(target.outputs, target.labels)
    their_losses = for_each_model(losses, references.log_probabilities, target.labels)
    expected = their_losses.mean(axis=0, where=alike)
    effect = their_losses.mean(axis=0, where=~inside) - their_losses.mean(axis=0, where=inside)
    remembers = len(sides) == 2 and _remembers(effect, is_member)
    return Resemblance(
        [own_loss[side].mean() for side in sides],
        [expected[side].mean() for side in sides],
        is_frozen,
        remembers,
        is_frozen or remembers or is_shifted,
    )


def _compared_on_liras_scale(
    target: TrainedTarget, references: References, alike: Mask, sides: list[Mask]
) -> tuple[bool, bool]:
    """Whether the references are frozen, and whether the target is shifted on either side."""

    def drawn(signals: Floats) -> Floats:
        return drawn_in(-np.abs(signals) if target.is_regression else signals)

    own, theirs = read_signals(target.outputs, references.log_probabilities, target.labels)
    own = drawn(own)
    for signals in theirs:
        signals[:] = drawn(signals)
    is_frozen = bool(np.ptp(theirs, axis=0).max() == 0 and len(np.unique(own)) > 4)
    return is_frozen, any(_is_shifted(own[side], theirs[:, side], alike[:, side]) for side in sides)


def _is_shifted(own: Floats, theirs: Floats, alike: Mask) -> bool:
    """Whether the target lies well off the references on LiRA's scale, and beyond their scatter."""
    expected = theirs.mean(axis=0, where=alike)
    by_model, squares = [], 0.0
    for signals, is_alike in zip(theirs, alike, strict=True):
        if is_alike.any():
            deviations = (signals - expected)[is_alike]
            by_model.append(deviations.mean())
            squares += np.square(deviations).sum()
    # With few references their scatter says little, and the target's own rows set a floor.
    spread = max(np.std(by_model), scipy.stats.sem(own - expected))
    noise = t_above(_SURE / 2, max(len(by_model) - 1, 6)) * spread
    matters = _MATTERS * np.sqrt(squares / alike.sum())
    return bool(abs(np.mean(own - expected)) > max(noise, matters, 1e-3))


def _remembers(effect: Floats, is_member: Mask) -> bool:
    """A copy that kept its weights knows the members already, so training adds little to them."""
    members, others = effect[is_member], effect[~is_member]
    if others.mean() < 0.01 or members.mean() > others.mean() / 3:
        return False
    return bool(scipy.stats.ttest_ind(members, others, equal_var=False).pvalue < _SURE)


def _residual_losses(outputs: Floats, outcomes: Any) -> Floats:
    return np.minimum(np.abs(residuals(outputs, outcomes)), _WORST_LOSS)


def _class_losses(outputs: Floats, labels: Any) -> Floats:
    return np.minimum(-of_label(outputs, labels), _WORST_LOSS)
