"""Users' own models: one contract, and the ways in which real ones differ from a plain clone."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import softmax
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import ORIGINALS, TINY, needs_originals, patients
from xgboost import XGBClassifier

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.errors import InputError
from heteromia.models.estimators import Refits
from heteromia.models.outputs import Classes

TABLE = patients(450)
FRAME, Y = TABLE[["age", "income", "dose", "ward"]][:300], (TABLE["outcome"][:300] == "ill") * 1
NUMBERS = FRAME[["age", "income"]]
ENCODER = make_column_transformer((OneHotEncoder(), ["ward"]), remainder=SimpleImputer())
UNLIKE = "do not resemble the target.*train="


class Kernel:
    """In no library's style: it has neither `fit`, `classes_` nor settings."""

    def __init__(self, X, y, seed=0):
        self.scale, self.rows, self.y = X.std().to_numpy(), X.to_numpy(), np.asarray(y)

    def predict_proba(self, X):
        distances = np.square((X.to_numpy()[:, None] - self.rows) / self.scale).sum(axis=2)
        return softmax(-50 * distances, axis=1) @ np.eye(2)[self.y]


MODELS = {
    "xgboost": (
        XGBClassifier(n_estimators=30, min_child_weight=0, enable_categorical=True),
        "category",
    ),
    "lightgbm": (
        LGBMClassifier(n_estimators=25, learning_rate=0.5, min_child_samples=3),
        "category",
    ),
    "pipeline": (make_pipeline(ENCODER, RandomForestClassifier(10, random_state=0)), "str"),
}


def audited(model, features=NUMBERS, labels=Y, **settings):
    sides = features[:150], labels[:150], features[150:], labels[150:]
    return heteromia.audit(model, *sides, **({"reference_models": 8, "workers": 1} | settings))


def fitted(model, features=NUMBERS, labels=Y, **more):
    return clone(model).fit(features[:150], labels[:150], **more)


@pytest.mark.parametrize("name", [*MODELS, "hand-made"])
def test_the_contract_in_an_audit(name, capsys):
    if name in MODELS:
        features, train = FRAME.astype({"ward": MODELS[name][1]}), None
        model = fitted(MODELS[name][0], features)
    else:
        features, train, model = NUMBERS, Kernel, Kernel(NUMBERS[:150], Y[:150])
    capsys.readouterr()
    before, given = pickle.dumps((model, features)), model.predict_proba(features)
    with warnings.catch_warnings(action="error"):
        found = audited(model, features, train=train, sharing="answers")
    assert pickle.dumps((model, features)) == before
    assert capsys.readouterr().out == ""
    aucs = found.table.set_index("attack")["auc"]
    surety = given[np.arange(300), Y]
    assert aucs["loss"] == pytest.approx(roc_auc_score(np.arange(300) < 150, surety), abs=0.01)
    assert found.verdict.leaks
    assert aucs["lira"] > aucs["loss"]
    assert f"AUROC of {roc_auc_score(Y[150:], given[150:, 1]):.2f}" in found.notes[0]
    assert "50% are members" in found.notes[1]


@pytest.mark.slow
def test_the_contract_in_a_study(server):
    models = [{"estimator": model, "name": name} for name, (model, _) in MODELS.items()]
    settings = TINY | {"models": models, "attacks": ["nasr", "loss", "lira"], "reference_models": 4}
    table = {"data": TABLE, "label": "outcome", "site": "hospital"}
    del settings["datasets"]
    found = heteromia.run(**table, **settings, out="first")
    cells = found.results.groupby("model", sort=False).size().to_dict()
    assert cells == dict.fromkeys(MODELS, 2 * 2 * 2 * 2)
    assert found.verdicts["leaks"].all()
    assert (found.results["train_accuracy"] > 0.95).all()
    assert found.results["test_auroc"].mean() > 0.6
    assert {gap["what"] for gap in found.manifest["skipped"]} == {"attack nasr"}
    assert {"xgboost", "lightgbm"} <= {*found.manifest["versions"]}
    assert not any(hasattr(model, "classes_") for model, _ in MODELS.values())
    again = heteromia.run("first/study.yaml", workers=1, out="from-its-file")
    pd.testing.assert_frame_equal(again.results, found.results)


def test_a_model_that_forgot_its_settings_draws_a_warning():
    model, reloaded = fitted(XGBClassifier(max_depth=1)), XGBClassifier()
    reloaded.load_model(model.get_booster().save_raw("json"))
    with pytest.warns(UserWarning, match=UNLIKE):
        found = audited(reloaded)
    assert found.is_weak
    assert found.verdict.leaks is not False
    assert not audited(model, sharing="answers").warnings


