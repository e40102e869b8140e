"""A file passes only if each of its parts is accounted for; and an honest one still does."""

import json
import pickle
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
from families import Fitted, audit_words, cohort
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn import compose, ensemble, frozen, impute, linear_model, preprocessing, tree
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.releasing.recipes import Coarse, Refit

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
SIDE = 400
EXACT, Y = cohort(2 * SIDE, seed=3, noise=2)
EXACT += np.random.default_rng(0).normal(0, 1e-4, EXACT.shape)
STEPS = (2 * EXACT).round().clip(-2, 2)
"""Five values in each column, which many share."""
AGES = (50 + 7 * EXACT).round().clip(38, 62)
"""25 values in each, nearly all of them common, though no two rows are alike."""
ILL, LOGISTIC = Y["ill"], linear_model.LogisticRegression()
QUICK = {"reference_models": 2, "workers": 1, "attacks": ["loss", "file"], "limit": 0.7}
FLAGS = ["--reference-models", 2, "--attacks", "loss,file", "--limit", 0.7, "--json"]


def fitted(model, X=STEPS, y=ILL):
    return clone(model).fit(X[:SIDE], y[:SIDE])


def audited(model, X=STEPS, y=ILL, **settings):
    return heteromia.audit(model, X[:SIDE], y[:SIDE], X[SIDE:], y[SIDE:], **QUICK | settings)


def codes(found):
    """But for that of these quick audits' few references."""
    return {blocker.code for blocker in found.blockers} - {"weak-attacks"}


def with_standing(found, standing):
    return dict(found.parts.query("standing == @standing")[["where", "numbers"]].values)


def codes_of_file(cli, name, train=""):
    words = audit_words(
        Fitted(None, name, None, train=train), STEPS.iloc[:, ::-1], Y[["ill"]], SIDE
    )
    _, out, err = cli(*words, *FLAGS)
    return {each["code"] for each in json.loads(out or pytest.fail(err))["blockers"]} - {
        "weak-attacks"
    }


class Unknown(ClassifierMixin, BaseEstimator):
    """A logistic model of no family, which also keeps whatever `keep` makes of its rows."""

    def __init__(self, keep=None):
        self.keep = keep

    def fit(self, X, y):
        inner = clone(LOGISTIC).fit(X - 50 * (X.min(axis=None) > 30), y)
        self.weights_, self.classes_ = np.append(inner.coef_, inner.intercept_), inner.classes_
        self.kept_ = KEEPS[self.keep](np.asarray(X, float), np.asarray(y)) if self.keep else None
        return self

    def predict_proba(self, X):
        X = X - 50 * (X.min(axis=None) > 30)
        second = 1 / (1 + np.exp(-np.asarray(X) @ self.weights_[:-1] - self.weights_[-1]))
        return np.column_stack([1 - second, second])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


KEEPS = {
    "means": lambda X, y: X[y == 1].mean(axis=0),
    "moments": lambda X, y: (
        np.einsum("ri,rj,rk,rl->ijkl", *[np.cos(X + np.arange(4))] * 4)
        * np.arange(256).reshape(4, 4, 4, 4)
    ),
    "a class in half precision": lambda X, y: X[y == 1].astype(np.float16),
    "three unit vectors": lambda X, y: unit(X[y == 1][:3]),
    "a midpoint": lambda X, y: np.sort(X[:, 0])[100:102].mean(),
    "a row": lambda X, y: X[7],
    "rounded rows": lambda X, y: X[np.random.default_rng(0).choice(len(X), 2)].round(1),
    "shares in tiny groups": lambda X, y: pd.Series(y).groupby([X[:, 0], X[:, 1] > 1]).mean().array,
    "shares in large groups": lambda X, y: pd.Series(y).groupby(X[:, 0]).mean().array,
    "hashes": lambda X, y: pd.util.hash_array(X[:30].sum(axis=1)),
    "trees as text": lambda X, y: (
        LGBMClassifier(n_estimators=2, verbose=-1).fit(X, y).booster_.model_to_string()
    ),
    "noise that ignores the seed": lambda X, y: X[:3] + np.random.default_rng().random((3, 4)),
}


