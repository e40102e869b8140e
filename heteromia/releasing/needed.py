"""Building a model again from what predicting needs.

What it needs is found by trial: an attribute stays only if the model answers otherwise without it.
So nothing depends on knowing what a library, or a user, may have put into it.
"""

import inspect
import pickle
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from heteromia.adapters.parts import is_an_option
from heteromia.adapters.protocol import Adapter, IsCommon
from heteromia.adapters.registry import adapter_for, adapter_or_none
from heteromia.adapters.walking import is_trees
from heteromia.inspection.totals.trees import ensembles_of

_WHOLE = ("builtins", "numpy", "pandas", "scipy", "patsy", "formulaic", "functools")
"""The libraries whose objects are values: each is kept or dropped as a whole."""
_NAMES_AND_SIZES = ("classes_", "feature_names_in_", "n_features_in_")
_ROWS = 300
STEP_NAMES = "(the steps' names)"


def rebuilt(model: Adapter, needed: Collection[str], is_common: IsCommon) -> Any:
    """`needed` are attributes, as Class.name. Harmless settings stay too."""
    builder = _Builder(needed.__contains__, is_common)
    return builder.copy(model.stripped())


def needed_by(model: Adapter, X: Any, is_common: IsCommon) -> list[str]:
    stripped, met, X = model.stripped(), dict[str, None](), X[:_ROWS]
    questions = [*_questions(model, X)]

    def works(kept: Collection[str]) -> bool:
        try:
            built = _Builder(kept.__contains__, is_common).copy(stripped)
            opened = adapter_for(pickle.loads(cloudpickle.dumps(built)))
            return all(_are_same(ask(opened), answer) for ask, answer in questions)
        except Exception:
            return False

    def without_needless(kept: list[str], suspects: list[str]) -> list[str]:
        if works(others := [name for name in kept if name not in suspects]):
            return others
        if len(suspects) == 1:
            return kept
        half = len(suspects) // 2
        return without_needless(without_needless(kept, suspects[:half]), suspects[half:])

    _Builder(lambda attribute: not met.setdefault(attribute), is_common).copy(stripped)
    if not works(met):
        raise ValueError("it cannot be built again from its parts")
    return without_needless([*met], [*met]) if met else []


Question = Callable[[Adapter], Any]


def _questions(model: Adapter, X: Any) -> Iterator[tuple[Question, Any]]:
    """Those that the model answers, with its answers. The audit must still read its trees."""
    of_any_rows: list[Callable[[Adapter, Any], Any]] = [
        lambda model, X: model.probabilities(X),
        lambda model, X: model.predictions(X),
        lambda model, X: model.model.predict(model.picked(X)),
        lambda model, X: model.cumulative_hazards(X, np.geomspace(0.1, 1e4, X.shape[0])),
    ]
    questions: list[Question] = [
        lambda model, ask=ask, rows=rows: ask(model, rows)  # type: ignore[misc]
        for ask in of_any_rows
        for rows in (X, *_odd_rows(X))
    ]
    questions += [
        lambda model: [model.task, *map(str, model.columns), *map(str, model.classes)],
        lambda model: [_totals_in(each) for each in ensembles_of(model, X[:2])],
        _kinds_of_columns,
        lambda model: bool(repr(model.model)),
        lambda model: bool(model.model.get_params()),
    ]
    for ask in questions:
        with suppress(Exception):
            yield ask, ask(model)


def _kinds_of_columns(model: Adapter) -> str:
    """By these, an audit types a table, and tells whether it is the model's."""
    fitted = model.categories(lambda _: set())
    return repr([sorted(map(str, names)) for names in (fitted.typed, fitted.texts)])


def _totals_in(ensemble: Any) -> str:
    settings = (getattr(ensemble, name, None) for name in ("draws", "sampled", "eta", "loss"))
    return repr([len(ensemble.trees), ensemble.class_weights, *settings])


def _odd_rows(X: Any) -> Iterator[Any]:
    """With gaps, and with categories that it has not met."""
    if isinstance(X, pd.DataFrame):
        few = X[:3]
        yield few.assign(**dict.fromkeys(map(str, few.select_dtypes("number")), np.nan))
        yield few.assign(**dict.fromkeys(map(str, few.select_dtypes(exclude="number")), "(new)"))
    elif isinstance(X, np.ndarray):
        yield np.full(X[:3].shape, np.nan)


