"""The models of lifelines and scikit-survival."""

from lifelines import AalenAdditiveFitter, CoxPHFitter
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from contract import HORIZON, Case
from contract.scikit_learn import trainer

HOLDS_TIMES = {"holds-people": "lifelines keeps each member's time and event."}


def of_lifelines(name, make, fitting=None, **further):
    def train(X, y, seed):
        return make().fit(X.join(y), "time", "event", **fitting or {})

    def answers(model, X):
        return model.predict_cumulative_hazard(X, times=[HORIZON])[X.index].iloc[0]

    return Case(name, train, "days", **{"answers": answers, "blockers": HOLDS_TIMES} | further)


def by_steps(model, X):
    return model.predict_cumulative_hazard(X).loc[:HORIZON].iloc[-1]


def of_scikit_survival(name, estimator, **further):
    def train(X, y, seed):
        return trainer(estimator)(X, Surv.from_arrays(y["event"], y["time"]), seed)

    def answers(model, X):
        return [step(HORIZON) for step in model.predict_cumulative_hazard_function(X)]

    return Case(name, train, "days", answers=answers, **further)


CASES = [
    of_lifelines("lifelines' Cox", lambda: CoxPHFitter(penalizer=0.05), members=200),
    of_lifelines(
        "Aalen", AalenAdditiveFitter, answers=by_steps, forgets_its_recipe=True, members=200
    ),
    of_scikit_survival("Cox", CoxPHSurvivalAnalysis(alpha=5, ties="efron")),
]
