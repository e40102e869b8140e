"""XGBoost's estimators, its Booster, and its JSON and UBJSON files."""

import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    is_from,
    library,
    named_unless_numbered,
)
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.arrays import Floats, sklearn_seed
from heteromia.errors import InputError

_OWN_FORMAT = re.compile(rb'\s*\{(\s*"|L\0{7}.|[iU].)(learner|Config)', re.DOTALL)


class XGBoostBooster(Adapter):
    gives_class_numbers = True

    def __init__(self, model: Any, is_from_file: bool = False) -> None:
        super().__init__(model)
        self._is_from_file = is_from_file

    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "xgboost") and hasattr(model, "save_config")

    @classmethod
    def open(cls, name: str, content: bytes) -> Adapter | None:
        if not _OWN_FORMAT.match(content):
            return None
        return cls(library("xgboost").Booster(model_file=bytearray(content)), is_from_file=True)

    @cached_property
    def _config(self) -> dict[str, Any]:
        return dict(json.loads(self.model.save_config())["learner"])

    @property
    def _objective(self) -> str:
        return str(self._config["objective"]["name"])

    @property
    def task(self) -> Task:
        if self._objective.startswith(("survival:", "rank:")):
            raise InputError(
                f"XGBoost's {self._objective} gives a score, and neither a label nor a cumulative "
                "hazard, so it cannot be audited."
            )
        return "classes" if self._objective.startswith(("binary:", "multi:")) else "number"

    @property
    def columns(self) -> list[Any]:
        return named_unless_numbered(self.model.feature_names, "f", "")

    @property
    def width(self) -> int | None:
        return int(self.model.num_features())

    def categories(self, spellings: Spellings) -> FittedCategories:
        """It matches categories to its own by itself, so they need only the type."""
        kinds = zip(self.columns, self.model.feature_types or (), strict=False)
        found = FittedCategories(typed={name for name, kind in kinds if kind == "c"})
        # It lists its categories from 3.1 on, and cuts those beyond ASCII in the wrong places.
        with suppress(AttributeError, UnicodeDecodeError):
            for name, known in self.model.get_categories(export_to_arrow=True).to_arrow() or ():
                words = (
                    {word for word in known.to_pylist() if isinstance(word, str)} if known else ()
                )
                found.words |= {*words}
                if words and all(map(str.isascii, spellings(name))):
                    found.known[name] = known.to_pylist()
        return found

    def describe(self, unnamed: set[Any]) -> str:
        return f"XGBoost Booster({self._objective}, {self._rounds} rounds)"

    @property
    def _rounds(self) -> int:
        """After early stopping, the estimator uses only the rounds up to the best."""
        best = self.model.attr("best_iteration")
        is_estimators = best is not None and self.model.attr("scikit_learn")
        return int(best) + 1 if is_estimators else int(self.model.num_boosted_rounds())

    def _matrix(self, X: Any, y: Any = None) -> Any:
        X = self.picked(X)
        if isinstance(X, pd.DataFrame) and not self.model.feature_names:
            X = X.to_numpy()
        names = None if isinstance(X, pd.DataFrame) else self.model.feature_names
        return library("xgboost").DMatrix(X, y, feature_names=names, enable_categorical=True)

    def _asked(self, X: Any, **how: Any) -> Floats:
        found = self.model.predict(self._matrix(X), iteration_range=(0, self._rounds), **how)
        return np.asarray(found, np.float64)

    def probabilities(self, X: Any) -> Floats:
        margins = self._asked(X, output_margin=True)  # some objectives answer with a class
        if margins.ndim == 1:
            return np.column_stack([expit(-margins), expit(margins)])
        return np.asarray(softmax(margins, axis=1))

    def predictions(self, X: Any) -> Floats:
        return self._asked(X)

    @property
    def forgotten(self) -> str | None:
        if self._is_from_file or self._config["gradient_booster"]["name"] != "gbtree":
            return "its training settings, such as the depth and the learning rate"
        return None

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        """A Booster that was trained in this process, or pickled, keeps its configuration."""
        booster, objective = self._config["gradient_booster"], self._config["objective"]
        settings = {k: v for k, v in booster["tree_train_param"].items() if v not in ("", "()")}
        for group in (each for each in objective.values() if isinstance(each, dict)):
            settings |= group
        settings |= {
            "objective": self._objective,
            "tree_method": booster["gbtree_train_param"]["tree_method"],
            "num_parallel_tree": booster["gbtree_model_param"]["num_parallel_tree"],
            "seed": sklearn_seed(rng),
            "nthread": 1,
        }
        return library("xgboost").train(settings, self._matrix(X, y), self._rounds)


class XGBoostEstimator(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "xgboost") and hasattr(model, "get_booster")

    @property
    def task(self) -> Task:
        if self.model.__sklearn_is_fitted__():
            _ = XGBoostBooster(self.model.get_booster()).task  # which refuses a mere score
        return super().task

    def own_categories(self, spellings: Spellings) -> FittedCategories:
        if not self.model.__sklearn_is_fitted__():
            return FittedCategories()
        return XGBoostBooster(self.model.get_booster()).categories(spellings)


ADAPTERS = [XGBoostEstimator, XGBoostBooster]
