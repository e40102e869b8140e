"""How often an audit says that its references are unlike the target: benchmarks/resemblance.py

On Students and Heart, 10 seeds each, with 50% and 80% of the rows as members, and 16 references.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import heteromia
from heteromia.datasets.card import load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.runtime.pool import LocalPool


def reloaded(model):
    fresh = XGBClassifier()
    fresh.load_model(model.get_booster().save_raw("json"))
    return fresh


def forgetting(setting):
    return lambda model: model.set_params(**setting)


ALIKE = {
    "logistic": LogisticRegression(),
    "tree": DecisionTreeClassifier(max_depth=4),
    "neighbours": KNeighborsClassifier(),
    "forest": RandomForestClassifier(30),
    "forest regressor": RandomForestRegressor(15, min_samples_leaf=5),
    "network": MLPClassifier((64, 32)),
    "XGBoost, depth 1": XGBClassifier(max_depth=1),
    "XGBoost, depth 3": XGBClassifier(max_depth=3),
    "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1),
}
CASES = {name: (model, lambda same: same) for name, model in ALIKE.items()} | {
    "unlike: XGBoost, depth 1, from JSON": (XGBClassifier(max_depth=1), reloaded),
    "unlike: XGBoost, depth 3, from JSON": (XGBClassifier(max_depth=3), reloaded),
    "unlike: frozen forest": (RandomForestClassifier(30), FrozenEstimator),
    "unlike: leaves of 1 for 5": (
        RandomForestClassifier(30, min_samples_leaf=5),
        forgetting({"min_samples_leaf": 1}),
    ),
    "unlike: leaves of 5 for 1": (RandomForestClassifier(30), forgetting({"min_samples_leaf": 5})),
}


def is_warned(case, X, y, share, seed):
    model, handed_over = CASES[case]
    inside, outside = np.split(
        np.random.default_rng(seed).permutation(len(y)), [int(share * len(y))]
    )
    with warnings.catch_warnings(action="ignore"):
        fitted = handed_over(clone(model).fit(X[inside], y[inside]))
        sides = X[inside], y[inside], X[outside], y[outside]
        found = heteromia.audit(
            fitted,
            *sides,
            reference_models=16,
            seed=seed,
            attacks="lira",
            workers=1,
            sharing="answers",
        )
    return any("do not resemble" in warning for warning in found.warnings)


if __name__ == "__main__":
    counts = {}
    with LocalPool() as pool:
        for name, share in product(("students", "heart"), (0.5, 0.8)):
            dataset = to_dataset(read_table(load_card(name)))
            table = dataset.encode("standardised", dtype=float), dataset.labels
            counts[name, share] = {
                case: sum(pool.map(is_warned, [(case, *table, share, seed) for seed in range(10)]))
                for case in CASES
            }
    print("Warnings in 10 audits", pd.DataFrame(counts), sep="\n")
