"""LightGBM's estimators, its Booster, and its text files, which keep the training settings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.lightgbm_text import NO_RANGE, bare_text, booster_of
from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    IsCommon,
    Spellings,
    Task,
    is_from,
    library,
    named_unless_numbered,
)
from heteromia.adapters.restraints import Ladder, boosting
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.trees import (
    Boosted,
    ClassWeights,
    Cuts,
    Ensemble,
    Loss,
    Tree,
    UnreadTrees,
    class_weights_by_number,
    cuts_of,
    mean_metrics,
)
from heteromia.adapters.walking import TreeArrays
from heteromia.arrays import Floats, sklearn_seed
from heteromia.errors import InputError

_CLASSIFYING = ("binary", "multiclass", "multiclassova", "cross_entropy")
_LOSSES: dict[str, Loss] = {
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
    "regression": "squared",
}
_OF_QUANTILES = ("regression_l1", "quantile", "mape")
_PLAIN = {
    "boosting": "gbdt",
    "data_sample_strategy": "bagging",
    "sigmoid": 1,
    "linear_tree": False,
    "reg_sqrt": False,
}
"""With other settings, g and h are not the loss's. Text from before 4.0 lacks some of these."""
_UNBENT = {
    "max_delta_step": 0,
    "path_smooth": 0,
    "monotone_constraints": None,
    "pos_bagging_fraction": 1,
    "neg_bagging_fraction": 1,
    "use_quantized_grad": False,
}
"""With other settings, some of the leaves' totals may still be as the equations have them."""
_STOPPING = ("early_stopping", "n_iter_no_change")
_NO_LABEL = ("lambdarank", "rank_xendcg", "custom")
_NOT_THE_RECIPES = ("num_iterations", "early_stopping_round", "categorical_feature", "metric")


