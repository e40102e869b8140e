"""The classifier that a study's model stands for, unless it is one of our networks."""

import inspect
from difflib import get_close_matches
from typing import Any

import numpy as np

from heteromia.adapters.parts import copy_with_parts
from heteromia.arrays import generator
from heteromia.errors import InputError
from heteromia.models import blueprints
from heteromia.models.estimators import Refits
from heteromia.models.recipe import Features, Model
from heteromia.names import quoted

_TRIAL_ROWS = 4_000


def classifier_of(model: Model) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    if model.kind == "logistic":
        return LogisticRegression(max_iter=1000)
    if model.kind == "forest":
        return RandomForestClassifier(100)
    if model.kind == "boosting":  # early stopping would hold some "members" back from training
        return HistGradientBoostingClassifier(early_stopping=False)
    try:
        built = model.given
        if built is None:
            built = blueprints.build({"estimator": model.estimator, "params": model.params})
    except Exception as error:
        raise _refusal(model, f"cannot be made: {type(error).__name__}: {error}") from error
    has_scores = hasattr(built, "predict_proba") or hasattr(built, "decision_function")
    if not (hasattr(built, "fit") and has_scores):
        raise _refusal(
            model,
            "lacks fit, or both predict_proba and decision_function. A study takes classifiers; a "
            "fitted regressor or survival model can go to `heteromia audit`",
        )
    return built


def is_rebuildable(model: Model) -> bool:
    """Whether its path and settings alone make it again, in another process."""
    if model.given is None:
        return True
    try:
        classifier_of(Model.parse(model.model_dump()))
    except InputError:
        return False
    return "__main__:" not in model.model_dump_json()


def features_for(model: Model) -> Features:
    """A pipeline that picks or encodes columns itself is handed them as they are."""
    from sklearn.compose import ColumnTransformer, make_column_selector
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

    if model.features != "auto":
        return model.features
    parts = copy_with_parts(classifier_of(model))[1]
    selected = [str(p.dtype_include) for p in parts if isinstance(p, make_column_selector)]
    if any("category" in kinds.lower() for kinds in selected):
        return "categories"
    encoders = ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
    return "table" if any(isinstance(part, encoders) for part in parts) else "standardised"


def try_out(model: Model, learner: Refits) -> list[str]:
    """Fit it twice, so that a mistake is one error and not one for each trial. Returns warnings."""
    rng = generator(0, "try out")
    rows = rng.permutation(len(learner.labels))[:_TRIAL_ROWS]
    training = [[rows[: 3 * len(rows) // 4]], [rows[len(rows) // 4 :]]]
    try:
        first, second = learner.fit_and_predict(training, rows, [rng, rng])
    except Exception as error:
        raise _refusal(
            model,
            f"cannot be trained on this table, given with `features: {features_for(model)}`: "
            f"{type(error).__name__}: {' '.join(str(error).split())[:500]}",
        ) from error
    if np.array_equal(first, second) and len(np.unique(first, axis=0)) > 4:
        raise _refusal(
            model, "gives the same answers whatever it is trained on. Give one that is not frozen"
        )
    return _unnamed_settings(model, learner.estimator)


def _unnamed_settings(model: Model, estimator: Any) -> list[str]:
    """XGBoost and LightGBM take any keyword, and train on without one that is misspelt."""
    kinds = type(estimator).__mro__
    own = inspect.signature(kinds[0]).parameters.values()
    if not any(each.kind is each.VAR_KEYWORD for each in own):
        return []
    named = {name for kind in kinds for name in inspect.signature(kind.__init__).parameters}  # type: ignore[misc]
    return [
        f"The model {quoted(model.label)} has no named setting {quoted(name)}, and may ignore it."
        + "".join(f" Did you mean {quoted(near)}?" for near in get_close_matches(name, named, 1))
        for name in model.params
        if name not in named
    ]


def _refusal(model: Model, problem: str) -> InputError:
    return InputError(f"The model {quoted(model.label)} {problem.rstrip('.')}.")
