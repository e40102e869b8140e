"""XGBoost's estimators, its Booster, and its JSON and UBJSON files."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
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
from heteromia.adapters.restraints import Ladder, boosting
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.trees import Boosted, Cuts, Ensemble, Loss, Tree, UnreadTrees, cuts_of
from heteromia.adapters.walking import TreeArrays
from heteromia.arrays import Floats, sklearn_seed
from heteromia.errors import InputError

_OWN_FORMAT = re.compile(rb'\s*\{(\s*"|L\0{7}.|[iU].)(learner|Config)', re.DOTALL)
_LOSSES: dict[str, Loss] = {
    "binary:logistic": "logistic",
    "binary:logitraw": "logistic",
    "reg:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
    "reg:squarederror": "squared",
}
_RESTRAINED = {
    "depth": "max_depth",
    "rounds": "n_estimators",
    "rate": "learning_rate",
    "sampled": "subsample",
}


class XGBoostBooster(Adapter):
    gives_class_numbers = True
    missing: float = np.nan
    """The value that stands for a gap. Only an estimator remembers another."""

    def __init__(self, model: Any, is_from_file: bool = False) -> None:
        super().__init__(model)
        self._is_from_file = is_from_file
        self._changes: dict[str, Any] = {}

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
        how = {"feature_names": names, "missing": self.missing, "enable_categorical": True}
        return library("xgboost").DMatrix(X, y, **how)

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
            "seed": self.seed if self.keeps_its_seeds else sklearn_seed(rng),
            "nthread": 1,
        }
        settings |= self._changes
        rounds = settings.pop("n_estimators", self._rounds)
        return library("xgboost").train(settings, self._matrix(X, y), rounds)

    @property
    def seed(self) -> int:
        return int(self._config["generic_param"]["seed"])

    def restraints(self, rows: int) -> Ladder:
        given = self._config["gradient_booster"]["tree_train_param"]
        return boosting(rows, _RESTRAINED, {k: float(given[k]) for k in ("max_depth", "subsample")})

    def restrained(self, settings: Mapping[str, Any]) -> Adapter:
        changed = XGBoostBooster(self.model, self._is_from_file)
        # Its configuration has the rate under both of its names.
        rate = {"eta": settings["learning_rate"]} if "learning_rate" in settings else {}
        changed._changes = {**settings, **rate}
        return changed

    def stripped(self) -> Any:
        """The rounds that it predicts with, and no attribute."""
        bare = self.model[: self._rounds]
        bare.set_attr(**dict.fromkeys(bare.attributes()))
        bare.set_param({"seed": 0, "random_state": 0})
        return bare

    def in_own_format(self) -> tuple[str, bytes]:
        return ".json", bytes(self.model.save_raw("json"))

    def written_like(self, content: bytes) -> bytes | None:
        if not _OWN_FORMAT.match(content):
            return None
        return bytes(self.model.save_raw("json" if re.match(rb'\s*\{\s*"', content) else "ubj"))

    def carried(self) -> Any:
        saved = json.loads(self.model.save_raw("json"))
        booster = saved["learner"]["gradient_booster"]
        model = booster.get("gbtree", booster)["model"]
        trees = [each.pop("tree_param") | each for each in model.pop("trees", ())]
        numbers = TreeArrays(
            {name: np.hstack([tree[name] for tree in trees]).astype(float) for name in trees[0]}
            if trees
            else {}
        )
        start = saved["learner"]["learner_model_param"].pop("base_score")
        numbers["base_score"] = np.array(json.loads(start))
        for column in model.get("cats", {}).get("enc", ()):
            if cuts := column.pop("offsets", None):
                spelt = np.array(column["values"]).astype(np.uint8).tobytes()
                column["values"] = [spelt[a:b].decode(errors="replace") for a, b in pairwise(cuts)]
        own = {name: value for name, value in vars(self.model).items() if name != "handle"}
        return own | saved | {"trees": numbers} | ({} if self._is_from_file else self._as_pickled)

    @property
    def _as_pickled(self) -> dict[str, Any]:
        """A pickle has its configuration too, in which the start stands once more."""
        return {"config": {k: v for k, v in self._config.items() if k != "learner_model_param"}}

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        saved = json.loads(self.model.save_raw("json"))["learner"]
        if (kind := saved["gradient_booster"]["name"]) == "gblinear":
            return []
        model = saved["gradient_booster"].get("model", {})
        if kind != "gbtree" or int(model["trees"][0]["tree_param"]["size_leaf_vector"]) > 1:
            raise UnreadTrees
        a_round = model["iteration_indptr"][1]
        rounds = min(len(model["trees"]), max(a_round, most_trees)) // a_round
        matrix, asked = self._matrix(X), {"iteration_range": (0, rounds)}
        reached = self.model.predict(matrix, pred_leaf=True, **asked).reshape(X.shape[0], -1)
        trees = [_tree(each, nodes) for each, nodes in zip(model["trees"], reached.T, strict=False)]
        outputs = model["tree_info"][: len(trees)]
        scores = self.model.predict(matrix, output_margin=True, **asked)
        scores = np.asarray(scores, np.float64).reshape(X.shape[0], -1)
        start = scores[:1].copy()  # which must then serve every other row too
        for tree, output in zip(trees, outputs, strict=True):
            start[0, output] -= tree.values[tree.reached[0]]
        loss, step = _LOSSES.get(self._objective), _newton_step(model["trees"])
        given = self._config["gradient_booster"]["tree_train_param"]
        if not (step or self._is_from_file):  # too few splits to tell
            step = float(given["eta"]), float(given["lambda"]), float(given["alpha"])
        sampled = like.sampled if isinstance(like, Boosted) else float(given["subsample"])
        if not step and isinstance(like, Boosted):
            step = like.eta, like.l2, like.l1
        if not (loss and step):
            raise UnreadTrees
        weight = float(saved["objective"].get("reg_loss_param", {}).get("scale_pos_weight", 1))
        found = Boosted(
            trees=trees,
            cuts=self._cuts(X, model["trees"]),
            fields=("trees",),
            start=np.tile(start, (len(scores), 1)),
            scores=scores,
            outputs=outputs,
            trees_a_round=a_round,
            loss=loss,
            eta=step[0],
            l2=step[1],
            l1=step[2],
            curvature=2.0 if loss == "softmax" else 1.0,
            class_weights={0: 1.0, 1: weight} if loss == "logistic" else None,
            sampled=sampled,
            is_whole=len(trees) == len(model["trees"]),
        )
        return [found]

    def _cuts(self, X: Any, trees: list[dict[str, Any]]) -> dict[int, Cuts]:
        places, values, below = (
            np.concatenate([tree[name] for tree in trees])
            for name in ("split_indices", "split_conditions", "left_children")
        )
        kinds = self.model.feature_types or ()
        categorical = [place for place, kind in enumerate(kinds) if kind == "c"]
        return cuts_of(self.picked(X), places[below >= 0], values[below >= 0], categorical)


def _tree(saved: dict[str, Any], nodes: Any) -> Tree:
    # A pruned node stays in the arrays, and is marked by a split on no column.
    is_leaf = (np.array(saved["left_children"]) < 0) & (
        np.array(saved["split_indices"]) < 2**31 - 1
    )
    stored = {"values": saved["split_conditions"], "covers": saved["sum_hessian"]}
    return Tree.of_nodes(nodes, is_leaf, **stored)


def _newton_step(trees: list[dict[str, Any]]) -> tuple[float, float, float] | None:
    """η, λ and α, which its own files forget, from the nodes that have two leaves.

    A node keeps its step w before η, and its Σg = −w (H + λ) − α sign w is that of its two leaves.
    That is linear in η, ηλ, λ and ηα.
    """
    terms, sums = [], []
    for tree in trees[:300]:
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        w, v, H = (np.array(tree[k]) for k in ("base_weights", "split_conditions", "sum_hessian"))
        above = np.flatnonzero((left >= 0) & (left[left] < 0) & (left[right] < 0))
        a, b = left[above], right[above]
        is_plain = (w[above] != 0) & (v[a] != 0) & (v[b] != 0)  # α hides the Σg of a step of 0
        signs = np.sign(w[above]) - np.sign(v[a]) - np.sign(v[b])
        terms.append(
            np.column_stack([w[above] * H[above], w[above], -v[a] - v[b], signs])[is_plain]
        )
        sums.append((v[a] * H[a] + v[b] * H[b])[is_plain])
    if sum(map(len, sums)) < 4:
        return None
    eta, _, l2, eta_l1 = np.linalg.lstsq(np.vstack(terms), np.concatenate(sums))[0]
    return (float(eta), max(0.0, l2), max(0.0, eta_l1 / eta)) if eta > 0 else None


class XGBoostEstimator(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "xgboost") and hasattr(model, "get_booster")

    @property
    def task(self) -> Task:
        if self.model.__sklearn_is_fitted__():
            _ = XGBoostBooster(self.model.get_booster()).task  # which refuses a mere score
        return super().task

    def unfitted(self) -> Any:
        """After early stopping, with the rounds that it uses."""
        if not (self.model.__sklearn_is_fitted__() and hasattr(self.model, "best_iteration")):
            return None
        stopping = {"early_stopping_rounds": None, "callbacks": None}
        rounds = {"n_estimators": self.model.best_iteration + 1}
        return type(self.model)(**self.model.get_params() | stopping | rounds)

    def stripped(self) -> Any:
        """Only the estimator knows that it stops at the best round."""
        bare = super().stripped()
        if (best := getattr(self.model, "best_iteration", None)) is not None:
            bare._Booster = bare._Booster[: best + 1]
        return bare

    def own_restraints(self, rows: int) -> Ladder:
        return boosting(rows, _RESTRAINED, self.model.get_params())

    def own_categories(self, spellings: Spellings) -> FittedCategories:
        if not self.model.__sklearn_is_fitted__():
            return FittedCategories()
        return XGBoostBooster(self.model.get_booster()).categories(spellings)

    def own_ensemble(self, X: Any, most_trees: int) -> Ensemble | None:
        booster = XGBoostBooster(self.model.get_booster())
        booster.missing = self.model.missing
        found = booster.ensembles(X, most_trees)
        return replace(found[0], owner="_Booster") if found else None


ADAPTERS = [XGBoostEstimator, XGBoostBooster]
