"""An equation: a sum of coefficients times terms, each term a product of factors of one column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from heteromia.arrays import Floats

Form = Literal["number", "log", "log1p", "sqrt", "level", "gap", "from", "over", "ramp", "log-ramp"]
Family = Literal["linear", "poisson", "logistic", "multinomial", "cox"]
"""The sum is the prediction, its log, the log-odds, a class's score, or the log of the cumulative
hazard."""
OF_CLASSES: tuple[Family, ...] = ("logistic", "multinomial")


@dataclass(frozen=True)
class Factor:
    """A function of one column.

    A "level" is 1 where the column equals `at`, a "gap" where it is empty, and "from" and "over"
    where it is at least, or more than, `at`. A "ramp" is the column less `at`, held between `at`
    and `top`; its powers make splines. A "log-ramp" is the log of the column so held, over `at`.
    Those are of the follow-up time alone, and make a Cox model's baseline.
    """

    column: str
    form: Form = "number"
    at: Any = None
    top: float | None = None
    fill: Any = None
    """What an empty cell counts as."""

    def values(self, table: pd.DataFrame) -> Floats:
        column = table[self.column]
        if self.form == "gap":
            return np.asarray(column.isna(), float)
        if self.form == "level":
            return np.asarray(
                column.isin([self.at]) | (column.isna() & (self.fill == self.at)), float
            )
        x = column.to_numpy(float, na_value=np.nan)
        x = x if self.fill is None else np.where(np.isnan(x), self.fill, x)
        with np.errstate(all="ignore"):
            return self._of_numbers(x)

    def _of_numbers(self, x: Floats) -> Floats:
        match self.form:
            case "from" | "over":
                is_in = x >= self.at if self.form == "from" else x > self.at
                return np.where(np.isnan(x), np.nan, is_in)
            case "ramp":
                return np.asarray(x.clip(self.at, self.top) - self.at)
            case "log-ramp":
                return np.asarray(np.log(x.clip(self.at, self.top) / self.at))
            case "number":
                return x
        return np.asarray(getattr(np, self.form)(x))


Term = tuple[Factor, ...]
"""A factor stands in it twice for its square."""


def factors_of(terms: Iterable[Term]) -> list[Factor]:
    return [*dict.fromkeys(factor for term in terms for factor in term)]


def columns_of(terms: Iterable[Term]) -> list[str]:
    return [*dict.fromkeys(factor.column for factor in factors_of(terms))]


def design(terms: Sequence[Term], table: pd.DataFrame) -> Floats:
    """Each term's value for each row, as (rows, terms)."""
    values = {factor: factor.values(table) for factor in factors_of(terms)}
    matrix = np.ones((len(table), len(terms)))
    for place, term in enumerate(terms):
        for factor in term:
            matrix[:, place] *= values[factor]
    return matrix


def is_of_time(term: Term) -> bool:
    return any(factor.form == "log-ramp" for factor in term)


@dataclass(frozen=True, eq=False)
class Equation:
    family: Family
    terms: Sequence[Term]
    coefficients: Floats
    """(terms, sums). A multinomial model has a sum for each class, and any other has one."""
    intercepts: Floats
    """(sums,)"""
    classes: Sequence[Any] = ()
    """All of them, in order. Empty where they are not known."""

    @property
    def time(self) -> str | None:
        """The name that a Cox model's terms give to the follow-up time."""
        return next((f.column for f in factors_of(self.terms) if f.form == "log-ramp"), None)

    @property
    def columns(self) -> list[str]:
        return [name for name in columns_of(self.terms) if name != self.time]

    def renamed(self, names: Mapping[str, str]) -> Self:
        terms = (
            tuple(replace(f, column=names.get(f.column, f.column)) for f in t) for t in self.terms
        )
        return replace(self, terms=[*terms])

    def sums(self, table: pd.DataFrame) -> Floats:
        return np.asarray(self.intercepts + design(self.terms, table) @ self.coefficients)

    def answers(self, table: pd.DataFrame) -> Floats:
        """The classes' probabilities, as (rows, classes); or else one number a row."""
        sums = self.sums(table)
        if self.family == "logistic":
            return np.hstack([expit(-sums), expit(sums)])
        if self.family == "multinomial":
            return np.asarray(softmax(sums, axis=1))
        return sums[:, 0] if self.family == "linear" else np.exp(sums[:, 0])


def as_table(X: Any) -> pd.DataFrame:
    """Columns that have no names are called x0, x1 and so on."""
    if has_names(X):
        return X.reset_index(drop=True)
    table = pd.DataFrame(X).reset_index(drop=True).infer_objects()
    return table.set_axis(numbered(table.shape[1]), axis=1)


def has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X)


def numbered(width: int) -> list[str]:
    return [f"x{place}" for place in range(width)]
