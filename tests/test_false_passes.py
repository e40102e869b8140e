"""Mistakes and models that once got a pass. These use only what release c1ba55b offered."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import heteromia
from heteromia.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore")
QUICK = {"reference_models": 16, "attacks": ["loss", "lira", "rmia"], "workers": 1}


def patients(rows, columns=8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=rows) > 0).astype(int), rng


def codes(audit):
    return [blocker.code for blocker in audit.blockers]


def test_swapped_lists():
    heart = pd.read_csv(files("heteromia.data") / "heart.csv").sample(frac=1, random_state=0)
    X, y = heart.drop(columns=["num", "hospital"]), heart["num"] > 0
    members, others = (X[:460], y[:460]), (X[460:], y[460:])
    model = RandomForestClassifier(30, min_samples_leaf=15, random_state=0).fit(*members)
    found = heteromia.audit(model, *others, *members, limit=0.58, **QUICK)
    assert found.verdict.decision == "undecided"
    assert "wrong-lists" in codes(found) and found.verdict.leaks is None
    assert "the two look swapped" in " ".join(found.warnings)


@pytest.mark.parametrize(
    "fitted_on", [slice(0, 2_600), slice(2_600, None)], ids=["both", "neither"]
)
def test_a_model_fitted_on_both_lists_or_on_neither(fitted_on):
    X, y, _ = patients(3_900)
    model = XGBClassifier(n_estimators=40, max_depth=3, learning_rate=0.1, n_jobs=1).fit(
        X[fitted_on], y[fitted_on]
    )
    sides = X[:1_300], y[:1_300], X[1_300:2_600], y[1_300:2_600]
    found = heteromia.audit(model, *sides, limit=0.58, **QUICK)
    assert (found.verdict.auc < 0.55, found.verdict.decision) == (True, "undecided")
    said = next(each for each in found.to_dict()["blockers"] if each["code"] == "wrong-lists")
    assert "fitted on both" in said["message"] and "X_members is the wrong table" in said["message"]


@pytest.mark.parametrize(
    "sites", [{}, {"sites_members": [2019] * 1_500, "sites_non_members": [2020] * 1_500}]
)
def test_a_step_fitted_outside_the_model(sites):
    X, y, rng = patients(3_000, columns=3)
    wards = pd.Series(rng.integers(400, size=3_000))
    X = np.column_stack([X, wards.map(pd.Series(y[:1_500]).groupby(wards).mean()).fillna(0.5)])
    model = LogisticRegression().fit(X[:1_500], y[:1_500])
    found = heteromia.audit(
        model, X[:1_500], y[:1_500], X[1_500:], y[1_500:], limit=0.62, **QUICK, **sites
    )
    assert (found.verdict.basis, found.verdict.decision) == ("rehearsal", "undecided")
    assert "excess-leak" in codes(found) and "measured-over-limit" in codes(found.concluded(0.55))
    assert "a step was fitted outside the model" in " ".join(found.warnings)


def test_a_regressors_long_tail():
    X, _, rng = patients(5_000)
    cost = np.exp(0.5 * X[:, 0] + 1.5 * rng.normal(size=5_000))
    model = HistGradientBoostingRegressor(max_iter=30, max_depth=3).fit(X[:2_500], cost[:2_500])
    sides = X[:2_500], cost[:2_500], X[2_500:], cost[2_500:]
    found = heteromia.audit(model, *sides, limit=0.6, **QUICK | {"attacks": ["loss", "lira"]})
    assert (found.verdict.auc_high < 0.6, found.verdict.decision) == (True, "fail")
    worst = found.groups.loc[found.groups["auc"].idxmax()]
    assert (worst["value"], worst["members"] + worst["non_members"]) == ("(highest outcomes)", 100)


def test_a_tail_that_had_to_be_widened_hides_no_extremes():
    X, _, rng = patients(1_000)
    cost = np.exp(0.5 * X[:, 0] + 1.5 * rng.normal(size=1_000))
    model = HistGradientBoostingRegressor(max_iter=10, max_depth=2).fit(X[:500], cost[:500])
    sides = X[:500], cost[:500], X[500:], cost[500:]
    found = heteromia.audit(
        model, *sides, limit=0.72, sharing="answers", **QUICK | {"attacks": ["loss", "lira"]}
    )
    assert [each.value for each in found.blockers] == ["(highest 2% of outcomes)"]


def test_a_regressor_on_a_rare_yes_or_no():
    X, _, rng = patients(6_000)
    y = (rng.random(6_000) < 0.01).astype(float)
    model = HistGradientBoostingRegressor(max_iter=20, max_depth=3).fit(X[:3_000], y[:3_000])
    sides = X[:3_000], y[:3_000], X[3_000:], y[3_000:]
    found = heteromia.audit(model, *sides, limit=0.62, **QUICK | {"attacks": ["loss", "lira"]})
    assert (found.verdict.auc_high < 0.62, found.verdict.decision) == (True, "fail")
    assert found.decision.about["value"] == 1


def test_a_rehearsal_within_its_allowance_of_the_limit():
    X, y, _ = patients(1_500, columns=3)
    model = LogisticRegression().fit(X, y)
    how = QUICK | {"sharing": "answers"}  # a file's count would settle it
    near, far = (heteromia.audit(model, X, y, limit=limit, **how) for limit in (0.58, 0.62))
    assert near.groups["auc_high"].max() < 0.58
    assert (near.verdict.decision, far.verdict.decision) == ("undecided", "pass")
    assert codes(near) == ["rehearsal-near-limit"]


ROWS, LABELS, _ = patients(450, columns=60)
ROWS += 0.5  # so that every client's update follows the same mean gradient


def gradients(weights, X, y):
    """Of a logistic model. Any further arrays are not trained."""
    errors = expit(X @ weights[0]) - y
    return [errors[:, None] * X, *(np.zeros((len(y), *each.shape)) for each in weights[1:])]


def rounds_of(rows, momentum=0.0):
    """With `momentum`, running statistics move from their start as batch normalisation's do."""
    rounds, sent = [], [np.random.default_rng(1).normal(0, 0.3, 60), np.ones(60)]
    for _ in range(20):
        step = gradients(sent, ROWS[rows], LABELS[rows])[0].mean(axis=0)
        rounds.append((sent, sent := [sent[0] - 0.01 * step, sent[1] + momentum * (0.1 - sent[1])]))
    return rounds


