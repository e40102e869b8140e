"""What heteromia asks of a family of models."""

import copy
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from heteromia.adapters.sums import Statistics
from heteromia.adapters.trees import Ensemble
from heteromia.adapters.versions import package_of, refuse_too_old
from heteromia.arrays import Floats
from heteromia.errors import InputError

Task = Literal["classes", "number", "survival"]
Spellings = Callable[[Any], set[str]]
"""From one of the model's columns to the texts that the members' table has in it."""
IsCommon = Callable[[Any], bool]
"""Whether enough members have a category for a file to name it."""


@dataclass
class FittedCategories:
    """What a model remembers of its columns' values, so that a table can be typed as its was."""

    known: dict[Any, list[Any]] = field(default_factory=dict)
    """For the columns whose values it lists by their name, in its order."""
    typed: set[Any] = field(default_factory=set)
    """The columns that it wants in pandas' category type."""
    texts: set[Any] = field(default_factory=set)
    """The columns that it wants as text, exactly as written."""
    chosen: set[Any] = field(default_factory=set)
    """Those of `known` whose values it was told, so that its members may have others."""
    words: set[str] = field(default_factory=set)
    """The text categories of all columns, named or not."""

    def add(self, other: "FittedCategories") -> None:
        self.known |= other.known
        self.typed |= other.typed
        self.texts |= other.texts
        self.chosen |= other.chosen
        self.words |= other.words


