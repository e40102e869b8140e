"""Audits whose non-members have drifted: python benchmarks/drift.py

Each has 800 members, 800 non-members, 16 references and three attacks, and is repeated on new data.
The truth is the same model's audit against non-members that have not drifted.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import heteromia
from heteromia.runtime.pool import LocalPool

MODELS = {
    "logistic": lambda: LogisticRegression(),
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": lambda: RandomForestClassifier(20, min_samples_leaf=10, random_state=0),
}


def patients(size, rng):
    """Features, outcomes, and the outcomes that they would have without any noise."""
    X = rng.normal(size=(size, 20))
    signal = X[:, 0] + X[:, 1] - X[:, 2] + 0.5 * X[:, 3] * X[:, 4]
    return X, (signal + rng.logistic(size=size) > 0).astype(int), (signal > 0).astype(int)


def audited(model, drift, seed, size=800, **settings):
    """`drift` is none, flipped (30% of the labels), easier (no noise) or absent."""
    rng = np.random.default_rng(seed)
    (X, y, _), (others, labels, plain) = patients(size, rng), patients(size, rng)
    flipped = labels ^ (rng.random(size) < 0.3)
    labels = {"none": labels, "flipped": flipped, "easier": plain, "absent": None}[drift]
    sides = X, y, None if labels is None else others, labels
    settings = {"reference_models": 16, "seed": seed, "workers": 1, "sharing": "answers"} | settings
    with warnings.catch_warnings(action="ignore"):
        return heteromia.audit(MODELS[model]().fit(X, y), *sides, **settings)


def figures(model, drift, seed):
    found = audited(model, drift, seed, attacks=["loss", "lira", "rmia"])
    return {"model": model, "drift": drift, "seed": seed, "verdict": found.verdict.auc} | {
        "plain": found.measured.verdict.auc if found.measured else np.nan,
        "rehearsed": found.verdict.basis == "rehearsal",
        "unlike": found.is_weak,
    }


if __name__ == "__main__":
    repeats = {"none": 100, "flipped": 20, "easier": 20, "absent": 20}
    cases = [(m, drift, s) for m in MODELS for drift, n in repeats.items() for s in range(n)]
    with LocalPool() as pool:
        found = pd.DataFrame(pool.map(figures, cases))
    truth = found.query("drift == 'none'").set_index(["model", "seed"])["plain"].rename("truth")
    found = found.join(truth, on=["model", "seed"])
    found["error"] = (found["verdict"] - found["truth"]).abs()
    by_case = found.drop(columns="seed").groupby(["model", "drift"], sort=False)
    print(by_case.mean().assign(worst_error=by_case["error"].max()).round(3).to_string())