class Continuing:
    """Its copies keep what they have learnt."""

    classes_, rows = np.arange(2), pd.DataFrame()

    def fit(self, X, y):
        self.rows = pd.concat([self.rows, X.assign(y=y)]).drop_duplicates()
        self.tree = DecisionTreeClassifier().fit(self.rows[[*X]], self.rows["y"])
        return self

    def predict_proba(self, X):
        return self.tree.predict_proba(X)


@pytest.mark.parametrize(
    "keeping", [FrozenEstimator, lambda _: Continuing().fit(NUMBERS[:150], Y[:150])]
)
def test_a_clone_that_keeps_its_weights_draws_a_warning(keeping):
    with pytest.warns(UserWarning, match=UNLIKE):
        found = audited(model := keeping(fitted(RandomForestClassifier(10))), limit=0.6)
    assert found.verdict.decision != "pass"
    assert audited(model, attacks=["loss"]).verdict.leaks is not False


def test_the_warning_names_other_causes_too():
    labels = Y.mask((Y.index >= 150) & (Y.index % 3 == 0), 1 - Y)
    with pytest.warns(UserWarning, match="non-members have drifted"):
        audited(fitted(LogisticRegression()), labels=labels)
    model = FrozenEstimator(fitted(LogisticRegression()))
    with pytest.warns(UserWarning, match="same answers whatever they are trained on"):
        audited(model)


def early_stopping(X, y, seed):
    model = XGBClassifier(early_stopping_rounds=3, random_state=seed)
    return model.fit(X[20:], y[20:], eval_set=[(X[:20], y[:20])], verbose=False)


def grouped_search(X, y, seed):
    search = GridSearchCV(
        DecisionTreeClassifier(random_state=seed), {"max_depth": [9]}, cv=GroupKFold(2)
    )
    return search.fit(X, y, groups=TABLE["hospital"][X.index])


def test_a_model_that_stopped_early_is_refitted_with_its_rounds():
    model = early_stopping(NUMBERS[:150], Y[:150], 0)
    refit = adapter_for(model).refit(NUMBERS, Y, np.random.default_rng(0))
    assert refit.get_booster().num_boosted_rounds() == model.best_iteration + 1 < 100


def test_what_a_clone_cannot_express_goes_through_train():
    train = grouped_search
    model = train(NUMBERS[:150], Y[:150], 0)
    with pytest.raises(InputError, match=r"cannot be fitted.*train="):
        audited(model)
    assert "lira" in audited(model, train=train).records


def test_train_gets_the_callers_rows_under_their_index_and_a_seed_each():
    features, labels, calls = NUMBERS.rename(index="p{}".format), Y.rename(index="p{}".format), []

    def train(X, y, seed):
        pd.testing.assert_frame_equal(X, features.loc[X.index])
        pd.testing.assert_series_equal(y, labels[X.index])
        calls.append((seed, X.index))
        return DecisionTreeClassifier().fit(X, y, sample_weight=features["age"][X.index])

    audited(train(features[:150], labels[:150], 0), features, labels, train=train)
    seeds, rows = zip(*calls[-9:], strict=True)
    assert len({*seeds}) == 8 + 1  # the references, and the placebo
    assert {*pd.Series(np.concatenate(rows[:8])).value_counts()} == {4}


