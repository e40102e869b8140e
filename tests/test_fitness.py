"""Recalibrating a stand-in, and holding it against the original."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from releasing import patients, writer_of
from scipy.special import expit, logit
from sklearn import ensemble, linear_model, metrics, neighbors

from heteromia.adapters.registry import adapter_for
from heteromia.evaluation.fitness import Cases, compared
from heteromia.releasing import recipes
from heteromia.releasing.likeness import _by_the_horizon

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = 3_000
rng = np.random.default_rng
SCORES = rng(0).normal(-1.5, 1.2, ROWS)
ILL = 1 * (rng(1).random(ROWS) < expit(SCORES))
IS_YOUNG = np.arange(ROWS) % 4 == 0


def chances(scores):
    return np.column_stack([expit(-scores), expit(scores)])


def beside(stand_in, original=SCORES, rows=ROWS):
    groups = [("age", "young", IS_YOUNG[:rows]), ("age", "old", ~IS_YOUNG[:rows])]
    cases = Cases(np.eye(2)[ILL[:rows]], np.ones(rows), np.arange(rows), [0, 1], groups)
    return compared(cases, chances(original[:rows]), chances(stand_in[:rows]), 0.02, rng(0))


def slope_of(scores, outcomes):
    return sm.Logit(np.asarray(outcomes), sm.add_constant(scores)).fit(disp=0).params[1]


def test_the_figures_are_those_of_scikit_learn_and_statsmodels():
    scores = (0.8 * SCORES + rng(2).normal(0, 0.3, ROWS)).round(1)
    likeness, risks = beside(scores), expit(scores)
    found = {(each.measure, each.value): each.stand_in for each in likeness.comparisons}
    alarms, hits, _ = metrics.roc_curve(ILL, risks)
    for key, expected in {
        ("auroc", None): metrics.roc_auc_score(ILL, risks),
        ("auroc", "young"): metrics.roc_auc_score(ILL[IS_YOUNG], risks[IS_YOUNG]),
        ("brier", None): metrics.brier_score_loss(ILL, risks),
        ("slope", None): slope_of(scores, ILL),
        ("mean", "young"): (risks - ILL)[IS_YOUNG].mean(),
        ("recall", 1): metrics.recall_score(ILL, risks > 0.5),
        ("sensitivity", 1): np.interp((SCORES[ILL == 0] > 0).mean(), alarms, hits),
    }.items():
        assert found[key] == pytest.approx(expected), key
    assert likeness.moved[0.05] == np.mean(np.abs(risks - expit(SCORES)) > 0.05)


@pytest.mark.parametrize(
    ("stand_in", "shortfall"),
    [
        (-1.5 + (SCORES + 1.5) / 1.8, ("slope", None)),
        (SCORES + 0.4, ("mean", None)),
        (SCORES + np.where(IS_YOUNG, 0.6, -0.2), ("mean", "young")),
        (np.where(IS_YOUNG, SCORES[::-1], SCORES), ("auroc", "young")),
        (np.where(SCORES > -1.5, -1.5 + rng(3).random(ROWS), SCORES), ("sensitivity", 1)),
    ],
)
def test_each_way_to_be_worse_for_patients_is_found(stand_in, shortfall):
    assert shortfall in [(each.measure, each.value) for each in beside(stand_in).shortfalls]


def test_noise_alone_seldom_makes_a_model_unfit_and_a_better_one_never():
    noisy = [SCORES + rng(seed).normal(0, 0.3, ROWS) for seed in range(2, 23)]
    assert sum(bool(beside(each, noisy[0], rows=300).shortfalls) for each in noisy[1:]) <= 1
    assert not beside(SCORES, 2 * noisy[0]).shortfalls


def test_weights_for_censoring_give_the_true_risk_by_the_horizon():
    times, ends = rng(0).exponential(size=(2, 20_000))
    labels = pd.DataFrame({"time": np.minimum(times, ends), "event": times <= ends})
    outcomes, weights = _by_the_horizon(labels, 0.8)
    assert np.average(outcomes[:, 1], weights=weights) == pytest.approx(1 - np.exp(-0.8), abs=0.01)


X, Y = patients(8_000)
X = X[["age", "dose mg", "lab"]]
MEMBERS, OTHERS = slice(2_000), slice(2_000, None)


def test_a_strong_penalty_and_a_copy_are_recalibrated_inside_their_files():
    weak = linear_model.LogisticRegression(C=5e-6).fit(X[MEMBERS], Y["ill"][MEMBERS])
    writer = writer_of(weak, X[MEMBERS], Y["ill"][MEMBERS])
    teacher = writer.original.refit({})
    copy = recipes.Calibrated(recipes.Copy(teacher, {"max_depth": 1, "max_iter": 30}, [0, 1], 10))
    assert slope_of(weak.decision_function(X[OTHERS]), Y["ill"][OTHERS]) > 2
    for recipe in (writer.stand_in(teacher)[0], copy):
        risks = recipe(X[MEMBERS], Y["ill"][MEMBERS], 0).predict_proba(X[OTHERS])[:, 1]
        assert slope_of(logit(risks), Y["ill"][OTHERS]) == pytest.approx(1, abs=0.15)
        assert risks.mean() == pytest.approx(Y["ill"][OTHERS].mean(), abs=0.03)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (ensemble.GradientBoostingClassifier(n_estimators=5), "ill"),
        (ensemble.GradientBoostingClassifier(n_estimators=5), "grade"),
        (ensemble.GradientBoostingRegressor(n_estimators=5), "cost"),
        (neighbors.KNeighborsClassifier(3), "ill"),
    ],
)
def test_any_other_estimator_gets_a_last_step_that_calibrates_it(model, label):
    def error(each):
        if label == "cost":
            return metrics.mean_squared_error(Y[label][OTHERS], each.predict(X[OTHERS]))
        return metrics.log_loss(Y[label][OTHERS], each.predict_proba(X[OTHERS]))

    rows = X[MEMBERS], Y[label][MEMBERS]
    calibrated = recipes.Calibrated(recipes.Refit(adapter_for(model)))(*rows, 0)
    assert error(calibrated) < 0.98 * error(model.fit(*rows))
