"""What a release's `recipe.py` is made of. Those files are stored, so these names must stay."""

import base64
import pickle
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from heteromia.adapters.equations import EquationModel
from heteromia.adapters.files import open_model
from heteromia.adapters.protocol import Adapter, IsCommon
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.scikit_learn import Unfitted
from heteromia.arrays import generator
from heteromia.auditing.examined import sha256
from heteromia.auditing.subjects.recipe_file import load_recipe
from heteromia.equations.pipeline import Layout
from heteromia.equations.spelling import term_from
from heteromia.equations.terms import Equation, Family, columns_of, factors_of, is_of_time, numbered
from heteromia.errors import InputError
from heteromia.models.estimators import Train
from heteromia.models.outputs import Classes, Regression
from heteromia.privacy.account import Account
from heteromia.privacy.members import Members
from heteromia.privacy.training import ProvedTask, Trained, train
from heteromia.releasing import copies
from heteromia.releasing.additive.asking import Asker
from heteromia.releasing.additive.solving import equations_for, solved
from heteromia.releasing.calibration import calibrated
from heteromia.releasing.coarse_rows import coarse
from heteromia.releasing.needed import rebuilt
from heteromia.releasing.proved import files, tables
from heteromia.releasing.rounding import tidy

__all__ = [
    "AsEquation",
    "Calibrated",
    "Coarse",
    "Copy",
    "LikeProved",
    "Minimal",
    "Refit",
    "Unfitted",
    "equation",
    "function_in_file",
    "model_in_file",
    "unpacked",
]
_ASKED_BY_AN_AUDIT = (
    "columns",
    "in_secret_order",
    "is_refitted_roughly",
    "makes_up_its_rows",
    "rounded",
)


@dataclass(frozen=True)
class Refit:
    """Fits a model anew, with some of its settings changed."""

    model: Adapter
    settings: Mapping[str, Any] = field(default_factory=dict)
    classes: Sequence[Any] = ()
    """For a model that knows them only by their numbers."""

    @cached_property
    def recipe(self) -> Adapter:
        return self.model.restrained(self.settings)

    @property
    def is_refitted_roughly(self) -> bool:
        return self.model.is_refitted_roughly

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        labels = Classes(self.classes).encode(y) if self.classes else y
        return self.recipe.refit(self.model.picked(X), labels, generator(seed, "refit"))


@dataclass(frozen=True)
class Copy:
    """Fits the teacher, makes up rows, and teaches a small boosted model its answers on them."""

    makes_up_its_rows: ClassVar[bool] = True

    teacher: Train
    settings: Mapping[str, Any]
    classes: Sequence[Any]
    """Empty for a regressor."""
    fewest_rows: int
    """That must have a value for it to reach the copy."""
    categorical: Sequence[Any] = ()
    """The columns that are categories, whatever their type."""
    typed: Sequence[Any] = ()
    texts: Sequence[Any] = ()
    """Those that the teacher wants in pandas' category type, and those that it wants as text."""
    left_out: Sequence[tuple[int, str, Any]] = ()
    """The place, name and usual value of each column that the copy must not even name."""

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        X = self._with_all_columns(X)
        return self.of(adapter_for(self.teacher(self._for_teacher(X), y, seed)), X, y, seed)

    def of(self, teacher: Adapter, X: Any, y: Any, seed: int) -> Any:
        """The copy of a model that was fitted on these rows."""
        rng = generator(seed, "copy")
        made = copies.made_up(teacher.picked(X), self.categorical, self.fewest_rows, rng)
        asked = self._for_teacher(made.rows)
        made = made.without([name for _, name, _ in self.left_out])
        if not self.classes:
            answers = Regression(0.0, 1.0).predict(teacher, asked, None, y)
            return copies.taught(made, answers, (), self.settings, rng)
        outputs, present = Classes(self.classes), np.unique(y)
        chances = np.exp(outputs.predict(teacher, asked, None, y))[:, outputs.encode(present)]
        return copies.taught(made, chances, present, self.settings, rng)

    def _with_all_columns(self, X: Any) -> Any:
        """An audit of the copy's file reads only the columns that the copy names."""
        for place, name, usual in self.left_out:
            if name not in X:
                X = X.copy()
                X.insert(place, name, usual)
        return X

    def _for_teacher(self, X: Any) -> Any:
        """An audit of the copy's file types the table for the copy, which is less particular."""
        if not isinstance(X, pd.DataFrame):
            return X
        typed = X.astype(dict.fromkeys(self.typed, "category"))
        for name in (name for name in self.texts if X[name].isna().any()):
            typed[name] = X[name].astype(object).fillna("")
        return typed