class LightGBMBooster(Adapter):
    gives_class_numbers = True

    def __init__(self, model: Any, changes: Mapping[str, Any] | None = None) -> None:
        super().__init__(model)
        self._changes = dict(changes or {})

    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "lightgbm") and hasattr(model, "model_to_string")

    @classmethod
    def open(cls, name: str, content: bytes) -> Adapter | None:
        if content.split(maxsplit=2)[:1] != [b"tree"] or b"num_tree_per_iteration" not in content:
            return None
        text = content.decode().replace("\r\n", "\n")
        # LightGBM opens one that is cut in its settings, without them and without its categories.
        if "\nend of trees" not in text or ("\nparameters:" in text) > ("\nend of param" in text):
            raise InputError("it is LightGBM's text, cut short. Copy or save it again.")
        return cls(booster_of(text))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As its text has them: all, and under one name each."""
        return dict(booster_of(self.model.model_to_string(num_iteration=1)).params)

    def _has(self, usual: Mapping[str, Any]) -> bool:
        return all(self.settings.get(name, value) == value for name, value in usual.items())

    @property
    def _objective(self) -> str:
        return str(self.model.dump_model(num_iteration=1).get("objective", "custom")).split()[0]

    @property
    def task(self) -> Task:
        if self._objective in _NO_LABEL:
            raise InputError(
                f"With the objective {self._objective}, LightGBM's Booster does not say what its "
                "answers mean. Audit the estimator that holds it, or saved predictions."
            )
        return "classes" if self._objective in _CLASSIFYING else "number"

    @property
    def columns(self) -> list[Any]:
        return named_unless_numbered(self.model.feature_name(), "Column_", "")

    @property
    def width(self) -> int | None:
        return int(self.model.num_feature())

    @property
    def categorical(self) -> list[int]:
        """The places of the columns that it splits by category, whether named in `fit` or typed."""
        return list(self.settings.get("categorical_feature") or ())

    def categories(self, spellings: Spellings) -> FittedCategories:
        """It lists the categories of each typed column, in order, and does not say whose they are.

        An ordered one is typed and not split by category, and one named in `fit` the reverse.
        """
        lists, found = self.model.pandas_categorical or [], FittedCategories()
        found.words = {word for known in lists for word in known if isinstance(word, str)}
        places, start = self.categorical, 0
        for number, known in enumerate(lists if self.columns else ()):
            texts = {str(value).lower() for value in known}

            def likeness(place: int, texts: set[str] = texts) -> tuple[float, bool]:
                own = {text.lower() for text in spellings(self.columns[place])}
                return len(own & texts) / len(own | texts or {""}), place in places

            last = len(self.columns) - len(lists) + number
            start = max(range(start, last + 1), key=likeness) + 1
            found.known[self.columns[start - 1]] = known
        found.typed = {*found.known}
        if NO_RANGE in self.model.model_to_string(num_iteration=1):  # a release dropped the rare
            found.chosen = {*found.known}
        return found

    def describe(self, unnamed: set[Any]) -> str:
        named = ("num_leaves", "learning_rate", "min_data_in_leaf")
        shown = [f"{name}={self.settings[name]}" for name in named if name in self.settings]
        rounds = f"{self.model.current_iteration()} rounds"
        return f"LightGBM Booster({', '.join([self._objective, rounds, *shown])})"

    def predictions(self, X: Any) -> Floats:
        return np.asarray(self.model.predict(self.picked(X), num_threads=1), np.float64)

    def probabilities(self, X: Any) -> Floats:
        given = self.predictions(X)
        return given / given.sum(axis=1, keepdims=True) if given.ndim == 2 else given

    @property
    def forgotten(self) -> str | None:
        return None if "learning_rate" in self.settings else "its training settings"

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        lightgbm = library("lightgbm")
        settings = {
            name: value
            for name, value in (self.settings | self._changes).items()
            if name not in _NOT_THE_RECIPES and (self.keeps_its_seeds or not name.endswith("seed"))
        }
        settings = {"seed": sklearn_seed(rng)} | settings | {"num_threads": 1, "verbosity": -1}
        # As text, a setting could name a file to read, or other machines to train with.
        settings |= {"tree_learner": "serial", "device_type": "cpu", "num_machines": 1}
        settings = {k: v for k, v in settings.items() if "file" not in k and k != "machines"}
        rows = lightgbm.Dataset(self.picked(X), y, categorical_feature=self.categorical)
        rounds = self.model.best_iteration if self.model.best_iteration > 0 else None
        rounds = self._changes.get("num_iterations", rounds or self.model.current_iteration())
        return lightgbm.train(settings, rows, rounds)

    @property
    def seed(self) -> int | None:
        return self.settings.get("seed")

    def restraints(self, rows: int) -> Ladder:
        names = {"depth": "max_depth", "rounds": "num_iterations", "rate": "learning_rate"}
        names |= {"leaf": "min_data_in_leaf", "sampled": "bagging_fraction"}
        return [rung | {"bagging_freq": 1} for rung in boosting(rows, names, self.settings)]

    def restrained(self, settings: Mapping[str, Any]) -> Adapter:
        return LightGBMBooster(self.model, settings)

    def stripped(self) -> Any:
        return self.without_rare_categories(lambda _: True)

    def without_rare_categories(self, is_common: IsCommon) -> Any:
        return booster_of(bare_text(self.model, self.categorical, is_common))

    def in_own_format(self) -> tuple[str, bytes]:
        return ".txt", self.model.model_to_string().encode()

    def carried(self) -> Any:
        """Its text, line by line, and what Python keeps beside that."""
        text = self.model.model_to_string(num_iteration=-1)
        head, _, trees = text.partition("end of trees")[0].partition("\nTree=")
        lines = defaultdict[str, list[str]](list)
        for name, numbers in re.findall(r"(?m)^(\w+)=(.*)$", trees):
            lines[name] += numbers.split()
        header = dict(re.findall(r"(?m)^(\w+)=(.*)$", head))
        lines["feature_infos"] = re.findall(r"-?\d[\d.e+-]*", header.pop("feature_infos"))
        lines["tree_sizes"] = header.pop("tree_sizes").split()
        own = self.model.__getstate__()
        own["params"] = {  # as they were given; the text has each again, under one name
            name: value
            for name, value in own["params"].items()
            if not (isinstance(value, int | float) or self.settings.get(name) == value)
        }
        return {name: value for name, value in own.items() if name != "_handle"} | {
            "header": {name: line.split() for name, line in header.items()},
            "settings": self.settings,
            "trees": TreeArrays({name: np.array(each, float) for name, each in lines.items()}),
        }

    def _cuts(self, X: Any, saved: dict[str, Any]) -> dict[int, Cuts]:
        """Besides its thresholds, it keeps each column's lowest and highest value."""
        trees, names = self.carried()["trees"], saved["feature_names"]
        ranges = saved["feature_infos"].items()
        ends = [(names.index(n), r[end]) for n, r in ranges for end in ("min_value", "max_value")]
        splits = zip(trees["split_feature"], trees["threshold"], strict=True)
        places, values = np.reshape([*ends, *splits], (-1, 2)).T
        rows, fitted = self.picked(X), self.categories(lambda _: set())
        if isinstance(rows, pd.DataFrame):  # it has nothing of a category that it does not list
            rows = rows.set_axis(self.columns or rows.columns, axis=1)
            for name in fitted.chosen:
                rows[name] = rows[name].where(rows[name].isin(fitted.known[name]))
        return cuts_of(rows, places, values, self.categorical)

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        settings, outputs = self.settings, self.model.num_model_per_iteration()
        if "learning_rate" not in settings:
            raise UnreadTrees
        rounds = min(self.model.current_iteration(), max(1, most_trees // outputs))
        saved = self.model.dump_model(num_iteration=rounds)
        reached = self.model.predict(self.picked(X), pred_leaf=True, num_iteration=rounds)
        trees, start = [], np.zeros((X.shape[0], outputs))
        for number, each in enumerate(saved["tree_info"]):
            root = each["tree_structure"]
            first = 0.0  # the first round's values include the start, which its root then shows
            if number < outputs and settings["boost_from_average"]:
                start[:, number] = first = root.get("internal_value", root.get("leaf_value"))
            leaves = sorted(self._leaves(root, saved), key=lambda leaf: leaf[0])
            _, values, counts, covers, penalties = np.array(leaves).T
            trees.append(Tree(reached[:, number], values - first, counts, covers, penalties))
        loss = _LOSSES.get(self._objective) if self._has(_PLAIN) else None
        is_of_sums = self._objective not in _OF_QUANTILES and not settings.get("linear_tree")
        weights: ClassWeights = {0: 1.0, 1: settings["scale_pos_weight"]}
        sampled = settings["bagging_fraction"] if settings["bagging_freq"] else 1.0
        # With these, the first root holds a step of its own besides the start.
        is_start_hidden = (
            settings["is_unbalance"] or settings["scale_pos_weight"] != 1 or sampled < 1
        )
        found = Boosted(
            trees=trees,
            cuts=self._cuts(X, saved),
            fields=("trees",),
            start=start,
            scores=self.model.predict(self.picked(X), raw_score=True, num_iteration=rounds),
            outputs=[number % outputs for number in range(len(trees))],
            trees_a_round=outputs,
            loss=loss,
            eta=settings["learning_rate"],
            l2=settings["lambda_l2"],
            l1=settings["lambda_l1"],
            curvature=outputs / (outputs - 1) if outputs > 1 else 1.0,
            class_weights="unbalance" if settings["is_unbalance"] else weights,
            sampled=sampled,
            unknown_rounds=int(is_start_hidden),
            has_other_steps=is_of_sums and not (loss and self._has(_UNBENT)),
            unrecorded=("init_score", "class_weight"),
            is_whole=rounds == self.model.current_iteration(),
        )
        if like:  # its text does not have an estimator's `class_weight`
            return [replace(found, class_weights=like.class_weights)]
        return [found if self._objective == "binary" else replace(found, class_weights=None)]

    def _leaves(self, root: dict[str, Any], saved: dict[str, Any]) -> Iterator[tuple[float, ...]]:
        """Each one's number, value, count, cover, and the λ that a split by categories adds."""
        waiting = [(root, 0.0)]
        while waiting:
            node, penalty = waiting.pop()
            if "left_child" not in node:
                stored = (node.get(f"leaf_{name}", 0) for name in ("value", "count", "weight"))
                yield node.get("leaf_index", 0), *stored, penalty
                continue
            about = saved["feature_infos"][saved["feature_names"][node["split_feature"]]]
            has_many = len(about["values"]) > self.settings["max_cat_to_onehot"]
            penalty = self.settings["cat_l2"] if node["decision_type"] == "==" and has_many else 0.0
            waiting += [(node["left_child"], penalty), (node["right_child"], penalty)]


class LightGBMEstimator(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "lightgbm") and hasattr(model, "get_params")

    @cached_property
    def booster(self) -> LightGBMBooster | None:
        return LightGBMBooster(self.model.booster_) if self.model.__sklearn_is_fitted__() else None

    def own_categories(self, spellings: Spellings) -> FittedCategories:
        return self.booster.categories(spellings) if self.booster else FittedCategories()

    def unfitted(self) -> Any:
        """After early stopping, with the rounds that it kept."""
        if not (self.booster and self.model.best_iteration_):
            return None
        settings = {k: v for k, v in self.model.get_params().items() if not k.startswith(_STOPPING)}
        return type(self.model)(**settings | {"n_estimators": self.model.best_iteration_})

    def own_restraints(self, rows: int) -> Ladder:
        names = {"depth": "max_depth", "rounds": "n_estimators", "rate": "learning_rate"}
        names |= {"leaf": "min_child_samples", "sampled": "subsample"}
        ladder = boosting(rows, names, self.model.get_params())
        return [rung | {"subsample_freq": 1} for rung in ladder]

    def fit_arguments(self) -> dict[str, Any]:
        return {"categorical_feature": self.booster.categorical} if self.booster else {}

    def own_ensemble(self, X: Any, most_trees: int) -> Ensemble | None:
        (found,) = LightGBMBooster(self.model.booster_).ensembles(X, most_trees)
        weights = class_weights_by_number(self.model.class_weight, self.classes)
        assert isinstance(found, Boosted)
        history = mean_metrics(self.model.evals_result_)
        return replace(
            found,
            fields=["_Booster.trees"],
            other_sums=[f"_evals_result.{path}" for path in history],
            class_weights=weights or found.class_weights,
            unrecorded=("init_score",),
        )


ADAPTERS = [LightGBMEstimator, LightGBMBooster]
