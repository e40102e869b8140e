"""Everything that an object carries: what pickling it would write, of whatever class."""

import copyreg
import dis
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

SCALARS = (str, bytes, bool, int, float, complex, np.generic, date, timedelta, type(None))
TABLES = (np.ndarray, pd.DataFrame, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_NAMED_ONLY = (type, ModuleType, BuiltinFunctionType, np.ufunc, np.dtype)
"""A pickle has only their names."""
_DRAWING = (np.random.RandomState, np.random.Generator)
"""Their state follows from a seed."""
_MOST_NAMES = 200
TREE_TYPES = {
    *(("sklearn", "Tree"), ("sklearn", "TreePredictor"), ("xgboost", "Booster")),
    *(("lightgbm", "Booster"), ("catboost", "CatBoost")),
}


@dataclass(frozen=True)
class Unsearchable:
    """Stands for an object that cannot be pickled, and so cannot be looked into."""


class TreeArrays(dict[str, Any]):
    """The numbers of a library's trees, by name. They are attacked, and not searched for rows."""


def is_trees(thing: Any) -> bool:
    kinds = type(thing).__mro__
    return any((each.__module__.partition(".")[0], each.__name__) in TREE_TYPES for each in kinds)


def has_trees(model: Any) -> bool:
    return any(is_trees(thing) for _, thing in walk(model))


def walk(root: Any, unpack: Callable[[Any], Any] | None = None) -> Iterator[tuple[str, Any]]:
    """Each object once, with its path, such as `knn._fit_X`. A list of scalars is one array.

    A path has the names of attributes and of a pipeline's steps. It has a mapping's key only if
    that looks like a name, since a key can be a record's value. `unpack` gives what is inside a
    library's trees, which pickle as mere bytes.
    """
    seen: dict[int, Any] = {}
    waiting = [("", root)]
    while waiting:
        path, thing = waiting.pop()
        if thing is None or isinstance(thing, _NAMED_ONLY + _DRAWING) or id(thing) in seen:
            continue
        yield path, thing
        if _is_scalar(thing):
            continue
        seen[id(thing)] = thing  # kept, or its identity could be used again
        try:
            inside = list(_inside(unpack(thing) if unpack and is_trees(thing) else thing))
        except Exception:
            inside = [("", Unsearchable())]
        for name, part in reversed(inside):
            waiting.append((f"{path}.{name}".strip(".") if name[:1] != "[" else path + name, part))


def _is_scalar(thing: Any) -> bool:
    """An instance of a subclass may have attributes besides its value."""
    return isinstance(thing, SCALARS) and not getattr(thing, "__dict__", None)


def _inside(thing: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(thing, TABLES) or sparse.issparse(thing):
        yield from _beside_the_cells(thing)
    elif type(thing) in (list, tuple):
        yield from _items(list(thing))
    elif type(thing) in (set, frozenset):
        yield from _items(sorted(thing, key=repr))
    elif type(thing) in (dict, TreeArrays):
        yield from _entries(thing)
    elif isinstance(thing, FunctionType):
        # Only a function without a name of its own is written out, with what it refers to.
        if "<" in thing.__qualname__ or thing.__module__ == "__main__":
            used = map(thing.__globals__.get, _globals_of(thing.__code__))
            cells = (cell.cell_contents for cell in thing.__closure__ or ())
            defaults = thing.__defaults__, thing.__kwdefaults__
            yield from _items([*cells, *used, *defaults, vars(thing), thing.__code__])
    elif isinstance(thing, CodeType):
        yield "", thing.co_consts
    elif not isinstance(thing, Unsearchable | bytearray):
        yield from _reduced(thing)


def _globals_of(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        yield from _globals_of(inner)


def _beside_the_cells(table: Any) -> Iterator[tuple[str, Any]]:
    """A table's labels and attributes, and those of its cells that are no scalars."""
    if sparse.issparse(table):
        own = {name: value for name, value in vars(table).items() if name not in vars(table.copy())}
        yield from own.items()
    elif isinstance(table, np.ndarray) and table.dtype.names:
        yield from ((name, table[name]) for name in table.dtype.names)
    elif isinstance(table, np.ndarray):
        yield "metadata", table.dtype.metadata and dict(table.dtype.metadata)
        if table.dtype == object:
            yield from _items([cell for cell in np.asarray(table).ravel() if not _is_scalar(cell)])
    elif isinstance(table, pd.MultiIndex):
        yield "levels", list(table.levels)
        yield "codes", list(table.codes)
    else:
        labels = ["index", "columns"] if table.ndim == 2 else ["name"]
        labels += ["index"] * isinstance(table, pd.Series)
        for name in (*labels, *getattr(type(table), "_metadata", ()), "attrs"):
            yield name, getattr(table, name, None) if name in dir(type(table)) else None
        for number, column in enumerate(pandas_columns(table)):
            if isinstance(column.dtype, pd.CategoricalDtype):  # which has the unused ones too
                yield f"categories[{number}]", column.dtype.categories
            elif column.dtype == object:
                yield f"cells[{number}]", [cell for cell in column if not _is_scalar(cell)]


def pandas_columns(table: Any) -> list[pd.Series]:
    if isinstance(table, pd.DataFrame):
        return [column for _, column in table.items()]
    return [pd.Series(table)]


def _items(items: list[Any]) -> Iterator[tuple[str, Any]]:
    if items and all(map(_is_scalar, items)):
        yield "", np.array(items, object)
        return
    for number, item in enumerate(items):
        is_step = type(item) is tuple and len(item) > 1 and isinstance(item[0], str)
        if is_step and hasattr(item[1], "get_params"):
            yield from ((item[0], part) for part in item)
        else:
            yield f"[{number}]", item


def _entries(mapping: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    keys, values = list(mapping), list(mapping.values())
    if len(keys) <= _MOST_NAMES and all(str(key).isidentifier() for key in keys):
        yield from zip(map(str, keys), values, strict=True)
    else:
        yield from (("keys", keys), ("values", values))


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
