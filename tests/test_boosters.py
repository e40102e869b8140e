"""XGBoost, LightGBM and CatBoost are read as they read themselves, and a fault gets its cause.

The sweep over their settings is in contract/boosters.py.
"""

import json
import re
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from contract import patients
from families import Fitted, audit_words
from sklearn.metrics import roc_auc_score
from support import page_of

import heteromia
from heteromia.adapters.lightgbm import LightGBMBooster
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.xgboost import XGBoostBooster
from heteromia.errors import InputError
from heteromia.inspection.totals.trees import ensembles_of, equations_of

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
SIDE = 600
X, Y = patients(2 * SIDE)
ILL, IS_MEMBER = Y["ill"], np.arange(2 * SIDE) < SIDE
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
STUMPS = {"n_estimators": 4, "max_depth": 1}
BOOSTERS = {
    "init_score": lambda **more: lightgbm.LGBMClassifier(**STUMPS | more, verbose=-1, n_jobs=1),
    "base_margin": lambda **more: xgboost.XGBClassifier(**STUMPS | more, n_jobs=1),
    "baseline": lambda **more: CatBoostClassifier(**STUMPS | more, **QUIET),
}
"""By each library's word for the scores that training starts from."""
WARDS = X[["dose", "lab"]].assign(ward=X["age"].map({-1: 12, -0.5: 3, 0: 40, 0.5: 7, 1: 21}))
MARKED = {"feature_types": ["q", "q", "c"], "enable_categorical": True}


def audited(model, y=ILL, features=X, **settings):
    sides = features[:SIDE], y[:SIDE], features[SIDE:], y[SIDE:]
    how = {"reference_models": 4, "attacks": ["loss", "lira", "file"], "workers": 1, "cache": False}
    return heteromia.audit(model, *sides, limit=0.7, **how | settings)


def blockers_of(audit):
    return {blocker.code: blocker for blocker in audit.blockers}


def checked(model, y=ILL, features=X):
    ensembles = ensembles_of(adapter_for(model), features)
    return equations_of(ensembles, y, y[:SIDE], IS_MEMBER)[1][0]


@pytest.mark.parametrize("loss", ["RMSE", "Poisson"])
def test_a_catboost_regressor_from_bytes_keeps_its_settings_even_once_stripped(loss):
    model = CatBoostRegressor(iterations=4, depth=2, learning_rate=0.2, loss_function=loss, **QUIET)
    adapter = adapter_for(model.fit(X, Y["visits"]))
    from_bytes = CatBoostRegressor().load_model(blob=adapter.in_own_format()[1])
    for loaded in map(adapter_for, (from_bytes, adapter.stripped())):
        refit = loaded.with_its_seeds().refit(X, Y["visits"], np.random.default_rng(0))
        used = refit.get_all_params()
        assert (refit.tree_count_, used["depth"], used["loss_function"]) == (4, 2, loss)
        assert loaded.predictions(X) == pytest.approx(model.predict(X))


def test_catboost_that_stopped_early_is_refitted_with_the_steps_that_it_took():
    model = CatBoostClassifier(depth=1, learning_rate=0.5, early_stopping_rounds=2, **QUIET)
    model.fit(X[:SIDE], ILL[:SIDE], eval_set=(X[SIDE:], ILL[SIDE:]))
    refit = adapter_for(model).refit(X, ILL, np.random.default_rng(0))
    steps = [one.get_all_params()["leaf_estimation_iterations"] for one in (model, refit)]
    assert (refit.tree_count_, steps) == (model.tree_count_, [10, 10])


@pytest.mark.parametrize("label", ["ill", "grade"])
def test_catboosts_several_steps_give_equations_that_only_its_own_labels_fit(label):
    model = CatBoostClassifier(iterations=8, depth=2, leaf_estimation_iterations=10, **QUIET)
    own = checked(model.fit(X[:SIDE], Y[label][:SIDE]), Y[label])
    assert (own.holds, own.unformed < 8) == (True, True)
    others = checked(model, Y[label].to_numpy()[::-1])
    assert (others.holds, others.has_their_rows) == (False, True)


@pytest.mark.slow
def test_catboost_with_200_trees_passes_if_harmless_and_fails_by_its_file_if_not():
    model = CatBoostClassifier(iterations=200, depth=1, **QUIET)
    harmless = audited(model.fit(X[:SIDE], ILL[:SIDE]))
    assert (harmless.verdict.decision, harmless.file.count < 20) == ("pass", True)
    exact = X + np.random.default_rng(0).normal(0, 0.2, X.shape)
    model.fit(exact[:SIDE], ILL[:SIDE])
    leaky = audited(model, features=exact, reference_models=0, attacks=["loss", "file"])
    assert (leaky.verdict.decision, leaky.by_file.verdict.auc > 0.8) == ("fail", True)


