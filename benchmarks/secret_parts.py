"""The parts of secrets.py."""

import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import stroke
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import heteromia

HERE, SIDE, REPEATS = Path(__file__).parent, 600, 40
XGBOOST = XGBClassifier(n_estimators=100, max_depth=3, learning_rate=0.1, n_jobs=1)
MODELS = {"XGBoost, 100 trees of depth 3": XGBOOST, "LightGBM": LGBMClassifier(verbose=-1)}
COLUMNS = ["observer", "auc_no_model", "auc_members", "auc_non_members", "found", "found_no_model"]


def patients(seed=0):
    """Those for whom atrial fibrillation was recorded."""
    X, y = stroke.patients(seed)
    is_recorded = X["RATRIAL_Y"] + X["RATRIAL_N"] == 1
    return X[is_recorded], y[is_recorded]


def sides_of(X, y, size=SIDE):
    return X[:size], y[:size], X[size : 2 * size], y[size : 2 * size]


def strength():
    sides = sides_of(*patients())
    for name, recipe in MODELS.items():
        model = clone(recipe).fit(*sides[:2])
        found = heteromia.audit(model, *sides, secrets="RATRIAL", attacks="loss").secrets
        print(name, found.query("value == 'Y'")[COLUMNS].round(2).to_string(), sep="\n", flush=True)
        if python := os.environ.get("SACRO_PYTHON"):
            with_sacro(python, model, *sides)


def with_sacro(python, model, X_in, y_in, X_out, y_out):
    data = {}
    for side, X, y in (("train", X_in, y_in), ("test", X_out, y_out)):
        data |= {f"X_{side}": X.to_numpy(), f"X_{side}_orig": X[["RATRIAL_Y"]].to_numpy()}
        data |= {f"y_{side}": y.to_numpy(), f"y_{side}_orig": y.to_numpy()}
    places = X_in.columns.get_indexer(["RATRIAL_N", "RATRIAL_Y"]).tolist()
    with TemporaryDirectory() as folder:
        (given := Path(folder, "given.pkl")).write_bytes(pickle.dumps((model, data, places)))
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # it forks, and OpenMP would hang
        command = [python, "-P", HERE / "sacro_attribute.py", given]
        subprocess.run(command, check=True, env=one_thread)


def alarm(case, seed):
    warnings.simplefilter("ignore")
    X, y = patients(seed)
    X, secret, trained = (
        X.assign(frail=(X["AGE"] + X["RSBP"] / 4 > 115) * 1.0),
        "frail",
        slice(SIDE),
    )
    if case == "strangers":
        X, secret, trained = X.drop(columns="frail"), "RATRIAL", slice(-SIDE, None)
    model = clone(XGBOOST).fit(X[trained], y[trained])
    quick = {"attacks": "loss", "reference_models": 8, "workers": 1}
    found = heteromia.audit(model, *sides_of(X, y), secrets=secret, **quick)
    return {
        f"fails at {limit}": "secret-over-limit"
        in {b.code for b in found.concluded(limit).blockers}
        for limit in (0.5, 0.65)
    }


def alarms():
    for case in ("strangers", "follows from age and blood pressure"):
        found = pd.DataFrame(Parallel(-1)(delayed(alarm)(case, s) for s in range(REPEATS)))
        print(f"{case}, of {REPEATS}: {found.sum().to_dict()}", flush=True)


def released():
    """With its recipe as a function, only copies are tried."""

    def train(X, y, seed):
        return RandomForestClassifier(random_state=seed).fit(X, y)

    sides = sides_of(*patients(), 2_000)
    found = heteromia.release(
        train(*sides[:2], 0), *sides, limit=0.65, secrets="RATRIAL", train=train
    )
    print(found)
    for audit in filter(None, (found.original, found.audit)):
        print(audit.secrets.query("value == 'Y'")[[*COLUMNS, "gain"]].round(2).to_string())


def main():
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (strength, alarms, released)}
    for name in sys.argv[2:] or parts:
        parts[name]()
