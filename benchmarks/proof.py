"""What a proof costs: `python benchmarks/proof.py FOLDER [PART...]`.

FOLDER holds uci-heart, uci-adult, uci-wine and stroke-trial. No setting of the proof was chosen on
these. The parts are peers (which needs `pip install interpret-core`), curve, few, adult and cost.
"""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
import stroke
import versions
from scipy.optimize import brentq
from scipy.special import logit
from scipy.stats import norm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from watch import watch

import heteromia
from heteromia.privacy import training

FOLDER, SAMPLES, TESTED = Path(sys.argv[1]), 10, 10_000
ADULT = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country income"
)


def heart():
    names = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
    files = sorted((FOLDER / "uci-heart").glob("*.data"))
    rows = pd.concat(pd.read_csv(each, names=names.split(), na_values="?") for each in files)
    rows["chol"] = rows["chol"].mask(rows["chol"] == 0)
    for name in ("cp", "restecg", "slope", "thal"):
        rows[name] = rows[name].map("type {:g}".format, na_action="ignore")
    return rows.drop(columns="num"), 1 * (rows["num"] > 0)


def adult(*files):
    options = {"names": ADULT.split(), "skipinitialspace": True, "na_values": "?", "comment": "|"}
    files = files or ("adult.data", "adult.test")
    rows = pd.concat(pd.read_csv(FOLDER / "uci-adult" / each, **options) for each in files)
    return rows.drop(columns="income"), 1 * rows["income"].str.startswith(">")


def stroke_trial():
    rows = stroke.table()
    return rows.drop(columns=["HOSPNUM", "COUNTRY", "FDEAD"]), 1 * (rows["FDEAD"] == "Y")


def wine():
    rows = pd.read_csv(FOLDER / "uci-wine/winequality-white.csv", sep=";")
    return rows.drop(columns="alcohol"), rows["alcohol"]


def marriage():
    X, y = adult()
    status = X["marital_status"].str.extract("(Never|Married)")[0].fillna("Formerly")
    return X.drop(columns=["marital_status", "relationship"]).assign(rich=y), status


def split(X, y, members, sample):
    order = np.random.default_rng(sample).permutation(len(X))
    inside, outside = order[:members], order[members : members + TESTED]
    return X.iloc[inside], y.iloc[inside], X.iloc[outside], y.iloc[outside]


def plain(X, y):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    last = LinearRegression() if y.dtype.kind == "f" else LogisticRegression(max_iter=1000)
    return make_pipeline(columns, last).fit(X, y)


def proved(X, y, limit=0.65):
    """In a home of its own, so that it draws anew and leaves the user's register alone."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["HETEROMIA_HOME"] = home
        return heteromia.release(None, X, y, limit=limit, proof=True)


def utility(model, X, y):
    if model is None or len(getattr(model, "classes_", y.unique())) != y.nunique():
        return np.nan
    if y.dtype.kind == "f":
        return r2_score(y, model.predict(X))
    chances = model.predict_proba(X)
    return roc_auc_score(y, chances[:, 1] if y.nunique() == 2 else chances, multi_class="ovr")


def slope(model, X, y):
    scores = logit(model.predict_proba(X)[:, 1:].clip(1e-9, 1 - 1e-9))
    return LogisticRegression(C=np.inf).fit(scores, y).coef_[0, 0]


def dp_ebm(proof, whole, X, y, X_test, y_test):
    """It is told each column's type and range, and gets its gaps filled, for nothing."""
    from interpret.privacy import DPExplainableBoostingClassifier

    numbers = whole.select_dtypes("number")
    fills = dict.fromkeys(whole, "gap") | numbers.median().to_dict()
    model = DPExplainableBoostingClassifier(
        feature_types=["continuous" if name in numbers else "nominal" for name in whole],
        privacy_bounds={name: (each.min(), each.max()) for name, each in numbers.items()},
        epsilon=proof.epsilon,
        delta=proof.delta,
        n_jobs=1,
    )
    X, X_test = (rows.fillna(fills).astype(object) for rows in (X, X_test))
    return utility(model.fit(X, y), X_test, y_test)


def peers():
    one_hot = stroke.patients()
    for name, (X, y), members in (
        ("Heart", heart(), 460),
        ("Stroke trial", stroke_trial(), 2000),
        ("Stroke trial, one-hot", one_hot, 2000),
        ("Adult", adult(), 2000),
    ):
        rows = []
        for sample in range(SAMPLES):
            tables = split(X, y, members, sample)
            found, tested = proved(*tables[:2]), tables[2:]
            rows.append(
                {
                    "logistic": utility(plain(*tables[:2]), *tested),
                    "proved": utility(found.model, *tested),
                    "DP-EBM": dp_ebm(found.proof, X, *tables),
                    "slope": slope(found.model, *tested),
                }
            )
        figures = pd.DataFrame(rows).agg(["mean", "min", "max"]).round(3)
        print(f"{name}, {members} members\n{figures}", flush=True)


