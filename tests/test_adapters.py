"""Models as they arrive, and their faults. test_adapter_contract.py has what all must do."""

import hashlib
import json
import pickle
import sys
import zipfile
from pathlib import Path

import families
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from catboost import CatBoostClassifier
from families import Fitted, audit_words, cohort
from lightgbm import LGBMClassifier
from sklearn import (
    calibration,
    compose,
    ensemble,
    feature_selection,
    metrics,
    model_selection,
    preprocessing,
)
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from support import TINY, patients
from xgboost import XGBClassifier

import heteromia
from heteromia.adapters import registry
from heteromia.adapters.files import open_model
from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for, all_adapters
from heteromia.auditing.subjects import trial_opening
from heteromia.errors import InputError

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = cohort(400)
QUICK = {"sharing": "answers", "reference_models": 4, "workers": 1, "attacks": ["loss", "lira"]}
FLAGS = ["--sharing", "answers", "--reference-models", 4, "--attacks", "loss,lira"]


def opened(name):
    return open_model(name, Path(name).read_bytes()).adapter


def audited(model, features=X, labels=Y["ill"], **settings):
    sides = features[:200], labels[:200], features[200:], labels[200:]
    return heteromia.audit(model, *sides, **QUICK | settings)


def test_lightgbm_reads_alike_as_an_estimator_a_booster_and_a_text_file(answer):
    fitted = families.lightgbm_text(X[:200], Y[:200], leaky=True)
    of_file = answer(*audit_words(fitted, X, Y, 200), *FLAGS)
    of_estimator = audited(fitted.model)
    of_booster = audited(fitted.model.booster_, X.iloc[:, ::-1])
    assert of_estimator.verdict.auc > 0.7
    for auc in (of_file["verdict"]["auc"], of_booster.verdict.auc):
        assert auc == pytest.approx(of_estimator.verdict.auc, abs=0.02)
    assert of_file["utility"]["value"] == pytest.approx(of_estimator.utility.value)


@pytest.mark.parametrize("family", [families.onnx, families.xgboost_json])
@pytest.mark.slow
def test_a_file_that_forgot_its_recipe_cannot_pass_without_one(family, answer, cli):
    fitted = family(X[:200], Y[:200], leaky=False)
    words = audit_words(fitted, X, Y, 200)
    status, out, _ = cli(*words[:-2], "--sharing", "answers", "--limit", 1, "--json")
    found = json.loads(out)
    assert (status, [each["code"] for each in found["blockers"]]) == (1, ["weak-attacks"])
    assert "give --train" in found["warnings"][0]
    found = answer(*words, *FLAGS, "--workers", 2, "--out", "a")
    assert [each["attack"] for each in found["attacks"]] == ["loss", "lira"]
    digest = hashlib.sha256(Path("recipe.py").read_bytes()).hexdigest()
    assert f"recipe.py:train (SHA-256 {digest[:12]}" in Path("a/decision.html").read_text()


def test_a_model_and_its_onnx_export_read_alike(answer):
    from skl2onnx import to_onnx

    rows = X.to_numpy("float32")
    model = ensemble.GradientBoostingClassifier(n_estimators=20, max_depth=5).fit(
        rows[:200], Y["ill"][:200]
    )
    Path("m.onnx").write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    source = (
        "from sklearn.ensemble import GradientBoostingClassifier as Model\n"
        "def train(X, y, seed): return Model(n_estimators=20, max_depth=5).fit(X, y)"
    )
    words = audit_words(
        Fitted(model, "m.onnx", None, train=source), X.iloc[:, ::-1], Y[["ill"]], 200
    )
    found = answer(*words, *FLAGS)["verdict"]["auc"]
    assert found == pytest.approx(audited(model, rows).verdict.auc, abs=0.02)


