"""Whether a model gives away a withheld column."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import families
import numpy as np
import pandas as pd
import pytest
from releasing import without_the_proved_round
from sklearn import ensemble, linear_model, metrics, neighbors, tree
from sklearn.base import clone
from support import page_of
from xgboost import XGBClassifier

import heteromia
from heteromia.attacks.withheld import weights_for
from heteromia.auditing.secret_columns import secret_in
from heteromia.auditing.subjects import inputs
from heteromia.errors import InputError
from heteromia.evaluation import secrets
from heteromia.report.wording.secret_words import secrets_table

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
SIDE, rng = 300, np.random.default_rng
X, Y = families.cohort(3 * SIDE, seed=1, noise=2)
X["hiv"] = 1 * (X["dose"] + rng(0).logistic(size=len(X)) > 1.5)
Y["ill"] |= X["hiv"] & (rng(1).random(len(X)) < 0.5)
XGBOOST, LOGISTIC = XGBClassifier(n_estimators=60, max_depth=3), linear_model.LogisticRegression()
QUICK = {"reference_models": 8, "workers": 1, "attacks": ["loss", "lira", "file"], "limit": 0.7}


def audited(recipe, secret, features=X, label="ill", trained=slice(SIDE), **settings):
    model, y = clone(recipe).fit(features[trained], Y[label][trained]), Y[label]
    sides = features[:SIDE], y[:SIDE], features[SIDE : 2 * SIDE], y[SIDE : 2 * SIDE]
    return heteromia.audit(model, *sides, secrets=secret, **QUICK | settings)


def row_of(found, value, observer):
    return next(r for r in found.secret_rows if (r.value, r.observer) == (value, observer))


def codes(found):
    return {blocker.code for blocker in found.blockers if blocker.code.startswith("secret")}


def resolved(features, name):
    sides = (features[:SIDE], features[SIDE:]), (Y["ill"][:SIDE], Y["ill"][SIDE:])
    return secret_in(inputs.sample_of(*sides, sites=(None, None), persons=(None, None)), name, True)


def test_a_file_tells_a_diagnosis_of_its_members_and_of_nobody_else():
    found = audited(XGBOOST, "hiv")
    row = row_of(found, 1, "file")
    assert row.auc_members_low > 0.93 > 0.85 > max(row.auc_no_model, row.auc_non_members)
    assert row.gain == pytest.approx((row.auc_members - row.base) / (1 - row.base))
    assert (found.verdict.decision, codes(found)) == ("fail", {"secret-over-limit"})
    said = f"{100 * row.found:.0f} in 100 are found, and {100 * row.found_no_model:.0f} without"
    secrets = page_of(found)["The secrets"]
    assert said in secrets and secrets.startswith("✕ Given away: who has the value '1' of 'hiv'")
    assert codes(audited(XGBOOST, "hiv", trained=slice(2 * SIDE, None))) == set()


@pytest.mark.slow
def test_answers_alone_can_tell_it_and_a_smooth_model_passes():
    by_answers = {"sharing": "answers", "attacks": ["loss", "lira"]}
    found = audited(ensemble.ExtraTreesClassifier(20), "hiv", **by_answers)
    assert ({*found.secrets["observer"]}, codes(found)) == ({"answers"}, {"secret-over-limit"})
    assert audited(LOGISTIC, ["hiv", "age", "ill"]).verdict.decision == "pass"


@pytest.mark.parametrize(
    ("recipe", "label"),
    [(tree.DecisionTreeClassifier(), "ill"), (tree.DecisionTreeRegressor(), "cost")],
)
def test_the_label_can_be_the_secret(recipe, label):
    found = audited(recipe, label, label=label, sharing="answers", attacks="loss")
    assert found.secrets["auc_members"].min() > 0.95 > 0.9 > found.secrets["auc_non_members"].max()
    assert len(found.secrets) == {"ill": 2, "cost": 4}[label]


def test_what_follows_from_the_other_columns_is_no_leak():
    found = audited(XGBOOST, "frail", X.assign(frail=1 * (X["age"] + X["dose"] > 0)))
    assert (codes(found), row_of(found, 1, "file").base > 0.98) == (set(), True)
    assert "known" in secrets_table(found.secret_rows).rows[0]


STAGE = pd.Series(np.array(["I", "II", "III"])[np.arange(len(X)) % 3], name="stage")


@pytest.mark.parametrize(
    ("features", "name", "withheld"),
    [
        (pd.get_dummies(X.join(STAGE)), "stage", ["stage_I", "stage_II", "stage_III"]),
        (pd.get_dummies(X.join(STAGE), drop_first=True), "stage_II", ["stage_II", "stage_III"]),
        (X.join(STAGE).assign(late=STAGE == "III"), "STAGE", ["stage", "late"]),
        (X.assign(status=X["hiv"].map({0: "negative", 1: "positive"})), "hiv", ["hiv", "status"]),
        (
            pd.get_dummies(X.assign(s=STAGE + "_x")).assign(s_new=X["hiv"]),
            "s_II_x",
            ["s_I_x", "s_II_x", "s_III_x"],
        ),
        (pd.get_dummies(X.join(STAGE), dtype=int).set_axis(range(8), axis=1), 6, [5, 6, 7]),
        (X.assign(dx_stage=np.arange(len(X)) % 4, dx_sure=Y["ill"]), "dx_stage", ["dx_stage"]),
        (X.assign(hiv_mother=Y["died"]), "hiv_mother", ["hiv_mother"]),
        (X.assign(months=12 * X["age"]), "age", ["age", "months"]),
    ],
)
def test_columns_that_spell_or_repeat_a_secret_are_withheld_with_it(features, name, withheld):
    assert {*features.columns[resolved(features, name).places]} == {*withheld}


def test_a_repeated_column_does_not_let_a_leak_pass_as_known():
    assert codes(audited(XGBOOST, "hiv", X.assign(negative=1 - X["hiv"]))) == {"secret-over-limit"}


def test_no_candidate_depends_on_the_records_own_secret():
    sides = (X[:SIDE], X[SIDE:]), (Y["ill"][:SIDE], Y["ill"][SIDE:])
    sample = inputs.sample_of(*sides, sites=(None, None), persons=(None, None))
    tried = secret_in(sample, "age", True).candidates(sample).features[len(X) :]
    ages = tried["age"].to_numpy().reshape(len(X), -1)
    assert ages.shape[1] == 12 and (ages == ages[0]).all()
    np.testing.assert_array_equal(tried["dose"], X["dose"].repeat(12))


def test_a_secret_that_cannot_be_tested_is_refused_with_the_cause():
    with pytest.raises(InputError, match="Did you mean 'hiv'"):
        resolved(X, "hivv")
    with pytest.raises(InputError, match="'name' has 900, and 0 such"):
        resolved(X.assign(name=[f"n{n}" for n in range(len(X))]), "name")
    with pytest.raises(InputError, match="not one value in one-hot form"):
        resolved(X.assign(has_a=X["hiv"], has_b=Y["ill"]), "has")


def test_the_command_lists_rare_values_for_the_owner_alone(cli):
    codes_of = np.where(np.arange(2 * SIDE) < 3, 7_777, X["hiv"][: 2 * SIDE])
    features = X[: 2 * SIDE].assign(hiv=codes_of)
    model = clone(LOGISTIC).fit(features[:SIDE].to_numpy(), Y["ill"][:SIDE])
    Path("m.pkl").write_bytes(pickle.dumps(model))
    words = families.audit_words(
        families.Fitted(model, "m.pkl", None), features, Y[["ill"]][: 2 * SIDE], SIDE
    )
    flags = "--reference-models", 0, "--secret", "hiv", "--secret", "ill", "--out", "a", "--json"
    status, out, err = cli(*words, *flags)
    rows = pd.DataFrame(json.loads(out or pytest.fail(err))["secrets"]).set_index(
        ["column", "value"]
    )
    assert [*rows.index] == [("hiv", 0), ("hiv", 1), ("hiv", 7_777), ("ill", 0), ("ill", 1)]
    assert rows["auc_members"].isna().tolist() == [False, False, True, False, False]
    assert "Too rare to test: '7777'" in Path("a/report.md").read_text()
    page = Path("a/decision.html").read_text()
    assert (status, "7777" in page, "Too rare to test: values that under five" in page) == (
        0,
        False,
        True,
    )


def test_people_count_once_and_non_members_are_not_needed():
    rows, persons = np.arange(150).repeat(2), np.arange(150).repeat(2)
    model = neighbors.KNeighborsClassifier(40).fit(X.iloc[rows], Y["ill"].iloc[rows])
    found = heteromia.audit(
        model, X.iloc[rows], Y["ill"].iloc[rows], persons_members=persons, secrets="hiv", **QUICK
    )
    row = row_of(found, 1, "answers")
    assert (row.members, np.isnan(row.auc_non_members)) == (X["hiv"][:150].sum(), True)


def test_without_non_members_what_is_true_of_everyone_is_no_leak():
    features = X.assign(hiv=X["hiv"].sample(frac=1, random_state=0).to_numpy())[:SIDE]
    cost = 20 * features["age"] - 15 * features["dose"] + Y["cost"][:SIDE] + 2 * features["hiv"]
    model = linear_model.LinearRegression().fit(features, cost)
    found = heteromia.audit(model, features, cost, secrets="hiv", **QUICK)
    assert row_of(found, 1, "answers").auc_no_model > 0.85
    assert "secret-over-limit" not in codes(found)


def test_a_secret_that_is_too_rare_cannot_pass_and_names_no_edge():
    level = np.where(np.arange(len(X)) < SIDE, 0, X["age"].abs() + 200)
    level[:2] = 123.456, 777
    found = audited(LOGISTIC, "level", X.assign(level=level), out="a")
    assert "untested-secret" in {blocker.code for blocker in found.blockers}
    assert "123.456" not in Path("a/report.md").read_text()


def test_the_figures_are_scikit_learns_and_the_bounds_hold():
    has_it, is_member, held = np.arange(800) % 5 == 0, np.arange(800) < 400, []
    for seed in range(300):
        guessed = has_it + rng(seed).normal(size=800)
        told = guessed + is_member * (has_it + rng(seed + 300).normal(size=800))
        row = secrets.measured(told, guessed, has_it, is_member)
        # The two AUCs are Φ(1) and Φ(1 / √2).
        held.append(row.gain_bound(0.975) < 1 - 0.158655 / 0.239750 < row.gain_bound(0.025))
    assert 0.9 < np.mean(held) < 0.99
    assert row.auc_members == pytest.approx(metrics.roc_auc_score(has_it[:400], told[:400]))
    named = told[:400] >= np.sort(told[:400])[-80]
    assert row.found == pytest.approx(metrics.recall_score(has_it[:400], named))


@pytest.mark.parametrize(
    ("gain", "base", "code"),
    [
        (0.1, 0.7, None),
        (0.28, 0.7, "near"),
        (0.35, 0.7, "near"),
        (0.5, 0.7, "over"),
        (0.9, 0.99, None),
    ],
)
def test_the_rule(gain, base, code):
    row = secrets.SecretRow("c", 1, "file", 0.9, auc_no_model=base, members=100)
    found = secrets.against([replace(row, gains=((gain, 0.05),))], limit=0.65)
    assert [each.code for each in found] == ([f"secret-{code}-limit"] if code else [])


def test_the_weights_are_those_of_a_logistic_regression():
    signals = rng(0).normal(size=(2, 500))
    truths = 1 * (signals[0] - 2 * signals[1] + rng(1).logistic(size=500) > 0)
    found = weights_for([np.column_stack([0 * each, each]) for each in signals], truths)
    reference = linear_model.LogisticRegression(fit_intercept=False, tol=1e-8).fit(
        signals.T, truths
    )
    np.testing.assert_allclose(found, reference.coef_[0], atol=1e-3)


@pytest.mark.slow
def test_a_released_copy_keeps_the_secret(monkeypatch):
    without_the_proved_round(monkeypatch)

    def train(X, y, seed):
        return clone(XGBOOST).fit(X, y)

    sides = X[:450], Y["ill"][:450], X[450:], Y["ill"][450:]
    found = heteromia.release(
        train(*sides[:2], 0), *sides, **QUICK, secrets="hiv", train=train, out="r"
    )
    assert (codes(found.original), found.audit.blockers) == ({"secret-over-limit"}, [])
    assert {*found.audit.secrets["observer"]} == {"answers", "file"}
    assert "--secret hiv" in json.loads(Path("r/release.json").read_text())["command"]
