"""Statistics and weights: that their equations hold, what they give away, and the count."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from families import cohort
from lifelines import CoxPHFitter
from scipy.special import ndtr
from sklearn import compose, decomposition, impute, naive_bayes, neural_network, svm
from sklearn import discriminant_analysis as discriminant
from sklearn import linear_model as linear
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.attacks import file
from heteromia.attacks.protocol import Attack
from heteromia.evaluation.counting import counted
from heteromia.inspection.totals.statistics import equations_of
from heteromia.statistics import auc

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = cohort(600, noise=3)
Y["stage"] = Y["ill"] + (Y["cost"] > 11)
IS_MEMBER = np.arange(600) < 300
LOGISTIC, TIGHT = linear.LogisticRegression(), {"tol": 1e-8}
GAPS = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)


def assert_holds_for_the_members_only(model, features, outcomes):
    every = adapter_for(model).statistics(features, outcomes, outcomes[:300])
    for is_trained, holds in ((IS_MEMBER, True), (~IS_MEMBER, False)):
        checks = equations_of(every, is_trained, 300)[2]
        assert {check.holds for check in checks} == {holds}
    return len(every)


@pytest.mark.parametrize(
    ("model", "label"),
    [
        *((LOGISTIC, label) for label in ("ill", "stage")),
        (linear.LogisticRegression(C=0.03, class_weight="balanced"), "stage"),
        (linear.LogisticRegression(C=0.1, l1_ratio=1, solver="liblinear", **TIGHT), "ill"),
        (linear.LogisticRegression(C=np.inf, fit_intercept=False), "ill"),
        (linear.RidgeClassifier(30), "stage"),
        (svm.LinearSVC(C=0.01), "ill"),
        *((kind(), "cost") for kind in (linear.LinearRegression, linear.PoissonRegressor)),
        *((kind(0.1), "cost") for kind in (linear.Ridge, linear.Lasso, linear.ElasticNet)),
        *((kind(), "stage") for kind in (naive_bayes.GaussianNB, naive_bayes.BernoulliNB)),
        *((discriminant.LinearDiscriminantAnalysis(), label) for label in ("ill", "stage")),
        (discriminant.LinearDiscriminantAnalysis("lsqr"), "stage"),
        (discriminant.QuadraticDiscriminantAnalysis(reg_param=0.2), "ill"),
        (
            neural_network.MLPClassifier(
                2, "tanh", solver="lbfgs", alpha=1, max_iter=2_000, random_state=0, **TIGHT
            ),
            "ill",
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else type(each).__name__,
)
def test_scikit_learns_equations_hold(model, label):
    model = clone(model).fit(X[:300], Y[label][:300])
    assert assert_holds_for_the_members_only(model, X, Y[label].to_numpy()) == 1


def test_each_step_of_a_pipeline_is_read_on_the_rows_that_it_gets():
    numbers = make_pipeline(StandardScaler(), impute.SimpleImputer(), decomposition.PCA(2))
    first = compose.make_column_transformer((numbers, ["lab0", "age", "dose"]))
    model = make_pipeline(first, LOGISTIC).fit(GAPS[:300], Y["ill"][:300])
    assert assert_holds_for_the_members_only(model, GAPS, Y["ill"].to_numpy()) == 4


@pytest.mark.parametrize(
    ("kind", "label", "settings"),
    [
        (smf.logit, "ill", {}),
        (smf.ols, "cost", {}),
        (smf.poisson, "days", {}),
        (smf.glm, "cost", {"family": sm.families.Gamma(sm.families.links.Log())}),
    ],
)
def test_statsmodels_scores_and_covariance_hold(kind, label, settings):
    model = kind(f"{label} ~ age * dose + np.abs(lab0)", X.join(Y)[:300], **settings).fit()
    assert assert_holds_for_the_members_only(model, X, Y[label].to_numpy()) == 1


def test_a_cox_models_scores_hold():
    y = pd.DataFrame({"time": Y["days"] + np.arange(600) / 600, "event": Y["died"] == 1})
    for model in (
        CoxPHFitter(penalizer=0.1).fit(X.join(y)[:300], "time", "event"),
        CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2).fit(
            X.join(y)[:300], "time", "event"
        ),
        CoxPHSurvivalAnalysis(5).fit(X[:300], Surv.from_dataframe("event", "time", y[:300])),
    ):
        assert assert_holds_for_the_members_only(model, X, y) == 1


WIDE, WIDE_Y = cohort(1_200, seed=2, noise=20)
QUICK = {"reference_models": 4, "workers": 1, "attacks": ["loss", "lira", "file", "file-alone"]}


def audited(model, **settings):
    sides = WIDE[:400], WIDE_Y["ill"][:400], WIDE[400:800], WIDE_Y["ill"][400:800]
    return heteromia.audit(model, *sides, **QUICK | settings)


def test_a_covariance_gives_away_what_its_count_foretells_and_another_models_nothing():
    recipe = discriminant.LinearDiscriminantAnalysis("lsqr")
    found = audited(clone(recipe).fit(WIDE[:400], WIDE_Y["ill"][:400]), limit=0.65)
    aucs, h = found.table.set_index("attack")["auc"], (22 * 23 / 2 + 2 * 22) / 800
    assert aucs["file"] == pytest.approx(ndtr(np.sqrt(2 * h / (1 - h))), abs=0.04)
    assert (aucs["file"] > aucs["file-alone"] > 0.57, found.verdict.decision) == (True, "fail")
    assert found.parts.set_index("where").loc["covariance_"].tolist() == [22 * 22, "attacked"]
    other = audited(clone(recipe).fit(WIDE[800:], WIDE_Y["ill"][800:]), limit=0.65)
    assert other.table["auc"][2:].tolist() == pytest.approx([0.5, 0.5], abs=0.06)
    assert "wrong-totals" in [blocker.code for blocker in other.blockers]


@pytest.mark.parametrize("share", [0.5, 0.8])
def test_the_count_is_what_least_squares_finds_in_so_many_random_sums(share):
    rng, people, numbers, aucs = np.random.default_rng(0), 1_000, 80, []
    for _ in range(20):
        A, is_member = rng.normal(size=(numbers, people)), rng.random(people) < share
        scores = np.linalg.lstsq(A, A @ (is_member - share))[0]
        aucs.append(auc(scores[is_member], scores[~is_member]))
    is_member, labels = np.arange(people) < share * people, pd.DataFrame({"label": [0] * people})
    found = counted(numbers, np.zeros(people), is_member, labels, has_trees=False)
    assert found.groups[0].auc == pytest.approx(np.mean(aucs), abs=0.01)


def test_an_attack_of_ones_own_on_the_file_is_shown_by_what_its_attacker_holds():
    own = [
        Attack("listed", "", frozenset({"file", "outputs"}), file.with_a_list),
        Attack("sampled", "", frozenset({"file", "known"}), file.alone),
    ]
    model = discriminant.LinearDiscriminantAnalysis("lsqr").fit(WIDE[:400], WIDE_Y["ill"][:400])
    found = audited(model, attacks=["loss", *own])
    by_holding = {holding: each.attack for holding, each in found.evidence.by_holding.items()}
    assert by_holding == {"answers": "loss", "file-alone": "sampled", "file": "listed"}


def test_an_attack_on_the_file_that_raises_leaves_it_undecided(monkeypatch):
    model = clone(LOGISTIC).fit(WIDE[:400], WIDE_Y["ill"][:400])
    assert audited(model, limit=0.9, reference_models=8).verdict.decision == "pass"
    monkeypatch.setattr(file, "propagate", lambda beliefs: 1 / 0)
    found = audited(model, limit=0.9, reference_models=8)
    assert [blocker.code for blocker in found.blockers] == ["failed-attack"]
    assert (found.verdict.decision, "attacked" in found.parts["standing"].array) == (
        "undecided",
        False,
    )
