"""An equation as a model made of scikit-learn's own parts, which opens without heteromia."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from heteromia.equations.terms import Equation, Factor, Family, Term, columns_of, factors_of

CUMULATIVE_HAZARD = "cumulative_hazard"
"""The name of the last step of a Cox model's. Its last column is the follow-up time."""
MARK = "written_from_an_equation_"


@dataclass(frozen=True)
class Layout:
    """All of such a model but its coefficients."""

    family: Family
    terms: Sequence[Term]
    columns: Sequence[str]
    """Those that it will be given, in order, and last any follow-up time."""
    is_by_position: bool = False
    takes_other_columns: bool = False
    tidies_cells: bool = False
    """It takes a number of any type, and a word with spaces round it."""

    def model_of(self, equation: Equation) -> Any:
        from sklearn.pipeline import Pipeline

        steps, inputs = self._steps
        weights = np.zeros((equation.coefficients.shape[1], len(inputs)))
        weights[:, self._places] = equation.coefficients.T
        last = self._linear(weights, equation)
        if not steps and not self.is_by_position:
            last.feature_names_in_ = np.array(self.columns, object)
        name = CUMULATIVE_HAZARD if self.family == "cox" else "equation"
        return Pipeline([*copy.deepcopy(steps), (name, last)]) if steps else last

    def equation_in(self, model: Any) -> Equation:
        last = model[-1] if self._steps[0] else model
        weights, classes = np.atleast_2d(last.coef_), getattr(last, "classes_", np.empty(0))
        numbers = weights[:, self._places].T, np.ravel(last.intercept_)
        return Equation(self.family, self.terms, *numbers, classes.tolist())

    @cached_property
    def _places(self) -> list[int]:
        return [self._steps[1].index(term) for term in self.terms]

    def _linear(self, weights: Any, equation: Equation) -> Any:
        from sklearn import linear_model

        if len(equation.classes):
            last = linear_model.LogisticRegression(C=np.inf, solver="newton-cholesky")
            last.coef_, last.intercept_ = weights, np.array(equation.intercepts)
            last.classes_ = np.array(equation.classes)
        else:
            last = linear_model.LinearRegression()
            if self.family != "linear":
                last = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky")
                last._base_loss = last._get_loss()
            last.coef_, last.intercept_ = weights[0], float(equation.intercepts[0])
        last.n_features_in_ = weights.shape[1]
        setattr(last, MARK, True)
        return last

    @cached_property
    def _steps(self) -> tuple[list[tuple[str, Any]], list[Term]]:
        """Those before the last, and the terms that they hand to it."""
        from sklearn.compose import ColumnTransformer
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import FunctionTransformer

        plain = [(Factor(name),) for name in self.columns]
        if {*plain} == {*self.terms} and not self.takes_other_columns:
            return [], [*plain]
        blocks = [*_blocks(factors_of(self.terms))]
        factors = [factor for _, own in blocks for factor in own]
        if self.tidies_cells:
            blocks = [(_chain(None, [*_tidying(own[0]), maker]), own) for maker, own in blocks]
        makers = [
            (f"factors{number}", maker, [*map(self._key, columns_of([tuple(own)]))])
            for number, (maker, own) in enumerate(blocks)
        ]
        steps = [("factors", ColumnTransformer(makers, sparse_threshold=0))]
        if products := [term for term in self.terms if len(term) > 1]:
            times = FunctionTransformer(np.prod, kw_args={"axis": 1, "keepdims": True})
            makers = [
                (f"product{number}", times, [*map(factors.index, term)])
                for number, term in enumerate(products)
            ]
            as_they_are = "factors", "passthrough", [*range(len(factors))]
            steps.append(("terms", ColumnTransformer([as_they_are, *makers])))
        Pipeline(steps).set_output(transform="default").fit(self._row_of_nobody())
        return steps, [*((factor,) for factor in factors), *products]

    def _key(self, name: str) -> str | int:
        return self.columns.index(name) if self.is_by_position else name

    def _row_of_nobody(self) -> Any:
        """The steps learn nothing but the columns' names and types."""
        levels = {f.column: f.at for f in factors_of(self.terms) if f.form == "level"}
        used = columns_of(self.terms)
        names = [name for name in self.columns if self.is_by_position or name in used]
        row = pd.DataFrame({name: [levels.get(name, 1.0)] for name in names})
        return row.to_numpy() if self.is_by_position else row


def _blocks(factors: list[Factor]) -> Iterator[tuple[Any, list[Factor]]]:
    """Transformers, each with the factors that it gives."""
    from sklearn.preprocessing import OneHotEncoder

    if plain := [factor for factor in factors if factor == Factor(factor.column)]:
        yield "passthrough", plain
    levels = sorted((f for f in factors if f.form == "level"), key=lambda f: (f.column, f.at))
    for _, group in groupby(levels, lambda factor: factor.column):
        own = [*group]
        categories = [[factor.at for factor in own]]
        encoder = OneHotEncoder(categories=categories, handle_unknown="ignore", sparse_output=False)
        yield _chain(own[0].fill, [encoder]), own
    for factor in factors:
        if factor not in plain and factor.form != "level":
            yield _chain(factor.fill, _functions(factor)), [factor]


def _tidying(factor: Factor) -> list[Any]:
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.utils import check_array

    if isinstance(factor.at, str):
        as_text = FunctionTransformer(np.asarray, kw_args={"dtype": "str"})
        return [as_text, FunctionTransformer(np.strings.strip)]
    any_number = {"dtype": "float64", "ensure_all_finite": False}
    return [FunctionTransformer(check_array, kw_args=any_number)]


def _chain(fill: Any, steps: list[Any]) -> Any:
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    if isinstance(fill, str):
        steps = [SimpleImputer(strategy="constant", fill_value=fill), *steps]
    elif fill is not None:
        steps = [FunctionTransformer(np.nan_to_num, kw_args={"nan": fill}), *steps]
    return make_pipeline(*steps) if len(steps) > 1 else steps[0]


def _functions(factor: Factor) -> list[Any]:
    from sklearn.impute import MissingIndicator
    from sklearn.preprocessing import FunctionTransformer

    match factor.form:
        case "number":
            return []
        case "gap":
            return [MissingIndicator(features="all", sparse=False)]
        case "from" | "over":
            edge = {"bins": [factor.at], "right": factor.form == "over"}
            return [FunctionTransformer(np.digitize, kw_args=edge)]
        case "ramp":
            ends = {"xp": [factor.at, factor.top], "fp": [0, factor.top - factor.at]}
            return [FunctionTransformer(np.interp, kw_args=ends)]
        case "log-ramp":
            ends = {"xp": [factor.at, factor.top], "fp": [1, factor.top / factor.at]}
            log = _functions(replace(factor, form="log"))
            return [FunctionTransformer(np.interp, kw_args=ends), *log]
    return [FunctionTransformer(getattr(np, factor.form))]