@pytest.mark.parametrize("kind", [xgboost.Booster, xgboost.XGBClassifier])
def test_xgboost_that_its_user_loaded_takes_its_sampling_from_train(kind):
    def train(X, y, seed):
        return BOOSTERS["base_margin"](subsample=0.5, random_state=seed).fit(X, y)

    train(X[:SIDE], ILL[:SIDE], 7).get_booster().save_model("m.json")
    (loaded := kind()).load_model("m.json")
    assert audited(loaded, train=train).verdict.decision == "pass"


@pytest.mark.slow
def test_without_train_xgboosts_json_names_sampling_as_a_cause():
    BOOSTERS["base_margin"](subsample=0.5).fit(X[:SIDE], ILL[:SIDE]).get_booster().save_model(
        "m.json"
    )
    assert "subsample" in blockers_of(audited("m.json"))["wrong-totals"].unrecorded


@pytest.mark.slow
def test_a_restrained_booster_is_not_blocked_as_the_file_that_leaves():
    def train(X, y, seed):
        return restrained.refit(X, y, np.random.default_rng(seed))

    adapter = adapter_for(BOOSTERS["base_margin"]().fit(X, ILL).get_booster())
    restrained = adapter.restrained(adapter.restraints(SIDE)[-1] | {"n_estimators": 5})
    adapter_for(train(X[:SIDE], ILL[:SIDE], 7)).stripped().save_model("m.json")
    assert audited("m.json", train=train).verdict.decision == "pass"


@pytest.mark.slow
def test_lightgbms_text_takes_its_class_weights_from_train():
    def train(X, y, seed):
        return BOOSTERS["init_score"](class_weight={0: 1, 1: 3}).fit(X, y)

    train(X[:SIDE], ILL[:SIDE], 0).booster_.save_model("m.txt")
    audit = audited("m.txt", train=train)
    assert (audit.verdict.decision, audit.file.count) == ("pass", 0)


@pytest.mark.parametrize("is_typed", [False, True], ids=["marked", "typed"])
def test_xgboosts_categories_of_whole_numbers_are_read_from_files_as_it_took_them(is_typed, answer):
    features = WARDS.astype({"ward": "category"}) if is_typed else WARDS
    model = BOOSTERS["base_margin"](**{"enable_categorical": True} if is_typed else MARKED)
    model.fit(features[:SIDE], ILL[:SIDE]).get_booster().save_model("m.json")
    words = audit_words(Fitted(None, "m.json", None), WARDS, Y[["ill"]], SIDE)
    own = roc_auc_score(ILL[SIDE:], model.predict_proba(features[SIDE:])[:, 1])
    assert answer(*words, "--attacks", "loss")["utility"]["value"] == pytest.approx(own)
    refit = adapter_for(model.get_booster()).refit(features, ILL, np.random.default_rng(0))
    assert refit.feature_types[-1] == "c"
    if hasattr(refit, "get_categories") or not is_typed:  # before 3.1, it lists no categories
        with pytest.raises(InputError, match="fitted on 'ward' as"):
            audited("m.json", features=WARDS if is_typed else WARDS.astype({"ward": "category"}))


def test_a_slice_of_xgboosts_rounds_still_takes_typed_whole_numbers_by_their_codes(answer):
    typed = WARDS.astype({"ward": "category"})
    model = BOOSTERS["base_margin"](enable_categorical=True).fit(typed[:SIDE], ILL[:SIDE])
    model.get_booster()[:4].save_model("m.json")
    own = pytest.approx(roc_auc_score(ILL[SIDE:], model.predict_proba(typed[SIDE:])[:, 1]))
    words = audit_words(Fitted(None, "m.json", None), WARDS, Y[["ill"]], SIDE)
    assert answer(*words, "--attacks", "loss")["utility"]["value"] == own
    assert audited("m.json", features=typed, attacks="loss").utility.value == own


def test_xgboosts_older_files_show_by_their_splits_how_they_took_whole_numbers():
    def typed_columns(features, texts, **settings):
        model = BOOSTERS["base_margin"](**settings).fit(features, ILL)
        saved = json.loads(model.get_booster().save_raw("json"))
        saved["learner"]["gradient_booster"]["model"].pop("cats", None)
        opened = XGBoostBooster.open("m.json", json.dumps(saved).encode())
        return opened.categories(lambda _: {*map(str, texts)}).typed

    as_categories = WARDS.astype({"ward": "category"})
    assert typed_columns(WARDS, WARDS["ward"], **MARKED) == set()
    assert typed_columns(as_categories, WARDS["ward"], enable_categorical=True) == {"ward"}
    with pytest.raises(InputError, match="does not record whether it took 'ward'"):
        typed_columns(as_categories, [*range(5), 9], enable_categorical=True)


