"""A model of each family, leaky or smooth, with its file and its library's own answers."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import skops.io


def cohort(rows, seed=0, noise=0):
    """`noise` is how many more columns it has, which say nothing and can be memorised."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(0, 1, rows), "dose": rng.gamma(4, 0.5, rows) - 2}).round(3)
    X = X.join(pd.DataFrame(rng.normal(size=(rows, noise)).round(3)).add_prefix("lab"))
    risk = X["age"] - 0.5 * X["dose"]
    time, end = rng.exponential(np.exp(-0.7 * risk)), rng.exponential(1.3, rows)
    outcomes = {
        "ill": (risk + rng.logistic(size=rows) > 0) * 1,
        "cost": (10 + risk + rng.normal(size=rows)).round(3),
        "days": np.ceil(100 * np.minimum(time, end)),
        "died": (time <= end) * 1,
    }
    return X, pd.DataFrame(outcomes)


@dataclass
class Fitted:
    model: Any
    file: str
    answers: Any
    """From rows to the library's own probability of the second class, number, or hazard at 30."""
    label: str = "ill"
    train: str = ""
    """The source of a recipe, for a file that forgets its own."""


def _pickled(model, name="m.pkl"):
    Path(name).write_bytes(pickle.dumps(model))
    return name


def _second(model):
    return lambda X: model.predict_proba(X)[:, 1]


def scikit_learn(X, y, leaky):
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(5, min_samples_leaf=1 if leaky else 100).fit(X, y["ill"])
    skops.io.dump(model, "m.skops")
    return Fitted(model, "m.skops", _second(model))


def decision_function(X, y, leaky):
    from scipy.special import expit
    from sklearn.svm import SVC

    model = (SVC(C=100, gamma=1) if leaky else SVC(kernel="linear")).fit(X, y["ill"])
    return Fitted(model, _pickled(model), lambda X: expit(model.decision_function(X)))


def imbalanced_learn(X, y, leaky):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression
    from sklearn.tree import DecisionTreeClassifier

    last = DecisionTreeClassifier() if leaky else LogisticRegression()
    skops.io.dump(model := make_pipeline(SMOTE(), last).fit(X, y["ill"]), "m.skops")
    return Fitted(model, "m.skops", _second(model))


def _xgboost(X, y, leaky):
    from xgboost import XGBClassifier

    settings = {"max_depth": 8, "min_child_weight": 0} if leaky else {"max_depth": 1}
    source = f"""
from xgboost import XGBClassifier

def train(X, y, seed):
    return XGBClassifier(n_estimators=10, n_jobs=1, **{settings}).fit(X, y)
"""
    return XGBClassifier(n_estimators=10, **settings).fit(X, y["ill"]), source


def xgboost_json(X, y, leaky, name="m.json"):
    model, source = _xgboost(X, y, leaky)
    model.save_model(name)
    return Fitted(model, name, _second(model), train=source)


def xgboost_ubj(X, y, leaky):
    return xgboost_json(X, y, leaky, "m.ubj")


def xgboost_booster(X, y, leaky):
    model = _xgboost(X, y, leaky)[0]
    return Fitted(model.get_booster(), _pickled(model.get_booster()), _second(model))


def _lightgbm(leaky):
    return {"verbose": -1, "n_estimators": 10} | (
        {"min_child_samples": 2, "num_leaves": 100, "learning_rate": 0.3}
        if leaky
        else {"num_leaves": 2}
    )


def lightgbm_text(X, y, leaky):
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(**_lightgbm(leaky)).fit(X, y["ill"])
    model.booster_.save_model("m.txt")
    return Fitted(model, "m.txt", _second(model))


def lightgbm_regressor(X, y, leaky):
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(**_lightgbm(leaky)).fit(X, y["cost"])
    return Fitted(model.booster_, _pickled(model.booster_), model.predict, "cost")


def catboost_cbm(X, y, leaky):
    from catboost import CatBoostClassifier

    settings = {"depth": 8, "learning_rate": 1, "l2_leaf_reg": 0.1} if leaky else {"depth": 1}
    quiet = {"verbose": 0, "allow_writing_files": False, "border_count": 16}
    model = CatBoostClassifier(iterations=10, **settings, **quiet).fit(X, y["ill"])
    model.save_model("m.cbm")
    return Fitted(model, "m.cbm", _second(model))


def statsmodels_formula(X, y, leaky):
    import statsmodels.formula.api as smf

    terms = (
        " + ".join(f"{name} + np.abs({name}) + I({name} ** 3)" for name in X) if leaky else "age"
    )
    model = smf.ols(f"cost ~ {terms} + dose", X.join(y)).fit()
    model.save("m.pickle")
    return Fitted(model, "m.pickle", model.predict, "cost")


def statsmodels_matrix(X, y, leaky):
    import statsmodels.api as sm

    model = sm.GLM(y["ill"], sm.add_constant(X), family=sm.families.Binomial()).fit()
    return Fitted(model, _pickled(model), lambda X: model.predict(sm.add_constant(X)))


def lifelines_cox(X, y, leaky):
    from lifelines import CoxPHFitter

    model = CoxPHFitter(penalizer=0.001).fit(X.join(y[["days", "died"]]), "days", "died")
    joblib.dump(model, "m.joblib")
    return Fitted(
        model, "m.joblib", lambda X: model.predict_cumulative_hazard(X, [30]).iloc[0], "days"
    )


def scikit_survival(X, y, leaky):
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    model = RandomSurvivalForest(5, min_samples_split=2, min_samples_leaf=1 if leaky else 150)
    model.fit(X, Surv.from_arrays(y["died"], y["days"]))

    def answers(X):
        return [step(30) for step in model.predict_cumulative_hazard_function(X)]

    return Fitted(model, _pickled(model), answers, "days")


def onnx(X, y, leaky):
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline

    leaves, X = 1 if leaky else 100, X.astype("float32")
    columns = make_column_transformer(("passthrough", [*X]))
    model = make_pipeline(columns, RandomForestClassifier(5, min_samples_leaf=leaves)).fit(
        X, y["ill"]
    )
    Path("m.onnx").write_bytes((graph := to_onnx(model, X[:1])).SerializeToString())
    source = f"""
from sklearn.ensemble import RandomForestClassifier

def train(X, y, seed):
    return RandomForestClassifier(5, min_samples_leaf={leaves}, random_state=seed).fit(X, y)
"""
    return Fitted(graph, "m.onnx", _second(model), train=source)


FAMILIES = [
    *(scikit_learn, decision_function, imbalanced_learn, xgboost_json, xgboost_ubj),
    *(xgboost_booster, lightgbm_text, lightgbm_regressor, catboost_cbm, statsmodels_formula),
    *(statsmodels_matrix, lifelines_cox, scikit_survival, onnx),
]


def audit_words(fitted, X, y, members):
    """Writes the two tables, with their columns reversed, and gives the command."""
    table = X.join(y).iloc[:, ::-1]
    table[:members].to_csv("in.csv", index=False)
    table[members:].to_csv("out.csv", index=False)
    words = ["audit", "--model", fitted.file, "--members", "in.csv", "--non-members", "out.csv"]
    words += ["--label", fitted.label, "--workers", 1]
    if fitted.label == "days":
        words += ["--event", "died"]
    if fitted.train:
        Path("recipe.py").write_text(fitted.train)
        words += ["--train", "recipe.py:train"]
    return words
