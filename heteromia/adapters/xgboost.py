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
from heteromia.adapters.trees import (
    Ensemble,
    mean_metrics,
)
from heteromia.adapters.walking import TreeArrays
from heteromia.adapters.xgboost_trees import model_in, read_trees
from heteromia.arrays import Floats, sklearn_seed
from heteromia.errors import InputError
from heteromia.names import quoted

_OWN_FORMAT = re.compile(rb'\s*\{(\s*"|L\0{7}.|[iU].)(learner|Config)', re.DOTALL)
_GENERATOR = re.compile(r"(\d{1,10} ){624}\d{1,3}")
"""The state of a Mersenne Twister."""
_WITHOUT_PROBABILITIES = ("binary:logitraw", "binary:hinge")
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
    def _tree_settings(self) -> dict[str, str]:
        """A model that was loaded from its own format states the defaults."""
        booster = self._config["gradient_booster"]
        return dict(booster.get("gbtree", booster).get("tree_train_param", {}))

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
        """It matches a typed column's categories to those that it lists, if it lists any.

        Otherwise it takes their codes. A column of whole numbers may instead have been marked by
        `feature_types`, and its numbers are then the codes themselves.
        """
        kinds = enumerate(self.model.feature_types or () if self.columns else ())
        places = {self.columns[place]: place for place, kind in kinds if kind == "c"}
        fitted = FittedCategories(typed={*places})
        if "c" not in (self.model.feature_types or ()):
            return fitted
        if not self._listed:
            for name, place in places.items():
                if self._takes_as_codes(name, spellings(name), self._codes_split_by(place)):
                    fitted.typed.remove(name)
            return fitted
        with suppress(UnicodeDecodeError):  # it cuts those beyond ASCII in the wrong places
            for name, known in self.model.get_categories(export_to_arrow=True).to_arrow() or ():
                words = (
                    {word for word in known.to_pylist() if isinstance(word, str)} if known else ()
                )
                fitted.words |= {*words}
                if words and all(map(str.isascii, spellings(name))):
                    fitted.known[name] = known.to_pylist()
        return fitted

    @cached_property
    def _saved(self) -> Any:
        return model_in(json.loads(self.model.save_raw("json"))["learner"])

    @property
    def _listed(self) -> list[dict[str, Any]]:
        """Each column's categories, if any column had pandas' type for them."""
        return list(self._saved.get("cats", {}).get("enc", ()))

    def _codes_split_by(self, place: int) -> set[int]:
        codes = set[int]()
        for tree in self._saved.get("trees", ()):
            splits = (tree[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
            for node, start, size in zip(*splits, strict=True):
                if tree["split_indices"][node] == place:
                    codes |= {*tree["categories"][start : start + size]}
        return codes

    def _check_types(self, X: pd.DataFrame) -> None:
        """XGBoost would silently take whole numbers for their codes, or the reverse."""
        for place, kind in enumerate(self.model.feature_types or ()):
            if kind != "c":
                continue
            column = X.iloc[:, place]
            is_typed = isinstance(column.dtype, pd.CategoricalDtype)
            if self._listed and not is_typed and "offsets" not in self._listed[place]:
                known, wanted = self._listed[place]["values"], "pandas' category type"
                is_misread = column.dropna().isin(known).all()
            elif is_typed and not self._listed:
                known, wanted = [*column.cat.categories], "plain whole numbers"
                split_by = self._codes_split_by(place)
                is_misread = split_by <= {*known} and max(split_by, default=0) >= len(known)
            else:
                continue
            if is_misread and known != [*range(len(known))]:
                raise InputError(f"it was fitted on {quoted(str(column.name))} as {wanted}.")

    def _takes_as_codes(self, name: str, texts: set[str], split_by: set[int]) -> bool:
        """Of a column whose categories it does not list, as before 3.1 or after slicing."""
        numbers = pd.to_numeric(pd.Series([*texts], dtype=object), errors="coerce")
        if not texts or not ((numbers >= 0) & (numbers % 1 == 0)).all():
            return False
        values, ranks = {*numbers}, {*range(numbers.nunique())}
        if values == ranks or not split_by:
            return False  # both readings give the same answers
        if (split_by <= values) != (split_by <= ranks):
            return split_by <= values
        raise InputError(
            f"The model does not record whether it took {quoted(name)} as these numbers or as the "
            "codes of pandas' categories, and its splits do not show which. Audit it from Python, "
            "on tables that are typed as they were for training."
        )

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
        kinds = self.model.feature_types
        return library("xgboost").DMatrix(
            X, y, feature_types=kinds if "c" in (kinds or ()) else None, **how
        )

    def _asked(self, X: Any, **how: Any) -> Floats:
        if self._is_from_file and isinstance(X, pd.DataFrame):
            self._check_types(self.picked(X))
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
        if self._is_from_file or self._config["gradient_booster"]["name"] == "gblinear":
            return "its training settings, such as the depth and the learning rate"
        return None

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        """A Booster that was trained in this process, or pickled, keeps its configuration."""
        outer, objective = self._config["gradient_booster"], self._config["objective"]
        booster = outer.get("gbtree", outer)  # DART wraps it, in older versions
        settings: dict[str, Any] = {"booster": outer["name"]} | outer.get("dart_train_param", {})
        settings |= {k: v for k, v in self._tree_settings.items() if v not in ("", "()")}
        for group in (each for each in objective.values() if isinstance(each, dict)):
            settings |= group
        settings |= {
            "objective": self._objective,
            "tree_method": booster["gbtree_train_param"]["tree_method"],
            "num_parallel_tree": booster["gbtree_model_param"]["num_parallel_tree"],
            "seed": self.seed if self.keeps_its_seeds else sklearn_seed(rng),
            "multi_strategy": self._config["learner_train_param"]["multi_strategy"],
            "nthread": 1,
        }
        if (start := self._config["learner_model_param"])["boost_from_average"] == "0":
            settings["base_score"] = start["base_score"]
        settings |= self._changes
        rounds = settings.pop("n_estimators", self._rounds)
        return library("xgboost").train(settings, self._matrix(X, y), rounds)

    @property
    def seed(self) -> int:
        return int(self._config["generic_param"]["seed"])

    def restraints(self, rows: int) -> Ladder:
        given = self._tree_settings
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
        booster, model = saved["learner"]["gradient_booster"], model_in(saved["learner"])
        trees = [each.pop("tree_param") | each for each in model.pop("trees", ())]
        numbers = TreeArrays(
            {name: np.hstack([tree[name] for tree in trees]).astype(float) for name in trees[0]}
            if trees
            else {}
        )
        for holder in (booster, model):  # these have an entry for each tree or round
            for name in {"tree_info", "iteration_indptr", "weight_drop"} & {*holder}:
                numbers[name] = np.array(holder.pop(name), float)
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
        config = {k: v for k, v in self._config.items() if k != "learner_model_param"}
        general = dict(config["generic_param"])
        if _GENERATOR.fullmatch(general.get("rng_state", "")):  # which follows from the seed
            del general["rng_state"]
        # It spells every number as text, in which a long seed would be taken for a person's id.
        general |= {
            name: int(general[name]) for name in ("seed", "random_state") if name in general
        }
        return {"config": config | {"generic_param": general}}

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        rows = self._matrix(X), self.picked(X)
        return read_trees(
            self.model, *rows, self._tree_settings, most_trees, like, self._is_from_file
        )


class XGBoostEstimator(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "xgboost") and hasattr(model, "get_booster")

    @property
    def task(self) -> Task:
        if self.model.__sklearn_is_fitted__():
            _ = self._booster.task  # which refuses a mere score
        return super().task

    @property
    def _booster(self) -> XGBoostBooster:
        booster = XGBoostBooster(self.model.get_booster())
        booster.missing = self.model.missing
        return booster

    def probabilities(self, X: Any) -> Floats:
        """With some objectives, its `predict_proba` gives margins or classes."""
        if self.model.objective in _WITHOUT_PROBABILITIES:
            return self._booster.probabilities(X)
        return super().probabilities(X)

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
        return self._booster.categories(spellings)

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        """One that was loaded from its own format knows no more of its settings than the file."""
        trees = self.own_ensemble(self.picked(X), most_trees, like)
        return [trees] if trees else []

    def own_ensemble(
        self, X: Any, most_trees: int, like: Ensemble | None = None
    ) -> Ensemble | None:
        if not (ensembles := self._booster.ensembles(X, most_trees, like)):
            return None
        history = mean_metrics(getattr(self.model, "evals_result_", {}))
        other_sums = [f"evals_result_.{path}" for path in history]
        return replace(ensembles[0], fields=["_Booster.trees"], other_sums=other_sums)


ADAPTERS = [XGBoostEstimator, XGBoostBooster]
