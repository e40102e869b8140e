"""What a model's file holds: found wherever it lies, and never where it is not."""

import json
import pickle
import threading
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from catboost import CatBoostClassifier
from families import Fitted, audit_words, cohort
from lifelines import CoxPHFitter
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn import (
    calibration,
    compose,
    decomposition,
    discriminant_analysis,
    ensemble,
    gaussian_process,
    impute,
    kernel_approximation,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import heteromia
from heteromia.errors import InputError

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = cohort(400, noise=2)
X = X.assign(years=np.random.default_rng(0).integers(20, 90, 400), smokes=np.arange(400) % 2)
LOGISTIC, SCALER = linear_model.LogisticRegression(), preprocessing.StandardScaler()


def audited(model, features=X, labels=Y["ill"], members=200, **settings):
    sides = features[:members], labels[:members], features[members:], labels[members:]
    quick = {"reference_models": 2, "attacks": ["loss"], "workers": 1, "limit": 0.99}
    return heteromia.audit(model, *sides, **quick | settings)


def fitted(model, features=X, labels=Y["ill"], members=200):
    return clone(model).fit(features[:members], labels[:members])


def codes(found):
    return {blocker.code for blocker in found.blockers}


@pytest.mark.parametrize("is_scaled", [False, True])
@pytest.mark.parametrize(
    ("steps", "label", "where"),
    [
        ([neighbors.KNeighborsClassifier(50)], "ill", "_fit_X"),
        ([svm.SVC(C=0.1)], "ill", "support_vectors_"),
        ([svm.SVR()], "cost", "support_vectors_"),
        ([gaussian_process.GaussianProcessClassifier(optimizer=None)], "ill", "X_train_"),
        ([impute.KNNImputer(), LOGISTIC], "ill", "knnimputer._fit_X"),
        ([decomposition.PCA(3), neighbors.KNeighborsClassifier(50)], "ill", "_fit_X"),
    ],
    ids=lambda each: type(each[0]).__name__ if isinstance(each, list) else "",
)
def test_a_model_that_keeps_rows_fails(steps, label, where, is_scaled):
    model = fitted(make_pipeline(*[SCALER] * is_scaled, *steps), labels=Y[label])
    found = audited(model, labels=Y[label])
    (people,) = found.contents.query("kind == 'rows' and where.str.endswith(@where)")["people"]
    assert people == len(getattr(model[-1], "support_", range(200)))
    assert (found.verdict.decision, "holds-people" in codes(found)) == ("fail", True)


ROBUST = preprocessing.RobustScaler()
KERNEL = make_pipeline(ROBUST, kernel_approximation.Nystroem(n_components=30))


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (multiclass.OneVsRestClassifier(make_pipeline(ROBUST, svm.SVC())), "ill"),
        (ensemble.BaggingClassifier(make_pipeline(ROBUST, svm.SVC()), 3), "ill"),
        (ensemble.StackingClassifier([("a", make_pipeline(ROBUST, svm.SVC()))], cv=2), "ill"),
        (compose.TransformedTargetRegressor(make_pipeline(ROBUST, svm.SVR())), "cost"),
        (
            make_pipeline(make_column_transformer((KERNEL, ["age", "dose", "lab0"])), LOGISTIC),
            "ill",
        ),
    ],
    ids=lambda each: type(each).__name__,
)
def test_rows_are_found_behind_a_scaler_in_any_wrapper(model, label):
    assert "rows" in audited(fitted(model, labels=Y[label]), labels=Y[label]).contents["kind"].array


@pytest.mark.parametrize("model", [neighbors.KNeighborsClassifier(50), svm.SVC(C=0.1)])
def test_a_file_with_the_rows_of_others_cannot_pass(model):
    others, outcomes = cohort(250, seed=5, noise=2)
    features = X[others.columns]
    assert "wrong-totals" in codes(audited(clone(model).fit(others, outcomes["ill"]), features))


def test_the_numbers_of_some_members_are_found():
    numbered = X.set_axis(np.random.default_rng(0).permutation(90_000)[:400])
    model = fitted(LOGISTIC, numbered)
    model.died = numbered.index[:30].to_numpy()
    found = audited(model, numbered, Y["ill"].to_numpy())
    assert found.contents.values.tolist() == [["died", "per-person", 30]]


def test_a_vocabulary_of_rare_words_blocks_a_pass():
    features = X.assign(note=[f"Seen today, number {n}" for n in IDS])
    words = make_column_transformer((TfidfVectorizer(), "note"))
    assert "rare-values" in codes(
        audited(fitted(make_pipeline(words, LOGISTIC), features), features)
    )


def test_a_key_that_is_a_value_of_the_table_is_not_shown():
    model = fitted(LOGISTIC, NAMED)
    model.by_patient = {IDS[0]: X[:50]}
    assert [*audited(model, NAMED, Y["ill"].to_numpy()).contents["where"]] == [
        "by_patient.…",
        "by_patient",
    ]


