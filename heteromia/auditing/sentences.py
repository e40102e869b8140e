"""What an audit says about the model, and about its own assumptions."""

from typing import Any

import numpy as np

from heteromia.arrays import Mask
from heteromia.auditing.inputs import Sample
from heteromia.evaluation.assessment import Placebo
from heteromia.evaluation.metrics import auroc
from heteromia.evaluation.resemblance import Resemblance
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References, residuals
from heteromia.names import counted
from heteromia.report import formats as show

_TRAIN = "give `heteromia.audit` train=, a function (X, y, seed) that fits a model as yours was"
COPIES = (
    "Some members are copies of each other, so the rehearsal takes each set of copies as one "
    "person. If they are different people, it reads too high: give each row's person."
)
MAY_REMEMBER = (
    "The reference models do not resemble the target: training adds far less to a member than to "
    "a non-member. Either the drift is severe, or a refit starts from this model's weights, and "
    "then the rehearsal reads far too low. Check that a clone, or train=, starts afresh."
)


def utility(estimator: Any, target: TrainedTarget, is_member: Mask) -> str:
    outputs, labels = target.outputs[~is_member], target.labels[~is_member]
    lead = f"On the non-members, this {type(estimator).__name__}"
    if labels.dtype.kind == "f":
        unexplained = np.square(residuals(outputs, labels)).mean() / (labels.var() or np.nan)
        return f"{lead} has an R² of {show.number(1 - unexplained)}."
    commonest = np.bincount(target.labels[is_member]).argmax()
    return (
        f"{lead} has an AUROC of {show.number(auroc(outputs, labels))}, and is "
        f"{show.percent(np.mean(outputs.argmax(axis=1) == labels))}% accurate where the commonest "
        f"class alone is {show.percent(np.mean(labels == commonest))}%."
    )


def assumption(references: References | None, share: float, seed: int) -> str:
    if references is None:
        return (
            f"0 reference models, seed {seed}. The attacker is assumed to hold only the record in "
            "question, and none of the rest of the training set. That is a weak attack."
        )
    return (
        f"{counted(len(references.trained_on), 'reference model')}, seed {seed}. The attacker is "
        f"assumed to hold all the records given, of which {100 * share:.0f}% are members, without "
        f"knowing which; each reference trains on {100 * references.trained_on.mean():.0f}% of the "
        "training set. Compare only with audits that have the same share."
    )


def unlike(found: Resemblance, references: References, sample: Sample, has_train: bool) -> str:
    recipe = "that train= fits a new model as yours was fitted" if has_train else _TRAIN
    evidence = "they give the same answers whatever they are trained on"
    size = references.trained_on.mean() / sample.is_member.mean()
    if sample.is_member.all():
        if not found.is_frozen:
            evidence = (
                f"its mean loss on the members is {found.target[0]:.2f}, and theirs on the "
                f"{100 * size:.0f}% that each trained on is {found.references[0]:.2f}"
            )
        return (
            f"The rehearsal's models do not resemble the target: {evidence}. Its figures may not "
            f"hold for this model. Give non-members from the members' own source, or "
            f"{'check ' * has_train}{recipe}."
        )
    if not found.is_frozen:
        evidence = (
            "its mean loss is {:.2f} on members and {:.2f} on non-members, and theirs {:.2f} and "
            "{:.2f} on the same rows".format(*found.target, *found.references)
        )
    cure = (
        "Check that the members are its whole training set and the non-members come from the same "
        f"source, and {recipe}."
    )
    if not (found.is_frozen or 0.9 < size < 1.1):
        cure = (
            f"They train on {size:.2f} times as many rows as it did; that goes when members are "
            f"25% to 75% of the rows given. {cure}"
        )
    return (
        f"The reference models do not resemble the target: {evidence}. Attacks that use them may "
        f"read far too low. {cure}"
    )


def drift(placebo: Placebo) -> str:
    return (
        "The non-members have drifted: a model that was trained on neither tells them from members "
        f"(placebo, p = {show.p_value(placebo.p_value)}; AUC of its loss {placebo.auc:.2f}). "
        "Figures against them mix that with leakage. Several rows of one person can look like "
        "drift too, unless each row's person is given."
    )


def cannot_refit(error: Exception, has_train: bool) -> str:
    problem = f"{type(error).__name__}: {' '.join(str(error).split())[:500]}".rstrip(".")
    if "pickle" in problem.lower():
        return f"The model or train= cannot be sent to the workers ({problem}). Give workers=1."
    if has_train:
        return f"train= did not give a model that can predict these rows ({problem})."
    return (
        f"A clone of the estimator cannot be fitted ({problem}). If fitting needs more than X and "
        f"y, as early stopping, groups and weights do, {_TRAIN}."
    )
