"""Whether the references are like the target. LiRA and RMIA assume it, and read low if not."""

from dataclasses import dataclass

import numpy as np
import scipy

from heteromia.arrays import Floats, Mask
from heteromia.attacks.lira import read_signals
from heteromia.attacks.lira_joint import drawn_in
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References, of_label, residuals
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
    outputs, inside = (target.outputs, references.log_probabilities), references.trained_on
    own, theirs = read_signals(*outputs, target.labels)
    if target.is_regression:
        own, theirs = -np.abs(own), -np.abs(theirs)
    own, theirs = drawn_in(own), drawn_in(theirs)
    alike, sides = inside == is_member, [side for side in (is_member, ~is_member) if side.any()]
    is_frozen = bool(np.ptp(theirs, axis=0).max() == 0 and len(np.unique(own)) > 4)
    is_shifted = any(_is_shifted(own[side], theirs[:, side], alike[:, side]) for side in sides)
    own_loss, their_losses = (_losses(each, target) for each in outputs)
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


def _is_shifted(own: Floats, theirs: Floats, alike: Mask) -> bool:
    """Whether the target lies well off the references on LiRA's scale, and beyond their scatter."""
    expected, used = theirs.mean(axis=0, where=alike), alike.any(axis=1)
    deviations = theirs - expected
    by_model = deviations[used].mean(axis=1, where=alike[used])
    # With few references their scatter says little, and the target's own rows set a floor.
    spread = max(by_model.std(), scipy.stats.sem(own - expected))
    noise = t_above(_SURE / 2, max(len(by_model) - 1, 6)) * spread
    matters = _MATTERS * np.sqrt(np.square(deviations).mean(where=alike))
    return bool(abs(np.mean(own - expected)) > max(noise, matters, 1e-3))


def _remembers(effect: Floats, is_member: Mask) -> bool:
    """A copy that kept its weights knows the members already, so training adds little to them."""
    members, others = effect[is_member], effect[~is_member]
    if others.mean() < 0.01 or members.mean() > others.mean() / 3:
        return False
    return bool(scipy.stats.ttest_ind(members, others, equal_var=False).pvalue < _SURE)


def _losses(outputs: Floats, target: TrainedTarget) -> Floats:
    if target.is_regression:
        return np.minimum(np.abs(residuals(outputs, target.labels)), _WORST_LOSS)
    return np.minimum(-of_label(outputs, target.labels), _WORST_LOSS)