def audited(rounds):
    sides = ROWS[:150], LABELS[:150], ROWS[300:], LABELS[300:]
    return heteromia.audit_updates(rounds, gradients, *sides, limit=0.7)


def test_running_statistics_are_not_taken_for_weight_decay():
    still, moving = (audited(rounds_of(slice(150), momentum)) for momentum in (0, 0.3))
    assert still.verdict.auc > 0.7
    assert moving.verdict.auc == pytest.approx(still.verdict.auc, abs=1e-6)


def test_another_clients_rounds():
    found = audited(rounds_of(slice(150, 300)))
    assert (found.groups["auc_high"].max() < 0.7, found.verdict.decision) == (True, "undecided")
    assert "another client's rounds" in " ".join(found.warnings)


def test_another_clients_rounds_beside_unlike_non_members():
    sides = ROWS[:150], LABELS[:150], ROWS[300:] - 0.2, LABELS[300:]
    found = heteromia.audit_updates(rounds_of(slice(150, 300)), gradients, *sides, limit=0.9)
    assert (found.verdict.decision, codes(found)) == ("undecided", ["untraced-members"])


def test_two_audits_with_one_folder(here):
    X, y, _ = patients(200)
    has_begun, may_finish = threading.Event(), threading.Event()

    def slowly(X, y, seed):
        has_begun.set()
        assert may_finish.wait(60)
        return DecisionTreeClassifier(random_state=seed).fit(X, y)

    sides, how = (X[:100], y[:100], X[100:], y[100:]), QUICK | {"limit": 0.6, "out": "out"}
    tree = DecisionTreeClassifier(random_state=0).fit(*sides[:2])
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(heteromia.audit, tree, *sides, train=slowly, **how)
        assert has_begun.wait(60)
        try:
            with pytest.raises(InputError, match="Another run is writing"):
                heteromia.audit(tree, *sides, **how)
        finally:
            may_finish.set()
    stored = json.loads((here / "out/audit.json").read_text())
    assert stored["verdict"]["auc"] == first.result().verdict.auc


def test_two_fdi_commands_with_one_folder(here, cli, monkeypatch):
    from heteromia.fdi import analysis

    (here / "t.csv").write_text("user,feature\na,x\na,y\nb,y\nc,z\n")
    words, analyse, second = (
        ("fdi", "t.csv", "--keep", 1, "--out", "out"),
        analysis.inferability,
        [],
    )

    def meanwhile(*tables, **settings):
        monkeypatch.setattr(analysis, "inferability", analyse)
        with ThreadPoolExecutor(1) as thread:
            second.extend(thread.submit(cli, *words).result())
        return analyse(*tables, **settings)

    monkeypatch.setattr(analysis, "inferability", meanwhile)
    assert cli(*words)[0] == 0
    assert (second[0], "Another run is writing" in second[2]) == (2, True)
