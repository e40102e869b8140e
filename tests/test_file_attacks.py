"""A tree model's totals: that its equations hold, and what they give away."""

import json
import pickle
from pathlib import Path

import families
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import TINY, page_of, patients
from xgboost import XGBClassifier, XGBRegressor

import heteromia
from heteromia.adapters.files import open_model
from heteromia.adapters.registry import adapter_for
from heteromia.attacks import file
from heteromia.attacks.protocol import View
from heteromia.attacks.sums import Sums
from heteromia.errors import InputError, OverLimit
from heteromia.inspection.totals import trees as totals
from heteromia.inspection.totals.trees import ensembles_of, equations_of
from heteromia.models.totals import Totals
from heteromia.statistics import auc

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = families.cohort(900, noise=6)
X = X.astype("float32")
Y["stage"] = Y["ill"] + (Y["cost"] > 11)
STEPS = X.round().clip(-1, 1)
"""Values that many share, so that no threshold is anyone's own."""
IS_MEMBER = np.arange(400) < 200
QUIET, CAT = {"verbose": -1, "n_estimators": 8}, {"verbose": 0, "allow_writing_files": False}
CAT |= {"iterations": 8, "depth": 3}
XGBOOST = XGBClassifier(n_estimators=60, max_depth=3, learning_rate=0.02)


def fitted(model, label="ill", rows=slice(200), **arguments):
    return pickle.loads(pickle.dumps(model)).fit(X[rows], Y[label][rows], **arguments)


def read(model, label="ill", like=None, features=X):
    ensembles = ensembles_of(adapter_for(model), features[:400], like)
    systems, checks = equations_of(ensembles, Y[label][:400], Y[label][:200].to_numpy(), IS_MEMBER)
    assert [check.holds for check in checks] == [True]
    return Totals(systems, 200)


def standardised_gaps(system, is_member=IS_MEMBER):
    matrix = system.matrix.astype(float)
    squares = matrix.power(2) @ (is_member + 0.01)  # the members' own entries can all be 0
    return (system.totals - matrix @ is_member) / np.sqrt(squares + 1e-6)


def audited(model, label="ill", features=X, **settings):
    sides = features[:200], Y[label][:200], features[200:400], Y[label][200:400]
    quick = {"reference_models": 4, "workers": 1, "attacks": ["loss", "lira", "file", "file-alone"]}
    return heteromia.audit(model, *sides, **quick | settings)


def aucs(found):
    return found.table.set_index("attack")["auc"]


def codes(found):
    return {blocker.code for blocker in found.blockers}


EXACT = [
    (DecisionTreeClassifier(min_samples_leaf=9, class_weight={0: 1, 1: 3}), "ill"),
    (DecisionTreeRegressor(max_depth=4), "cost"),
    (ensemble.ExtraTreesClassifier(5, min_samples_leaf=9, class_weight="balanced"), "stage"),
    (ensemble.RandomForestRegressor(5, bootstrap=False, max_depth=3, max_features=2), "cost"),
    *((ensemble.GradientBoostingClassifier(n_estimators=8), y) for y in ("ill", "stage")),
    (ensemble.GradientBoostingRegressor(n_estimators=8), "cost"),
    *(
        (ensemble.HistGradientBoostingClassifier(max_iter=8, l2_regularization=2), y)
        for y in ("ill", "stage")
    ),
    (ensemble.HistGradientBoostingRegressor(max_iter=8), "cost"),
    (XGBClassifier(n_estimators=8, reg_lambda=3, reg_alpha=0.2, scale_pos_weight=2), "ill"),
    (XGBClassifier(n_estimators=8), "stage"),
    (XGBRegressor(n_estimators=8, gamma=1), "cost"),
    (LGBMClassifier(**QUIET, reg_lambda=2, is_unbalance=True), "ill"),
    (LGBMClassifier(**QUIET, class_weight="balanced"), "stage"),
    (LGBMRegressor(**QUIET), "cost"),
    (CatBoostClassifier(**CAT, leaf_estimation_iterations=1), "ill"),
    (CatBoostRegressor(**CAT), "cost"),
    (CatBoostClassifier(**CAT, leaf_estimation_iterations=1, class_weights=[1, 4]), "ill"),
    (make_pipeline(StandardScaler(), GridSearchCV(XGBOOST, {"n_estimators": [5]}, cv=2)), "ill"),
    (CalibratedClassifierCV(LGBMClassifier(**QUIET), ensemble=False, cv=2), "ill"),
]