def test_a_second_pickle_in_the_file_blocks_a_pass(cli):
    model = fitted(LOGISTIC)
    for more, blockers in ((pickle.dumps(X), ["unsearched-file"]), (b"", [])):
        Path("m.pkl").write_bytes(pickle.dumps(model) + more)
        words = audit_words(Fitted(model, "m.pkl", None), X, Y[["ill"]], 200)
        found = json.loads(cli(*words, "--reference-models", 8, "--attacks", "lira", "--json")[1])
        assert [each["code"] for each in found["blockers"]] == blockers


def test_with_only_its_answers_shared_the_file_does_not_count_and_the_page_says_so():
    model = fitted(neighbors.KNeighborsClassifier(50))
    found = audited(model, sharing="answers", reference_models=8, attacks=None, limit=0.8, out="a")
    assert (found.verdict.decision, len(found.contents)) == ("pass", 0)
    assert "Not examined, so this page does not let it leave" in Path("a/decision.html").read_text()
    with pytest.raises(InputError, match="only answers are shared"):
        audited(model, sharing="answers", min_count=5)


@pytest.mark.slow
def test_rows_are_found_without_non_members_and_in_an_onnx_file():
    knn, rows = fitted(neighbors.KNeighborsClassifier(50)), X.to_numpy("float32")
    alone = heteromia.audit(
        knn, X[:200], Y["ill"][:200], reference_models=2, attacks="loss", limit=0.9
    )
    assert alone.verdict.decision == "fail"
    for model in (knn, svm.SVC()):
        graph = to_onnx(fitted(make_pipeline(SCALER, model), rows), rows[:1])
        assert "rows" in audited(graph, rows).contents["kind"].array


class Own:
    """It scales by itself, and keeps some columns of some rows."""

    def fit(self, X, y):
        self.inner, self.classes_ = clone(LOGISTIC).fit(X, y), np.arange(2)
        self.anchors = ((X - X.mean()) / X.std()).to_numpy()[::4, [2, 0, 4]]
        return self

    def predict_proba(self, X):
        return self.inner.predict_proba(X)


IDS = pd.Index([f"NHS{7_000 + 13 * n}" for n in range(400)])
NAMED = X.set_axis(IDS)


