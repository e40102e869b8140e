"""A file with a row for each coefficient: our own equation.csv, or one that R wrote."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from heteromia.arrays import Floats
from heteromia.equations import own_table
from heteromia.equations.fitting import baseline_terms, with_baseline
from heteromia.equations.r_terms import TermReader
from heteromia.equations.spelling import INTERCEPT
from heteromia.equations.terms import Equation, Family
from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.reading.decoding import detect_encoding
from heteromia.reading.delimited import detect_separator, split_rows
from heteromia.runtime.limits import FEW_PEOPLE

_LARGEST_BYTES = 2_000_000
_COEFFICIENTS = ("coefficient", "estimate", "coef", "x")
_ERRORS = ("std.error", "std. error", "se(coef)")
_INTERVAL = ("conf.low", "conf.high")
_AS_PRINTED = 0.02
"""The share by which a figure that follows from others may differ, through their rounding."""
_BASELINE_KNOTS, _TIME = 16, "(time)"


@dataclass(frozen=True)
class Contents:
    """All that the file says."""

    equation: Equation
    further: dict[str, Any]
    """What does not follow from its equation, by name."""
    has_baseline: bool = True
    """R gives a Cox model none, so the equation's was estimated from the members."""


@dataclass(frozen=True)
class CoefficientFile:
    cells: pd.DataFrame
    """As text, with the header in lower case."""

    @classmethod
    def read(cls, content: bytes) -> Self | None:
        """None for any other file."""
        if len(content) > _LARGEST_BYTES:
            return None
        try:
            encoding = detect_encoding(content)
            rows = split_rows(content, encoding, detect_separator(content, encoding))
            header, *body = (list(cells) for _, cells in rows if any(cells))
            # write.table gives the rows' names no heading, and write.csv an empty one.
            header = [""] * (len(body[0]) - len(header)) + header
            return cls.of(pd.DataFrame(body, columns=header))
        except (InputError, ValueError, IndexError):
            return None

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self | None:
        cells = table.astype(object).fillna("").astype(str).reset_index(drop=True)
        cells = cells.rename(
            columns=lambda name: re.sub(r"unnamed: \d+", "", str(name).strip().lower())
        )
        cells = cells.map(str.strip)
        cells = cells.loc[:, (cells != "").any() | (cells.columns != "")]
        if "term" not in cells:
            cells = cells.rename(columns={"": "term"})
        is_one = "term" in cells and cells.columns.isin(_COEFFICIENTS).any() and len(cells)
        return cls(cells) if is_one and cells.columns.is_unique else None

    def contents(self, members: pd.DataFrame, y: Any) -> Contents:
        """The members tell what the names of R's terms mean, and which link the model has."""
        if self.cells.columns.isin(own_table.DEFINING).sum() == len(own_table.DEFINING):
            return self._of_our_own(members)
        name = next(name for name in _COEFFICIENTS if name in self.cells)
        values, names = self._numbers(name), self.cells["term"]
        if len(stray := names[np.isnan(values) & ~self.cells[name].isin(["NA", ""])]):
            raise InputError(f"the coefficient of {quoted(stray.iloc[0])} is not a number.")
        is_term = (names != INTERCEPT).to_numpy()
        terms = [*map(TermReader(members).term, names[is_term])]
        known = np.nan_to_num(values)  # R writes NA for a term that the others determine
        bare = Equation("linear", terms, known[is_term, None], known[~is_term].sum(keepdims=True))
        further = self._beside_estimates(name)
        if not isinstance(y, pd.DataFrame):
            return Contents(_with_its_link(bare, members, y), further)
        if not is_term.all():
            raise InputError("it has an intercept, so it is not a Cox model, and takes no events.")
        times = y["time"][y["event"] & (y["time"] > 0)]
        knots = np.unique(np.quantile(times, np.linspace(0, 1, _BASELINE_KNOTS))).tolist()
        equation = with_baseline(bare, baseline_terms(_TIME, knots), members, y)
        return Contents(equation, further, has_baseline=False)

    def _numbers(self, name: str) -> Floats:
        text = self.cells[name].str.replace(",", ".").str.replace("−", "-")  # write.csv2 has commas
        return np.asarray(pd.to_numeric(text, errors="coerce"), float)

    def _of_our_own(self, members: pd.DataFrame) -> Contents:
        """It is written again, and any column that comes out otherwise is kept as it is."""
        equation = own_table.equation_in(self.cells, self._numbers("coefficient"))
        further: dict[str, Any] = {}
        again = pd.DataFrame()
        with suppress(KeyError, ValueError, TypeError):
            person = json.loads(self.cells["person"].iloc[0])
            again = own_table.table_of(equation, person)
            person.pop(equation.time, None)
            if not all(_is_usual(value, members.get(name)) for name, value in person.items()):
                again = again.drop(columns=["person", "example"])
        for name, column in self.cells.drop(columns=[*own_table.DEFINING]).items():
            if name == "class":
                further["classes"] = column.unique().tolist()
            elif name not in again or not self._has(name, again[name]):
                further.setdefault("other_columns", []).append([name, *column])
        return Contents(equation, further)

    def _has(self, name: str, wanted: pd.Series) -> bool:
        if wanted.dtype.kind == "f":
            return bool(np.allclose(self._numbers(name), wanted, _AS_PRINTED, 1e-4, equal_nan=True))
        # Text that starts like a formula is written with an apostrophe before it.
        return bool((self.cells[name].str.lstrip("'") == wanted.fillna("").str.lstrip("'")).all())

    def _beside_estimates(self, of_estimates: str) -> dict[str, Any]:
        estimates = self._numbers(of_estimates)
        of_errors = next((name for name in _ERRORS if name in self.cells), None)
        errors = self._numbers(of_errors) if of_errors else np.full(len(estimates), np.nan)
        with np.errstate(all="ignore"):
            ratios = estimates / errors
            following = [ratios, np.exp(estimates), np.arange(1.0, 1 + len(estimates))]
            p_values = 2 * stats.norm.sf(np.abs(ratios))
        further: dict[str, Any] = {"standard_errors": errors} if of_errors else {}
        for name, column in self.cells.drop(columns=["term", of_estimates]).items():
            numbers = self._numbers(name)
            is_text = (np.isnan(numbers) & ~column.isin(["NA", ""])).any()
            follows = np.allclose(numbers, p_values, 0, _AS_PRINTED, equal_nan=True) or any(
                np.allclose(numbers, each, _AS_PRINTED, 0, equal_nan=True) for each in following
            )
            if name in _INTERVAL and not is_text:
                further.setdefault("intervals", []).append(numbers)
            elif is_text or not (follows or name == of_errors):
                further.setdefault("other_columns", []).append([name, *column])
        return further


