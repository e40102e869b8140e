"""What kind of model a user brought, and what it answers for their rows."""

from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Mask
from heteromia.auditing.inputs import Sample, as_numbers
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Utility
from heteromia.evaluation.metrics import auroc
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.estimators import Classes, Outcome, Outputs, predict
from heteromia.models.observed import residuals


def is_regressor(estimator: Any) -> bool:
    classifies = any(hasattr(estimator, a) for a in ("predict_proba", "decision_function"))
    # CatBoost's regressors have an empty `classes_`.
    return hasattr(estimator, "predict") and not (classifies or len(classes_in(estimator)))


def classes_in(estimator: Any) -> list[Any]:
    return list(getattr(estimator, "classes_", ()))


def outputs_of(estimator: Any, sample: Sample, has_train: bool) -> Outputs:
    labels = np.asarray(sample.labels)
    if is_regressor(estimator):
        outcomes = pd.to_numeric(labels, errors="coerce").astype(float)
        if not np.isfinite(outcomes).all() or not np.ptp(outcomes):
            raise InputError(
                "The estimator has no predict_proba, so it is taken as a regressor. Its outcomes "
                "must then be numbers, and not all the same."
            )
        return Outcome(float(outcomes.mean()), float(outcomes.std()))
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            "The estimator has no predict_proba, and every attack on a classifier needs "
            "probabilities."
        )
    if not (hasattr(estimator, "classes_") or has_train):
        raise InputError(
            "The estimator has no classes_. Fit it on the members first, or give train= if it is "
            "not in scikit-learn's style."
        )
    known = classes_in(estimator) or list(np.unique(labels[sample.is_member]))
    if any(label not in known for label in pd.unique(labels[sample.is_member])):
        raise InputError(
            "y_members holds labels that the estimator was not fitted on. Are they encoded in "
            "the same way?"
        )
    return Classes(known + [label for label in pd.unique(labels) if label not in known])


def target_of(estimator: Any, outputs: Outputs, sample: Sample) -> TrainedTarget:
    labels = np.asarray(sample.labels)
    try:
        try:
            answers = predict(outputs, estimator, sample.features, labels[sample.is_member])
        except Exception:
            if not sample.member_categories:
                raise
            # XGBoost refuses categories that it has not met. To a tree they are missing values.
            features = sample.features.copy()
            for name, known in sample.member_categories.items():
                features[name] = features[name].cat.set_categories(known)
            answers = predict(outputs, estimator, features, labels[sample.is_member])
    except Exception as error:
        problem = " ".join(str(error).split())[:500]
        raise InputError(f"The estimator cannot predict these rows: {problem}") from error
    return TrainedTarget(as_numbers(sample.features), outputs.encode(labels), answers)


def utility_of(estimator: Any, target: TrainedTarget, is_member: Mask) -> Utility:
    outputs, labels = target.outputs[~is_member], target.labels[~is_member]
    name = type(estimator).__name__
    if target.is_regression:
        unexplained = np.square(residuals(outputs, labels)).mean() / (labels.var() or np.nan)
        return Utility(name, "r2", float(1 - unexplained))
    commonest = np.bincount(target.labels[is_member]).argmax()
    accuracy, baseline = np.mean(outputs.argmax(axis=1) == labels), np.mean(labels == commonest)
    return Utility(name, "auroc", auroc(outputs, labels), float(accuracy), float(baseline))
