"""Writing a recipe as Python, for a person to read and for `--train` to run."""

import base64
import sys
import textwrap
import zlib
from collections.abc import Mapping
from dataclasses import fields
from inspect import isclass, isroutine, signature
from typing import Any

import cloudpickle
import numpy as np

from heteromia.adapters.equations import EquationModel
from heteromia.equations.spelling import R
from heteromia.models.estimators import Train
from heteromia.releasing.recipes import Copy, LikeProved, Refit, Step, Unfitted

_HEADER = '''"""How the released model was made. Audit it again with --train recipe.py:train.

Keep this file in the building: it names classes and columns, and may hold the original model.
"""
'''


class _NotWritable(Exception):
    """No plain expression makes this object."""


def source_of(recipe: Train, in_files: Mapping[int, str]) -> str:
    """`in_files` has, by their identity, the expressions for objects that came from a file."""
    writer = _Writer(in_files)
    steps = [f"train = {writer.step(recipe)}"]
    imports = [f"import {module}" for module in sorted(writer.modules)]
    return "\n".join([_HEADER, *imports, "from heteromia.releasing import recipes", "", *steps, ""])


class _Writer:
    def __init__(self, in_files: Mapping[int, str]) -> None:
        self._in_files = in_files
        self.modules: set[str] = set()

    def step(self, step: Any) -> str:
        if isinstance(step, Refit) and isinstance(step.recipe, Unfitted):
            arguments = self._any(step.recipe.arguments)
            return f"recipes.Refit(recipes.Unfitted({self._any(step.recipe.model)}, {arguments}))"
        if not isinstance(step, Refit | Copy | LikeProved | Step):
            return self._any(step)
        lines = [
            f"    {each.name}={self.step(value)},".replace("\n", "\n    ")
            for each in fields(step)
            if (value := getattr(step, each.name)) or each.default is each.default_factory
        ]
        return "\n".join([f"recipes.{type(step).__name__}(", *lines, ")"])

    def _any(self, value: Any) -> str:
        if isinstance(value, EquationModel):  # whose file means nothing without its members
            return f"recipes.equation({value.model.family!r}, {[*map(R.spell, value.model.terms)]})"
        if id(value) in self._in_files:
            return self._in_files[id(value)]
        before = {*self.modules}
        try:
            return self._plain(value)
        except _NotWritable:  # such as a function of a notebook's, or a Booster in memory
            self.modules = before
            text = base64.b64encode(zlib.compress(cloudpickle.dumps(value))).decode()
            return 'recipes.unpacked("""\n' + textwrap.fill(text, 100) + '\n""")'

    def _plain(self, value: Any) -> str:
        if isinstance(value, np.generic):
            return self._plain(value.item())
        if isinstance(value, float) and not np.isfinite(value):
            return f"float('{value}')"
        if type(value) in (str, int, float, bool, type(None)):
            return repr(value)
        if type(value) in (list, tuple):
            items = ", ".join(map(self._plain, value))
            return f"[{items}]" if isinstance(value, list) else f"({items},)" if value else "()"
        if type(value) is dict:
            items = ", ".join(f"{self._plain(k)}: {self._plain(v)}" for k, v in value.items())
            return f"{{{items}}}"
        if isclass(value) or isroutine(value):
            return self._imported(value)
        if not hasattr(value, "get_params") or hasattr(value, "_sklearn_output_config"):
            raise _NotWritable
        defaults = {name: each.default for name, each in signature(type(value)).parameters.items()}
        settings = (
            f"{name}={self._plain(setting)}"
            for name, setting in value.get_params(deep=False).items()
            if repr(setting) != repr(defaults.get(name))
        )
        return f"{self._imported(type(value))}({', '.join(settings)})"

    def _imported(self, named: Any) -> str:
        """From the shortest of its library's modules that has it. A user's own may go."""
        parts = (getattr(named, "__module__", None) or "").split(".")
        if parts[0] != "builtins" and not hasattr(sys.modules.get(parts[0]), "__version__"):
            raise _NotWritable
        for module in (".".join(parts[: count + 1]) for count in range(len(parts))):
            if getattr(sys.modules.get(module), named.__name__, None) is named:
                self.modules.add(module)
                return f"{module}.{named.__name__}"
        raise _NotWritable
