"""scikit-learn's models, imbalanced-learn's pipelines, and anything else in their style."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from heteromia.adapters.pairs import scores_by_class
from heteromia.adapters.parts import (
    accepting_new_categories,
    answering_part,
    copy_with_parts,
    described,
    fitted_parts,
    steps_of,
)
from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    named_unless_numbered,
    versions_of,
)
from heteromia.adapters.registry import adapter_for, adapter_or_none
from heteromia.adapters.restraints import Ladder, by_settings
from heteromia.adapters.scikit_statistics import statistics_of
from heteromia.adapters.scikit_trees import ensemble_of
from heteromia.adapters.sums import Statistics
from heteromia.adapters.trees import Ensemble
from heteromia.adapters.walking import has_trees, walk
from heteromia.arrays import Floats, sklearn_seed
from heteromia.equations.pipeline import MARK
from heteromia.errors import InputError

_SEED_NAMES = ("random_state", "random_seed")
_MOST_FORMS = 20
_SCORING = ("predict_proba", "decision_function")


class ScikitLearn(Adapter):
    """Other libraries' estimators subclass it, and are asked when they are a step of a pipeline."""

    @classmethod
    def takes(cls, model: Any) -> bool:
        return any(hasattr(model, method) for method in ("predict", *_SCORING))

    @property
    def task(self) -> Task:
        last = steps_of(self.model)[-1]
        if last is not self.model and (adapter := adapter_or_none(last)):
            return adapter.task
        has_scores = any(hasattr(self.model, method) for method in _SCORING)
        kind = _stated_kind(self.model)
        if kind == "classifier" and not has_scores:
            raise InputError(
                "The classifier has neither predict_proba nor decision_function, and every attack "
                "needs one. A VotingClassifier has them with voting='soft'."
            )
        if hasattr(self.model, "predict_survival_function"):
            raise InputError("Of survival models, lifelines' and scikit-survival's can be audited.")
        if kind and kind not in ("classifier", "regressor"):
            raise InputError(f"The model is a {kind.replace('_', ' ')}, which predicts no label.")
        # A user's own class states its task by the method that it offers, as the manual says.
        return "number" if kind == "regressor" or not has_scores else "classes"

    @property
    def classes(self) -> list[Any]:
        known = getattr(self.model, "classes_", None)
        return [] if known is None else list(known)

    @property
    def columns(self) -> list[Any]:
        """A first step may keep no names, as a sampler or a user's own does. A later one has."""
        wrapped = [each.estimator for each in getattr(self.model, "calibrated_classifiers_", ())]
        for step in (self.model, *steps_of(self.model), *wrapped[:1]):
            names = getattr(step, "feature_names_in_", getattr(step, "feature_names_", None))
            if names is not None:
                return named_unless_numbered(names, "Column_", "", "x")
        return []

    @property
    def names_its_own_columns(self) -> bool:
        """Otherwise `columns` are a later step's, and an earlier one may need others too."""
        first = steps_of(self.model)[0]
        return hasattr(first, "feature_names_in_") or hasattr(first, "feature_names_")

    def picked(self, X: Any) -> Any:
        is_same_set = np.shape(X)[1:] == (len(self.columns),)
        return super().picked(X) if is_same_set else X

    @property
    def width(self) -> int | None:
        return getattr(self.model, "n_features_in_", None) or None

    def categories(self, spellings: Spellings) -> FittedCategories:
        found, names = FittedCategories(), {*self.columns}
        for part in (thing for _, thing in walk(self.model) if hasattr(thing, "get_params")):
            adapter = adapter_or_none(part)
            adapter = adapter if isinstance(adapter, ScikitLearn) else ScikitLearn(part)
            sees_the_table = adapter.names_its_own_columns and {*adapter.columns} <= names
            own = adapter.own_categories(spellings if sees_the_table else lambda _: set())
            found.add(own if sees_the_table and names else FittedCategories(words=own.words))
        return found

    def own_categories(self, spellings: Spellings) -> FittedCategories:
        """Of this one part, and not of those inside it."""
        from sklearn.impute import SimpleImputer

        part, names, found = self.model, self.columns, FittedCategories()
        lists = getattr(part, "categories_", ())
        found.words = {word for known in lists for word in known if isinstance(word, str)}
        first = next((s for s in steps_of(part) if not isinstance(s, SimpleImputer)), None)
        if len(lists := getattr(first, "categories_", ())) == len(names):
            for name, known in zip(names, lists, strict=True):
                found.known[name] = [value for value in known if not pd.isna(value)]
            if not isinstance(getattr(first, "categories", "auto"), str):
                found.chosen = {*names}
        found.typed = {*_selected_as_categories(part)}
        if names and (flags := getattr(part, "is_categorical_", None)) is not None:
            found.typed |= {*np.array(names)[flags]}
        return found

    def describe(self, unnamed: set[Any]) -> str:
        return described(self.model, unnamed)

    @property
    def libraries(self) -> dict[str, str]:
        return versions_of([self.model, *steps_of(self.model)])

    def probabilities(self, X: Any) -> Floats:
        if hasattr(self.model, "predict_proba"):
            return self.asked(lambda model: model.predict_proba(self.picked(X)))
        # On the logit scale, on which attacks work, these are the decision function itself.
        scores = self.asked(lambda model: model.decision_function(self.picked(X)))
        if scores.ndim == 1:
            return np.column_stack([expit(-scores), expit(scores)])
        if getattr(answering_part(self.model), "decision_function_shape", None) == "ovo":
            scores = scores_by_class(scores, len(self.classes))
        return np.asarray(softmax(scores, axis=1))

    def predictions(self, X: Any) -> Floats:
        return self.asked(lambda model: model.predict(self.picked(X)))

    def asked(self, question: Callable[[Any], Any]) -> Floats:
        try:
            return np.asarray(question(self.model), np.float64)
        except ValueError:
            return np.asarray(question(accepting_new_categories(self.model)), np.float64)

    @property
    def forgotten(self) -> str | None:
        return None

    @property
    def is_refitted_roughly(self) -> bool:
        return hasattr(steps_of(self.model)[-1], MARK)

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        model = accepting_new_categories(self._template)
        given = model.get_params() if hasattr(model, "set_params") else {}
        last_words = {name: name.split("__")[-1] for name in given}
        # The pool has a process on every core already, and a pipeline's cache would hold records.
        own: dict[str, Any] = {n: 1 for n, word in last_words.items() if word == "n_jobs"}
        own |= {n: None for n, word in last_words.items() if word == "memory"}
        own |= {n: sklearn_seed(rng) for n, word in last_words.items() if word in _SEED_NAMES}
        own |= _seeds_among(given) if self.keeps_its_seeds else {}
        if own:
            model.set_params(**own)
        model.fit(self.picked(X), y, **self.fit_arguments())
        return model

    @property
    def seed(self) -> int | None:
        given = self.model.get_params() if hasattr(self.model, "get_params") else {}
        return next(iter(_seeds_among(given).values()), None)

    @cached_property
    def _template(self) -> Any:
        from sklearn.base import clone

        model, parts = copy_with_parts(self.model)
        for part in (part for part in parts if hasattr(part, "get_params")):
            adapter = adapter_or_none(part)
            if isinstance(adapter, ScikitLearn) and (unfitted := adapter.unfitted()) is not None:
                part.__sklearn_clone__ = lambda unfitted=unfitted: unfitted
        try:
            return clone(model, safe=False)
        except RuntimeError:  # it copies a list among its settings, which `clone` forbids
            return type(model)(**model.get_params(deep=False))

    def restraints(self, rows: int) -> Ladder:
        """Those of the last estimator in it that has any."""
        recipe = self._template
        inside = recipe.get_params() if hasattr(recipe, "get_params") else {}
        parts = [("", recipe), *((f"{name}__", part) for name, part in inside.items())]
        for prefix, part in reversed(parts):
            adapter = adapter_or_none(part) if hasattr(part, "get_params") else None
            if isinstance(adapter, ScikitLearn) and (ladder := adapter.own_restraints(rows)):
                rungs = ({prefix + name: value for name, value in each.items()} for each in ladder)
                distinct = {repr(rung): rung for rung in rungs}.values()
                return [
                    rung for rung in distinct if any(inside.get(k) != v for k, v in rung.items())
                ]
        return []

    def own_restraints(self, rows: int) -> Ladder:
        """Of this one part, and not of those inside it."""
        return by_settings(rows, self.model.get_params(deep=False))

    def restrained(self, settings: Mapping[str, Any]) -> Adapter:
        if not settings:
            return Unfitted(self._template, self.fit_arguments())
        changed = copy.deepcopy(self._template).set_params(**settings)
        return Unfitted(changed, self.fit_arguments())

    def chosen(self) -> Adapter:
        """A pipeline may end in the search."""
        *earlier, (name, last) = getattr(self.model, "steps", [("", self.model)])
        if (best := getattr(last, "best_estimator_", None)) is None:
            return self
        if last is self.model:
            return adapter_for(best).chosen()
        pipeline = copy.copy(self.model)
        pipeline.steps = [*earlier, (name, best)]
        return adapter_for(pipeline)

    def unfitted(self) -> Any:
        """A new estimator with this one's settings, where scikit-learn's `clone` will not do."""
        return None

    def fit_arguments(self) -> dict[str, Any]:
        """What `fit` was given besides X and y, as far as the fitted model shows it."""
        inner = getattr(self.model, "best_estimator_", self.model)
        name, last = inner.steps[-1] if hasattr(inner, "steps") else ("", inner)
        if last is self.model or not isinstance(adapter := adapter_or_none(last), ScikitLearn):
            return {}
        prefix = f"{name}__" if name else ""
        return {prefix + key: value for key, value in adapter.fit_arguments().items()}

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        found: list[Ensemble] = []
        for path, part, rows, fold in self._parts(X) if has_trees(self.model) else ():
            room = max(1, most_trees - sum(len(each.trees) for each in found))
            if own := part.own_ensemble(rows, room):
                found.append(replace(own, fold=fold, owner=f"{path}.{own.owner}".strip(".")))
        return found

    def statistics(self, X: Any, y: Any, trained: Any) -> list[Statistics]:
        found = []
        for path, part, rows, _ in self._parts(X):
            with suppress(ValueError):  # its numbers are then counted
                if own := part.own_statistics(rows, y, trained):
                    found.append(replace(own, owner=path))
        return found

    def _parts(self, X: Any) -> Iterator[tuple[str, "ScikitLearn", Any, int]]:
        """Each estimator in it, with its path, X as that one gets it, and the fold that it had."""
        model = accepting_new_categories(self.model)
        paths = {id(thing): path for path, thing in walk(model) if hasattr(thing, "fit")}
        for part, rows, fold in fitted_parts(model, self.picked(X)):
            if id(part) in paths:
                adapter = adapter_or_none(part)
                adapter = adapter if isinstance(adapter, ScikitLearn) else ScikitLearn(part)
                yield paths[id(part)], adapter, rows, fold

    def own_statistics(self, X: Any, y: Any, trained: Any) -> Statistics | None:
        """Of this one part, and not of those inside it."""
        return statistics_of(self.model, X, y, trained)

    def own_ensemble(self, X: Any, most_trees: int) -> Ensemble | None:
        """Of this one part, and not of those inside it."""
        return ensemble_of(self.model, X, most_trees)

    def encoded(self, X: Any) -> list[Any]:
        """A copy answers for X, and each transformer in it, however wrapped, hands in its work."""
        from joblib import parallel_config

        if not any(
            hasattr(thing, "transform") and _is_step(thing) for _, thing in walk(self.model)
        ):
            return []
        model, forms = accepting_new_categories(self.model), list[Any]()

        def noting(transform: Any, *arguments: Any, **keywords: Any) -> Any:
            rows = transform(*arguments, **keywords)
            if np.shape(rows)[:1] == X.shape[:1] and len(forms) < _MOST_FORMS:
                forms.append(rows.copy())
            return rows

        for part in [thing for _, thing in walk(model) if _is_step(thing)]:
            if hasattr(part, "transform"):
                part.transform = partial(noting, part.transform)
        with parallel_config(backend="threading"):  # another process would keep what it noted
            ask = next(name for name in (*_SCORING, "predict") if hasattr(model, name))
            getattr(model, ask)(self.picked(X))
        return forms

    @property
    def coefficients(self) -> int | None:
        weights = getattr(steps_of(self.model)[-1], "coef_", None)
        return None if weights is None else int(np.shape(weights)[-1]) + 1

    @property
    def is_plain_mlp(self) -> bool:
        """Then our own networks train as it does, many times faster."""
        from sklearn.neural_network import MLPClassifier

        mlp = self.model
        return (
            type(mlp) is MLPClassifier
            and (mlp.solver, mlp.activation, mlp.shuffle) == ("adam", "relu", True)
            and not (mlp.early_stopping or mlp.warm_start)
            and mlp.out_activation_ == ("logistic" if len(mlp.classes_) == 2 else "softmax")
            and len(mlp.coefs_) > 1
        )