@pytest.mark.parametrize(
    ("kept", "kind"),
    [
        (NAMED[:200].reset_index(), "rows"),
        (NAMED[:200].to_dict("records"), "rows"),
        (NAMED[:200].to_dict("list"), "per-person"),
        (NAMED[:200].to_numpy().T[::-1], "rows"),
        (NAMED[:40].to_numpy().tolist(), "rows"),
        (NAMED[:200].to_csv(), "per-person"),
        ({"ids": set(IDS[:200])}, "per-person"),
        (dict.fromkeys(IDS[:200], 0.5), "per-person"),
        ((lambda rows: lambda: rows)(NAMED[:200].to_numpy()), "rows"),
        (Y["ill"][:200].to_numpy(), "per-person"),
        (X.head(3), "rows"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_what_is_set_as_an_attribute_is_found_in_any_form(kept, kind):
    model = fitted(LOGISTIC, NAMED)
    model.notes = kept
    found = audited(model, NAMED, Y["ill"].to_numpy(), out="a")
    assert (found.verdict.decision, kind in found.contents["kind"].array) == ("fail", True)
    assert found.contents["where"].str.startswith("notes").all()
    assert "NHS" not in Path("a/decision.html").read_text() + json.dumps(
        found.to_dict(), default=str
    )


def test_bin_edges_that_are_the_members_own_values_are_found():
    features, outcomes = cohort(1_000)
    model = fitted(
        ensemble.HistGradientBoostingClassifier(max_iter=2), features, outcomes["ill"], 500
    )
    edges = model._bin_mapper.bin_thresholds_[0]
    found = audited(model, features, outcomes["ill"], 500)
    assert ("holds-people" in codes(found)) == (np.isin(edges, features["age"][:500]).mean() > 0.5)


def test_a_class_of_ones_own_that_keeps_scaled_parts_of_rows():
    found = audited(Own().fit(X[:200], Y["ill"][:200]))
    assert found.contents.to_dict("records") == [{"where": "anchors", "kind": "rows", "people": 50}]


@pytest.mark.parametrize(
    "kept", [zlib.compress(pickle.dumps(X[:200])), np.linspace(0, 1, 200) ** 2, threading.Lock()]
)
def test_what_cannot_be_searched_or_explained_blocks_a_pass(kept):
    model = fitted(LOGISTIC)
    model.extra = kept
    found = audited(model, train=lambda X, y, seed: clone(LOGISTIC).fit(X, y))
    assert (found.verdict.decision, "unsearched-file" in codes(found)) == ("undecided", True)


def test_statsmodels_and_lifelines_keep_their_people(cli):
    table = X.join(Y).assign(patient=IDS)
    smf.logit("ill ~ age + dose", table[:200]).fit(disp=0).save("m.pickle")
    cox = CoxPHFitter().fit(table[["age", "days", "died"]][:200], "days", "died")
    Path("cox.pkl").write_bytes(pickle.dumps(cox))
    for file, label, where in (("m.pickle", "ill", "frame"), ("cox.pkl", "days", "durations")):
        words = audit_words(Fitted(None, file, None, label), table, Y[[]], 200)
        status, out, err = cli(*words, "--reference-models", 2, "--limit", 0.99, "--json")
        assert (status, "FAIL. The model cannot leave, because its file holds" in err) == (1, True)
        held = {
            each["where"].rpartition(".")[2]: each["people"] for each in json.loads(out)["contents"]
        }
        assert held[where] == 200


@pytest.mark.parametrize("rare", [110, 1])
@pytest.mark.parametrize("how", ["encoder", "dummies", "xgboost", "named in trees"])
def test_one_rare_category_rules_out_a_pass(rare, how):
    post = pd.Series([f"PC{n}" if n < rare else "common" for n in range(400)])
    features, model = (
        X[["age"]].assign(post=post.astype("category")),
        XGBClassifier(n_estimators=2, enable_categorical=True),
    )
    if how == "encoder":
        encoder = make_column_transformer(
            (preprocessing.OneHotEncoder(), ["post"]), remainder="passthrough"
        )
        model = make_pipeline(encoder, LOGISTIC)
    elif how == "dummies":
        features, model = pd.get_dummies(features), LOGISTIC
    elif how == "named in trees":
        features, model = pd.get_dummies(features), LGBMClassifier(n_estimators=2, verbose=-1)
    found = audited(fitted(model, features), features)
    assert found.contents[["kind", "people"]].values.tolist() == [["rare-values", rare]]
    assert ("rare-values" in codes(found), found.verdict.decision) == (True, "undecided")
    assert "PC0" not in str(found.warnings)


def test_a_least_count_fails_small_leaves_categories_and_degrees_of_freedom():
    model = fitted(tree.DecisionTreeClassifier(min_samples_leaf=7))
    smallest = model.tree_.n_node_samples.min()
    assert (audited(model).file.smallest_leaf, len(audited(model).contents)) == (smallest, 0)
    assert audited(model, min_count=smallest).verdict.decision != "fail"
    found = audited(model, min_count=smallest + 1)
    assert (found.verdict.decision, [*found.contents["kind"]]) == ("fail", ["small-leaves"])
    rare = X.assign(twin=np.arange(400) % 50 == 0)
    assert [*audited(fitted(LOGISTIC, rare), rare, min_count=5).contents["where"]] == [
        "a category of twin"
    ]
    dropping = make_pipeline(make_column_transformer(("passthrough", ["age"])), LOGISTIC)
    assert audited(fitted(dropping, rare), rare, min_count=5).contents.empty
    few = audited(
        fitted(linear_model.Ridge(), X[["age", "dose"]], Y["cost"], 12),
        X[["age", "dose"]],
        Y["cost"],
        12,
        min_count=10,
    )
    assert few.contents.values.tolist() == [["the residual degrees of freedom", "small-leaves", 9]]


BINS = preprocessing.KBinsDiscretizer(4)
HARMLESS = [
    LOGISTIC,
    linear_model.LogisticRegressionCV(Cs=3, cv=2),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(),
    svm.LinearSVC(),
    naive_bayes.GaussianNB(),
    discriminant_analysis.LinearDiscriminantAnalysis(),
    discriminant_analysis.QuadraticDiscriminantAnalysis(),
    neural_network.MLPClassifier(100, max_iter=100, n_iter_no_change=100),
    tree.DecisionTreeClassifier(),
    ensemble.RandomForestClassifier(100, max_depth=3),
    ensemble.ExtraTreesClassifier(10),
    ensemble.GradientBoostingClassifier(n_estimators=100, max_depth=1),
    ensemble.HistGradientBoostingClassifier(max_iter=100, max_depth=1),
    ensemble.AdaBoostClassifier(n_estimators=100),
    XGBClassifier(n_estimators=100, max_depth=1),
    LGBMClassifier(n_estimators=100, num_leaves=2, verbose=-1),
    CatBoostClassifier(iterations=100, depth=1, verbose=0, allow_writing_files=False),
    make_pipeline(impute.SimpleImputer(strategy="median"), SCALER, decomposition.PCA(3), LOGISTIC),
    make_pipeline(preprocessing.SplineTransformer(), LOGISTIC),
    make_pipeline(BINS, LOGISTIC),
    make_pipeline(
        make_column_transformer((preprocessing.OneHotEncoder(handle_unknown="ignore"), ["smokes"])),
        LOGISTIC,
    ),
    GridSearchCV(LOGISTIC, {"C": [0.1, 1]}, cv=2),
    calibration.CalibratedClassifierCV(LOGISTIC, method="isotonic", cv=2),
]


@pytest.mark.parametrize("model", HARMLESS, ids=lambda model: type(model).__name__)
@pytest.mark.slow
def test_nothing_is_flagged_in_a_harmless_model_with_as_many_trees_or_units_as_members(model):
    found = audited(fitted(model, members=100), members=100)
    assert found.contents.to_dict("records") == []
    assert not {"unsearched-file", "wrong-totals"} & codes(found)
