"""statsmodels' results, saved without their data."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

from contract import Case

HOLDS_ROWS = {"holds-people": "A formula's results keep their frame."}


def without_data(results):
    results.save("m.pickle", remove_data=True)
    return "m.pickle"


def of_matrix(name, kind, label, fitting=None, settings=None, added=None, **further):
    """`added` is an offset or an exposure that is the same for everyone."""

    def for_each_row(X):
        return {name: np.full(len(X), value) for name, value in (added or {}).items()}

    def train(X, y, seed):
        return kind(y, sm.add_constant(X), **settings or {}, **for_each_row(X)).fit(**fitting or {})

    def answers(results, X):
        return results.predict(sm.add_constant(X), **for_each_row(X))

    further = {"tolerance": 1e-4, "members": 2_000 if label == "visits" else 600} | further
    return Case(name, train, label, without_data, answers, **further)


def of_formula(name, kind, terms, label, **further):
    def train(X, y, seed):
        return kind(f"y ~ {terms}", X.assign(y=y)).fit()

    return Case(name, train, label, answers=lambda results, X: results.predict(X), **further)


CASES = [
    of_matrix("OLS", sm.OLS, "cost"),
    of_matrix("Logit", sm.Logit, "ill", {"cov_type": "HC1"}, added={"offset": 0.5}),
    of_matrix("binomial GLM", sm.GLM, "ill", settings={"family": sm.families.Binomial()}),
    of_matrix(
        "MNLogit",
        sm.MNLogit,
        "grade",
        blockers={"holds-people": "It keeps `wendog`, each member's class."},
    ),
    of_matrix("Poisson", sm.Poisson, "visits", added={"exposure": 3.0}),
    *(
        of_matrix(
            f"negative binomial, {kind}",
            sm.NegativeBinomial,
            "visits",
            settings={"loglike_method": kind},
        )
        for kind in ("nb1", "geometric")
    ),
    of_formula("formula", smf.ols, "age * dose", "cost", blockers=HOLDS_ROWS),
]
