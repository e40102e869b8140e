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

from heteromia.adapters.files import open_model
from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.scikit_learn import Unfitted
from heteromia.arrays import generator
from heteromia.auditing.examined import sha256
from heteromia.auditing.subjects.recipe_file import load_recipe
from heteromia.errors import InputError
from heteromia.models.estimators import Train
from heteromia.models.outputs import Classes, Regression
from heteromia.releasing import copies

__all__ = ["Copy", "Refit", "Unfitted", "function_in_file", "model_in_file", "unpacked"]


@dataclass(frozen=True)
class Refit:
    """Fits a model anew, with some of its settings changed."""

    model: Adapter
    settings: Mapping[str, Any] = field(default_factory=dict)
    classes: Sequence[Any] = ()
    """For a model that knows them only by their numbers."""
    in_secret_order: bool = False
    """The released model was fitted on rows in an order that is recorded nowhere."""

    @cached_property
    def recipe(self) -> Adapter:
        return self.model.restrained(self.settings)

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
