"""Survival models on the German breast cancer trial, which scikit-survival ships.

python benchmarks/survival.py
"""

import warnings

import numpy as np
from sksurv.datasets import load_gbsg2
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis

import heteromia

REPEATS = 100
X, Y = load_gbsg2()
X = X[["age", "estrec", "pnodes", "progrec", "tsize"]]
MODELS = {
    "forest, leaves of 3": lambda: RandomSurvivalForest(10, min_samples_leaf=3, random_state=0),
    "Cox": CoxPHSurvivalAnalysis,
}


def audit(make, trained, members, others, **settings):
    model = make().fit(X.iloc[trained], Y[trained])
    sides = X.iloc[members], Y[members], X.iloc[others], Y[others]
    return heteromia.audit(model, *sides, workers=1, sharing="answers", **settings)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name, make in MODELS.items():
        members, others = np.array_split(np.random.default_rng(0).permutation(len(X)), 2)
        found = audit(make, members, members, others, limit=0.65)
        print(
            f"{name}: AUC {found.verdict.auc:.2f} ({found.verdict.attack}), "
            f"{found.verdict.decision} at 0.65, concordance {found.utility.value:.2f}"
        )
        thirds = (np.random.default_rng(seed).permutation(len(X)) for seed in range(REPEATS))
        audits = (audit(make, *np.array_split(rows, 3), reference_models=4) for rows in thirds)
        alarms = [each.measured.verdict.leaks for each in audits]
        print(f"  with strangers as its members: {sum(alarms)} false alarms in {REPEATS}")
