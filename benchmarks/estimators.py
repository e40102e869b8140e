"""How each of scikit-learn's estimators ends an audit: python benchmarks/estimators.py [--files]

Every classifier, regressor and transformer that fits a small numeric table with its defaults is
audited at a limit of 0.7. A transformer is put in front of a logistic regression. There are two
tables of 800 members and 800 others: one of exact values, and one of five steps that many share.
With --files, each piece of every file that passes is printed, to be read by eye.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.errors import InputError
from heteromia.inspection.inventory import Inventory
from heteromia.models.estimators import quietly
from heteromia.runtime.pool import LocalPool

SIDE = 800
AUDIT = {"limit": 0.7, "reference_models": 8, "attacks": ["loss", "lira", "file"], "workers": 1}
SHORTENED = {"DictionaryLearning": {"max_iter": 2}, "MiniBatchDictionaryLearning": {"max_iter": 2}}
"""With their 1,000 passes, one audit takes a quarter of an hour."""


def table(kind):
    """Positive, since some estimators take nothing else."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * SIDE, 4))
    risk = X[:, 0] - 0.5 * X[:, 1] + rng.logistic(size=len(X))
    if kind == "steps":
        return (X.round().clip(-2, 2) + 3, (risk > 0) * 1, risk.round().clip(-3, 3) + 4)
    return X + 6, (risk > 0) * 1, risk + 15


def fitted(estimator, X, classes, outcomes):
    model = estimator(**SHORTENED.get(estimator.__name__, {}))
    y = outcomes if is_regressor(model) else classes
    if not (is_classifier(model) or is_regressor(model)):
        model = make_pipeline(model, LogisticRegression())
    model.fit(X[:SIDE], y[:SIDE]).predict(X)
    return model, y


def ending(name, estimator, kind):
    X, *labels = table(kind)
    with quietly():
        try:
            model, y = fitted(estimator, X, *labels)
        except Exception:
            return None
        row = {"table": kind, "estimator": name}
        try:
            found = heteromia.audit(model, X[:SIDE], y[:SIDE], X[SIDE:], y[SIDE:], **AUDIT)
        except InputError as error:
            return row | {"ends": "refused", "why": str(error)[:90]}
        except Exception as error:
            return row | {"ends": "CRASHED", "why": repr(error)[:90]}
    blocking = found.parts.query("standing in ('few-people', 'unexplained')")["where"]
    why = [*dict.fromkeys(blocker.code for blocker in found.blockers), *blocking[:2]]
    if not why:
        why = [f"worst AUC {found.groups['auc'].max():.2f}, {found.file.count} counted"]
    row |= {"ends": found.verdict.decision, "why": " ".join(why)[:90]}
    return row | {"file": pieces_of(model) if row["ends"] == "pass" else ""}


def pieces_of(model):
    pieces = Inventory.of(adapter_for(model)).pieces
    return "; ".join(
        f"{path} {piece.numbers[:2].round(3)}×{len(piece.numbers)}"
        for path, piece in pieces.items()
        if len(piece.numbers) > 1 or (piece.numbers % 0.001 > 1e-9).any()
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    every = all_estimators(["classifier", "regressor", "transformer"])
    cases = [(*each, kind) for kind in ("exact", "steps") for each in every]
    with LocalPool() as pool:
        endings = []
        for row in filter(None, pool.map(ending, cases)):
            endings.append(row)
            print("{table:6}{estimator:32}{ends:10}{why}".format(**row), flush=True)
            if "--files" in sys.argv and row["ends"] == "pass":
                print(f"      {row['file']}")
    found = pd.DataFrame(endings)
    print(pd.crosstab(found["table"], found["ends"], margins=True))