class Nameless(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.clip(-3, 3)


def categories():
    """Postcodes, an ordered band, and a ward's number, each of which bears on the label."""
    rng = np.random.default_rng(0)
    band = pd.cut(X["age"], [-9, -0.5, 0.5, 9], labels=["young", "middle", "old"])
    post = [f"0{number}" for number in rng.integers(1_000, 1_030, 400)]
    ward = rng.integers(0, 12, 400)
    return pd.DataFrame({"band": band, "ward": ward, "post": post, "dose": X["dose"]})


TREE = DecisionTreeClassifier(min_samples_leaf=3)
LIGHTGBM = LGBMClassifier(n_estimators=5, min_child_samples=3, min_data_per_group=3, verbose=-1)
CATBOOST = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "random_seed": 1}
ORDINAL = compose.make_column_transformer(
    (preprocessing.OrdinalEncoder(), ["band", "post"]), remainder="passthrough"
)
AS_THEY_ARRIVE = {
    "a first step without names": (make_pipeline(Nameless(), TREE), X, {}),
    "an encoder": (make_pipeline(ORDINAL, TREE), categories(), {}),
    "boosting": (
        ensemble.HistGradientBoostingClassifier(max_iter=5),
        categories().astype({"post": "category"}),
        {},
    ),
    "xgboost": (
        XGBClassifier(n_estimators=5, enable_categorical=True),
        categories().astype({"post": "category"}),
        {},
    ),
    "lightgbm": (
        LIGHTGBM,
        categories().astype({"post": "category"}),
        {"categorical_feature": ["ward", "post"]},
    ),
    "catboost": (
        CatBoostClassifier(**CATBOOST),
        categories(),
        {"cat_features": ["band", "ward", "post"]},
    ),
    "catboost in a pipeline": (
        make_pipeline(
            preprocessing.FunctionTransformer(),
            CatBoostClassifier(cat_features=["band", "post"], **CATBOOST),
        ),
        categories(),
        {},
    ),
}


@pytest.mark.parametrize("name", AS_THEY_ARRIVE)
def test_a_file_reads_as_the_model_does_in_python_with_its_own_recipe(name, answer):
    recipe, features, arguments = AS_THEY_ARRIVE[name]

    def train(X, y, seed=0):
        return pickle.loads(pickle.dumps(recipe)).fit(X, y, **arguments)

    Path("m.pkl").write_bytes(pickle.dumps(model := train(features[:200], Y["ill"][:200])))
    answer(*audit_words(Fitted(model, "m.pkl", None), features, Y, 200), *FLAGS, "--out", "a")
    found, expected = pd.read_csv("a/scores.csv"), audited(model, features, train=train).records
    np.testing.assert_allclose(found["loss"], expected["loss"], rtol=1e-5)
    if name == "lightgbm":  # which draws nothing at random, so its refits are the very same
        np.testing.assert_allclose(found["lira"], expected["lira"], rtol=1e-4, atol=1e-4)
    assert not Path("catboost_info").exists()


def test_catboost_is_refitted_with_the_categories_that_fit_was_given():
    model = CatBoostClassifier(iterations=3, verbose=0, train_dir="first")
    model.fit(categories()[:200], Y["ill"][:200], cat_features=["band", "ward", "post"])
    model.save_model("m.cbm")
    refit = opened("m.cbm").refit(categories()[200:], Y["ill"][200:], np.random.default_rng(0))
    assert (refit.get_cat_feature_indices(), refit.tree_count_) == ([0, 1, 2], 3)
    assert {path.name for path in Path().glob("*")} == {"first", "m.cbm"}


