"""lifelines' regression models. A Cox model remembers enough to be refitted."""

import copy
from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.formulas import splined_in
from heteromia.adapters.protocol import (
    Adapter,
    FittedCategories,
    Spellings,
    Task,
    in_batches,
    is_from,
)
from heteromia.adapters.sums import Statistics, dense, of_gradients
from heteromia.arrays import Floats
from heteromia.errors import InputError

_COX_SETTINGS = (
    "penalizer",
    "l1_ratio",
    "baseline_estimation_method",
    "n_baseline_knots",
    "knots",
    "breakpoints",
)


class Lifelines(Adapter):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return is_from(model, "lifelines")

    @property
    def task(self) -> Task:
        if not all(hasattr(self.model, a) for a in ("predict_cumulative_hazard", "regressors")):
            raise InputError(
                f"This {type(self.model).__name__} gives no cumulative hazard for a person's "
                "features. It must be a fitted regression model, with one row for each person."
            )
        return "survival"

    @property
    def _strata(self) -> list[str]:
        strata = getattr(self.model, "strata", None) or []
        return [strata] if isinstance(strata, str) else list(strata)

    @property
    def columns(self) -> list[Any]:
        specs = self.model.regressors.mappings.values()
        lists = (
            each if isinstance(each, list) else sorted(each.required_variables) for each in specs
        )
        named = [str(name) for names in lists for name in names if name != "Intercept"]
        return list(dict.fromkeys([*named, *self._strata]))

    def categories(self, spellings: Spellings) -> FittedCategories:
        found = FittedCategories()
        for spec in self.model.regressors.mappings.values():
            for term, (_, state) in getattr(spec, "encoder_state", {}).items():
                name = term.removeprefix("C(").removesuffix(")")
                if name in self.columns and "categories" in state:
                    found.known[name] = list(state["categories"])
        return found

    def describe(self, unnamed: set[Any]) -> str:
        settings = {name: getattr(self.model, name, None) for name in ("penalizer", "formula")}
        shown = [f"{k}={v!r}" for k, v in settings.items() if isinstance(v, str | float) and v]
        shown += [f"strata={self._strata!r}"] if self._strata else []
        return f"{type(self.model).__name__}({', '.join(shown)})"

    @property
    def coefficients(self) -> int | None:
        weights = getattr(self.model, "params_", None)  # Aalen's change with the time
        return None if weights is None else len(weights)

    def _frame(self, X: Any) -> pd.DataFrame:
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=self.columns)
        return self.picked(frame).reset_index(drop=True)

    def _within_splines(self, frame: pd.DataFrame) -> pd.DataFrame:
        for spec in self.model.regressors.mappings.values():
            for term, state in getattr(spec, "transform_state", {}).items():
                for name in splined_in(term, self.columns):
                    ends = state.get("lower_bound"), state.get("upper_bound")
                    frame = frame.assign(**{name: frame[name].clip(*ends)})
        return frame

    def cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        found = np.zeros(len(times))
        for rows, part in in_batches(self._within_splines(self._frame(X))):
            at, place = np.unique(times[part], return_inverse=True)
            # With strata, the library returns its rows in another order.
            hazards = self._hazards_at(at, rows)[rows.index]
            found[part] = hazards.to_numpy()[place, np.arange(len(rows))]
        return found

    def _hazards_at(self, times: Floats, rows: pd.DataFrame) -> pd.DataFrame:
        """Aalen's model takes no times, and gives a step at each of its members' events."""
        predict = self.model.predict_cumulative_hazard
        if "times" in signature(predict).parameters:
            return predict(rows, times=times)
        return predict(rows).reindex(times, method="ffill", fill_value=0.0)

    def statistics(self, X: Any, y: Any, trained: Any) -> list[Statistics]:
        """Given the baseline, a Cox model's score is a sum of martingale residuals times terms."""
        cox = self.model
        if type(cox).__name__ != "CoxPHFitter":
            return []
        terms = cox.regressors.transform_df(self._within_splines(self._frame(X)))["beta_"]
        terms = terms.drop(columns="Intercept", errors="ignore")
        weights, spreads = cox.params_, cox._norm_std
        if isinstance(weights.index, pd.MultiIndex):  # the baseline has weights too
            weights, spreads = weights["beta_"], spreads["beta_"]
        weights, spreads = (each[terms.columns].to_numpy() for each in (weights, spreads))
        slopes = self.cumulative_hazards(X, y["time"].to_numpy()) - y["event"].to_numpy()
        strength = len(trained) * np.asarray(cox.penalizer)  # on the standardised terms
        penalties = strength * (1 - cox.l1_ratio) * spreads**2, strength * cox.l1_ratio * spreads
        sums = of_gradients(slopes, dense(terms), weights, *penalties)
        fields = "params_", "standard_errors_", "confidence_intervals_"
        others = "variance_matrix_", "_hessian_", "_norm_mean", "_norm_std", "log_likelihood_"
        return [Statistics(sums=sums, owner="_model", fields=fields, other_sums=others)]

    def concordance(self, X: Any, y: pd.DataFrame) -> float:
        from lifelines.utils import concordance_index

        risks = self.cumulative_hazards(X, np.full(len(y), y["time"].median()))
        return float(concordance_index(y["time"], -risks, y["event"]))

    @property
    def forgotten(self) -> str | None:
        if type(self.model).__name__ != "CoxPHFitter":
            return "how it was fitted"
        if self.model.weights_col or self.model.entry_col:
            return "the weights or times of entry of other people"
        return None

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        cox, names = self.model, {"time": self.model.duration_col, "event": "(event)"}
        outcomes = {str(names[key]): y[key].to_numpy() for key in names}
        settings = {name: vars(cox)[name] for name in _COX_SETTINGS}
        if settings["knots"] is not None:  # the library takes one or the other
            settings["n_baseline_knots"] = None
        formula = getattr(cox, "formula", None)
        return type(cox)(**settings).fit(
            self._frame(X).assign(**outcomes),
            *outcomes,
            strata=self._strata or None,
            formula=formula,
        )

    def restraints(self, rows: int) -> list[dict[str, Any]]:
        """Its usual baseline has a step at each member's event, so these get a smooth one."""
        smooth = {"baseline_estimation_method": "spline", "n_baseline_knots": 3, "knots": None}
        now = float(np.max(self.model.penalizer))
        stronger = [each for each in (0.1, 1.0) if each > now]
        return [smooth | {"breakpoints": None, "penalizer": each} for each in (now, *stronger)]

    def restrained(self, settings: Mapping[str, Any]) -> Adapter:
        changed = copy.deepcopy(self.model)
        vars(changed).update(settings)
        return Lifelines(changed)


ADAPTERS = [Lifelines]
