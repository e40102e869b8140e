"""An estimator as plain values, which a study file and a manifest can hold.

Within `params`, a mapping with `estimator` is another estimator. One with a single key of `import`,
`tuple`, `pairs` or `float` is a value that JSON lacks, and `python` marks one that cannot be
written down. Only `build` imports anything, so opening a run never runs its models' code.
"""

import ast
import hashlib
import inspect
import math
import pkgutil
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.errors import InputError
from heteromia.names import quoted

IMPORT_PATH = r"[^\W\d][\w.]*:[^\W\d][\w.]*"
_CALL = re.compile(rf"({IMPORT_PATH})\s*(\(.*\))?", re.DOTALL)


def from_call(text: str) -> dict[str, Any]:
    """`package.module:Name`, or the same with literal settings: `Name(max_depth=3)`."""
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        if found := _CALL.fullmatch(text.strip()):
            call = ast.parse(f"f{found[2] or '()'}", mode="eval").body
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
                params = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
                return {"estimator": found[1], "params": params}
    raise InputError(
        f"Write an estimator as package.module:Name, or with settings as in "
        f"sklearn.svm:SVC(C=0.5, kernel='rbf', probability=True), not {quoted(text)}."
    )


def from_object(estimator: Any) -> dict[str, Any]:
    """Its class, and the settings that are not its defaults."""
    kind = type(estimator)
    defaults = {name: each.default for name, each in inspect.signature(kind).parameters.items()}
    with suppress(Exception):  # a class that takes **settings names them only here
        defaults |= kind().get_params(deep=False)
    params = {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in defaults or repr(value) != repr(defaults[name])
    }
    return {"estimator": _path_of(kind), "params": written(params)}


def _path_of(thing: Any) -> str:
    """The shortest path to it, which is the one that its library will keep."""
    module, name = thing.__module__, thing.__qualname__.replace("<locals>.", "")
    parts = module.split(".")
    for path in (".".join(parts[:length]) for length in range(1, len(parts))):
        if vars(sys.modules.get(path, ast)).get(name) is thing:
            return f"{path}:{name}"
    return f"{module}:{name}"


def written(value: Any) -> Any:
    """As JSON's types. What is written already stays as it is."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        items = [*map(written, value)]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: written(item) for key, item in value.items()}
        return {"pairs": [[written(key), written(item)] for key, item in value.items()]}
    if inspect.isclass(value) or inspect.isfunction(value):
        if "<" not in value.__qualname__ and value.__module__ != "__main__":
            return {"import": _path_of(value)}
    elif hasattr(value, "get_params"):
        return from_object(value)
    import cloudpickle

    try:
        digest = hashlib.sha256(cloudpickle.dumps(value)).hexdigest()[:8]
    except Exception as error:
        raise InputError(f"A setting cannot be sent to the workers: {error}.") from None
    return {"python": f"{type(value).__name__} {digest}"}


def build(value: Any) -> Any:
    match value:
        case {"estimator": str(path), **rest} if {*rest} <= {"params"}:
            made, params = imported(path), value.get("params") or {}
            settings = {name: build(item) for name, item in params.items()}
            if inspect.isclass(made) or not hasattr(made, "fit"):
                return made(**settings)
            from sklearn.base import clone

            return clone(made).set_params(**settings)
        case {"import": str(path)} if len(value) == 1:
            return imported(path)
        case {"tuple": list(items)} if len(value) == 1:
            return tuple(map(build, items))
        case {"pairs": list(pairs)} if len(value) == 1:
            return {build(key): build(item) for key, item in pairs}
        case {"float": str(number)} if len(value) == 1:
            return float(number)
        case {"python": str()} if len(value) == 1:
            raise InputError("it has a setting that exists only in the script that first ran it")
        case Mapping():
            return {key: build(item) for key, item in value.items()}
    return [*map(build, value)] if isinstance(value, list) else value


def imported(path: str) -> Any:
    look_in(Path.cwd())
    return pkgutil.resolve_name(path)


def look_in(folder: Path) -> None:
    """Last, so that a file there never hides an installed package."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