def test_formulas_keep_their_categories_and_strata(answer):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf
    from lifelines import CoxPHFitter

    table = (
        categories().astype({"band": str}).join(Y).assign(state=np.where(Y["ill"], "ill", "well"))
    )
    table.loc[[0, 399], "post"] = "rare", "unseen"
    glm = smf.glm("state ~ band + post + dose", table[:200], family=sm.families.Binomial()).fit()
    found = audited(glm, table[["post", "dose", "band"]], table["state"])
    seen = table[200:].replace({"post": {"unseen": table["post"].min()}})
    own = metrics.roc_auc_score(seen["state"] == "ill", glm.predict(seen))
    assert found.utility.value == pytest.approx(own) and own > 0.55
    cox = CoxPHFitter().fit(table[:200], "days", "died", formula="dose + band", strata="ill")
    Path("m.pkl").write_bytes(pickle.dumps(cox))
    found = answer(*audit_words(Fitted(cox, "m.pkl", None, "days"), table, Y[[]], 200), *FLAGS)
    assert {group["value"] for group in found["groups"]} == {"(had the event)", "(censored)"}
    own = [
        cox.predict_cumulative_hazard(table[i : i + 1], [table["days"][i]]).iloc[0, 0]
        for i in range(9)
    ]
    times = table["days"].to_numpy()
    np.testing.assert_allclose(adapter_for(cox).cumulative_hazards(table, times)[:9], own)


def test_a_survival_records_score_is_its_deviance_and_utility_its_concordance():
    cox = families.lifelines_cox(X[:200], Y[:200], leaky=False).model
    seen = []

    def train(X, y, seed):
        seen.append([*y.columns])
        return cox

    events = {"events_members": Y["died"][:200], "events_non_members": Y["died"][200:]}
    found, table = audited(cox, X, Y["days"], **events, train=train), X.join(Y[["days", "died"]])
    deviance = cox.compute_residuals(table[:200], "deviance")["deviance"].sort_index()
    np.testing.assert_allclose(-found.records["loss"][:200], deviance**2, rtol=1e-4, atol=1e-6)
    assert found.utility.value == pytest.approx(cox.score(table[200:], "concordance_index"))
    assert seen[0] == ["time", "event"]


@pytest.mark.slow
def test_on_a_real_survival_table_a_fine_forest_fails_and_a_cox_model_does_not():
    from sksurv.datasets import load_gbsg2
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    features, y = load_gbsg2()
    features = features[["age", "pnodes", "progrec", "tsize"]]
    sides = features[::2], y[::2], features[1::2], y[1::2]
    forest = RandomSurvivalForest(20, min_samples_leaf=3, random_state=0).fit(*sides[:2])
    found = [
        heteromia.audit(
            model, *sides, reference_models=16, limit=0.65, sharing="answers"
        ).verdict.decision
        for model in (forest, CoxPHSurvivalAnalysis().fit(*sides[:2]))
    ]
    assert found[0] == "fail" != found[1]


LOGISTIC = LogisticRegression()
ORDINARY = [
    make_pipeline(
        compose.make_column_transformer(
            (
                preprocessing.SplineTransformer(),
                compose.make_column_selector(dtype_include=np.number),
            ),
            (preprocessing.OneHotEncoder(), compose.make_column_selector(dtype_include=object)),
        ),
        feature_selection.SelectKBest(k=3),
        LOGISTIC,
    ),
    ensemble.VotingClassifier([("a", TREE), ("b", LOGISTIC)], voting="soft"),
    ensemble.StackingClassifier([("a", TREE)], cv=2),
    model_selection.RandomizedSearchCV(LOGISTIC, {"C": np.logspace(-1, 1, 5)}, n_iter=2, cv=2),
    calibration.CalibratedClassifierCV(TREE, method="isotonic", cv=2),
    model_selection.TunedThresholdClassifierCV(LOGISTIC, cv=2),
    ensemble.HistGradientBoostingClassifier(max_iter=2),
    ensemble.GradientBoostingClassifier(n_estimators=2),
]


@pytest.mark.parametrize("model", ORDINARY, ids=lambda model: type(model).__name__)
def test_ordinary_skops_files_open(model):
    skops.io.dump(model := sklearn.clone(model).fit(X, Y["ill"]), "m.skops")
    np.testing.assert_array_equal(opened("m.skops").probabilities(X), model.predict_proba(X))


