"""What a user's model answers for their rows, and the faults that show in its answers."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.arrays import Floats, Mask
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Utility
from heteromia.evaluation.metrics import auroc
from heteromia.evaluation.sample import Sample, as_numbers
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.estimators import quietly, take
from heteromia.models.observed import margins, residuals
from heteromia.models.outputs import Classes, NotANumber, Outputs, Regression, Survival
from heteromia.names import listed, quoted
from heteromia.statistics import auc
from heteromia.voice import option

_SCALES: dict[str, Callable[[Floats], Floats]] = {
    "logarithm": np.log,
    "logarithm, after adding 1,": np.log1p,
    "logarithm to base 10": np.log10,
    "square root": np.sqrt,
    "standard score": lambda y: (y - y.mean()) / y.std(),
}
_REVERSED_AUROC, _ENOUGH_OF_A_CLASS = 0.4, 20
_WRONG_UNIT = 4
"""Expected events, against those seen. On its own members a model has about as many of each."""


class CannotPredict(InputError):
    pass


def model_among(estimator: Any, sample: Sample) -> Adapter:
    """Its adapter, with whatever its format leaves to the members to tell."""
    model, is_member = adapter_for(estimator), sample.is_member
    if model.needs_members:
        try:
            model = model.with_members(
                *(take(x, is_member) for x in (sample.features, sample.labels))
            )
        except InputError as error:
            raise InputError(f"The table of coefficients cannot be used: {error}") from None
    return model.knowing(sample.records["label"][is_member])


def check_events(model: Adapter, has_events: bool) -> None:
    if model.task == "survival" and not has_events:
        raise InputError(
            "This is a survival model, so it needs to know who had the event: give "
            f"{option('--event')}, and the time as the label."
        )
    if has_events and model.task != "survival":
        raise InputError("Events are given, and the model is not a survival model.")


def outputs_of(model: Adapter, sample: Sample, has_train: bool) -> Outputs:
    check_events(model, sample.has_events)
    if sample.has_events:
        return Survival(float(sample.labels["time"].max()))
    labels = np.asarray(sample.labels)
    if model.task == "number":
        outcomes = pd.to_numeric(labels, errors="coerce").astype(float)
        if not np.isfinite(outcomes).all() or not np.ptp(outcomes):
            raise InputError(
                "The model is a regressor, so its outcomes must be numbers, and not all the same."
            )
        return Regression(float(outcomes.mean()), float(outcomes.std()))
    if not (model.classes or model.gives_class_numbers or has_train):
        raise InputError(
            "The estimator has no classes_. Fit it on the members first, or give train= if it is "
            "not in scikit-learn's style."
        )
    known = model.classes or _classes_by_number(model, sample)
    if any(label not in known for label in pd.unique(labels[sample.is_member])):
        raise InputError(
            "y_members holds labels that the estimator was not fitted on. Are they encoded in "
            "the same way?"
        )
    return Classes(known + [label for label in pd.unique(labels) if label not in known])


def _classes_by_number(model: Adapter, sample: Sample) -> list[Any]:
    """The members' labels, sorted. If they are the model's own numbers, some may be absent."""
    found = list(np.unique(np.asarray(sample.labels)[sample.is_member]))
    if not model.gives_class_numbers:
        return found
    first = take(sample.features, np.flatnonzero(sample.is_member)[:1])
    count = max(2, np.size(_answered(lambda: model.probabilities(first), sample)))
    if len(found) != count and {*found} <= {*range(count)}:
        return list(range(count))
    if len(found) != count:
        raise InputError(f"The model has {count} classes, and the members' label {len(found):,}.")
    return found


def _answered(ask: Callable[[], Floats], sample: Sample) -> Floats:
    try:
        with quietly():
            return np.asarray(ask())
    except NotANumber as error:
        raise InputError(
            f"The model cannot be audited, because {error}. Usually those rows have an empty cell "
            "that it cannot take: leave them out, as its fit did, or fill them as it did."
            + _where_cells_are_empty(sample)
        ) from None
    except Exception as error:
        problem = " ".join(str(error).split())[:500]
        raise CannotPredict(f"The estimator cannot predict these rows: {problem}") from error


def _where_cells_are_empty(sample: Sample) -> str:
    if sparse.issparse(sample.features) or np.ndim(sample.features) != 2:
        return ""
    has_gaps = pd.DataFrame(sample.features).isna().any()
    names = sample.feature_names or has_gaps.index
    columns = [quoted(str(name)) for name in compress(names, has_gaps)]
    return f" Cells are empty in {listed(columns)}." if columns else ""


def target_of(model: Adapter, outputs: Outputs, sample: Sample, has_train: bool) -> TrainedTarget:
    labels = sample.labels if sample.has_events else np.asarray(sample.labels)

    def ask(features: Any) -> Floats:
        trained = take(labels, sample.is_member)
        return _answered(lambda: outputs.predict(model, features, labels, trained), sample)

    try:
        answers = ask(sample.features)
    except CannotPredict:
        if not sample.member_categories:
            raise
        answers = ask(sample.without_new_categories())
    target = TrainedTarget(as_numbers(sample.features), outputs.encode(labels), answers)
    if isinstance(outputs, Regression) and not has_train:
        predicted = answers[sample.is_member, 0] * outputs.scale + outputs.centre
        _check_scale(predicted, labels[sample.is_member].astype(float))
    elif isinstance(outputs, Classes) and model.gives_class_numbers and not model.classes:
        # Labels that are its own numbers cannot be in another order.
        if list(outputs.names) != [*range(len(outputs.names))]:
            _check_class_order(target, sample.is_member)
    elif sample.has_events:
        _check_time_unit(model, sample.take(np.flatnonzero(sample.is_member)[:2_000]))
    return target


def _explained(predicted: Floats, outcomes: Floats) -> float:
    return float(1 - np.square(outcomes - predicted).mean() / (outcomes.var() or np.nan))


def _check_scale(predicted: Floats, outcomes: Floats) -> None:
    """On its own scale, a model fits its members better than their mean does."""
    if not (plain := _explained(predicted, outcomes)) < 0:
        return
    with np.errstate(all="ignore"):
        fits = {name: _explained(predicted, scale(outcomes)) for name, scale in _SCALES.items()}
    if better := [name for name, fit in fits.items() if fit > max(plain + 0.02, -0.02)]:
        raise InputError(
            f"The model's answers are on another scale than the label: they fit its "
            f"{max(better, key=fits.__getitem__)} far better. Give the label on the scale that "
            "the model was fitted on, less any scores that it started from (init_score, "
            "base_margin or baseline)."
        )


def _check_time_unit(model: Adapter, members: Sample) -> None:
    seen, times = members.labels["event"].sum(), members.labels["time"].to_numpy()
    expected = _answered(lambda: model.cumulative_hazards(members.features, times), members).sum()
    if seen >= _ENOUGH_OF_A_CLASS and not 1 / _WRONG_UNIT < expected / seen < _WRONG_UNIT:
        raise InputError(
            f"The model expects {expected:,.0f} events among these members, and they have "
            f"{seen:,}. Is the time in the unit that it was fitted on, and the event coded the "
            "same way?"
        )


def _check_class_order(target: TrainedTarget, is_member: Mask) -> None:
    outputs, labels = target.outputs[is_member], target.labels[is_member]
    classes = np.flatnonzero(np.bincount(labels) >= _ENOUGH_OF_A_CLASS)
    odds = {own: margins(outputs, np.full_like(labels, own)) for own in classes}
    aurocs = [auc(each[labels == own], each[labels != own]) for own, each in odds.items()]
    if any(each < _REVERSED_AUROC for each in aurocs):
        raise InputError(
            "The model knows its classes only by number, and is worse than chance if they are the "
            "labels in sorted order. Give the label as the numbers that it was fitted on."
        )


def utility_of(model: Adapter, target: TrainedTarget, sample: Sample) -> Utility:
    others, name = ~sample.is_member, type(model.model).__name__
    outputs, labels = target.outputs[others], target.labels[others]
    if sample.has_events:
        rows = take(sample.features, others), take(sample.labels, others)
        with quietly():
            found = model.concordance(*rows) if rows[1]["event"].any() else np.nan
        return Utility(name, "concordance", found)
    if target.is_regression:
        unexplained = np.square(residuals(outputs, labels)).mean() / (labels.var() or np.nan)
        return Utility(name, "r2", float(1 - unexplained))
    commonest = np.bincount(target.labels[sample.is_member]).argmax()
    accuracy, baseline = np.mean(outputs.argmax(axis=1) == labels), np.mean(labels == commonest)
    return Utility(name, "auroc", auroc(outputs, labels), float(accuracy), float(baseline))
