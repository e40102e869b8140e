"""`--train FILE.py:FUNCTION`: a user's own function that fits a model as theirs was."""

import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import cloudpickle

from heteromia.auditing.examined import sha256
from heteromia.errors import InputError
from heteromia.models.blueprints import look_in
from heteromia.models.estimators import Train, quietly
from heteromia.names import quoted
from heteromia.runtime.files import user_path
from heteromia.voice import option


@dataclass(frozen=True)
class RecipeFile:
    train: Train
    name: str
    """As FILE.py:FUNCTION, without its folder."""
    sha256: str


def load_recipe(given: str, source: bytes | None = None) -> RecipeFile:
    """Runs the file. Workers get the code that was hashed, and never read the file again.

    `source` is the content of a file that is yet to be written.
    """
    file, _, function = given.rpartition(":")
    if not (file and function.isidentifier()):
        raise InputError(
            f"For a recipe, {option('--train')} takes FILE.py:FUNCTION, and not {quoted(given)}."
        )
    path = user_path(file).resolve()
    try:
        source = source or path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read ({error.strerror}).") from None
    module = _run(path, source)
    if not callable(train := getattr(module, function, None)):
        raise InputError(f"{path.name} has no function {quoted(function)}.")
    return RecipeFile(train, f"{path.name}:{function}", sha256(source))


def _run(path: Path, source: bytes) -> ModuleType:
    look_in(path.parent)
    module = ModuleType(f"recipe_{sha256(source)[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    cloudpickle.register_pickle_by_value(module)
    try:
        with quietly():
            exec(compile(source, path.name, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{path.name} cannot be run ({type(error).__name__}: {error}).") from None
    return module