def test_more_models_as_people_fit_them(answer):
    import lightgbm
    import statsmodels.api as sm
    import statsmodels.formula.api as smf
    from lifelines import CoxPHFitter
    from skl2onnx import to_onnx
    from sklearn.svm import SVC

    table, rows = X.join(Y), X.to_numpy("float32")
    svm = SVC().fit(rows[:200], Y["ill"][:200])
    exported = adapter_for(to_onnx(svm, rows[:1])).probabilities(rows)
    np.testing.assert_allclose(exported, adapter_for(svm).probabilities(rows), atol=1e-4)

    logit = sm.Logit(Y["ill"][:200], X[:200].assign(intercept=1)).fit(disp=0)
    expected = logit.predict(X.assign(intercept=1))
    logit.save("m.pickle", remove_data=True)
    np.testing.assert_allclose(opened("m.pickle").probabilities(X), expected)

    assert "lira" in audited(smf.logit("ill ~ bs(age, df=4)", table[:200]).fit(disp=0)).records
    cox = CoxPHFitter(penalizer=0.01).fit(table[:200], "days", "died", formula="bs(age, df=4)")
    events = {"events_members": Y["died"][:200], "events_non_members": Y["died"][200:]}
    assert "lira" in audited(cox, X, Y["days"], **events).records
    with pytest.raises(InputError, match="unit that it was fitted on"):
        audited(cox, X, Y["days"] / 365, **events)
    with pytest.raises(InputError, match="an offset or an exposure"):
        audited(smf.poisson("died ~ age", table, exposure=table["days"]).fit(disp=0), X, Y["died"])

    stopping = {"eval_set": [(X[200:], Y["ill"][200:])], "callbacks": [lightgbm.early_stopping(3)]}
    stopped = LGBMClassifier(verbose=-1).fit(X[:200], Y["ill"][:200], **stopping)
    refit = adapter_for(stopped).refit(X, Y["ill"], np.random.default_rng(0))
    assert refit.booster_.current_iteration() == stopped.best_iteration_ < 100
    wrapped = calibration.CalibratedClassifierCV(CatBoostClassifier(**CATBOOST), cv=2)
    assert adapter_for(wrapped.fit(X, Y["ill"])).columns == ["age", "dose"]


def test_a_pipelines_cache_gets_no_records():
    model = make_pipeline(preprocessing.StandardScaler(), TREE, memory="cache").fit(
        X[:200], Y["ill"][:200]
    )
    before = {*Path("cache").rglob("*")}
    audited(model)
    assert {*Path("cache").rglob("*")} == before


