"""The account of a file, from both sides: python benchmarks/accounts.py FOLDER [PART]...

FOLDER holds stroke-trial/ist.csv. The parts are strength (what statistics give away), honest (how
often harmless models pass), and cost (CPU time and memory beside release 67d2cad).
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import statsmodels.api as sm
import stroke
from lightgbm import LGBMClassifier
from long_audits import save
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from versions import both
from watch import watch

import heteromia
from heteromia.runtime.pool import LocalPool

SCALED = make_pipeline(StandardScaler(), LogisticRegression())
SAMPLES = 10


def patients(seed):
    """With one level of each category left out, which leaves about 35 columns."""
    X, y = stroke.patients(seed)
    firsts = X.columns.to_series().groupby(X.columns.str.partition("_").get_level_values(0)).first()
    return X.drop(columns=[name for name in firsts if "_" in name]), y


class Logit:
    """statsmodels', without its data. It needs columns that do not depend on each other."""

    def fit(self, X, y):
        design, kept = sm.add_constant(X), []
        for name in design:
            kept += [name] * int(np.linalg.matrix_rank(design[[*kept, name]]) > len(kept))
        results = sm.Logit(y, design[kept]).fit(disp=0)
        _ = results.model.exog_names
        results.remove_data()
        return results


def strength():
    recipes = {
        "Logistic": LogisticRegression(max_iter=5_000),
        "Scaler and logistic": SCALED,
        "Gaussian naive Bayes": GaussianNB(),
        "Scaler, PCA(10), logistic": make_pipeline(StandardScaler(), PCA(10), LogisticRegression()),
        "LDA, lsqr": LinearDiscriminantAnalysis("lsqr"),
        "statsmodels' Logit": Logit(),
    }
    rows = []
    for seed in range(5):
        X, y = patients(seed)
        sides = X[:1_000], y[:1_000], X[1_000:2_000], y[1_000:2_000]
        how = {"reference_models": 0, "attacks": ["loss", "file", "file-alone"]}
        for name, recipe in recipes.items():
            own, other = (
                heteromia.audit(clone(recipe, safe=False).fit(*trained), *sides, **how)
                for trained in (sides[:2], (X[-1_000:], y[-1_000:]))
            )
            figures = own.table.set_index("attack")["auc"].to_dict()
            figures["rare class"] = own.groups["auc"].iloc[-1]
            figures["another's file"] = other.table["auc"][1]
            rows.append({"model": name} | figures)
    found = pd.DataFrame(rows)
    print(found.groupby("model", sort=False).mean().round(2).to_string())


def decided(name, seed):
    X, y = patients(seed)
    X, model = {
        "Scaler and logistic": (X, SCALED),
        "Naive Bayes, ten columns": (X.iloc[:, :10], GaussianNB()),
        "Tree of depth 3": (X, DecisionTreeClassifier(max_depth=3)),
    }[name]
    sides = X[:2_000], y[:2_000], X[2_000:4_000], y[2_000:4_000]
    with warnings.catch_warnings(action="ignore"):
        found = heteromia.audit(clone(model).fit(*sides[:2]), *sides, limit=0.65, workers=1)
    codes = sorted(blocker.code for blocker in found.blockers)
    is_only_values = codes == ["rare-values"] and np.isnan(found.decision.growth)
    return name, "only rare-values" if is_only_values else " ".join(
        [found.verdict.decision, *codes]
    )


def honest():
    names = "Scaler and logistic", "Naive Bayes, ten columns", "Tree of depth 3"
    with LocalPool() as pool:
        cases = [(name, seed) for name in names for seed in range(SAMPLES)]
        print(pd.DataFrame(pool.map(decided, cases)).value_counts(sort=False).to_string())


def cost():
    """Each is a whole audit with 64 references and every attack, from the command line."""
    X, y = (each[:4_000] for each in patients(0))
    rng = np.random.default_rng(0)
    large = pd.DataFrame(rng.normal(size=(400_000, 20))).add_prefix("x")
    large = large, (large["x0"] + rng.normal(size=len(large)) > 0).astype(int)
    cases = {
        "Scaler and logistic": (SCALED, X, y),
        "Min-max scaler and logistic": (make_pipeline(MinMaxScaler(), LogisticRegression()), X, y),
        "LDA, lsqr": (LinearDiscriminantAnalysis("lsqr"), X, y),
        "Network": (MLPClassifier(), (X - X.mean()) / (X.std() + 1e-9), y),
        "Random forest": (RandomForestClassifier(min_samples_leaf=20), X, y),
        "Gradient boosting": (GradientBoostingClassifier(), X, y),
        "LightGBM": (LGBMClassifier(verbose=-1), X, y),
        "Scaler and logistic, 200,000 members": (SCALED, *large),
        "LightGBM of 5 trees, 200,000 members": (
            LGBMClassifier(n_estimators=5, verbose=-1),
            *large,
        ),
    }
    words = "audit --model model.joblib --members members.parquet --non-members others.parquet"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Threads that wait for a busy core would count as work.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with TemporaryDirectory() as scratch:
        versions = both(Path(scratch), "67d2cad")
        os.chdir(scratch)
        for name, (model, features, labels) in cases.items():
            save(clone(model), features, labels, len(labels) // 2)
            before, now = (
                watch(
                    each.command(*words.split(), "--label", "outcome"),
                    env=each.environment,
                    **quiet,
                )
                for each in versions
            )
            ratio = now.cpu_of("driver", "workers") / before.cpu_of("driver", "workers")
            print(
                f"{name}: {ratio:.2f} times the CPU\n  before: {before}\n  now: {now}", flush=True
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or ("strength", "honest", "cost"):
        globals()[part]()
