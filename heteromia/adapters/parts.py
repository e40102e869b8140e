"""The parts of a model in scikit-learn's style, and its settings as a page shows them."""

import copy
from collections.abc import Collection, Iterator
from inspect import signature
from typing import Any

import numpy as np

_LONGEST_TUPLE, _LARGEST_SIZE = 6, 10_000
"""As of a network's layers."""


def copy_with_parts(model: Any) -> tuple[Any, list[Any]]:
    """A deep copy and every object in it: fitted steps too, which `get_params` does not reach."""
    copies: dict[int, Any] = {}
    return copy.deepcopy(model, copies), list(copies.values())


def steps_of(model: Any) -> list[Any]:
    """A pipeline's steps, through searches and inner pipelines. Any other model is one step."""
    model = getattr(model, "best_estimator_", model)
    if not isinstance(steps := getattr(model, "steps", None), list):
        return [model]
    used = [step for _, step in steps if not isinstance(step, str | None)]
    return [inner for step in used for inner in steps_of(step)]


def answering_part(model: Any) -> Any:
    """The innermost classifier whose scores the model hands on as they are."""
    last = steps_of(model)[-1]
    inner = (getattr(last, name, None) for name in ("final_estimator_", "estimator_", "estimator"))
    fitted = next((part for part in inner if hasattr(part, "classes_")), None)
    # An ensemble has these names too, for the estimator that it copies.
    is_ensemble = hasattr(last, "estimators_") and not hasattr(last, "final_estimator_")
    return last if fitted is None or is_ensemble else answering_part(fitted)


def fitted_parts(model: Any, X: Any, fold: int = 0) -> Iterator[tuple[Any, Any, int]]:
    """The model and each estimator in it, with X as that one gets it, and the fold it had."""
    from sklearn.utils import _safe_indexing

    yield model, X, fold
    inner = vars(model) if hasattr(model, "__dict__") else {}
    kind = type(model).__name__
    if isinstance(steps := inner.get("steps"), list):
        used = [step for _, step in steps if not isinstance(step, str | None)]
        for step in used:
            yield from fitted_parts(step, X, fold)
            if step is not used[-1] and not hasattr(step, "fit_resample"):
                X = step.transform(X)
    elif kind == "ColumnTransformer":
        for _, step, columns in model.transformers_:
            if hasattr(step, "fit") and (isinstance(columns, slice) or np.size(columns)):
                yield from fitted_parts(step, _safe_indexing(X, columns, axis=1), fold)
    elif kind == "FeatureUnion":
        for _, step in model.transformer_list:
            yield from fitted_parts(step, X, fold)
    elif "calibrated_classifiers_" in inner:
        for number, each in enumerate(model.calibrated_classifiers_):
            yield from fitted_parts(each.estimator, X, fold + number)
    elif kind.startswith(("Voting", "Stacking")):
        for each in model.estimators_:
            yield from fitted_parts(each, X, fold)
    elif "best_estimator_" in inner:
        yield from fitted_parts(model.best_estimator_, X, fold)
    elif kind == "FrozenEstimator":
        yield from fitted_parts(model.estimator, X, fold)
    elif kind.endswith(("ThresholdClassifier", "ThresholdClassifierCV", "SelectFromModel")):
        yield from fitted_parts(model.estimator_, X, fold)


def accepting_new_categories(model: Any) -> Any:
    """A copy whose encoders let a category pass that was too rare to be in its rows."""
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

    lenient, parts = copy_with_parts(model)
    for part in parts:
        if not isinstance(part, OneHotEncoder | OrdinalEncoder) or part.handle_unknown != "error":
            continue
        if isinstance(part, OneHotEncoder):
            part.handle_unknown = "ignore"
        elif hasattr(part, "categories_"):  # as the first category: not every model takes −1
            part.handle_unknown, part.unknown_value = "use_encoded_value", 0
    return lenient


def described(model: Any, unnamed: Collection[Any] = ()) -> str:
    """Its class, and the settings that are not its defaults. A pipeline is its steps.

    This goes on the page to sign, so a setting such as `class_weight` shows … for the `unnamed`.
    """
    if isinstance(steps := getattr(model, "steps", None), list):
        return " → ".join(described(step, unnamed) for _, step in steps)
    if not hasattr(model, "get_params"):  # its own text might hold records
        return type(model).__name__
    defaults = {name: each.default for name, each in signature(type(model)).parameters.items()}
    settings = [
        f"{name}={shown}"
        for name, value in model.get_params(deep=False).items()
        if (shown := _setting(name, value, model, unnamed))
        not in ("", _setting(name, defaults.get(name), model, unnamed))
    ]
    return f"{type(model).__name__}({', '.join(settings)})"


def _setting(name: str, value: Any, model: Any, unnamed: Collection[Any]) -> str:
    """Nothing for lists and arrays, and … for what could be a path or somebody's id."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return described(value, unnamed)
    if name == "class_weight" and isinstance(value, dict):
        items = ("…" if key in unnamed else f"{key!r}: {item!r}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    value = value.item() if isinstance(value, np.generic) else value
    is_short_tuple = isinstance(value, tuple) and len(value) <= _LONGEST_TUPLE
    if isinstance(value, int | float | None) or is_an_option(value, type(model)):
        return repr(value)
    if is_short_tuple and all(
        isinstance(each, int | float) and each < _LARGEST_SIZE for each in value
    ):
        return repr(value)
    return "…" if isinstance(value, str | tuple | dict) and value else ""


def is_an_option(value: Any, kind: type) -> bool:
    """Whether it is a word that the class's help offers, and so not the user's own."""
    return isinstance(value, str) and any(f"{q}{value}{q}" in (kind.__doc__ or "") for q in "'\"")
