"""A proved equation's files. They are made from the equation and the columns' names alone."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from heteromia.equations import own_table
from heteromia.equations.pipeline import Layout
from heteromia.equations.terms import Equation, factors_of
from heteromia.report.documents.folder import csv_text

MODEL = "model.skops"
_ADDRESS = re.compile(r'(?<="__id__": )\d+|(?<="file": ")\d+(?=\.npy")|^\d+(?=\.npy$)')


def rounded(equation: Equation) -> Equation:
    """The digits after the fifth are noise."""
    short = np.vectorize(lambda number: float(f"{number:.5g}"))
    numbers = {name: short(getattr(equation, name)) for name in ("coefficients", "intercepts")}
    return replace(equation, **numbers)


def model_of(equation: Equation, columns: Sequence[str], is_by_position: bool) -> Any:
    how = {"takes_other_columns": not is_by_position, "tidies_cells": True}
    layout = Layout(equation.family, equation.terms, columns, is_by_position, **how)
    return layout.model_of(equation)


def files_of(equation: Equation, columns: Sequence[str], is_by_position: bool) -> dict[str, bytes]:
    import skops.io

    person = {
        factor.column: factor.at if factor.form == "level" else factor.fill
        for factor in factors_of(equation.terms)
        if factor.form != "gap"
    }
    model = _without_addresses(skops.io.dumps(model_of(equation, columns, is_by_position)))
    return {MODEL: model, own_table.FILE: csv_text(own_table.table_of(equation, person)).encode()}


def _without_addresses(content: bytes) -> bytes:
    """skops numbers objects by where they lie in memory, which the members had a part in."""
    numbers: dict[str, int] = {}

    def renumbered(text: str) -> str:
        return _ADDRESS.sub(lambda found: str(numbers.setdefault(found[0], len(numbers) + 1)), text)

    written = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as before, zipfile.ZipFile(written, "w") as after:
        for name in before.namelist():
            part = before.read(name)
            part = renumbered(part.decode()).encode() if name.endswith(".json") else part
            after.writestr(zipfile.ZipInfo(renumbered(name)), part, zipfile.ZIP_DEFLATED)
    return written.getvalue()
