"""scikit-survival's models, alone or at the end of a pipeline or a search."""

from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.parts import steps_of
from heteromia.adapters.protocol import Task, in_batches, is_from
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.sums import Statistics, dense, of_gradients
from heteromia.arrays import Floats
from heteromia.errors import InputError


class ScikitSurvival(ScikitLearn):
    @classmethod
    def takes(cls, model: Any) -> bool:
        return hasattr(model, "predict") and is_from(steps_of(model)[-1], "sksurv")

    @property
    def task(self) -> Task:
        last = steps_of(self.model)[-1]
        if not hasattr(last, "predict_cumulative_hazard_function"):
            raise InputError(
                f"A {type(last).__name__} gives only a risk score, and an audit of a survival "
                "model needs its cumulative hazard."
            )
        return "survival"

    def cumulative_hazards(self, X: Any, times: Floats) -> Floats:
        def at_own_times(model: Any) -> Floats:
            model, found = getattr(model, "best_estimator_", model), np.zeros(len(times))
            for rows, part in in_batches(self.picked(X)):
                steps = model.predict_cumulative_hazard_function(rows)
                # The library refuses a time beyond its last, and gives the first step before it.
                found[part] = [
                    np.append(0, step.a * step.y + step.b)[np.searchsorted(step.x, time, "right")]
                    for step, time in zip(steps, times[part], strict=True)
                ]
            return found

        return self.asked(at_own_times)

    def own_statistics(self, X: Any, y: Any, trained: Any) -> Statistics | None:
        """Given the baseline, a Cox model's score is a sum of martingale residuals times terms."""
        if type(self.model).__name__ != "CoxPHSurvivalAnalysis":
            return None
        slopes = self.cumulative_hazards(X, y["time"].to_numpy()) - y["event"].to_numpy()
        sums = of_gradients(slopes, dense(X), self.model.coef_, self.model.alpha)
        return Statistics(sums=sums, fields=("coef_",))

    def concordance(self, X: Any, y: pd.DataFrame) -> float:
        from sksurv.metrics import concordance_index_censored

        return float(concordance_index_censored(y["event"], y["time"], self.predictions(X))[0])

    def refit(self, X: Any, y: Any, rng: np.random.Generator) -> Any:
        from sksurv.util import Surv

        return super().refit(X, Surv.from_arrays(y["event"], y["time"]), rng)


ADAPTERS = [ScikitSurvival]