class Unfitted(ScikitLearn):
    """A recipe alone, which holds nobody: an estimator that is not fitted, and `fit`'s keywords."""

    def __init__(self, model: Any, arguments: Mapping[str, Any] | None = None) -> None:
        super().__init__(model)
        self.arguments = dict(arguments or {})

    def fit_arguments(self) -> dict[str, Any]:
        return self.arguments


def _seeds_among(settings: Mapping[str, Any]) -> dict[str, int]:
    return {
        name: int(value)
        for name, value in settings.items()
        if name.split("__")[-1] in _SEED_NAMES and isinstance(value, int | np.integer)
    }


def _is_step(thing: Any) -> bool:
    """A pipeline's `transform` is only its last step's."""
    return hasattr(thing, "fit") and hasattr(thing, "__dict__") and not hasattr(thing, "steps")


def _stated_kind(model: Any) -> str | None:
    try:
        kind: str | None = model.__sklearn_tags__().estimator_type
    except AttributeError:
        kind = getattr(model, "_estimator_type", None)
    return kind


def _selected_as_categories(part: Any) -> Iterator[Any]:
    given, fitted = (getattr(part, name, None) or () for name in ("transformers", "transformers_"))
    for (_, _, selector), (_, _, columns) in zip(given, fitted, strict=False):
        if "category" in str(getattr(selector, "dtype_include", "")).lower():
            yield from columns


ADAPTERS = [ScikitLearn]
