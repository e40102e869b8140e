"""Recalibrating a stand-in: one slope for its scores, and a shift for each class."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize
from scipy.special import log_softmax, logit

from heteromia.adapters.parts import steps_of
from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.arrays import Floats, generator
from heteromia.equations.pipeline import MARK, Layout
from heteromia.equations.terms import Equation, Factor, Family, numbered
from heteromia.models.estimators import Train, take
from heteromia.models.outputs import Classes

_LEAST_CHANCE = 1e-3
"""A vote of 0 among trees or neighbours is not a certainty."""
_NO_SLOPE = 1e-6
_LOSSES: dict[str, Callable[[Floats, Floats], Any]] = {
    "classes": lambda scores, y: -(y * log_softmax(scores, axis=1)).sum(axis=1),
    "linear": lambda scores, y: np.square(scores - y) / y.var(),
    "poisson": lambda scores, y: (np.exp(scores) - y * scores) / y.mean(),
}


def calibrated(recipe: Train, X: Any, y: Any, seed: int) -> Any:
    """The slope comes from models of each half of the rows, by their answers for the other half.

    Their scores spread otherwise than those of a model of all the rows, so the slope is for a
    score's standard deviation. The shifts then make the mean answer the mean outcome.
    """
    model = adapter_for(recipe(X, y, seed))
    if not can_be_calibrated(model):
        return model.model
    is_poisson = type(steps_of(model.model)[-1]).__name__ == "PoissonRegressor"
    link = "classes" if model.task == "classes" else "poisson" if is_poisson else "linear"
    labels = np.asarray(y)
    wanted = 1.0 * (labels[:, None] == model.classes) if model.classes else 1.0 * labels[:, None]
    # In an equation and a copy, the numbers themselves are changed, and no step is added.
    is_copy = getattr(recipe, "makes_up_its_rows", False)
    takes_a_step = not (is_copy or hasattr(steps_of(model.model)[-1], MARK))
    is_clipped = takes_a_step and hasattr(model.model, "predict_proba")
    scores_of = partial(_scores, link=link, classes=model.classes, is_clipped=is_clipped)
    scores = scores_of(model, X)
    standard, spread = _standardised(scores)
    slope = 0.0
    with suppress(ValueError):
        held_out = _held_out_scores(recipe, X, y, wanted, seed, scores_of)
        slope = _best(_LOSSES[link], held_out, wanted)[0]
    # Half of the rows may be too few for the recipe. Then only the mean is mended.
    if slope < _NO_SLOPE * spread:
        slope = spread
    shifts = _best(_LOSSES[link], standard, wanted, slope)[1:]
    slope /= spread
    shifts = shifts - slope * scores.mean(axis=0)
    shifts = np.diff(shifts) if len(shifts) == 2 else shifts
    if takes_a_step:
        return _followed_by_a_step(model, X, y, slope, shifts)
    return _rescaled(model, slope, shifts)


def _held_out_scores(
    recipe: Train,
    X: Any,
    y: Any,
    wanted: Floats,
    seed: int,
    scores: Callable[[Adapter, Any], Floats],
) -> Floats:
    """Each half has its share of every class."""
    order = generator(seed, "calibration").permutation(len(wanted))
    order = order[np.argsort(wanted[order].argmax(axis=1), kind="stable")]
    held_out = np.zeros(wanted.shape)
    for trained, asked in ((order[::2], order[1::2]), (order[1::2], order[::2])):
        half = adapter_for(recipe(take(X, trained), take(y, trained), seed))
        held_out[asked] = _standardised(scores(half, take(X, asked)))[0]
    return held_out


def can_be_calibrated(model: Adapter) -> bool:
    """A bare Booster has no place for the step."""
    return isinstance(model, ScikitLearn) and model.task != "survival"


def _scores(model: Adapter, X: Any, link: str, classes: list[Any], is_clipped: bool) -> Floats:
    if link != "classes":
        predictions = model.predictions(X).reshape(-1, 1)
        return np.log(predictions) if link == "poisson" else predictions
    logs = Classes(classes).predict(model, X, None, None)
    if is_clipped:
        logs = np.log(np.exp(logs).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _standardised(scores: Floats) -> tuple[Floats, float]:
    centred = scores - scores.mean(axis=0)
    spread = float(centred.std()) or 1.0
    return centred / spread, spread


def _best(
    loss: Callable[..., Any], scores: Floats, y: Floats, slope: float | None = None
) -> Floats:
    """The slope, unless it is given, and then the shifts."""
    is_linear = loss is _LOSSES["linear"]
    unit = float(y.std()) if is_linear else 1.0
    start = y.mean(axis=0) if is_linear else np.log(y.mean(axis=0))

    def numbers(free: Floats) -> Floats:
        return np.append(unit * free[0] if slope is None else slope, start + unit * free[1:])

    def mean_loss(free: Floats) -> float:
        factor, *shifts = numbers(free)
        return float(np.mean(loss(factor * scores + shifts, y)))

    return numbers(optimize.minimize(mean_loss, np.zeros(1 + y.shape[1]), tol=1e-7).x)


def _rescaled(model: Adapter, slope: float, shifts: Floats) -> Any:
    last = steps_of(model.model)[-1]
    if hasattr(last, MARK):
        last.coef_ = slope * last.coef_
        last.intercept_ = slope * last.intercept_ + shifts.reshape(np.shape(last.intercept_))
        return model.model
    for tree in (tree for one_round in last._predictors for tree in one_round):
        tree.nodes["value"] *= slope
    last._baseline_prediction = slope * last._baseline_prediction + shifts
    return model.model


def _followed_by_a_step(model: Adapter, X: Any, y: Any, slope: float, shifts: Floats) -> Any:
    from sklearn import dummy, ensemble
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    parts, count = [("model", model.model)], len(shifts)
    if model.classes:
        stack = ensemble.StackingClassifier(parts, dummy.DummyClassifier(), cv="prefit")
    else:
        stack = ensemble.StackingRegressor(parts, dummy.DummyRegressor(), cv="prefit")
    stack.fit(model.picked(X), y)
    family: Family = "multinomial" if count > 1 else "logistic" if model.classes else "linear"
    terms = [(Factor(name),) for name in numbered(count)]
    equation = Equation(family, terms, slope * np.eye(count), shifts, range(len(model.classes)))
    steps = [Layout(family, terms, numbered(count), is_by_position=True).model_of(equation)]
    if stack.stack_method_ == ["predict_proba"]:
        ends = {"a_min": _LEAST_CHANCE, "a_max": 1 - _LEAST_CHANCE}
        functions = (
            FunctionTransformer(np.clip, kw_args=ends),
            FunctionTransformer(np.log if count > 1 else logit),
        )
        steps = [*functions, *steps]
    stack.final_estimator_ = make_pipeline(*steps)
    return stack