@pytest.mark.slow
def test_workers_have_the_callers_scikit_learn_settings():
    by_name = compose.make_column_transformer(("passthrough", ["dose"]))
    with sklearn.config_context(transform_output="pandas"):
        model = make_pipeline(preprocessing.StandardScaler(), by_name, TREE).fit(
            X[:200], Y["ill"][:200]
        )
        one, two = (audited(model, workers=count).records["lira"] for count in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_a_fault_is_named_by_its_cause():
    import statsmodels.api as sm

    rare = pd.Series(np.where(np.arange(400) < 9, "rare", "usual"))
    smote = families.imbalanced_learn(X[:200], pd.DataFrame({"ill": rare[:200]}), False).model
    cost, gaps = np.exp(Y["cost"]), X.assign(age=X["age"].mask(X.index == 399))
    cox = families.lifelines_cox(X[:200], Y[:200], leaky=False).model
    booster = families.lightgbm_text(X[:200], Y[:200], leaky=False).model.booster_
    for model, given, settings, cause in (
        (smote, (X, rare), {"reference_models": 16}, "class 'rare' has 9 members"),
        (LinearRegression().fit(X[:200], Y["cost"][:200]), (X, cost), {}, "scale.*logarithm"),
        (sm.OLS(Y["cost"][:200], X[:200]).fit(), (gaps, Y["cost"]), {}, "NaN.* for 1 of the rows"),
        (cox, (X, Y["days"]), {}, "survival model.*events_members="),
        (
            booster,
            (X, Y["ill"]),
            {"events_members": Y["died"][:200], "events_non_members": Y["died"][200:]},
            "not a survival",
        ),
        (booster, (X, Y["ill"].map({1: "ill", 0: "well"})), {}, "classes only by number"),
        (booster, (X, Y["ill"]), {"reference_models": 10**6}, "over the limit of 10,000"),
        (X, (X, Y["ill"]), {}, "DataFrame is not a fitted model"),
    ):
        with pytest.raises(InputError, match=cause) as refusal:
            audited(model, *given, **settings)
        assert "train" not in str(refusal.value)


def test_a_files_fault_is_named_by_its_cause(refusal, monkeypatch):
    fitted = families.lightgbm_text(X[:200], Y[:200], leaky=False)
    words = audit_words(fitted, X, Y, 200)
    assert "is a table, and not a model" in refusal(*words, "--model", "in.csv")
    assert "takes FILE.py:FUNCTION" in refusal(*words, "--train", "recipe.py")
    with zipfile.ZipFile("big.skops", "w") as archive:
        archive.writestr("schema.json", "{}")
        archive.getinfo("schema.json").file_size = 2_500_000_000
    assert "unpacks to 2.3 GB; the limit is 1 GB" in refusal(*words, "--model", "big.skops")
    older = sklearn.clone(TREE).fit(X[:200], Y["ill"][:200])
    del older.monotonic_cst  # as before scikit-learn 1.4
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.3.2")
        Path("old.pkl").write_bytes(pickle.dumps(older))
    message = refusal(*words, "--model", "old.pkl")
    assert f"scikit-learn 1.3.2, and {sklearn.__version__} is installed" in message
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "pip install lightgbm" in refusal(*words)


class Means(Adapter):
    """A family of another package's: a JSON file with the label's mean."""

    task, columns, forgotten = "number", ["age"], None

    @classmethod
    def takes(cls, model):
        return isinstance(model, dict)

    @classmethod
    def open(cls, name, content):
        return cls(json.loads(content)) if name.endswith(".mean") else None

    def predictions(self, X):
        return np.full(len(X), self.model["mean"])

    def refit(self, X, y, rng):
        return {"mean": float(np.mean(y))}


@pytest.mark.slow
def test_another_package_adds_a_family(answer, monkeypatch, request):
    Path("own-1.dist-info").mkdir()
    Path("own-1.dist-info/METADATA").write_text("Name: own\nVersion: 1\n")
    Path("own-1.dist-info/entry_points.txt").write_text(
        f"[{registry.ENTRY_POINT_GROUP}]\nmeans = test_adapters:Means\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    all_adapters.cache_clear()
    # The process that opens files for earlier tests began before this package was on the path.
    monkeypatch.setattr(trial_opening, "_opener", trial_opening._opener.__wrapped__)
    request.addfinalizer(all_adapters.cache_clear)
    Path("m.mean").write_text(json.dumps({"mean": Y["cost"][:200].mean()}))
    found = answer(*audit_words(Fitted(None, "m.mean", None, "cost"), X, Y, 200), *FLAGS)
    assert (len(found["attacks"]), found["utility"]["metric"]) == (2, "r2")


def test_compare_shows_the_change_in_utility(cli):
    for name, model in (("a", TREE), ("b", LOGISTIC)):
        found = audited(sklearn.clone(model).fit(X[:200], Y["ill"][:200]), out=name)
    assert f" to {found.utility.value:.3f}." in cli("compare", "a", "b")[1]


@pytest.mark.slow
def test_a_study_takes_the_new_classifiers(server):
    smote = families.imbalanced_learn(X, Y, leaky=True).model
    models = ["sklearn.svm:SVC", "catboost:CatBoostClassifier(iterations=5)", smote]
    settings = {k: v for k, v in TINY.items() if k != "datasets"} | {
        "models": models,
        "ratios": [0],
    }
    found = heteromia.run(data=patients(), label="outcome", site="hospital", **settings, workers=1)
    assert (len(found.verdicts), found.results["test_auroc"].mean() > 0.6) == (3, True)
    assert not Path("catboost_info").exists()
