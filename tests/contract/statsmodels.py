"""statsmodels' results, saved without their data."""

import statsmodels.api as sm
import statsmodels.formula.api as smf

from contract import Case

HOLDS_ROWS = {"holds-people": "A formula's results keep their frame."}


def without_data(results):
    results.save("m.pickle", remove_data=True)
    return "m.pickle"


def of_matrix(name, kind, label, fitting=None, settings=None, **further):
    def train(X, y, seed):
        return kind(y, sm.add_constant(X), **settings or {}).fit(**fitting or {})

    def answers(results, X):
        return results.predict(sm.add_constant(X))

    return Case(name, train, label, without_data, answers, **{"tolerance": 1e-4} | further)


def of_formula(name, kind, terms, label, **further):
    def train(X, y, seed):
        return kind(f"y ~ {terms}", X.assign(y=y)).fit()

    return Case(name, train, label, answers=lambda results, X: results.predict(X), **further)


CASES = [
    of_matrix("OLS", sm.OLS, "cost"),
    of_matrix("Logit", sm.Logit, "ill"),
    of_matrix(
        "MNLogit",
        sm.MNLogit,
        "grade",
        blockers={"holds-people": "It keeps `wendog`, each member's class."},
    ),
    of_matrix("Poisson", sm.Poisson, "visits", members=1_500),
    of_matrix("negative binomial", sm.NegativeBinomial, "visits", members=1_500),
    of_formula("formula", smf.ols, "age * dose", "cost", blockers=HOLDS_ROWS),
]
