"""Tables of coefficients, and the scikit-learn file of a Cox model's equation."""

from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter, FittedCategories, Spellings, Task
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.sums import Statistics, of_gradients
from heteromia.arrays import Floats
from heteromia.equations.coefficient_file import CoefficientFile, Contents
from heteromia.equations.fitting import fitted
from heteromia.equations.pipeline import CUMULATIVE_HAZARD, MARK
from heteromia.equations.terms import (
    OF_CLASSES,
    Equation,
    Factor,
    as_table,
    design,
    factors_of,
    has_names,
    is_of_time,
)
from heteromia.statistics import concordance


class CoefficientTable(Adapter):
    """It cannot be asked anything until it has met its members."""

    needs_members = True

    @classmethod
    def takes(cls, model: Any) -> bool:
        return isinstance(model, pd.DataFrame) and CoefficientFile.of(model) is not None

    @classmethod
    def open(cls, name: str, content: bytes) -> Adapter | None:
        file = CoefficientFile.read(content)
        return cls(file.cells) if file else None

    def with_members(self, X: Any, y: Any) -> Adapter:
        file = CoefficientFile.of(self.model)
        assert file
        contents = file.contents(as_table(X), y)
        return EquationModel(contents.equation, contents)


class EquationModel(Adapter):
    gives_class_numbers = True
    model: Equation

    def __init__(self, model: Equation, contents: Contents | None = None) -> None:
        super().__init__(model)
        self._contents = contents or Contents(model, {})
        self._own = [n for n, term in enumerate(model.terms) if not is_of_time(term)]

    @classmethod
    def takes(cls, model: Any) -> bool:
        return isinstance(model, Equation)

    @property
    def task(self) -> Task:
        if self.model.family in OF_CLASSES:
            return "classes"
        return "survival" if self.model.family == "cox" else "number"

    @property
    def columns(self) -> list[Any]:
        return self.model.columns

    @property
    def _levels(self) -> dict[str, list[Any]]:
        levels: dict[str, list[Any]] = {}
        for factor in factors_of(self.model.terms):
            if factor.form == "level":
                levels.setdefault(factor.column, []).append(factor.at)
        return levels

    def categories(self, spellings: Spellings) -> FittedCategories:
        words = {word for known in self._levels.values() for word in known if isinstance(word, str)}
        return FittedCategories(known=self._levels, chosen={*self._levels}, words=words)

    def describe(self, unnamed: set[Any]) -> str:
        return f"A {self.model.family} equation of {len(self._own):,} terms"

    @property
    def libraries(self) -> dict[str, str]:
        return {}

    @property
    def coefficients(self) -> int | None:
        return len(self._own) + 1

    def predictions(self, X: Any) -> Floats:
        return self.model.answers(as_table(X))

    probabilities = predictions

    def cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        return self.model.answers(as_table(X).assign(**{str(self.model.time): times}))

    def concordance(self, X: Any, y: pd.DataFrame) -> float:
        return _concordance(self, X, y)

    @property
    def forgotten(self) -> str | None:
        has_strata = any(is_of_time(term) and len(term) > 1 for term in self.model.terms)
        return "how its strata were fitted" if has_strata else None

    @property
    def is_refitted_roughly(self) -> bool:
        return True

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        return fitted(self.model.family, self.model.terms, as_table(X), y)

    def statistics(self, X: Any, y: Any, trained: Any) -> list[Statistics]:
        """The residuals add up to 0 under each term, and so among those with no listed level."""
        table, terms = as_table(X), [self.model.terms[place] for place in self._own]
        if self.task == "survival":
            slopes = self.cumulative_hazards(X, y["time"].to_numpy()) - y["event"].to_numpy()
        elif self.task == "classes":
            chances = self.probabilities(X)
            slopes = (chances - np.eye(chances.shape[1])[y])[:, 1:]
        else:
            slopes = self.predictions(X) - y
        levels = {f for f in factors_of(terms) if f.form == "level"}
        unlisted = [
            1 - design([(f,) for f in levels if f.column == name], table).sum(axis=1)
            for name in self._levels
        ]
        matrix = np.column_stack([design(terms, table), *unlisted])
        weights = np.ones((np.size(slopes[0]), matrix.shape[1]))
        others = "baseline", "standard_errors", "intervals"
        sums = of_gradients(slopes, matrix, weights)
        return [Statistics(sums=sums, fields=("coefficients",), other_sums=others)]

    def carried(self) -> Any:
        equation, factors = self.model, factors_of(self.model.terms)
        every = np.vstack([equation.coefficients, equation.intercepts])
        is_of_baseline = np.array([*map(is_of_time, equation.terms), equation.family == "cox"])
        if not self._contents.has_baseline:
            factors = [factor for factor in factors if not is_of_time((factor,))]
        return self._contents.further | {
            "coefficients": every[~is_of_baseline],
            "baseline": every[is_of_baseline] if self._contents.has_baseline else None,
            "columns": self.columns,
            "levels": [*self._levels.values()],
            "knots_and_fills": [*map(_numbers_of, factors)],
        }

    @property
    def structure(self) -> str:
        """The names in its terms. They are still searched for rare ones."""
        return "columns|levels"

    def written_like(self, content: bytes) -> bytes | None:
        """Each of the table's cells is in `carried`, or follows from what is."""
        return content if CoefficientFile.read(content) else None


def _numbers_of(factor: Factor) -> dict[str, Any]:
    return {"fill": factor.fill} | (
        {} if factor.form == "level" else {"at": factor.at, "top": factor.top}
    )


class HazardPipeline(ScikitLearn):
    """It takes the follow-up time as its last column, and predicts the cumulative hazard."""

    @classmethod
    def takes(cls, model: Any) -> bool:
        return hasattr(getattr(model, "named_steps", {}).get(CUMULATIVE_HAZARD), MARK)

    @property
    def task(self) -> Task:
        return "survival"

    @property
    def columns(self) -> list[Any]:
        return super().columns[:-1]

    @property
    def width(self) -> int | None:
        return int(self.model.n_features_in_) - 1

    def with_times(self, X: Any, times: Any) -> Any:
        if has_names(X) and self.columns:
            return X.assign(**{super().columns[-1]: times})
        return np.column_stack([X, np.broadcast_to(times, len(X))])

    def cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        return np.asarray(self.model.predict(self.with_times(X, times)), np.float64)

    def concordance(self, X: Any, y: pd.DataFrame) -> float:
        return _concordance(self, X, y)

    @property
    def forgotten(self) -> str | None:
        return "how it was fitted"

    def statistics(self, X: Any, y: Any, trained: Any) -> list[Statistics]:
        """Its weights are counted. Each of its baseline's rests on many events."""
        owner = f"steps.{CUMULATIVE_HAZARD}"
        return [Statistics(sums=[], owner=owner, other_sums=("coef_", "intercept_"))]

    def encoded(self, X: Any) -> list[Any]:
        return ScikitLearn(self.model).encoded(self.with_times(X, 1.0))


def _concordance(model: Adapter, X: Any, y: pd.DataFrame) -> float:
    risks = model.cumulative_hazards(X, np.full(len(y), y["time"].median()))
    return concordance(risks, y["time"].to_numpy(), y["event"].to_numpy(bool))


ADAPTERS = [CoefficientTable, EquationModel, HazardPipeline]