@pytest.mark.parametrize("rare", [1, 2])
def test_a_class_that_a_references_half_lacks(rare):
    labels = Y.to_numpy() * (3 - rare)
    labels[0] = rare
    model = fitted(XGBClassifier(n_estimators=10, min_child_weight=0), labels=labels)
    assert audited(model, labels=labels).verdict.leaks
    learner, rows = Refits(model, NUMBERS, labels, Classes([0, 1, 2])), np.arange(150)
    rngs = np.random.default_rng(0).spawn(2)
    inside, outside = learner.fit_and_predict([[rows], [rows[1:]]], rows[:1], rngs)[:, 0, rare]
    assert inside > outside + 1


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()], ids=str)
def test_a_category_that_a_references_half_or_the_target_lacks(encoder):
    features = FRAME.fillna(0)
    features.loc[[0, 299], "ward"] = ["rare", "never seen"]
    columns = make_column_transformer((encoder, ["ward"]), remainder="passthrough")
    model = fitted(make_pipeline(columns, RandomForestClassifier(10)), features)
    assert audited(model, features).verdict.leaks
    with pytest.raises(ValueError, match="unknown categories"):
        model.predict(features)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_categories_that_differ_between_the_sides_keep_their_type(name):
    features = FRAME.replace({"ward": {"Café": "b", "Ünit B": "c"}})
    features.loc[290:, "ward"] = "unseen"
    inside, outside = (
        part.astype({"ward": "category"}) for part in (features[:150], features[150:])
    )
    model = fitted(MODELS[name][0], inside)
    found = heteromia.audit(model, inside, Y[:150], outside, Y[150:], reference_models=4, workers=1)
    known = outside.assign(ward=outside["ward"].cat.set_categories(inside["ward"].cat.categories))
    surety = model.predict_proba(known)[np.arange(150), Y[150:]]
    np.testing.assert_allclose(1 / (1 + np.exp(-found.records["loss"][150:])), surety, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*equal a member")
def test_a_model_that_takes_no_unknown_code():
    features = FRAME[["ward"]].copy()
    features.loc[0, "ward"] = "rare"
    assert (
        "lira"
        in audited(
            fitted(make_pipeline(OrdinalEncoder(), CategoricalNB()), features), features
        ).records
    )


class Copying(DecisionTreeClassifier):
    """It copies a list among its settings, as CatBoost does."""

    def __init__(self, columns=()):
        super().__init__()
        self.columns = list(columns)


def test_an_estimator_that_sklearn_cannot_clone():
    assert audited(Copying(["age"]).fit(NUMBERS[:150], Y[:150])).verdict.leaks


def test_a_regressor_is_attacked_on_its_residuals_in_any_units():
    outcome = NUMBERS["age"] + np.random.default_rng(0).normal(0, 10, 300)
    model = fitted(RandomForestRegressor(10, min_samples_leaf=3, random_state=0), labels=outcome)
    found = audited(model, labels=outcome, reference_models=16, sharing="answers")
    aucs, predicted = found.table.set_index("attack")["auc"], model.predict(NUMBERS)
    assert aucs["loss"] == pytest.approx(
        roc_auc_score(outcome.index < 150, -abs(outcome - predicted))
    )
    assert [*aucs.index] == ["lira", "lira-offline", "lira-joint", "loss"]
    assert aucs["lira"] > aucs["loss"]
    assert aucs["lira-offline"] > 0.6
    assert f"R² of {r2_score(outcome[150:], predicted[150:]):.2f}" in found.notes[0]
    plain, shifted = (
        audited(fitted(LinearRegression(), labels=y), labels=y).records["lira"]
        for y in (outcome, 1e6 + outcome / 1e3)
    )
    np.testing.assert_allclose(plain, shifted, atol=0.01)


@needs_originals
@pytest.mark.slow
def test_references_beat_the_squared_error_on_wine():
    wines = pd.read_csv(ORIGINALS / "uci-wine/winequality-white.csv", sep=";").drop_duplicates()
    X = wines.sample(1_000, random_state=0)
    y = X.pop("quality")
    model = RandomForestRegressor(30, min_samples_leaf=5, random_state=0).fit(X[:500], y[:500])
    found = heteromia.audit(model, X[:500], y[:500], X[500:], y[500:], reference_models=32)
    assert found.verdict.auc > found.table.set_index("attack")["auc"]["loss"] + 0.1


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (VotingClassifier([("a", LinearSVC())]), {}, "neither predict_proba nor decision_f"),
        (LogisticRegression(), {"attacks": ["lria"]}, "Did you mean"),
        (LogisticRegression(), {"attacks": ["nasr"]}, "'nasr' cannot run here"),
        (LogisticRegression(), {"attacks": "lira", "reference_models": 0}, "needs reference"),
        (LinearRegression(), {"attacks": ["rmia"]}, "it is for classifiers"),
        (
            LogisticRegression(),
            {"train": lambda X, y, seed: None},
            "train= did not give",
        ),
    ],
)
def test_refusals_name_their_cause(model, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        audited(fitted(model), **settings)


def test_chosen_attacks_need_no_references_and_the_assumption_follows_the_share():
    model = DecisionTreeClassifier().fit(NUMBERS[:225], Y[:225])
    sides = NUMBERS[:225], Y[:225], NUMBERS[225:], Y[225:]
    alone = heteromia.audit(model, *sides, attacks=["loss"], workers=1)
    assert ("risk" in alone.records, alone.placebo.drifted) == (False, False)
    assert ([*alone.table["attack"]], alone.is_weak) == (["loss"], True)
    assert "none of the rest of the training set" in alone.notes[1]
    found = heteromia.audit(model, *sides, attacks=["rmia"], reference_models=8, workers=1)
    assert "75% are members" in found.notes[1]
    assert "trains on 75% of the training set" in found.notes[1]
    assert found.to_dict()["member_share"] == 0.75