def _is_usual(value: Any, column: pd.Series | None) -> bool:
    """As a made-up person's values are: among the commonest, or round and near the middle."""
    if column is None:
        return False
    counts = column.value_counts()
    if 2 * counts.get(value, 0) >= counts.max() > FEW_PEOPLE:
        return True
    if column.dtype.kind not in "iuf" or isinstance(value, str):
        return False
    holders = counts.get(value, 0)
    is_nobodys = holders > FEW_PEOPLE or (not holders and value == float(f"{value:.4g}"))
    return bool(is_nobodys and abs(value - column.median()) <= column.std())


def _with_its_link(bare: Equation, members: pd.DataFrame, y: Any) -> Equation:
    """R's table does not name it. Under a wrong one, its answers are far from the outcomes."""
    labels = pd.Series(np.asarray(y))
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    outcomes: dict[Family, pd.Series] = {}
    if labels.nunique() == 2:
        outcomes["logistic"] = 1.0 * (labels == max(labels.unique()))
    if numbers.notna().all():
        outcomes |= {"linear": numbers, "poisson": numbers}

    def unexplained(family: Family) -> float:
        with np.errstate(over="ignore"):
            answers = replace(bare, family=family).answers(members).reshape(len(labels), -1)
        return float(np.square(outcomes[family] - answers[:, -1]).mean() / outcomes[family].var())

    best = min(outcomes, key=unexplained, default=None)
    if not (best and unexplained(best) < 1.01):
        raise InputError(
            "its coefficients do not fit the members' label as those of a linear, logistic or "
            "Poisson model do. They must not be exponentiated, and the outcome of a logistic "
            "model must be the later of the label's two values in sorted order."
        )
    return replace(bare, family=best)
