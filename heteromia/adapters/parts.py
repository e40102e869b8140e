"""The parts of a model in scikit-learn's style, and its settings as a page shows them."""

import copy
from collections.abc import Collection
from inspect import signature
from typing import Any

import numpy as np

_TREE_MODULES = (
    *("sklearn.tree", "xgboost", "lightgbm", "catboost", "imblearn.ensemble"),
    *(f"sklearn.ensemble._{name}" for name in ("forest", "gb", "hist", "weight", "bagging")),
)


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
        if (shown := _setting(value, unnamed)) not in ("", _setting(defaults.get(name), unnamed))
    ]
    return f"{type(model).__name__}({', '.join(settings)})"


def _setting(value: Any, unnamed: Collection[Any]) -> str:
    """Nothing for lists and arrays, such as of columns or categories."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return described(value, unnamed)
    if isinstance(value, dict):
        items = ("…" if key in unnamed else f"{key!r}: {item!r}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, str) and value in unnamed:
        return "…"
    if isinstance(value, np.generic):
        value = value.item()
    is_plain = isinstance(value, str | int | float | tuple | dict | None)
    return repr(value) if is_plain else ""


def makes_trees(recipe: Any) -> bool:
    """Of an estimator that is not fitted yet."""
    modules = {
        kind.__module__ for part in copy_with_parts(recipe)[1] for kind in type(part).__mro__
    }
    return any(module.startswith(_TREE_MODULES) for module in modules)