class Adapter:
    """A fitted model, as an audit uses it. A subclass overrides what applies to its family.

    It must import its library only inside its methods, and never change the model.
    """

    gives_class_numbers: ClassVar[bool] = False
    """It knows its classes only as 0, 1, 2 and so on, and `refit` gets them as such."""

    needs_members: ClassVar[bool] = False
    """It means nothing until `with_members` has shown it their table."""

    keeps_its_seeds = False
    """On a copy from `with_its_seeds`: `refit` uses the model's own seeds, where it has any."""

    def __init__(self, model: Any) -> None:
        self.model = model

    # Opening

    @classmethod
    def takes(cls, model: Any) -> bool:
        """Whether this object is of its family."""
        return False

    @classmethod
    def open(cls, name: str, content: bytes) -> "Adapter | None":
        """The model in a file of the family's own format, or None for any other file."""
        return None

    # What it is

    @property
    def task(self) -> Task:
        """Raises `InputError` for a model of the family that cannot be audited."""
        raise NotImplementedError

    def knowing(self, labels: Any) -> Self:
        """For a format that leaves the task open until the members' labels are seen."""
        return self

    def with_members(self, X: Any, y: Any) -> "Adapter":
        """For a format that `needs_members`."""
        return self

    @property
    def classes(self) -> list[Any]:
        """In the order of `probabilities`. Empty if it does not say: then they are sorted."""
        return []

    @property
    def columns(self) -> list[Any]:
        """The names of its features, in its order. Empty if it goes by position."""
        return []

    @property
    def width(self) -> int | None:
        """How many columns it takes, if it goes by position and knows."""
        return None

    def categories(self, spellings: Spellings) -> FittedCategories:
        return FittedCategories()

    def describe(self, unnamed: set[Any]) -> str:
        """Its kind and settings, for the page to sign. It must not name `unnamed` classes."""
        return type(self.model).__name__

    @property
    def libraries(self) -> dict[str, str]:
        """Their versions, as installed here."""
        return versions_of([self.model])

    # Its answers: one of the first three, by its task

    def probabilities(self, X: Any) -> Floats:
        """(rows, classes), or (rows,) for the second of two."""
        raise NotImplementedError

    def predictions(self, X: Any) -> Floats:
        """(rows,)"""
        raise NotImplementedError

    def cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        """(rows,) each row's, at its own time."""
        raise NotImplementedError

    def concordance(self, X: Any, y: pd.DataFrame) -> float:
        """Harrell's, of a survival model. `y` has `time` and `event`."""
        raise NotImplementedError

    # Its recipe

    @property
    def forgotten(self) -> str | None:
        """What a refit would need and the model does not remember. None if it can be refitted."""
        return "how it was trained"

    @property
    def is_refitted_roughly(self) -> bool:
        """It says what its terms are, and not whether they were lightly penalised or rounded."""
        return False

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        """A new model of the same recipe. It starts afresh, uses one core, and writes nothing."""
        raise NotImplementedError

    def with_its_seeds(self) -> Self:
        repeating = copy.copy(self)
        repeating.keeps_its_seeds = True
        return repeating

    @property
    def seed(self) -> int | None:
        """One that it was trained with, if it says."""
        return None

    def restraints(self, rows: int) -> list[dict[str, Any]]:
        """Changes of its settings that should leak less on this many rows, the mildest first."""
        return []

    def restrained(self, settings: Mapping[str, Any]) -> "Adapter":
        """Something whose `refit` has these settings: one of its `restraints`, or none."""
        return self

    # What its file gives away

    def ensembles(self, X: Any, most_trees: int, like: Ensemble | None = None) -> list[Ensemble]:
        """Its trees, with the leaf that each row of X reaches. Empty if none are read.

        `like` is a refit's ensemble, for a model that has `forgotten` how its trees were made.
        """
        return []

    def statistics(self, X: Any, y: Any, trained: Any) -> list[Statistics]:
        """The other sums that it stores, with what each of these rows would add to them.

        `y` are the rows' class numbers or outcomes, and `trained` those of its training rows.
        """
        return []

    def carried(self) -> Any:
        """What its file holds, as objects that can be looked into. All of it must be there."""
        return self.model

    @property
    def structure(self) -> str | None:
        """A pattern for the paths in `carried` that its format writes, whatever the model."""
        return None

    def encoded(self, X: Any) -> list[Any]:
        """The forms that its own steps give these rows, in which it may have kept some."""
        return []

    @property
    def coefficients(self) -> int | None:
        """How many it fits, if it is a linear model."""
        return None

    # Releasing it

    def chosen(self) -> "Adapter":
        """The model that a search for settings chose. Any other model is itself."""
        return self

    def stripped(self) -> Any:
        """A copy, without what only its library can remove: data, notes, ranges and seeds."""
        return copy.deepcopy(self.model)

    def without_rare_categories(self, is_common: IsCommon) -> Any:
        """The model or, if its library lists categories that it can do without, a copy."""
        return self.model

    def in_own_format(self) -> tuple[str, bytes] | None:
        """The suffix and content of a file in its library's own format, if it has one."""
        return None

    def written_like(self, content: bytes) -> bytes | None:
        """Its file, in the own format that this one has. None if that is no such format."""
        own = self.in_own_format() if self.open("", content) else None
        return own[1] if own else None

    def picked(self, X: Any) -> Any:
        """The model's own columns, in its order. Some libraries would go by position."""
        if not (isinstance(X, pd.DataFrame) and (names := self.columns)):
            return X
        # LightGBM writes a space in a name as an underscore.
        by_key = {str(name).replace(" ", "_"): name for name in X.columns}
        by_key |= {str(name): name for name in X.columns}
        found = [by_key.get(str(name)) for name in names]
        return X if None in found or found == [*X.columns] else X[found]


def is_from(model: Any, library: str) -> bool:
    """Without importing the library. A user's subclass counts."""
    return any(kind.__module__.partition(".")[0] == library for kind in type(model).__mro__)


def versions_of(parts: list[Any]) -> dict[str, str]:
    names = dict.fromkeys(type(part).__module__.partition(".")[0] for part in parts)
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return {name: str(version) for name, version in found.items() if version}


def not_installed(module: str, who: str = "it") -> InputError:
    package = package_of(module)
    return InputError(f"{who} needs {package}, which is not installed here: pip install {package}")


def library(name: str, who: str = "it") -> Any:
    refuse_too_old([name])
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise not_installed(error.name or name, who) from None


def named_unless_numbered(names: Any, *prefixes: str) -> list[Any]:
    """Libraries number the columns of an array, as Column_0 or f0. Those are no names."""
    given = list(names if names is not None else ())
    numbered = ([f"{prefix}{i}" for i in range(len(given))] for prefix in prefixes)
    return [] if given in numbered else given


def in_batches(X: Any, rows: int = 500) -> Iterator[tuple[Any, slice]]:
    """For answers that have a value for each row and each time."""
    for start in range(0, X.shape[0], rows):
        part = slice(start, start + rows)
        yield (X.iloc[part] if hasattr(X, "iloc") else X[part]), part