@pytest.mark.parametrize(("model", "label"), EXACT, ids=lambda each: type(each).__name__)
def test_without_sampling_each_equation_holds_for_the_members_and_not_for_others(model, label):
    found = read(fitted(model, label), label)
    (system,) = found.systems
    assert (round(system.trained), system.is_count.all()) == (200, False)
    assert np.abs(standardised_gaps(system)).max() < 2e-3
    assert np.abs(standardised_gaps(system, ~IS_MEMBER)).mean() > 0.1


def test_lightgbms_splits_by_category_have_their_own_penalty():
    features = X.assign(ward=pd.Categorical(np.arange(900) % 9 + 9 * Y["ill"] * (X["age"] > 1)))
    model = LGBMClassifier(**QUIET, min_data_per_group=5, cat_smooth=1)
    (system,) = read(model.fit(features[:200], Y["ill"][:200]), features=features).systems
    assert model.feature_importances_[-1] > 0
    assert np.abs(standardised_gaps(system)).max() < 2e-3


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(60, min_samples_leaf=15, random_state=0),
        ensemble.GradientBoostingClassifier(subsample=0.6, max_depth=2, random_state=0),
        XGBClassifier(subsample=0.7, max_depth=2),
        LGBMClassifier(subsample=0.7, subsample_freq=1, num_leaves=4, verbose=-1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_with_sampling_the_equations_hold_within_its_variance(model):
    (system,) = read(fitted(model)).systems
    gaps = standardised_gaps(system)
    assert abs(gaps.mean()) < 0.1
    # A split is chosen for its sample's luck, so a value lies further off than a count does.
    ratios = gaps**2 / system.sampling
    assert 0.5 < ratios.mean() < 2.5
    assert not system.is_count.any() or 0.7 < ratios[system.is_count].mean() < 1.3


@pytest.mark.parametrize(
    ("model", "label"),
    [EXACT[1], (ensemble.ExtraTreesClassifier(5, min_samples_leaf=9), "ill"), *EXACT[4:7]],
)
def test_an_onnx_files_values_are_equations_too(model, label):
    model, rows = fitted(model, label), X.to_numpy()
    (like,) = ensembles_of(adapter_for(model), X[:400])
    found = read(to_onnx(model, rows[:1]), label, like, rows)
    assert not found.systems[0].is_count.any()
    assert np.abs(standardised_gaps(found.systems[0])).max() < 2e-3


@pytest.mark.parametrize("shape", [(30, 12), (12, 30)])
def test_the_solver_is_the_plain_formula_on_either_side(shape):
    rng = np.random.default_rng(0)
    A, other = rng.normal(size=shape), rng.normal(size=(shape[0], 5))
    variances, t = rng.uniform(0.1, 1, shape[1]), rng.normal(size=shape[0])
    inverse = np.linalg.inv(A * variances @ A.T + 0.3 * np.eye(len(A)))
    (sums := Sums(sparse.csc_array(A))).assume(variances, 0.3)
    np.testing.assert_allclose(sums.solve(t), inverse @ t)
    np.testing.assert_allclose(sums.estimate(t), variances * (A.T @ inverse @ t))
    np.testing.assert_allclose(sums.own_forms(), np.diag(A.T @ inverse @ A))
    np.testing.assert_allclose(
        sums.forms(sparse.csc_array(other)), np.diag(other.T @ inverse @ other)
    )


def test_the_attackers_own_rows_are_scored_like_anyone_elses():
    ensembles = ensembles_of(adapter_for(fitted(XGBOOST)), X)
    found = Totals(equations_of(ensembles, Y["ill"], Y["ill"][:200].to_numpy())[0], 200)
    known = np.r_[:100, 600:900]
    view = View(
        X.to_numpy(), Y["ill"].to_numpy(), np.zeros(900, bool), known, known < 200, _totals=found
    )
    scores = file.alone(view, np.random.default_rng(0))
    assert auc(scores[100:200], scores[200:600]) > 0.7
    for own, others in ((scores[:100], scores[100:200]), (scores[600:], scores[200:600])):
        assert auc(own, others) == pytest.approx(0.5, abs=0.08)


def test_a_file_gives_away_what_its_answers_do_not(cli):
    model = fitted(XGBOOST)
    found = audited(model, limit=0.8)
    assert aucs(found)["lira"] < 0.7 < 0.95 < aucs(found)["file"]
    assert (aucs(found)["file-alone"] > 0.6, found.verdict.decision) == (True, "fail")
    page = page_of(found)
    for heading, attack in (
        ("On its file, with a list", "file"),
        ("On its file, with one record", "file-alone"),
    ):
        assert page[heading].startswith(f"AUC {aucs(found)[attack]:.2f}")
    assert page["Headline"].startswith("Someone with the file and the records of all")
    assert (page["The file"][0], page["The answers"][0]) == ("✕", "✓")
    by_answers = audited(model, attacks=None, sharing="answers", reference_models=8, limit=0.8)
    assert (by_answers.verdict.decision, "file" in by_answers.records) == ("pass", False)
    every = audited(model, attacks=None, reference_models=8)
    assert [*every.table["attack"]] == [*by_answers.table["attack"], "file", "file-alone"]
    with pytest.raises(InputError, match="only the model's answers are shared"):
        audited(model, sharing="answers")

    model.save_model("m.json")  # which forgets η and λ, and cannot be refitted
    words = families.audit_words(families.Fitted(model, "m.json", None), X[:400], Y[:400], 200)
    verdict = json.loads(cli(*words, "--limit", 0.8, "--json")[1])["verdict"]
    assert (verdict["attack"], verdict["decision"]) == ("file", "fail")


@pytest.mark.slow
def test_calibration_on_folds_regression_and_persons_hide_nothing():
    calibrated = fitted(CalibratedClassifierCV(XGBOOST, cv=2))
    assert aucs(audited(calibrated, attacks="file"))["file"] > 0.9
    regressor = fitted(LGBMRegressor(verbose=-1, n_estimators=60, learning_rate=0.02), "cost")
    persons = {
        "persons_members": np.arange(200) // 2,
        "persons_non_members": np.arange(200, 400) // 2,
    }
    assert (
        aucs(audited(regressor, "cost", attacks=["file", "file-alone"], **persons))["file"] > 0.95
    )


def test_an_onnx_file_is_attacked_with_its_recipe_and_blocked_without():
    recipe = ensemble.GradientBoostingClassifier(n_estimators=80, learning_rate=0.2)
    graph = to_onnx(fitted(recipe), X[:1].to_numpy())
    found = audited(graph, train=lambda X, y, seed: pickle.loads(pickle.dumps(recipe)).fit(X, y))
    assert (aucs(found)["file"] > 0.95, "wrong-totals" in codes(found)) == (True, False)
    assert "unsearched-file" in codes(audited(graph, attacks=None))


@pytest.mark.slow
def test_without_non_members_the_rehearsals_files_are_attacked():
    found = heteromia.audit(
        fitted(XGBOOST), X[:200], Y["ill"][:200], reference_models=4, limit=0.8, workers=1, out="a"
    )
    assert (found.verdict.attack, found.verdict.basis, found.verdict.decision) == (
        "file",
        "rehearsal",
        "fail",
    )


@pytest.mark.parametrize(
    ("model", "rows", "said"),
    [
        (XGBOOST, slice(500, 700), "are not those of the members"),
        (XGBOOST, slice(0, 400), "400 rows, 200 more"),
        (LGBMClassifier(**QUIET), slice(3, 200), "197 rows, 3 fewer"),
        (
            ensemble.RandomForestClassifier(40, min_samples_leaf=15),
            slice(500, 700),
            "are not those",
        ),
    ],
)
@pytest.mark.slow
def test_the_totals_show_that_the_members_are_not_the_training_set(model, rows, said):
    found = audited(fitted(model, rows=rows), limit=1)
    assert ("wrong-totals" in codes(found), said in " ".join(found.warnings)) == (True, True)
    if rows.start == 500:
        assert [*aucs(found)[["file", "file-alone"]]] == pytest.approx([0.5, 0.5], abs=0.08)
    assert "wrong-totals" not in codes(audited(fitted(model)))


@pytest.mark.slow
def test_a_few_sampled_trees_accuse_nobody():
    for seed in range(8):
        forest = fitted(ensemble.RandomForestClassifier(3, max_depth=3, random_state=seed))
        assert "wrong-totals" not in codes(audited(forest, attacks="file"))


def test_rows_that_were_repeated_do_not_pass_for_made_up_ones(monkeypatch):
    def train(X, y, seed):
        return pickle.loads(pickle.dumps(XGBOOST)).fit(pd.concat([X] * 10), np.tile(y, 10))

    monkeypatch.setattr(totals, "LARGEST_SYSTEM", 390)
    found = audited(train(X[:200], Y["ill"][:200], 0), train=train, limit=0.65)
    assert (found.verdict.decision, found.by_file.verdict.auc > 0.7) == ("fail", True)


def test_inexact_totals_that_a_refit_has_too_accuse_nobody():
    def train(X, y, seed):
        return XGBClassifier(n_estimators=40, max_depth=3).fit(
            X, y, sample_weight=1 + abs(X["age"])
        )

    found = audited(train(X[:200], Y["ill"][:200], 0), train=train)
    assert ("wrong-totals" in codes(found), aucs(found)["file"] > 0.85) == (False, True)


@pytest.mark.slow
def test_totals_that_were_not_attacked_are_counted(monkeypatch):
    def count_of(model, label="ill", **settings):
        model = pickle.loads(pickle.dumps(model)).fit(STEPS[:200], Y[label][:200])
        found = audited(model, label, STEPS, limit=0.6, **settings)
        assert ("attacked" in found.parts["standing"].array) == (not found.file.count)
        assert ("partial-totals" in codes(found)) == (found.file.count > 20)
        return found.file.count

    assert count_of(DecisionTreeClassifier(max_depth=1)) == 0
    assert count_of(DecisionTreeClassifier(max_depth=1), attacks=["loss", "lira"]) >= 4
    assert count_of(ensemble.AdaBoostClassifier(n_estimators=5)) < 20
    assert count_of(LGBMRegressor(**QUIET, objective="l1"), "cost", attacks="loss") > 20
    for name, value in (("MOST_ENTRIES", 6_000), ("LARGEST_SYSTEM", 100)):
        with monkeypatch.context() as patch:
            patch.setattr(totals, name, value)
            assert count_of(XGBOOST) > 500


def test_the_expected_leak_does_not_stand_in_for_the_file():
    features, outcomes = families.cohort(700, seed=1)
    features = features.round().clip(-1, 1)
    sides = features[:520], outcomes["ill"][:520], features[520:], outcomes["ill"][520:]
    stump = DecisionTreeClassifier(max_depth=1).fit(*sides[:2])
    settings = {"attacks": ["loss", "lira"], "reference_models": 32, "workers": 1}
    by_answers = heteromia.audit(stump, *sides, **settings, sharing="answers")
    settings["limit"] = by_answers.groups["auc_high"].max() - 0.01
    assert heteromia.audit(stump, *sides, **settings, sharing="answers").verdict.basis == "expected"
    found = heteromia.audit(stump, *sides, **settings | {"attacks": ["loss", "lira", "file"]})
    is_file_under = found.by_file.groups["auc_high"].max() <= settings["limit"]
    assert (found.verdict.decision == "pass") == is_file_under


def test_a_text_file_has_the_estimators_equations():
    model = fitted(LGBMClassifier(**QUIET))
    text = open_model("m.txt", model.booster_.model_to_string().encode()).adapter
    np.testing.assert_allclose(read(text).systems[0].totals, read(model).systems[0].totals)


@pytest.mark.slow
def test_a_study_attacks_its_tree_models_files_and_holds_them_to_its_limits(server):
    study = {key: TINY[key] for key in ("splits", "ratios", "permutations", "fdi")}
    study |= {
        "data": patients(600),
        "label": "outcome",
        "site": "hospital",
        "seeds": 3,
        "workers": 1,
    }
    boosted = XGBClassifier(n_estimators=60, max_depth=4, learning_rate=0.1)
    study |= {"models": [boosted, "logistic"], "reference_models": 4}
    with pytest.raises(OverLimit, match=r"over the study's limit of 0\.8: file has"):
        heteromia.run(**study, leakage_limit=0.8, out="first")
    found = heteromia.load_run("first")
    assert "file has a membership AUC" in Path("first/report.md").read_text()
    by_model = found.attacks.groupby("model")["observer"].agg(set).to_dict()
    assert sorted(map(sorted, by_model.values())) == [["file", "user"]] * 2
    assert "file-alone, uninformed" in Path("first/report.md").read_text()
    for settings, message in (
        ({"strict_limit": 0.75}, "FAIL"),
        ({"attacks": ["loss", "lira"], "strict_limit": 1}, "UNDECIDED"),
    ):
        with pytest.raises(OverLimit, match=message):
            heteromia.run(**study | settings)
    behind_a_service = heteromia.run(**study, sharing="answers", strict_limit=1)
    assert (behind_a_service.decision, "file" in behind_a_service.results["attack"].array) == (
        "pass",
        False,
    )


@pytest.mark.slow
def test_a_study_whose_model_keeps_its_rows_is_over_any_limit_on_its_file(server):
    study = {key: TINY[key] for key in ("splits", "ratios", "permutations", "fdi")}
    study |= {"data": patients(600), "label": "outcome", "site": "hospital", "seeds": 3}
    study |= {"models": [KNeighborsClassifier(60)], "reference_models": 4, "workers": 1}
    for limit, message in (("strict_limit", "FAIL"), ("leakage_limit", "holds")):
        with pytest.raises(OverLimit, match=message):
            heteromia.run(**study, **{limit: 0.99}, out=limit)
    assert "_fit_X" in Path("strict_limit/report.html").read_text()
    assert heteromia.run(**study, sharing="answers", strict_limit=0.99).decision == "pass"