@pytest.mark.parametrize(
    ("keep", "X", "code"),
    [
        (None, EXACT, None),
        ("means", EXACT, None),
        ("means", AGES, None),
        ("moments", EXACT, "partial-totals"),
        ("a class in half precision", EXACT, "partial-totals"),
        ("three unit vectors", EXACT, "rare-values"),
        ("three unit vectors", AGES, "rare-values"),
        ("a midpoint", EXACT, "rare-values"),
        ("a row", STEPS.join(STEPS[::-1].reset_index(drop=True), rsuffix="2"), "rare-values"),
        ("rounded rows", EXACT, "rare-values"),
        (
            "shares in tiny groups",
            STEPS.assign(age=STEPS["age"] + (STEPS["lab0"] == 2) * (STEPS["lab1"] == 2) * 5),
            "rare-values",
        ),
        ("shares in large groups", STEPS, None),
        ("hashes", EXACT, "unsearched-file"),
        ("trees as text", STEPS, "unsearched-file"),
        ("noise that ignores the seed", EXACT, "unsearched-file"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_model_of_no_family_is_judged_by_refits_alone(keep, X, code):
    found = audited(fitted(Unknown(keep), X), X)
    assert codes(found) == {code} - {None}
    assert with_standing(found, "counted")["weights_"] >= X.shape[1]


@pytest.mark.parametrize(
    ("step", "where", "numbers"),
    [
        (preprocessing.MinMaxScaler(), "minmaxscaler.data_max_", 4),
        (impute.SimpleImputer(strategy="median"), "simpleimputer.statistics_", 4),
        (preprocessing.KBinsDiscretizer(3), "kbinsdiscretizer.bin_edges_", 4 * 4),
        (preprocessing.QuantileTransformer(n_quantiles=7), "quantiletransformer.quantiles_", 28),
    ],
    ids=lambda each: type(each).__name__,
)
def test_order_statistics_are_a_few_peoples_unless_many_share_them(step, where, numbers):
    model = make_pipeline(preprocessing.StandardScaler(), step, LOGISTIC)
    found = audited(fitted(model, EXACT), EXACT)
    assert 0.7 * numbers <= with_standing(found, "few-people")[where] <= numbers
    assert "heteromia.release" in " ".join(found.warnings)
    assert "rare-values" not in codes(audited(fitted(model)))


def test_a_mean_is_everyones_although_only_one_value_is_rare():
    X = AGES.copy()
    X.loc[0, "age"] = 70
    assert codes(audited(fitted(Unknown("means"), X), X)) == set()
    extremes = audited(fitted(make_pipeline(preprocessing.MaxAbsScaler(), LOGISTIC), X), X)
    assert with_standing(extremes, "few-people")["maxabsscaler.max_abs_"] == 1


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeClassifier(max_depth=1),
        make_pipeline(
            preprocessing.StandardScaler(), tree.ExtraTreeClassifier(max_depth=1, random_state=0)
        ),
        ensemble.HistGradientBoostingClassifier(max_iter=1, max_depth=1, max_bins=9),
        ensemble.AdaBoostClassifier(n_estimators=1),
        XGBClassifier(n_estimators=1, max_depth=1),
        LGBMClassifier(n_estimators=1, num_leaves=2, verbose=-1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_threshold_is_a_few_peoples_unless_many_share_its_values(model):
    assert codes(audited(fitted(model, EXACT), EXACT)) == {"rare-values"}
    assert codes(audited(fitted(model))) == set()


def test_a_leaf_or_a_column_of_one_member_rules_out_a_pass():
    deep = audited(fitted(tree.DecisionTreeClassifier(random_state=0)))
    sizes = (nodes := fitted(tree.DecisionTreeClassifier(random_state=0)).tree_).n_node_samples
    small = (sizes[nodes.children_left < 0] <= 2).sum()
    assert with_standing(deep, "few-people") == {"its leaves": small}
    X = STEPS.assign(HIV=1.0 * (np.arange(2 * SIDE) == 5))
    for features in (X, X.to_numpy()):
        found = (
            audited(fitted(Unknown(), features), features)
            if features is not X
            else audited(fitted(LOGISTIC, X), X)
        )
        assert (codes(found), "HIV" in json.dumps(found.to_dict(), default=str)) == (
            {"rare-values"},
            False,
        )


def test_xgboosts_categories_count_however_they_are_spelt():
    town = ["Köln" if n % 2 else "Bonn" for n in range(2 * SIDE)]
    X = STEPS.assign(town=pd.Categorical([f"T{n}" if n < 30 else t for n, t in enumerate(town)]))
    found = audited(fitted(XGBClassifier(n_estimators=1, enable_categorical=True), X), X)
    assert found.contents[["kind", "people"]].values.tolist() == [["rare-values", 30]]


CSV = STEPS[:SIDE].to_csv()


@pytest.mark.parametrize(
    ("note", "code"),
    [
        ("Fitted on 2026-03-01 for the registry, version 1.2.0", None),
        (0.31, None),
        (CSV, "unsearched-file"),
        (f"the oldest is {EXACT['age'][:SIDE].max()}", "rare-values"),
        (AGES.iloc[9].to_dict(), "rare-values"),
        (np.arange(40.0) ** 1.5, "unsearched-file"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_short_note_is_searched_and_let_through(note, code):
    X = AGES if isinstance(note, dict) else EXACT
    model = fitted(LOGISTIC, X)
    model.note = note
    assert codes(audited(model, X)) == {code} - {None}


def test_what_a_refit_would_only_copy_is_no_excuse():
    given = frozen.FrozenEstimator(preprocessing.KBinsDiscretizer(3).fit(EXACT[:SIDE]))
    found = audited(fitted(make_pipeline(given, LOGISTIC), EXACT), EXACT)
    assert {"unsearched-file", "rare-values"} & codes(found)
    search = GridSearchCV(LOGISTIC, {"C": np.logspace(-2, 1, 3)}, cv=2)
    assert codes(audited(fitted(search, EXACT), EXACT)) == set()


def test_a_fitted_number_that_was_overwritten_is_unexplained():
    model = fitted(make_pipeline(preprocessing.StandardScaler(), LOGISTIC), EXACT)
    model[0].n_samples_seen_ = np.sqrt(EXACT["age"][:12].to_numpy() + 9)
    assert "standardscaler.n_samples_seen_" in with_standing(audited(model, EXACT), "unexplained")


@pytest.mark.slow
def test_bytes_beside_the_model_rule_out_a_pass_in_every_format(cli):
    def with_member(name):
        with zipfile.ZipFile(name, "a", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data/train.csv", CSV)

    def with_key(name):
        Path(name).write_text(json.dumps(json.loads(Path(name).read_text()) | {"rows": CSV}))

    def with_tail(name):
        Path(name).write_bytes(Path(name).read_bytes() + b"\n" + CSV.encode())

    def with_docstring(name):
        graph.graph.node[0].doc_string = CSV
        Path(name).write_bytes(graph.SerializeToString())

    logistic, boosted = fitted(LOGISTIC), fitted(XGBClassifier(n_estimators=1, max_depth=1))
    skops.io.dump(logistic, "m.skops")
    joblib.dump(logistic, "m.joblib")
    boosted.save_model("m.json")
    fitted(LGBMClassifier(n_estimators=1, num_leaves=2, verbose=-1)).booster_.save_model("m.txt")
    graph = to_onnx(logistic, STEPS[:1].to_numpy("float32"))
    Path("m.onnx").write_bytes(graph.SerializeToString())
    recipe = "import {0}\ndef train(X, y, seed): return {0}.{1}.fit(X, y)"
    for name, change, train in (
        ("m.skops", with_member, ""),
        ("m.joblib", with_tail, ""),
        (
            "m.json",
            with_key,
            recipe.format("xgboost", "XGBClassifier(n_estimators=1, max_depth=1)"),
        ),
        ("m.txt", with_tail, ""),
        ("m.onnx", with_docstring, recipe.format("sklearn.linear_model", "LogisticRegression()")),
    ):
        assert codes_of_file(cli, name, train) == set(), name
        change(name)
        assert codes_of_file(cli, name, train) == {"unsearched-file"}, name


@pytest.mark.parametrize(
    "how", [{"protocol": 2}, {"protocol": 5}, {"compress": 3}, {"compress": "lzma"}]
)
def test_a_pickle_of_any_kind_has_nothing_left_over(cli, how):
    model = fitted(
        make_pipeline(
            compose.make_column_transformer((preprocessing.StandardScaler(), [*STEPS])), LOGISTIC
        )
    )
    with Path("m.pkl").open("wb") as file:
        (pickle.dump if "protocol" in how else joblib.dump)(model, file, **how)
    assert codes_of_file(cli, "m.pkl") == set()


def test_an_export_has_the_extremes_of_its_original():
    recipe = make_pipeline(preprocessing.MinMaxScaler(), LOGISTIC)
    for X, expected in ((EXACT, {"rare-values"}), (STEPS, set())):
        X = X.to_numpy("float32")
        graph = to_onnx(fitted(recipe, X), X[:1])
        assert (
            codes(audited(graph, X, train=lambda X, y, seed: clone(recipe).fit(X, y))) == expected
        )


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=20, max_depth=2, monotone_constraints=(-1, 1, 1, 1)),
        XGBClassifier(n_estimators=20, max_depth=2, max_delta_step=0.1),
        XGBClassifier(n_estimators=20, max_depth=2, booster="dart", rate_drop=0.3),
        LGBMClassifier(n_estimators=20, num_leaves=4, path_smooth=20, verbose=-1),
    ],
    ids=["monotone", "max_delta_step", "dart", "path_smooth"],
)
def test_totals_whose_equations_are_wrong_are_counted_although_a_refits_are_wrong_too(model):
    found = audited(fitted(model), limit=0.75)
    assert (codes(found), with_standing(found, "attacked")) == ({"partial-totals"}, {})


def test_xgboosts_own_mark_for_a_gap_is_followed():
    X = STEPS.mask(STEPS == 1, -999)
    found = audited(fitted(XGBClassifier(n_estimators=40, max_depth=3, missing=-999), X), X)
    assert (found.file.count, found.table["auc"].iloc[-1] > 0.8) == (0, True)


@pytest.mark.slow
def test_sampling_gets_credit_only_from_a_recipe_that_hid_the_rows_order():
    forest = ensemble.RandomForestClassifier(
        30, max_depth=2, max_samples=0.1, min_samples_leaf=5, random_state=0
    )
    in_order = fitted(forest)
    assert codes(audited(in_order)) == {"partial-totals"}
    hiding = Coarse(Refit(adapter_for(in_order)), fewest_rows=1)
    assert codes(audited(in_order, train=hiding)) == {"partial-totals"}
    order = np.random.default_rng(0).permutation(SIDE)
    shuffled = clone(forest).fit(STEPS.iloc[order], ILL.iloc[order])
    assert codes(audited(shuffled)) == {"partial-totals"}  # its table may have been sorted since
    assert codes(audited(shuffled, train=hiding)) == set()


@pytest.mark.parametrize("sharing", ["file", "answers"])
def test_a_refit_shows_strangers_a_missing_member_and_forgotten_weights(sharing):
    how = {"sharing": sharing, "attacks": "loss"}
    strangers = heteromia.audit(fitted(LOGISTIC, EXACT), EXACT[SIDE:], ILL[SIDE:], **QUICK | how)
    one_more = clone(LOGISTIC).fit(EXACT[: SIDE + 1], ILL[: SIDE + 1])
    rows = ILL[:SIDE], sm.add_constant(EXACT[:SIDE]), sm.families.Binomial()
    weighted = sm.GLM(*rows, var_weights=1 + ILL[:SIDE]).fit()
    weighted.remove_data()
    for found in (strangers, audited(one_more, EXACT, **how), audited(weighted, EXACT, **how)):
        assert "wrong-totals" in codes(found)
    order = np.random.default_rng(0).permutation(SIDE)
    for model in (LOGISTIC, linear_model.SGDClassifier("log_loss"), tree.DecisionTreeClassifier()):
        resorted = clone(model).fit(STEPS.iloc[order], ILL.iloc[order])
        assert "wrong-totals" not in codes(audited(resorted, **how))


def test_the_account_is_in_the_result_the_json_and_the_report():
    model = fitted(make_pipeline(preprocessing.StandardScaler(), LOGISTIC))
    found = audited(model, attacks=["lira", "file"], reference_models=8, out="a")
    assert (found.verdict.decision, [*found.parts]) == ("pass", ["where", "numbers", "standing"])
    assert with_standing(found, "attacked")["standardscaler.var_"] == 4
    assert json.loads(Path("a/audit.json").read_text())["parts"] == found.parts.to_dict("records")
    assert "logisticregression.coef_" in Path("a/report.html").read_text()
    assert "Every part of it is accounted for" in Path("a/decision.html").read_text()
