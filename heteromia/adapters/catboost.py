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
_LOSSES: dict[str, Loss] = {
    "Logloss": "logistic",
    "CrossEntropy": "logistic",
    "MultiClass": "softmax",
    "RMSE": "squared",
}
_HISTORY = "metadata.training.metrics.learn_metrics_history"
_BENDING = ("monotone_constraints", "model_shrink_rate", "langevin", "posterior_sampling")
"""Settings that change a leaf's value after its step."""
_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_RESTRAINED = {"depth": ("depth", "max_depth"), "rounds": _ROUNDS, "rate": ("learning_rate", "eta")}
_NOT_THE_RECIPES = (
    *("verbose", "silent", "logging_level", "verbose_eval", "metric_period"),
    *("train_dir", "save_snapshot", "snapshot_file", "task_type", "devices"),
    *("use_best_model", "early_stopping_rounds", "od_type", "od_wait", "od_pval"),
)
_AS_USED = (
    *("loss_function", "iterations", "learning_rate", "depth", "l2_leaf_reg", "border_count"),
    *("leaf_estimation_iterations", "grow_policy", "rsm", "class_weights", "one_hot_max_size"),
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

    def predictions(self, X: Any) -> Floats:
        """A model that was loaded from bytes would not know to undo the logarithm."""
        kind = "Exponent" if self.loss in ("Poisson", "Tweedie") else "RawFormulaVal"
        return self.asked(lambda model: model.predict(self.picked(X), prediction_type=kind))

    def _settings(self) -> dict[str, Any]:
        """Those that were given. A model from a file has them only among its metadata.

        A regressor then still states its default loss, whichever it was trained with.
        """
        given = dict(self.model.get_params())
        if self.model.is_fitted() and {*given} <= {"loss_function"}:
            given = json.loads(self.model.get_metadata().get("params", "{}")).get("flat_params")
            used = self.model.get_all_params()  # which is all that a released file keeps
            given = given or {name: used[name] for name in _AS_USED if name in used}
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
                # It would choose these by the number of trees.
                settings |= {k: used[k] for k in ("learning_rate", "leaf_estimation_iterations")}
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

    def _as_json(self) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            self.model.save_model(str(path := Path(folder, "model.json")), format="json")
            return dict(json.loads(path.read_bytes()))

    def carried(self) -> Any:
        own = {name: value for name, value in vars(self.model).items() if name != "_object"}
        if not self.model.is_fitted():
            return own
        saved, metadata = self._as_json(), dict(self.model.get_metadata())
        for name, text in metadata.items():
            with suppress(ValueError):
                metadata[name] = json.loads(text)
        trees = TreeArrays(
            values=self.model.get_leaf_values(),
            leaf_count=self._leaf_weights(saved),
            borders=np.hstack([[], *self.model.get_borders().values()]),
            bias=np.hstack(self.model.get_scale_and_bias()),
        )
        about = {"names": self.model.feature_names_, "sums_by_category": saved.get("ctr_data")}
        return own | about | {"metadata": metadata, "trees": trees}

    @property
    def structure(self) -> str:
        return r"metadata\.(catboost_version_info|model_guid)"

    def own_ensemble(self, X: Any, most_trees: int) -> Ensemble | None:
        model, used, saved = self.model, self.model.get_all_params(), self._as_json()
        borders, categorical = model.get_borders(), model.get_cat_feature_indices()
        rows = library("catboost").Pool(self.picked(X), cat_features=categorical)
        sizes = model.get_tree_leaf_counts()
        values = model.get_leaf_values().reshape(sizes.sum(), -1)
        outputs = values.shape[1]
        rounds = min(max(1, most_trees // outputs), model.tree_count_)
        reached = model.calc_leaf_indexes(rows, ntree_end=rounds).reshape(X.shape[0], -1)
        by_tree = (
            np.split(part, np.cumsum(sizes)[:-1]) for part in (values, self._leaf_weights(saved))
        )
        trees = [  # a tree has a value for each class, and one count for them all
            Tree(leaves, of_leaves[:, output], None if output else counts)
            for leaves, of_leaves, counts in zip(reached.T.astype(np.int32), *by_tree, strict=False)
            for output in range(outputs)
        ]
        method, steps = used["leaf_estimation_method"], used["leaf_estimation_iterations"]
        is_newton = method == "Newton" or (method, self.loss) == ("Gradient", "RMSE")
        loss = _LOSSES.get(self.loss) if is_newton else None
        is_bent = any(used.get(name) for name in _BENDING)
        losses = self._losses() if loss and not is_bent else None
        is_rough = used["boosting_type"] == "Plain" and not used.get("custom_metric")
        weights = used.get("class_weights")
        places = np.repeat([*borders], [*map(len, borders.values())])
        history = [] if losses is None else [f"{_HISTORY}.{self.loss}"]
        return Boosted(
            trees=trees,
            cuts=cuts_of(self.picked(X), places, np.hstack([[], *borders.values()]), categorical),
            fields=("trees", "_prediction_values_change", *history),
            other_sums=("metadata.training",),
            scores=model.predict(rows, prediction_type="RawFormulaVal", ntree_end=rounds),
            start=np.zeros((X.shape[0], outputs)) + model.get_scale_and_bias()[1],
            outputs=[*range(outputs)] * rounds,
            trees_a_round=outputs,
            loss=loss,
            eta=used["learning_rate"],
            l2=used["l2_leaf_reg"],
            class_weights=dict(enumerate(weights)) if weights else None,
            has_weighted_counts=True,
            newton_steps=steps,
            has_joint_steps=loss == "softmax",
            has_other_steps=method != "Exact" and (not loss or is_bent or steps > 1),
            losses=losses,
            logarithm=_rough_log if is_rough else np.log,
            unrecorded=("baseline",),
            # It may also keep sums of the label for each category, which are not read.
            is_whole=rounds == model.tree_count_ and not saved.get("ctr_data"),
        )

    def _losses(self) -> Floats | None:
        """The training rows' mean loss after each tree, if its history has just those."""
        training = json.loads(self.model.get_metadata().get("training", "{}"))
        history = training.get("metrics", {}).get("learn_metrics_history") or ()
        losses = np.array(
            [metrics[self.loss] for metrics in history if self.loss in (metrics or ())]
        )
        if not len(losses) == len(history) == self.model.tree_count_:
            return None
        return losses**2 if self.loss == "RMSE" else losses

    def _leaf_weights(self, saved: dict[str, Any]) -> Floats:
        """From its JSON if it has a value for each class, since `get_leaf_weights` then fails."""
        sizes = self.model.get_tree_leaf_counts()
        if len(values := self.model.get_leaf_values()) == sizes.sum():
            return np.asarray(self.model.get_leaf_weights(), float)
        if "oblivious_trees" in saved:
            return np.hstack([tree["leaf_weights"] for tree in saved["oblivious_trees"]]) * 1.0
        by_tree = np.split(values.reshape(sizes.sum(), -1), np.cumsum(sizes)[:-1])
        weights = []
        for root, of_leaves in zip(saved["trees"], by_tree, strict=True):
            leaves = _leaves_below(root)  # in another order, so they are matched by their values
            stored = np.array([leaf["value"] for leaf in leaves])
            nearest = np.abs(of_leaves[:, None] - stored).sum(axis=2).argmin(axis=1)
            weights += [leaves[place].get("weight", 0) for place in nearest]
        return np.array(weights, float)


def _leaves_below(node: dict[str, Any]) -> list[dict[str, Any]]:
    if "value" in node:
        return [node]
    return _leaves_below(node["left"]) + _leaves_below(node["right"])


def _rough_log(numbers: Floats) -> Floats:
    """The fast logarithm with which it sums a log loss, which is off by up to 0.0001."""
    bits = numbers.astype(np.float32).view(np.uint32)
    mantissas = ((bits & 0x007FFFFF) | 0x3F000000).view(np.float32)
    log2 = bits.astype(np.float32) * 2**-23 - 124.22551499 - 1.498030302 * mantissas
    return np.asarray(0.69314718 * (log2 - 1.72587999 / (0.3520887068 + mantissas)), float)


ADAPTERS = [CatBoost]
