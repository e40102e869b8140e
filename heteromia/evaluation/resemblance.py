"""Whether the references are like the target. LiRA and RMIA assume it, and read low if not."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from heteromia.arrays import Floats, Mask
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References, of_label, residuals

_WORST_LOSS = 5.0
"""So that a few sure mistakes, or outliers, do not decide a mean."""
_SURE = 0.001
_SHARE_OF_GAP = 0.3
"""A difference matters beside what membership itself does to the loss."""
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Resemblance:
    target: tuple[float, float]
    """Its mean loss on members, and on non-members."""
    references: tuple[float, float]
    """Theirs on the same members when they trained on them, and non-members when they did not."""
    is_frozen: bool
    """The references answer alike whatever they were trained on."""
    is_unlike: bool


def resemblance(target: TrainedTarget, references: References, is_member: Mask) -> Resemblance:
    """Each record is held against itself, so non-members that are merely harder change nothing."""
    own, theirs = (_losses(each, target) for each in (target.outputs, references.log_probabilities))
    inside = references.trained_on
    alike = inside == is_member
    expected = theirs.mean(axis=0, where=alike)
    effect = theirs.mean(axis=0, where=~inside) - theirs.mean(axis=0, where=inside)
    sides = is_member, ~is_member
    seen, foreseen = ([float(each[side].mean()) for side in sides] for each in (own, expected))
    matters = max(_SHARE_OF_GAP * abs(effect.mean()), _NEGLIGIBLE)
    differs = False
    for side, target_mean, mean in zip(sides, seen, foreseen, strict=True):
        used = alike[:, side].any(axis=1)
        by_model = (theirs - expected)[used][:, side].mean(axis=1, where=alike[used][:, side])
        # The target's own rows are one draw, and its residuals show that with few references too.
        spread = max(by_model.std(), stats.sem((own - expected)[side]))
        noise = stats.t.isf(_SURE / 2, max(len(by_model) - 1, 6)) * spread
        differs |= abs(target_mean - mean) > max(noise, matters)
    is_frozen = bool(np.ptp(theirs, axis=0).max() == 0 and len(np.unique(own)) > 4)
    return Resemblance(
        (seen[0], seen[1]),
        (foreseen[0], foreseen[1]),
        is_frozen,
        is_frozen or bool(differs) or _remembers(effect, is_member),
    )


def _remembers(effect: Floats, is_member: Mask) -> bool:
    """A copy that kept its weights knows the members already, so training adds little to them."""
    members, others = effect[is_member], effect[~is_member]
    if others.mean() < _NEGLIGIBLE or members.mean() > others.mean() / 3:
        return False
    return bool(stats.ttest_ind(members, others, equal_var=False).pvalue < _SURE)


def _losses(outputs: Floats, target: TrainedTarget) -> Floats:
    if target.labels.dtype.kind == "f":
        return np.minimum(np.abs(residuals(outputs, target.labels)), _WORST_LOSS)
    return np.minimum(-of_label(outputs, target.labels), _WORST_LOSS)