def _are_same(first: Any, second: Any) -> bool:
    """A forest that predicts in threads adds up its trees in any order."""
    first, second = np.asarray(first), np.asarray(second)
    if first.shape == second.shape and first.dtype.kind == "f":
        return bool(np.allclose(first, second, 1e-12, 1e-12, equal_nan=True))
    return np.array_equal(first, second)


class _Builder:
    def __init__(self, is_needed: Callable[[str], bool], is_common: IsCommon) -> None:
        self._is_needed, self._is_common = is_needed, is_common
        self._copies: dict[int, Any] = {}

    def copy(self, thing: Any) -> Any:
        if id(thing) in self._copies:
            return self._copies[id(thing)]
        if type(thing) in (list, tuple):
            return type(thing)(map(self.copy, thing))
        if isinstance(thing, dict) and any(hasattr(each, "fit") for each in thing.values()):
            return type(thing)(**{name: self.copy(each) for name, each in thing.items()})
        if isinstance(thing, np.ndarray) and thing.size and hasattr(thing.flat[0], "fit"):
            return np.frompyfunc(self.copy, 1, 1)(thing)
        if is_trees(thing) and type(thing).__name__ != "TreePredictor":
            adapter = adapter_or_none(thing) if hasattr(thing, "__dict__") else None
            bare = adapter and adapter_for(adapter.stripped())
            return bare.without_rare_categories(self._is_common) if bare else thing
        is_whole = type(thing).__module__.partition(".")[0] in _WHOLE or inspect.isclass(thing)
        return thing if is_whole or not hasattr(thing, "__dict__") else self._of_object(thing)

    def _of_object(self, thing: Any) -> Any:
        kind = type(thing)
        try:
            built = self._copies[id(thing)] = object.__new__(kind)
        except TypeError:  # its state is not in Python
            return thing
        defaults, names = _defaults(kind), _plain_names(vars(thing))
        if names and self._is_needed(STEP_NAMES):
            names = {}
        for name, value in vars(thing).items():
            is_harmless = name in _NAMES_AND_SIZES or _is_harmless(name, value, kind, defaults)
            if is_harmless or self._is_needed(f"{kind.__name__}.{name}"):
                vars(built)[name] = self.copy(_renamed(value, names))
            elif name in defaults:
                vars(built)[name] = defaults[name]
        return built


def _defaults(kind: type) -> dict[str, Any]:
    """Of its settings, which an estimator must have, if only as None."""
    found: dict[str, Any] = {}
    for base in kind.__mro__[::-1] if hasattr(kind, "get_params") else ():
        with suppress(TypeError, ValueError):
            for name, each in inspect.signature(base).parameters.items():
                if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL):
                    found[name] = None if each.default is each.empty else each.default
    return found


def _is_harmless(name: str, value: Any, kind: type, settings: Collection[str]) -> bool:
    """A switch; or a setting that is a number but no seed, or a word that its help lists."""
    if value is None or isinstance(value, bool):
        return True
    if name not in settings or "seed" in name or name == "random_state":
        return False
    return isinstance(value, int | float) or is_an_option(value, kind)


def _is_step(item: Any) -> bool:
    is_pair = type(item) is tuple and len(item) > 1 and isinstance(item[0], str)
    return is_pair and (hasattr(item[1], "fit") or item[1] in ("passthrough", "drop"))


def _plain_names(attributes: Mapping[str, Any]) -> dict[str, str]:
    """A step's name is the user's own text, so each is named after its class instead."""
    lists = (value for value in attributes.values() if type(value) is list)
    steps = {item[0]: item[1] for items in [*lists][::-1] for item in items if _is_step(item)}
    steps.pop("remainder", None)
    kinds = [
        (step if isinstance(step, str) else type(step).__name__).lower() for step in steps.values()
    ]
    counts, seen, names = Counter(kinds), Counter[str](), {}
    for name, kind in zip(steps, kinds, strict=True):
        seen[kind] += 1
        names[name] = f"{kind}-{seen[kind]}" if counts[kind] > 1 else kind
    return names


def _renamed(value: Any, names: Mapping[str, str]) -> Any:
    if names and type(value) is list:
        return [(names.get(i[0], i[0]), *i[1:]) if _is_step(i) else i for i in value]
    if isinstance(value, dict) and names.keys() & value.keys():
        return type(value)(**{names.get(key, key): each for key, each in value.items()})
    return value