def line(X, y, members, limits):
    """The plain model's mean utility, and the proved one's at each limit, with its refusals."""
    splits = [split(X, y, members, sample) for sample in range(SAMPLES)]
    cells = [f"{np.mean([utility(plain(*each[:2]), *each[2:]) for each in splits]):.3f}"]
    for limit in limits:
        found = pd.Series([utility(proved(*s[:2], limit).model, *s[2:]) for s in splits])
        cells.append(f"{found.mean():.3f}" + f" ({found.count()})" * found.hasnans)
    return f"{members:,} | {' | '.join(cells)}"


def curve():
    print("| table | members | plain | 0.7 | 0.65 | 0.6 | 0.55 |")
    for table, sizes in (
        (heart, (200, 460)),
        (stroke_trial, (500, 2000, 10_000)),
        (adult, (500, 2000, 10_000)),
        (wine, (500, 2000)),
        (marriage, (500, 2000, 10_000)),
    ):
        for members in sizes:
            figures = line(*table(), members, (0.7, 0.65, 0.6, 0.55))
            print(f"| {table.__name__} | {figures} |", flush=True)


def few():
    """What comes of it under the fewest people, if it is not refused."""
    least, training.LEAST_STRENGTH = training.LEAST_STRENGTH, 0
    for table in (heart, stroke_trial, adult):
        X, y = table()
        needed = least * np.sqrt(X.shape[1] + 1) / 0.545
        for times in (0.5, 1, 2):
            print(table.__name__, times, line(X, y, int(times * needed), [0.65]), flush=True)
    training.LEAST_STRENGTH = least


def limit_at(epsilon, delta):
    def excess(mu):
        second = np.exp(epsilon) * norm.cdf(-mu / 2 - epsilon / mu)
        return norm.cdf(mu / 2 - epsilon / mu) - second - delta

    return norm.cdf(brentq(excess, 0.01, 10) / np.sqrt(2))


def all_of_adult():
    """Its 30,162 whole training rows, and its test file. Naming takes 1e-8 of the δ."""
    (X, y), (X_test, y_test) = adult("adult.data"), adult("adult.test")
    whole, tested = X.notna().all(axis=1), X_test.notna().all(axis=1)
    X, y, X_test, y_test = X[whole], y[whole], X_test[tested], y_test[tested]
    print(f"{len(X):,} rows; logistic {utility(plain(X, y), X_test, y_test):.3f}")
    for delta in (1e-5, 5e-8):
        limit = limit_at(0.5, delta - 1e-8)
        found = [utility(proved(X, y, limit).model, X_test, y_test) for _ in range(SAMPLES)]
        spread = f"{np.mean(found):.3f} ({min(found):.3f} to {max(found):.3f})"
        print(f"ε = 0.5, δ = {delta:g}, a limit of {limit:.4f}: {spread}", flush=True)


def cost():
    X, y = stroke.patients()
    with tempfile.TemporaryDirectory() as scratch:
        old, new = versions.both(Path(scratch), "67d2cad")
        os.chdir(scratch)
        X[:2000].assign(died=y).to_csv("members.csv", index=False)
        X[2000:4000].assign(died=y).to_csv("others.csv", index=False)
        skops.io.dump(RandomForestClassifier(random_state=0).fit(X[:2000], y[:2000]), "m.skops")
        common = "release", "--members", "members.csv", "--label", "died", "--limit", "0.65"
        forest = *common, "--model", "m.skops", "--non-members", "others.csv"
        seconds = new.seconds(new.command(*common, "--proof", "--out", "proved"))
        searched = new.seconds(new.command(*forest, "--out", "new"))
        before = old.seconds(old.command(*forest, "--out", "old"))
        print(f"--proof {seconds:.1f} s; the forest {searched:.0f} s, and {before:.0f} s before")
        raw, died = stroke_trial()
        many = raw.assign(died=died).sample(200_000, replace=True, random_state=0)
        many.to_csv("members.csv", index=False)
        os.environ.update(new.environment)
        print("200,000 rows:", watch(new.command(*common, "--proof", "--out", "many")))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"peers": peers, "curve": curve, "few": few, "adult": all_of_adult, "cost": cost}
    for part in sys.argv[2:] or parts:
        parts[part]()
