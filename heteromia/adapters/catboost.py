"""CatBoost's estimators, and its .cbm files, which keep the training settings."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    is_from,
    library,
)
from heteromia.adapters.restraints import Ladder, boosting
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.trees import Boosted, Ensemble, Loss, Tree, cuts_of
from heteromia.adapters.walking import TreeArrays
from heteromia.arrays import Floats
from heteromia.errors import InputError

_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
_NUMERIC = ("RMSE", "MAE", "Quantile", "MAPE", "Poisson", "Huber", "Tweedie", "Expectile", "Lq")
_LOSSES: dict[str, Loss] = {"Logloss": "logistic", "RMSE": "squared"}
_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_RESTRAINED = {"depth": ("depth", "max_depth"), "rounds": _ROUNDS, "rate": ("learning_rate", "eta")}
_NOT_THE_RECIPES = (
    *("verbose", "silent", "logging_level", "verbose_eval", "metric_period"),
    *("train_dir", "save_snapshot", "snapshot_file", "task_type", "devices"),
    *("use_best_model", "early_stopping_rounds", "od_type", "od_wait", "od_pval"),
)
_SETTINGS_THAT_STAY = (
    *("boosting_options", "tree_learner_options", "loss_function", "task_type", "metrics"),
    *("data_processing_options", "cat_feature_params"),
)


class CatBoost(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "catboost") and hasattr(model, "get_all_params")

    @classmethod
    def open(cls, name: str, content: bytes) -> Adapter | None:
        if name.lower().endswith(".json") and b'"oblivious_trees"' in content:
            raise InputError("it is CatBoost's JSON. Save the model in its own format, as .cbm.")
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

    def own_restraints(self, rows: int) -> Ladder:
        """It refuses a setting that is given under two of its names."""
        given = self.model.get_params()
        names = {
            setting: next((name for name in synonyms if name in given), synonyms[0])
            for setting, synonyms in _RESTRAINED.items()
        }
        return [rung | {"leaf_estimation_iterations": 1} for rung in boosting(rows, names, given)]

    def stripped(self) -> Any:
        """Of its metadata, it keeps its classes, and the settings that say how it was trained."""
        bare = type(self.model)().load_model(blob=self.in_own_format()[1])
        metadata = bare.get_metadata()
        settings = json.loads(metadata["params"])
        for name in {*metadata} - {"class_params"}:
            del metadata[name]
        settings = {name: settings[name] for name in settings if name in _SETTINGS_THAT_STAY}
        metadata["params"] = json.dumps(settings | {"flat_params": {}, "random_seed": 0})
        metadata["output_options"] = "{}"
        return type(self.model)().load_model(blob=type(self)(bare).in_own_format()[1])

    def in_own_format(self) -> tuple[str, bytes]:
        with TemporaryDirectory() as folder:
            self.model.save_model(str(path := Path(folder, "model.cbm")))
            return path.suffix, path.read_bytes()

    def carried(self) -> Any:
        own = {name: value for name, value in vars(self.model).items() if name != "_object"}
        if not self.model.is_fitted():
            return own
        with TemporaryDirectory() as folder:
            self.model.save_model(str(path := Path(folder, "model.json")), format="json")
            saved = json.loads(path.read_bytes())
        metadata = dict(self.model.get_metadata())
        for name, text in metadata.items():
            with suppress(ValueError):
                metadata[name] = json.loads(text)
        trees = TreeArrays(
            values=self.model.get_leaf_values(),
            leaf_count=self.model.get_leaf_weights(),
            borders=np.hstack([[], *self.model.get_borders().values()]),
            bias=np.hstack(self.model.get_scale_and_bias()),
        )
        about = {"names": self.model.feature_names_, "sums_by_category": saved.get("ctr_data")}
        return own | about | {"metadata": metadata, "trees": trees}

    @property
    def structure(self) -> str:
        return r"metadata\.(catboost_version_info|model_guid)"

    def own_ensemble(self, X: Any, most_trees: int) -> Ensemble | None:
        model, used = self.model, self.model.get_all_params()
        rows = library("catboost").Pool(
            self.picked(X), cat_features=model.get_cat_feature_indices()
        )
        count, sizes = min(most_trees, model.tree_count_), model.get_tree_leaf_counts()
        reached = model.calc_leaf_indexes(rows, ntree_end=count).reshape(X.shape[0], -1)
        values = model.get_leaf_values().reshape(sizes.sum(), -1)[:, 0]
        ends = np.cumsum(sizes)[:-1]
        parts = (np.split(each, ends) for each in (values, model.get_leaf_weights()))
        trees = [Tree(*each) for each in zip(reached.T.astype(np.int32), *parts, strict=False)]
        is_one_step = used["leaf_estimation_iterations"] == 1 and (
            used["leaf_estimation_method"] == "Newton" or self.loss == "RMSE"
        )
        weights = used.get("class_weights")
        borders, categorical = model.get_borders(), model.get_cat_feature_indices()
        places = np.repeat([*borders], [*map(len, borders.values())])
        return Boosted(
            trees=trees,
            cuts=cuts_of(self.picked(X), places, np.hstack([[], *borders.values()]), categorical),
            fields=("trees", "_prediction_values_change"),
            other_sums=("metadata.training",),
            scores=model.predict(rows, prediction_type="RawFormulaVal", ntree_end=count),
            start=np.full((X.shape[0], 1), np.ravel(model.get_scale_and_bias()[1])[0]),
            outputs=[0] * count,
            trees_a_round=1,
            loss=_LOSSES.get(self.loss) if is_one_step else None,
            eta=used["learning_rate"],
            l2=used["l2_leaf_reg"],
            class_weights=dict(enumerate(weights)) if weights else None,
            has_weighted_counts=True,
            # It also keeps sums of the label for each category, which are not read.
            is_whole=count == model.tree_count_ and not categorical,
        )


ADAPTERS = [CatBoost]