@dataclass(frozen=True)
class LikeProved:
    """Trains as a proved release does, with as much noise for each row as that one had.

    Its models are for an audit's references. They have no proof, and must not be released.
    """

    drops_rare_categories: ClassVar[bool] = True

    signal: float
    """The release's μ, times its people."""
    task: ProvedTask
    columns: Sequence[str] = ()
    """Empty if they have no names."""

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        table = tables.in_memory(X[[*self.columns]] if self.columns else X, y)
        records, mu = table.records, self.signal / X.shape[0]
        # A release that only just had enough people has refits that only just have not.
        for less_noise in (1, 1.5, 3):
            found = train(Members(records, Account(less_noise * mu)), self.task)
            if isinstance(found, Trained):
                return files.model_of(found.equation, [*records.columns], table.is_by_position)
        raise ValueError("the rows are too few for a proof")


@dataclass(frozen=True)
class Step:
    """Something that is done before or after another recipe. What an audit asks of that holds."""

    recipe: Train

    def __getattr__(self, name: str) -> Any:
        if name not in _ASKED_BY_AN_AUDIT:
            raise AttributeError(name)
        return getattr(self.recipe, name)


@dataclass(frozen=True)
class Coarse(Step):
    """Fits on rounded values, and without rare categories."""

    in_secret_order: ClassVar[bool] = True
    """Only a stand-in has this step, and the order of its rows is recorded nowhere."""

    fewest_rows: int
    categorical: Sequence[Any] = ()
    rounds_down: bool = False

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        return self.recipe(self.rounded(X), y, seed)

    def rounded(self, X: Any) -> Any:
        return coarse(X, self.categorical, self.fewest_rows, self.rounds_down)


@dataclass(frozen=True)
class Calibrated(Step):
    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        return calibrated(self.recipe, X, y, seed)


@dataclass(frozen=True)
class Minimal(Step):
    """Builds the model again from the attributes that predicting needs."""

    drops_rare_categories: ClassVar[bool] = True

    needed: Sequence[str]
    fewest_rows: int
    """That must have a category for the file to name it."""
    kind: str
    """The model's class. A `train` may give another, as for a file that was exported."""

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        model = self.recipe(X, y, seed)
        return self.of(adapter_for(model), X) if type(model).__name__ == self.kind else model

    def of(self, model: Adapter, X: Any) -> Any:
        return rebuilt(model, self.needed, self.commonness(X))

    def commonness(self, X: Any) -> IsCommon:
        typed = X.select_dtypes("category") if isinstance(X, pd.DataFrame) else pd.DataFrame()
        counts = (column.value_counts() for _, column in typed.items())
        return {v for each in counts for v in each.index[each >= self.fewest_rows]}.__contains__


@dataclass(frozen=True)
class AsEquation(Step):
    """Writes the model as these terms, with the coefficients that answer as it does."""

    family: Family
    terms: Sequence[str]
    """As R code."""
    probes: Mapping[str, Sequence[Any]]
    """For each column, the values at which the model is asked."""
    classes: Sequence[Any]
    columns: Sequence[str] = ()
    """All that the recipe takes. An audit reads these, although the equation may use fewer."""
    width: int = 0
    """In their place, if they have no names."""
    typed: Sequence[str] = ()
    """Those that it wants in pandas' category type."""
    takes_other_columns: bool = False

    @property
    def is_by_position(self) -> bool:
        return not self.columns

    @cached_property
    def layout(self) -> Layout:
        terms = [*map(term_from, self.terms)]
        times = columns_of([(f,) for f in factors_of(terms) if is_of_time((f,))])
        names = [*(self.columns or numbered(self.width)), *times]
        takes_others = self.takes_other_columns and not self.is_by_position
        return Layout(self.family, terms, names, self.is_by_position, takes_others)

    def __call__(self, X: Any, y: Any, seed: int) -> Any:
        if self.columns:
            X = X[[*self.columns]].astype(dict.fromkeys(self.typed, "category"))
        return self.of(adapter_for(self.recipe(X, y, seed)), X)

    def of(self, model: Adapter, X: Any) -> Any:
        layout, usual = self.layout, {name: each[0] for name, each in self.probes.items()}
        time = layout.columns[-1] if self.family == "cox" else None
        asker = Asker(model, self.family, X, time, usual)
        numbers = solved(*equations_for(asker, layout.terms, self.probes))
        # The digits after these are only the solver's rounding.
        coefficients, intercepts = map(np.vectorize(tidy), numbers)
        classes = model.classes or self.classes
        return layout.model_of(
            Equation(self.family, layout.terms, coefficients, intercepts, classes)
        )


def equation(family: Family, terms: Sequence[str]) -> Adapter:
    """For `Refit`, which fits these terms by maximum likelihood. They are given as R code."""
    return EquationModel(Equation(family, [*map(term_from, terms)], np.empty(0), np.empty(0)))


def model_in_file(path: str, file_sha256: str, trust: Sequence[str] = ()) -> Adapter:
    content = Path(path).read_bytes()
    _check(path, sha256(content), file_sha256)
    return open_model(Path(path).name, content, trust).adapter


def function_in_file(given: str, file_sha256: str) -> Train:
    recipe = load_recipe(given)
    _check(given, recipe.sha256, file_sha256)
    return recipe.train


def _check(path: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise InputError(f"{path} has changed since the release")


def unpacked(text: str) -> Any:
    return pickle.loads(zlib.decompress(base64.b64decode(text)))
