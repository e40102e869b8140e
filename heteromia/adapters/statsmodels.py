"""statsmodels' fitted linear, logistic and other generalised linear models."""

import re
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np  # formulas that say np.log are evaluated with this module's names
import pandas as pd

from heteromia.adapters.formulas import splined_in
from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    is_from,
    library,
)
from heteromia.adapters.sums import Statistics, Sum, of_gradients
from heteromia.arrays import Floats
from heteromia.errors import InputError

_CLASSIFIERS = ("Logit", "Probit", "MNLogit")
_REGRESSORS = ("OLS", "Poisson", "NegativeBinomial")
_ONLY_ASKED = ("WLS", "GLS", "QuantReg", "RLM", "GEE")
"""Their results lack something that a refit needs."""
_MOST_LEVELS = 20
_FROM_THE_SUMS = (
    *("params", "normalized_cov_params", "model.normalized_cov_params", "mle_retvals.Hessian"),
    *("mle_retvals.score", "model.wexog_singular_values", "_cache.eigenvals"),
    *("_cache.bse", "_cache.tvalues", "_cache.pvalues"),
)
_OTHER_SUMS = (
    *("_cache", "scale", "nobs", "df_resid", "model.nobs", "model.wnobs", "model.df_resid"),
    *("model._df_resid", "mle_retvals", "fit_history", "diagn", "cov_params_default"),
)
_ADDED, _WEIGHTS = ("offset", "exposure"), ("freq_weights", "var_weights")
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
        if any(self._varies(name) for name in _ADDED):
            raise InputError(
                "The model has an offset or an exposure that differs between people, which its "
                "file does not have for others. Make that a term of the model, or audit a class "
                "of your own that adds it."
            )
        is_binomial = type(getattr(self._unfitted, "family", None)).__name__ == "Binomial"
        return "classes" if self._kind in _CLASSIFIERS or is_binomial else "number"

    @property
    def _design(self) -> list[str]:
        """NegativeBinomial lists its dispersion among the features, unless that is fixed."""
        # A model that was saved without its data may have lost the names.
        names = self._unfitted.exog_names or [f"x{n}" for n in range(len(self.model.params))]
        names = list(names)
        return (
            names[:-1] if getattr(self._unfitted, "loglike_method", "").startswith("nb") else names
        )

    @property
    def _constant(self) -> Any:
        """The name of its column of ones, if it has one."""
        place = getattr(self._unfitted.data, "const_idx", None)
        return None if place is None else self._design[int(place)]

    def _varies(self, name: str) -> bool:
        values = getattr(self._unfitted, name, None)
        return values is not None and bool(np.ptp(values) > 0)

    def _for_everyone(self, names: Sequence[str], rows: int) -> dict[str, Floats]:
        """Those of these arguments that it was given, with the value that all its members had."""
        arguments = {}
        for name in {*names} & {*self._unfitted._init_keys} if self._kind != "OLS" else ():
            if (stored := getattr(self._unfitted, name, None)) is not None:
                value = np.ravel(stored)[0]
                if not (name in _WEIGHTS and value == 1):
                    arguments[name] = np.full(rows, np.exp(value) if name == "exposure" else value)
        return arguments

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

    def _factors(self) -> list[tuple[str, Any]]:
        """The code of each of the formula's factors, and what it knows about that."""
        data = self._unfitted.data
        spec = getattr(data, "model_spec", getattr(data, "design_info", None))
        return [(factor.code, about) for factor, about in getattr(spec, "factor_infos", {}).items()]

    def _levels(self) -> dict[Any, list[Any]]:
        """Of the formula's categorical terms that are one column as it stands."""
        data, found = self._unfitted.data, {}
        for code, about in self._factors():
            names = self._named_in(code)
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
        added = self._for_everyone(_ADDED, X.shape[0])
        return np.asarray(self.model.predict(self._asked_as(X), **added), np.float64)

    def _asked_as(self, X: Any) -> pd.DataFrame:
        if self._terms is None:
            return self._matrix(X)
        frame = self.picked(X).reset_index(drop=True)
        for name, levels in self._levels().items():  # one that it has not met is the reference
            reference = self._reference(name, levels)
            values = frame[name].astype(object)
            is_usable = values.isin(levels) | values.isna()
            frame[name] = pd.Categorical(values.where(is_usable, reference), levels)
        for name in splined_in(self._terms, self.columns):
            fitted_on = self._unfitted.data.frame[name]
            frame[name] = frame[name].clip(fitted_on.min(), fitted_on.max())
        return frame

    def _reference(self, column: str, levels: list[Any]) -> Any:
        """The first level that has no coefficient."""
        names = " ".join(name for name in self._design if column in name)
        return next((level for level in levels if f"[T.{level}]" not in names), levels[0])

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
        if any(self._varies(name) for name in _WEIGHTS):
            return "the weights of other people"
        return None

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        kind, outcomes = type(self._unfitted), np.asarray(y, np.float64)
        settings: dict[str, Any] = self._for_everyone((*_ADDED, *_WEIGHTS), len(outcomes))
        if self._kind == "NegativeBinomial":
            settings["loglike_method"] = self._unfitted.loglike_method
        elif self._kind == "GLM":
            settings["family"] = copy(self._unfitted.family)
            if hasattr(settings["family"], "n"):  # a binomial keeps each member's trials
                settings["family"].n = 1
        if self._terms is None:
            model = kind(outcomes, self._matrix(X), **settings)
        else:
            frame = self.picked(X).assign(**{_OUTCOME: outcomes})
            for name in frame.select_dtypes("category"):
                frame[name] = frame[name].cat.remove_unused_categories()
            model = kind.from_formula(f"{_OUTCOME} ~ {self._terms}", frame, **settings)
        errors = self._kind_of_errors
        if self._kind == "OLS":
            return model.fit(**errors)
        if self._kind == "GLM":
            return model.fit(scale=getattr(self._unfitted, "scaletype", None), **errors)
        used = self.model.mle_settings
        try:
            return model.fit(method=used["optimizer"], maxiter=used["maxiter"], disp=0, **errors)
        except np.linalg.LinAlgError:  # a rare column is constant in this part of the rows
            return model.fit(method="bfgs", maxiter=1_000, disp=0, skip_hessian=True)

    @property
    def _kind_of_errors(self) -> dict[str, str]:
        """Robust standard errors, if they need nothing but the rows."""
        kind = getattr(self.model, "cov_type", "")
        return {"cov_type": kind} if kind.upper().startswith("HC") else {}

    def statistics(self, X: Any, y: Any, trained: Any) -> list[Statistics]:
        """The rows' scores add up to 0, and their information to the inverse of the covariance."""
        families = library("statsmodels.genmod.families")
        usual = {"OLS": families.Gaussian, "Logit": families.Binomial, "Poisson": families.Poisson}
        if self._kind not in (*usual, "GLM"):
            return []
        family = self._unfitted.family if self._kind == "GLM" else usual[self._kind]()
        results = getattr(self.model, "_results", self.model)
        design = np.asarray(results._transform_predict_exog(self._asked_as(X))[0], np.float64)
        means = self.probabilities(X) if self.task == "classes" else self.predictions(X)
        weights = family.weights(means)
        for given in self._for_everyone(_WEIGHTS, len(means)).values():
            weights = weights * given
        slopes = weights * family.link.deriv(means) * (means - y)
        sums = of_gradients(slopes, design, results.params, intercept=False)
        fields = ["params"]
        if (covariance := getattr(results, "normalized_cov_params", None)) is not None:
            information = _information(results, covariance)
            sums, fields = [*sums, Sum.of_products(design, information, weights)], [*_FROM_THE_SUMS]
        owner = "_results" if results is not self.model else ""
        return [Statistics(sums=sums, owner=owner, fields=fields, other_sums=_OTHER_SUMS)]

    def carried(self) -> Any:
        """A GLM's `remove_data` repeats its model's list of what to remove. That is given once."""
        results = getattr(self.model, "_results", None)
        if results is None or not hasattr(results, "_data_attr"):
            return self.model
        whole = _shallow_copy(self.model)
        whole._results = _shallow_copy(results)
        copied = getattr(self._unfitted, "_data_attr", ())
        whole._results._data_attr = [name for name in results._data_attr if name not in copied]
        return whole

    @property
    def structure(self) -> str:
        """Its own help, its lists of what `remove_data` removes, and a frame of nobody."""
        own = r"__doc__|.*\.description|.*\._data_(attr|attr_model|in_cache)"
        is_of_nobody = self._terms and self._frame_of_nobody.equals(self._unfitted.data.frame)
        return rf"{own}|.*\.data\.frame" if is_of_nobody else own

    @cached_property
    def _frame_of_nobody(self) -> pd.DataFrame:
        """Each level of the formula's categorical columns, in sorted order, and otherwise 1."""
        frame = pd.DataFrame(self._unfitted.data.frame)[self._named_in(self._unfitted.formula)]
        codes = [code for code, about in self._factors() if about.type == "categorical"]
        in_factors, columns = self._named_in(" + ".join(codes)), {}
        for name, column in frame.items():
            has_levels = name in in_factors and column.nunique() <= _MOST_LEVELS
            levels = column.dropna().drop_duplicates().sort_values(ignore_index=True)
            is_measured = column.dtype.kind in "iuf" and not has_levels
            columns[name] = pd.Series([1], dtype=column.dtype) if is_measured else levels
        rows = np.arange(max(map(len, columns.values())))
        return pd.DataFrame({name: c.take(rows % len(c)).array for name, c in columns.items()})

    def stripped(self) -> Any:
        """Opening a formula's file builds its terms again, so that gets a frame of nobody."""
        results = super().stripped()
        _ = results.params, results.model.exog_names  # which it could not work out afterwards
        if self._terms is not None:
            results.model.data.frame = self._frame_of_nobody
        results.remove_data()
        return results


def _shallow_copy(thing: Any) -> Any:
    """`copy` would go through the library's own pickling, which builds a formula's terms again."""
    twin = object.__new__(type(thing))
    vars(twin).update(vars(thing))
    return twin


def _information(results: Any, covariance: Floats) -> Floats:
    """A category with one outcome has an all but endless variance, which spoils an inverse."""
    if (mean := getattr(results, "mle_retvals", {}).get("Hessian")) is not None:
        return np.asarray(mean * np.sign(np.trace(mean)) * results.nobs)
    spreads = np.sqrt(np.abs(np.diag(covariance))) + 1e-150
    units = np.outer(spreads, spreads)
    return np.asarray(np.linalg.pinv(covariance / units, 1e-13, hermitian=True) / units)


ADAPTERS = [Statsmodels]
