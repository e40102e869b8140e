"""Everything that an object carries: what pickling it would write, of whatever class."""

import copyreg
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

_PLAIN = (bool, int, float, complex, np.number, np.bool_, type(None))
_NAMED_ONLY = (type, ModuleType, BuiltinFunctionType, np.ufunc, np.dtype)
"""A pickle has only their names."""
_ENDS = (str, bytes, bytearray, np.ndarray, pd.DataFrame, pd.Series, pd.Index, pd.Categorical)
TREE_TYPES = {
    *(("sklearn", "Tree"), ("sklearn", "TreePredictor"), ("xgboost", "Booster")),
    *(("lightgbm", "Booster"), ("catboost", "CatBoost")),
}


@dataclass(frozen=True)
class Unsearchable:
    """Stands for an object that cannot be pickled, and so cannot be looked into."""


def is_trees(thing: Any) -> bool:
    kinds = type(thing).__mro__
    return any((each.__module__.partition(".")[0], each.__name__) in TREE_TYPES for each in kinds)


def trees_in(model: Any) -> set[int]:
    """The identities of the objects in it that hold trees."""
    return {id(thing) for _, thing in walk(model) if is_trees(thing)}


def walk(root: Any) -> Iterator[tuple[str, Any]]:
    """Each object once, with its path, such as `knn._fit_X`. A list of plain values is one array.

    A path has the names of attributes and of a pipeline's steps. It has a mapping's key only if
    that looks like a name, since a key can be a record's value.
    """
    seen: dict[int, Any] = {}
    waiting = [("", root)]
    while waiting:
        path, thing = waiting.pop()
        if isinstance(thing, _PLAIN + _NAMED_ONLY) or id(thing) in seen:
            continue
        seen[id(thing)] = thing  # kept, or its identity could be used again
        yield path, thing
        try:
            inside = list(_inside(thing))
        except Exception:
            inside = [("", Unsearchable())]
        for name, part in reversed(inside):
            waiting.append((f"{path}.{name}".strip(".") if name[:1] != "[" else path + name, part))


def _inside(thing: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, np.ndarray) and thing.dtype.names:
        yield from ((name, thing[name]) for name in thing.dtype.names)
    elif isinstance(thing, np.ndarray) and thing.dtype == object:
        yield from _items([each for each in thing.ravel() if not isinstance(each, (str, *_PLAIN))])
    elif isinstance(thing, pd.DataFrame | pd.Series):
        yield "index", thing.index
        yield "columns", getattr(thing, "columns", None)
    elif isinstance(thing, (*_ENDS, Unsearchable)) or sparse.issparse(thing):
        return
    elif isinstance(thing, list | tuple | set | frozenset):
        yield from _items(list(thing))
    elif type(thing) is dict:
        yield from _entries(thing)
    elif isinstance(thing, FunctionType):
        # Only a function without a name of its own is written out, with what it refers to.
        if "<" in thing.__qualname__ or thing.__module__ == "__main__":
            used = (thing.__globals__.get(name) for name in thing.__code__.co_names)
            cells = (cell.cell_contents for cell in thing.__closure__ or ())
            yield from _items([*cells, *used, thing.__defaults__])
    else:
        yield from _reduced(thing)


def _items(items: list[Any]) -> Iterator[tuple[str, Any]]:
    if len(items) > 1 and all(isinstance(each, (str, *_PLAIN)) for each in items):
        yield "", np.array(items, object)
    elif len(items) > 3 and all(
        isinstance(each, list | tuple | dict | np.ndarray) for each in items
    ):
        yield "", _as_table(items)  # such as records, which are searched as rows
    if items and all(isinstance(each, (str, *_PLAIN)) for each in items[1:]) and len(items) > 2:
        items = items[:1]
    for number, item in enumerate(items):
        is_step = isinstance(item, tuple) and len(item) > 1 and isinstance(item[0], str)
        if is_step and hasattr(item[1], "get_params"):
            yield from ((item[0], part) for part in item)
        else:
            yield f"[{number}]", item


def _as_table(rows: list[Any]) -> pd.DataFrame | None:
    cells = [list(row.values()) if isinstance(row, dict) else row for row in rows]
    if any(getattr(row, "ndim", 1) != 1 for row in cells) or len({*map(len, cells)}) > 1:
        return None
    is_plain = all(isinstance(cell, (str, *_PLAIN)) for cell in cells[0])
    return pd.DataFrame(map(list, cells)) if is_plain and len(cells[0]) <= 5_000 else None


def _entries(mapping: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    keys, values = list(mapping), list(mapping.values())
    are_names = len(keys) <= 100 and all(str(key).isidentifier() for key in keys)
    yield "keys", keys
    if are_names:
        yield from zip(map(str, keys), values, strict=True)
    else:
        yield "values", values


def _reduced(thing: Any) -> Iterator[tuple[str, Any]]:
    reducer = copyreg.dispatch_table.get(type(thing))
    reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
    if isinstance(reduced, str):
        return
    _, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
    for number, part in enumerate(state if isinstance(state, tuple) else [state]):
        if isinstance(part, dict):
            yield from ((str(name), value) for name, value in part.items())
        else:
            yield f"[{number}]", part
    yield from (("", argument) for argument in arguments)
    yield "", list(items or ())
    yield "", dict(pairs or ())
