"""CatBoost's estimators, and its .cbm files, which keep the training settings."""

import json
from typing import Any

from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    is_from,
    library,
)
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.arrays import Floats
from heteromia.errors import InputError

_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
_NUMERIC = ("RMSE", "MAE", "Quantile", "MAPE", "Poisson", "Huber", "Tweedie", "Expectile", "Lq")
_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_NOT_THE_RECIPES = (
    *("verbose", "silent", "logging_level", "verbose_eval", "metric_period"),
    *("train_dir", "save_snapshot", "snapshot_file", "task_type", "devices"),
    *("use_best_model", "early_stopping_rounds", "od_type", "od_wait", "od_pval"),
)


class CatBoost(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "catboost") and hasattr(model, "get_all_params")

    @classmethod
    def open(cls, name: str, content: bytes) -> Adapter | None:
        if not content.startswith(b"CBM1"):
            return None
        catboost = library("catboost")
        task = cls(catboost.CatBoost().load_model(blob=content)).task
        kind = catboost.CatBoostClassifier if task == "classes" else catboost.CatBoostRegressor
        return cls(kind().load_model(blob=content))

    @property
    def loss(self) -> str:
        return str(self.model.get_all_params()["loss_function"]).partition(":")[0]

    @property
    def task(self) -> Task:
        if not self.model.is_fitted():
            raise InputError("The CatBoost model is not fitted.")
        if self.loss not in (*_CLASSIFYING, *_NUMERIC, "LogCosh"):
            raise InputError(
                f"CatBoost's {self.loss} predicts neither one class nor one number, so it cannot "
                "be audited."
            )
        return "classes" if self.loss in _CLASSIFYING else "number"

    @property
    def width(self) -> int | None:
        return len(self.model.feature_names_ or ()) or None

    def own_categories(self, spellings: Spellings) -> FittedCategories:
        """It hashes a category's text, and a whole number as its digits."""
        places = self.model.get_cat_feature_indices() if self.columns else ()
        return FittedCategories(texts={self.columns[place] for place in places})

    def probabilities(self, X: Any) -> Floats:
        return self.asked(
            lambda model: model.predict(self.picked(X), prediction_type="Probability")
        )

    def _settings(self) -> dict[str, Any]:
        """Those that were given. A file has them only among its metadata."""
        given = dict(self.model.get_params())
        if self.model.is_fitted() and not given:
            given = json.loads(self.model.get_metadata().get("params", "{}")).get("flat_params", {})
        return {name: value for name, value in given.items() if name not in _NOT_THE_RECIPES}

    def describe(self, unnamed: set[Any]) -> str:
        used = self.model.get_all_params()
        shown = ", ".join(f"{name}={used[name]:.3g}" for name in ("depth", "learning_rate"))
        return f"{type(self.model).__name__}({self.model.tree_count_} trees, {shown})"

    def unfitted(self) -> Any:
        settings = self._settings()
        if self.model.is_fitted():
            used = self.model.get_all_params()
            if used["iterations"] != self.model.tree_count_:  # it stopped early
                settings = {k: v for k, v in settings.items() if k not in (*_ROUNDS, "eta")}
                settings["iterations"] = self.model.tree_count_
                settings["learning_rate"] = used["learning_rate"]
            settings["cat_features"] = tuple(self.model.get_cat_feature_indices()) or None
        settings |= {"allow_writing_files": False, "verbose": False, "thread_count": 1}
        unfitted = type(self.model)()
        return unfitted.set_params(**{k: v for k, v in settings.items() if v is not None})


ADAPTERS = [CatBoost]
