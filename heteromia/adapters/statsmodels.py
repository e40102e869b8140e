"""statsmodels' fitted linear, logistic and other generalised linear models."""

import re
from copy import copy
from typing import Any

import numpy as np  # formulas that say np.log are evaluated with this module's names
import pandas as pd

from heteromia.adapters.formulas import splined_in
from heteromia.adapters.protocol import Adapter, FittedCategories, Spellings, Task, is_from
from heteromia.arrays import Floats
from heteromia.errors import InputError

_CLASSIFIERS = ("Logit", "Probit", "MNLogit")
_REGRESSORS = ("OLS", "Poisson", "NegativeBinomial")
_ONLY_ASKED = ("WLS", "GLS", "QuantReg", "RLM", "GEE")
"""Their results lack something that a refit needs."""
_MOST_LEVELS = 20
_OUTCOME = "heteromia_outcome"


class Statsmodels(Adapter):
    gives_class_numbers = True

    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "statsmodels")

    @property
    def _unfitted(self) -> Any:
        """What the library calls the model, as against its results."""
        if not (hasattr(self.model, "params") and hasattr(self.model, "model")):
            raise InputError("This statsmodels model is not fitted. Give what its fit() returns.")
        return self.model.model

    @property
    def _kind(self) -> str:
        return type(self._unfitted).__name__

    @property
    def _terms(self) -> str | None:
        """A formula's right side."""
        formula = getattr(self._unfitted, "formula", None)
        return formula.partition("~")[2].strip() if isinstance(formula, str) else None

    @property
    def task(self) -> Task:
        if self._kind not in (*_CLASSIFIERS, *_REGRESSORS, *_ONLY_ASKED, "GLM"):
            raise InputError(
                f"statsmodels' {self._kind} cannot be audited. Its linear, logistic and other "
                "generalised linear models can."
            )
        if any(self._varies(name) for name in ("offset", "exposure")):
            raise InputError(
                "The model has an offset or an exposure, which its file does not have for other "
                "people. Make that a term of the model, or audit a class of your own that adds it."
            )
        is_binomial = type(getattr(self._unfitted, "family", None)).__name__ == "Binomial"
        return "classes" if self._kind in _CLASSIFIERS or is_binomial else "number"

    @property
    def _design(self) -> list[str]:
        """NegativeBinomial lists its dispersion among the features."""
        # A model that was saved without its data may have lost the names.
        names = self._unfitted.exog_names or [f"x{n}" for n in range(len(self.model.params))]
        names = list(names)
        return names[:-1] if self._kind == "NegativeBinomial" else names

    @property
    def _constant(self) -> Any:
        """The name of its column of ones, if it has one."""
        place = getattr(self._unfitted.data, "const_idx", None)
        return None if place is None else self._design[int(place)]

    def _varies(self, name: str) -> bool:
        values = getattr(self._unfitted, name, None)
        return values is not None and bool(np.ptp(values) > 0)

    @property
    def columns(self) -> list[Any]:
        if self._terms is not None:
            return self._named_in(self._terms)
        names = [name for name in self._design if name != self._constant]
        return [] if all(re.fullmatch(r"x\d+", str(name)) for name in names) else names

    def _named_in(self, code: str) -> list[Any]:
        quoted = re.findall(r"""Q\(["'](.*?)["']\)""", code)
        bare = re.findall(r"(?<![\w.])[^\W\d]\w*\b(?!\s*[(.=])", re.sub("Q\\(.*?\\)", "", code))
        return [name for name in self._unfitted.data.frame.keys() if name in (*quoted, *bare)]  # noqa: SIM118

    @property
    def width(self) -> int | None:
        return len([name for name in self._design if name != self._constant])

    def _levels(self) -> dict[Any, list[Any]]:
        """Of the formula's categorical terms that are one column as it stands."""
        data, found = self._unfitted.data, {}
        spec = getattr(data, "model_spec", getattr(data, "design_info", None))
        for factor, about in getattr(spec, "factor_infos", {}).items():
            names = self._named_in(factor.code)
            is_whole_column = len(names) == 1 and about.type == "categorical"
            if is_whole_column and pd.Series(data.frame[names[0]]).isin(about.categories).any():
                found[names[0]] = list(about.categories)
        return found

    def categories(self, spellings: Spellings) -> FittedCategories:
        return FittedCategories(known=self._levels())

    @property
    def coefficients(self) -> int | None:
        return len(self._design)

    def describe(self, unnamed: set[Any]) -> str:
        family = getattr(self._unfitted, "family", None)
        parts = [type(family).__name__] if family else []
        parts += [f"~ {self._terms}"] if self._terms else []
        return f"statsmodels {self._kind}({', '.join(parts)})"

    def _matrix(self, X: Any) -> pd.DataFrame:
        """Without a formula. The constant is added, unless it is given."""
        values = np.asarray(self.picked(X), np.float64)
        if self._constant and values.shape[1] < len(self._design):
            values = np.insert(values, self._design.index(self._constant), 1, axis=1)
        return pd.DataFrame(values, columns=self._design)

    def predictions(self, X: Any) -> Floats:
        if self._terms is None:
            return np.asarray(self.model.predict(self._matrix(X)), np.float64)
        frame = self.picked(X).reset_index(drop=True)
        for name, levels in self._levels().items():  # one that it has not met counts as the first
            values = frame[name].astype(object)
            is_usable = values.isin(levels) | values.isna()
            frame[name] = pd.Categorical(values.where(is_usable, levels[0]), levels)
        for name in splined_in(self._terms, self.columns):
            fitted_on = self._unfitted.data.frame[name]
            frame[name] = frame[name].clip(fitted_on.min(), fitted_on.max())
        return np.asarray(self.model.predict(frame), np.float64)

    def probabilities(self, X: Any) -> Floats:
        given = self.predictions(X)
        # A binomial formula codes a text or true-or-false outcome as two columns, and takes the
        # first for the success.
        is_of_first = (
            given.ndim == 1 and self._terms and isinstance(self._unfitted.endog_names, list)
        )
        return 1 - given if is_of_first else given

    @property
    def forgotten(self) -> str | None:
        results = type(getattr(self.model, "_results", self.model)).__name__
        if self._kind in _ONLY_ASKED or results.startswith(("Regularized", "L1")):
            return "its weights, its penalty or the other arguments of its fit"
        if self._varies("freq_weights") or self._varies("var_weights"):
            return "the weights of other people"
        return None

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        kind, outcomes = type(self._unfitted), np.asarray(y, np.float64)
        settings = {"family": copy(self._unfitted.family)} if self._kind == "GLM" else {}
        if hasattr(settings.get("family"), "n"):  # a binomial keeps each member's trials
            settings["family"].n = 1
        if self._terms is None:
            model = kind(outcomes, self._matrix(X), **settings)
        else:
            frame = self.picked(X).assign(**{_OUTCOME: outcomes})
            for name in frame.select_dtypes("category"):
                frame[name] = frame[name].cat.remove_unused_categories()
            model = kind.from_formula(f"{_OUTCOME} ~ {self._terms}", frame, **settings)
        if self._kind in ("OLS", "GLM"):
            return model.fit()
        used = self.model.mle_settings
        try:
            return model.fit(method=used["optimizer"], maxiter=used["maxiter"], disp=0)
        except np.linalg.LinAlgError:  # a rare column is constant in this part of the rows
            return model.fit(method="bfgs", maxiter=1_000, disp=0, skip_hessian=True)

    def stripped(self) -> Any:
        """Opening a formula's file builds its terms again, so that gets a frame of nobody."""
        results = super().stripped()
        _ = results.params, results.model.exog_names  # which it could not work out afterwards
        if self._terms is not None:
            frame = pd.DataFrame(self._unfitted.data.frame)[self._named_in(self._unfitted.formula)]
            results.model.data.frame = _with_only_levels(frame)
        results.remove_data()
        return results


def _with_only_levels(frame: pd.DataFrame) -> pd.DataFrame:
    """Each value of the columns that could be categories, in sorted order, and otherwise 1."""
    columns = {}
    for name, column in frame.items():
        is_measured = column.dtype.kind in "iuf" and column.nunique() > _MOST_LEVELS
        levels = column.dropna().drop_duplicates().sort_values(ignore_index=True)
        columns[name] = pd.Series([1], dtype=column.dtype) if is_measured else levels
    return pd.DataFrame(
        {
            name: each.take(np.arange(max(map(len, columns.values()))) % len(each)).array
            for name, each in columns.items()
        }
    )


ADAPTERS = [Statsmodels]