@pytest.mark.slow
def test_lightgbms_text_from_other_versions_passes_and_prints_nothing(cli, monkeypatch):
    model = BOOSTERS["init_score"]().fit(X[:SIDE], ILL[:SIDE])
    text = model.booster_.model_to_string().replace("version=v4", "version=v3")
    text = re.sub(r"\[(data_sample_strategy|linear_tree|use_quantized_grad): .*\n", "", text)
    Path("m.txt").write_text(text.replace("[boosting:", "[a_later_setting: 1]\n[boosting:"))
    lightgbm.train({"verbose": 1}, lightgbm.Dataset(X, ILL), 1)  # which turns its warnings on
    plain = lightgbm.Booster.__init__

    def as_before_4_7(self, *arguments, **keywords):
        plain(self, *arguments, **keywords)
        if "model_str" in keywords:
            self.params = {}

    monkeypatch.setattr(lightgbm.Booster, "__init__", as_before_4_7)
    cli("--version")  # to drop what was printed so far
    words = audit_words(Fitted(None, "m.txt", None), X, Y[["ill"]], SIDE)
    attacks = "--reference-models", 4, "--attacks", "loss,lira,file"
    audit = json.loads(cli(*words, *attacks, "--limit", 0.7, "--json")[1])
    assert (audit["verdict"]["decision"], audit["blockers"]) == ("pass", [])
    assert checked(LightGBMBooster.open("m.txt", Path("m.txt").read_bytes())).holds


@pytest.mark.slow
@pytest.mark.parametrize("start", BOOSTERS)
def test_scores_that_training_started_from_are_named_as_a_cause(start):
    model = BOOSTERS[start]().fit(X[:SIDE], ILL[:SIDE], **{start: X["lab"][:SIDE].to_numpy()})
    audit = audited(model)
    assert blockers_of(audit)["wrong-totals"].rows_in_file in (None, SIDE)
    assert start in " ".join(audit.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("sharing", ["file", "answers"])
@pytest.mark.parametrize("start", BOOSTERS)
def test_a_wrong_label_is_blamed_and_not_the_lists(start, sharing):
    exact = X + np.random.default_rng(0).normal(0, 0.2, X.shape)
    model = BOOSTERS[start](n_estimators=10, max_depth=5, learning_rate=0.8)
    model.fit(exact[:SIDE], ILL[:SIDE])
    how = {"reference_models": 12, "attacks": ["loss", "lira"], "sharing": sharing}
    audit = audited(model, ILL.to_numpy()[::-1], exact, **how)
    assert blockers_of(audit)["wrong-totals"].has_their_rows
    assert "wrong-lists" not in blockers_of(audit)
    assert "Check that the label is the one" in " ".join(audit.warnings)
    assert page_of(audit)["Next"].startswith("The list of members looks right")


@pytest.mark.parametrize("start", BOOSTERS)
def test_trees_vouch_for_no_list_that_is_one_member_off(start):
    assert checked(BOOSTERS[start]().fit(X[:SIDE], ILL[:SIDE])).has_their_rows
    assert not checked(BOOSTERS[start]().fit(X[1:SIDE], ILL[1:SIDE])).has_their_rows


@pytest.mark.slow
@pytest.mark.parametrize("start", ["init_score", "base_margin"])
def test_the_history_of_early_stopping_is_counted_unless_its_metric_is_unknown(start):
    def largest_error(y, chances):
        error = float(np.abs(y - chances).max())
        return ("largest_error", error, False) if start == "init_score" else error

    def fitted(settings, **fitting):
        model = BOOSTERS[start](n_estimators=12, learning_rate=0.5, **settings)
        return model.fit(X[:SIDE], ILL[:SIDE], eval_set=[(X[SIDE:], ILL[SIDE:])], **fitting)

    audit = audited(fitted({"early_stopping_rounds": 10}))
    assert (audit.verdict.decision, audit.file.count >= 11) == ("pass", True)
    metric = {"eval_metric": largest_error}
    odd = fitted({}, **metric) if start == "init_score" else fitted(metric)
    assert not any("largest" in path for path in checked(odd).ensemble.other_sums)


def test_only_trees_of_sums_are_counted_in_place_of_their_equations():
    def sums(objective, features=X):
        model = lightgbm.LGBMRegressor(**STUMPS, objective=objective, verbose=-1)
        return checked(model.fit(X[:SIDE], Y["cost"][:SIDE]), Y["cost"], features).sums

    assert sums("poisson") == 4 * (2 * 3 + 1)
    assert [sums("l1"), sums("quantile"), sums("poisson", X + 5)] == [None] * 3
