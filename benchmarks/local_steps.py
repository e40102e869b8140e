"""What `audit_updates` finds as a client trains for longer: python benchmarks/local_steps.py

One round of a logistic regression on 200 columns, with 800 members and 800 non-members.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import heteromia

COLUMNS, SIDE, SEEDS, RATE = 200, 800, 5, 0.5


def gradients(weights, X, y):
    errors = (expit(X @ weights[0] + weights[1]) - y)[:, None]
    return [errors * X, errors]


def audited(steps, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2 * SIDE, COLUMNS))
    y = (rng.random(2 * SIDE) < expit(X[:, :3].sum(axis=1))).astype(int)
    sent = returned = [np.zeros(COLUMNS), np.zeros(1)]
    for _ in range(steps):
        pairs = zip(returned, gradients(returned, X[:SIDE], y[:SIDE]), strict=True)
        returned = [weights - RATE * each.mean(axis=0) for weights, each in pairs]
    sides = X[:SIDE], y[:SIDE], X[SIDE:], y[SIDE:]
    with warnings.catch_warnings(action="ignore"):
        audit = heteromia.audit_updates([(sent, returned)], gradients, *sides, limit=0.65)
    aucs = dict(zip(audit.table["attack"], audit.table["auc"], strict=True))
    return {"steps": steps, **aucs, "passes": audit.verdict.decision == "pass"}


if __name__ == "__main__":
    found = [audited(steps, seed) for steps in (1, 10, 30, 100, 300) for seed in range(SEEDS)]
    print(pd.DataFrame(found).groupby("steps").mean().round(2))
