"""From a model that fails to one that can be released."""

import html
import json
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import families
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from catboost import CatBoostClassifier
from lifelines import CoxPHFitter
from releasing import without_the_proved_round
from sklearn import compose, ensemble, linear_model, metrics, neighbors, preprocessing, tree
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.auditing.checks import controls
from heteromia.auditing.examined import sha256
from heteromia.errors import InputError
from heteromia.evaluation import concerns
from heteromia.evaluation.release import Tried, allowing_for_tries, finalists
from heteromia.inspection.totals import trees as totals
from heteromia.models.estimators import Refits
from heteromia.releasing import copies, original, procedure, recipes
from heteromia.releasing.attempts import Trier
from heteromia.releasing.methods import copy as candidates
from heteromia.releasing.recipe_source import source_of

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
SIDE = 400
X, Y = families.cohort(2 * SIDE, seed=1, noise=1)
QUICK = {"limit": 0.7, "reference_models": 8, "workers": 1, "attacks": ["loss", "lira", "file"]}
FLAGS = ["--reference-models", 8, "--workers", 1, "--attacks", "loss,lira,file", "--limit", 0.7]
LOGISTIC, KNN = linear_model.LogisticRegression(), neighbors.KNeighborsClassifier(3)
rng = np.random.default_rng


@pytest.fixture(autouse=True)
def small_copies(monkeypatch):
    for settings in (candidates.COPY, candidates.PLAIN_COPY):
        monkeypatch.setitem(settings, "max_iter", 12)
        monkeypatch.setitem(settings, "learning_rate", 0.4)
    monkeypatch.setattr(copies, "_FEWEST_ROWS", 500)
    monkeypatch.setattr(original, "secret_order", lambda rows: rng(0).permutation(rows))
    without_the_proved_round(monkeypatch)


def fitted(model, label="ill", features=X):
    return clone(model).fit(features[:SIDE], Y[label][:SIDE])


def released(model, label="ill", features=X, **settings):
    sides = features[:SIDE], Y[label][:SIDE], features[SIDE:], Y[label][SIDE:]
    return heteromia.release(model, *sides, **QUICK | settings)


def words_for(model, features=X, label="ill", file="m.pkl"):
    if model is not None:
        Path(file).write_bytes(pickle.dumps(model))
    given = families.Fitted(model, file, None, label)
    return ["release", *families.audit_words(given, features, Y[[label]], SIDE)[1:], *FLAGS]


def page(folder="out"):
    return html.unescape(re.sub("</?code>", "", Path(folder, "decision.html").read_text()))


def audited_again(cli, folder="out"):
    command = json.loads(Path(folder, "release.json").read_text())["command"]
    assert command in html.unescape(Path(folder, "report.html").read_text())
    status, out, err = cli(*shlex.split(command)[1:], "--workers", 1, "--json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.slow
def test_a_model_that_carries_its_frame_comes_back_clean_with_the_same_predictions():
    model = fitted(LOGISTIC)
    model.training = X[:SIDE].assign(id=[f"NHS{n}" for n in range(SIDE)])
    model.notes = {"rows": model.training, "residuals": Y["ill"][:SIDE].to_numpy()}
    before = pickle.dumps(model)
    found = released(model, out="out")
    assert (found.audit.verdict.decision, [*found.tried["name"]]) == ("pass", ["own model"])
    np.testing.assert_allclose(found.model.predict_proba(X), model.predict_proba(X), 0, 1e-9)
    assert (pickle.dumps(model) == before, b"NHS" in pickle.dumps(found.model)) == (True, False)
    assert "own model, written again" in page() and "is at most 0.000001;" in page()
    for name in ("model.skops", "equation.csv"):
        assert f"{name}: {sha256(Path('out', name).read_bytes())}" in page()


@pytest.mark.slow
def test_a_formula_that_was_fitted_on_all_the_rows_leaves_as_its_equation(cli):
    table = X.assign(ward=np.array(["a", "b", "c"])[np.arange(2 * SIDE) % 3])
    given = table.join(Y).assign(id=[f"NHS{n}" for n in range(2 * SIDE)])
    smf.logit("ill ~ bs(age, df=4) + dose * ward", given).fit(disp=0).save("m.pkl")
    given.to_csv("all.csv", index=False)
    words = "--model", "m.pkl", "--members", "all.csv", "--label", "ill", *FLAGS, "--limit", 0.75
    status, out, err = cli("release", *words, "--out", "out", "--json")
    found = json.loads(out)
    assert (status, found["kind"], [*found["files"]]) == (
        0,
        "own",
        ["model.skops", "equation.csv"],
    ), err
    assert found["largest_change"] < 0.02
    assert audited_again(cli)["verdict"] == found["audit"]["verdict"]
    assert found["audit"]["verdict"]["basis"] == "rehearsal"


def marked(folder):
    """A table and a model with ZEBRA in a path, settings, a rare column and small groups."""
    ward = np.where(np.arange(2 * SIDE) % SIDE < 3, "ZEBRA ward", np.tile(["east", "west"], SIDE))
    table = X.assign(ward=ward, has_ZEBRA=1.0 * (np.arange(2 * SIDE) // 2 == 5))
    unchanged = preprocessing.FunctionTransformer(np.array, kw_args={"subok": False})
    unchanged.inv_kw_args = {"patients": ["ZEBRA-1", "ZEBRA-2"]}
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    first = compose.ColumnTransformer([("ZEBRA", encoder, ["ward"])], remainder=unchanged)
    return table, lambda last: fitted(
        make_pipeline(first, last, memory=str(folder)), features=table
    )


@pytest.mark.parametrize(
    ("last", "kind"),
    [
        (linear_model.LogisticRegression(C=0.02), "own"),
        (linear_model.LogisticRegression(C=100), "simplified"),
        (KNN, "copy"),
    ],
)
@pytest.mark.slow
def test_a_marker_reaches_neither_the_page_nor_the_files(cli, monkeypatch, last, kind):
    (folder := Path("ZEBRA-study").resolve()).mkdir()
    monkeypatch.chdir(folder)
    table, fit = marked(folder)
    site = np.where(np.arange(2 * SIDE) % SIDE < 2, "ZEBRA site", "town")
    table = table.assign(clinic=site)
    words = words_for(fit(last), table, file="ZEBRA.pkl")
    status, out, err = cli(
        *words, "--by", "clinic", "--limit", 0.75, "--out", folder / "out", "--json"
    )
    found = json.loads(out)
    assert (status, found["kind"]) == (0, kind), err
    for name in ("decision.html", *found["files"]):
        content = Path("out", name).read_bytes()
        if name.endswith(".skops"):
            content = b"".join(map((z := zipfile.ZipFile(f"out/{name}")).read, z.namelist()))
        assert b"ZEBRA" not in content, name
    assert audited_again(cli)["verdict"] == found["audit"]["verdict"]


def test_a_page_that_releases_nothing_names_no_column_either(cli):
    model = fitted(LOGISTIC)
    model.ZEBRA = X[:SIDE]
    words = words_for(model, X.assign(patient_id=np.arange(2 * SIDE) // 4))
    assert cli(*words, "--out", "out")[0] == 1
    assert "ZEBRA" in Path("out/report.html").read_text()
    assert "A person's id repeats" in page() and not re.search("ZEBRA|patient_id", page())


def test_an_audits_page_shows_no_free_setting():
    _, fit = marked(Path("ZEBRA"))
    described = adapter_for(fit(linear_model.LogisticRegression(C=2, solver="saga"))).describe(
        set()
    )
    assert "ZEBRA" not in described and "(C=2, solver='saga')" in described


@pytest.mark.slow
def test_a_search_is_released_as_the_model_that_it_chose():
    search = GridSearchCV(XGBClassifier(n_estimators=10), {"max_depth": [1, 6]}, cv=2)
    found = released(fitted(search), limit=0.75)
    assert found.model is not None, found
    assert "GridSearchCV" not in found.original.examined.model + repr(found.model)


@pytest.mark.slow
def test_lightgbm_with_a_category_of_one_member_leaves_from_the_command_line(cli):
    ward = np.where(X.index == 3, "aa rare", np.where(X["age"] > 0, "east", "west"))
    table = X[["dose"]].clip(-1, 1).round().assign(ward=pd.Categorical(ward))
    model = fitted(
        lightgbm.LGBMClassifier(n_estimators=3, num_leaves=2, verbose=-1), features=table
    )
    status, out, err = cli(*words_for(model, table), "--out", "out", "--json")
    assert (status, json.loads(out)["kind"]) == (0, "own"), err
    content, fresh = Path("out/model.pkl").read_bytes(), pd.read_csv("out.csv")[[*table]]
    fresh = fresh.astype({"ward": "category"})
    assert b"aa rare" not in content
    np.testing.assert_allclose(
        pickle.loads(content).predict_proba(fresh), model.predict_proba(fresh)
    )
    assert np.ptp(model.predict_proba(fresh)[:, 1]) > 0.05


def test_an_alarm_about_the_lists_is_dropped_if_a_refit_proves_them(monkeypatch):
    alarm = [concerns.WrongLists(0.5, 0.6, False)]
    monkeypatch.setattr(controls, "attack_references", lambda *_: (None, alarm))
    sides = X[:SIDE], Y["ill"][:SIDE], X[SIDE:], Y["ill"][SIDE:]
    for trained, is_raised in ((slice(SIDE), False), (slice(SIDE + 2), True)):
        model = clone(LOGISTIC).fit(X[trained], Y["ill"][trained])
        assert (alarm[0] in heteromia.audit(model, *sides, **QUICK).blockers) == is_raised


@pytest.mark.slow
def test_an_interrupted_release_carries_on_and_leaves_nothing_behind(monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    tried, attempt, audit = [], Trier.attempt, procedure._Searcher._audit
    monkeypatch.setattr(Trier, "attempt", lambda self, c: tried.append(c.name) or attempt(self, c))

    def interrupted(self, attempt):
        audit(self, attempt)
        assert not [*scratch.iterdir()]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(procedure._Searcher, "_audit", interrupted)
        released(fitted(KNN), limit=0.75, out="out")
    assert ("plain copy" in tried, Path("out").exists()) == (True, False)
    tried.clear()
    refitted, fit = [], Refits.fit_and_predict

    def counting(self, training, *rest):
        refitted.append(len(training))
        return fit(self, training, *rest)

    monkeypatch.setattr(Refits, "fit_and_predict", counting)
    assert released(fitted(KNN), limit=0.75, out="out").model is not None
    assert (tried, [*Path("home/cache").glob("*/*")]) == ([], [])
    assert refitted == [1, 1]  # the check of the original's audit, and of the copy's


@pytest.mark.slow
def test_a_copy_is_released_with_its_record_and_its_command_decides_alike(cli):
    site = np.tile(["north", "south"], SIDE)
    table = X.assign(post=[f"P{n}" if n % 27 == 0 else "AB"[n % 2] for n in range(2 * SIDE)])
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    first = compose.make_column_transformer((encoder, ["post"]), remainder="passthrough")
    model = fitted(make_pipeline(first, KNN), features=table)
    words = words_for(model, table.assign(site=site))
    status, out, err = cli(*words, "--site", "site", "--limit", 0.75, "--out", "out", "--json")
    found = json.loads(out)
    assert (status, found["model"], found["kind"]) == (0, "model.skops", "copy"), err
    assert "heteromia: try plain copy" in err
    assert [each["fate"] for each in found["tried"]][:4] == ["blocked"] * 4
    assert sum(each["chosen"] for each in found["tried"]) == 1
    assert all(each["name"] in page() for each in found["tried"])
    assert "a stand-in, and not the researcher's own" in page() and "no guarantee" in page()
    again = audited_again(cli)
    assert (again["verdict"], again["blockers"]) == (found["audit"]["verdict"], [])
    assert again["examined"]["model_sha256"] == found["sha256"]
    assert json.loads(Path("out/audit.json").read_text())["verdict"] == again["verdict"]

    compared = pd.read_csv("out/tables/stand-in.csv").set_index(["Measure", "Among"])["Original"]
    others, ill = table[SIDE:], Y["ill"][SIDE:]
    chances, is_north = model.predict_proba(others)[:, 1], site[SIDE:] == "north"
    for key, expected in {
        ("Brier score", "everyone"): metrics.brier_score_loss(ill, chances),
        ("AUROC", "site 'north'"): metrics.roc_auc_score(ill[is_north], chances[is_north]),
        ("share predicted rightly", "class '1'"): metrics.recall_score(ill, chances > 0.5),
    }.items():
        assert compared[key] == pytest.approx(expected, abs=1e-3)
    assert {"tried.png", "calibration.png"} <= {each.name for each in Path("out/figures").iterdir()}

    schema = zipfile.ZipFile("out/model.skops").read("schema.json").decode()
    assert not re.search(r"heteromia|P\d+", schema)


@pytest.mark.slow
def test_a_copys_totals_block_nothing(monkeypatch):
    monkeypatch.setattr(totals, "LARGEST_SYSTEM", 20)
    settings = {"attacks": ["loss", "lira"], "min_count": 30, "out": "out"}
    found = released(fitted(KNN), train=lambda X, y, seed: clone(KNN).fit(X, y), **settings)
    assert [*found.tried["name"]] == ["own model", "simplified", "copy", "plain copy"]
    assert (found.audit.blockers, "file" in found.audit.records) == ([], True)
    script = (
        "import sys; sys.modules['heteromia'] = None; import skops.io as s; f = 'out/model.skops'"
    )
    script += "; s.load(f, trusted=s.get_untrusted_types(file=f))"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_a_copy_may_list_many_common_codes():
    table = X.assign(hospital=101 + 7 * (np.arange(2 * SIDE) % 25) ** 2)
    first = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["hospital"]), remainder="passthrough"
    )
    teacher = recipes.Refit(adapter_for(make_pipeline(first, LOGISTIC)))
    recipe = recipes.Copy(teacher, candidates.PLAIN_COPY, [0, 1], 10, ["hospital"])
    sides = table[:SIDE], Y["ill"][:SIDE], table[SIDE:], Y["ill"][SIDE:]
    found = heteromia.audit(recipe(*sides[:2], 0), *sides, **QUICK, train=recipe)
    assert not {"few-people", "unexplained"} & {*found.parts["standing"]}


def test_a_copys_recipe_does_not_excuse_another_models_totals():
    recipe = recipes.Copy(recipes.Refit(adapter_for(KNN)), candidates.COPY, [0, 1], 10)
    model = fitted(ensemble.HistGradientBoostingClassifier(max_iter=12, max_bins=20))
    sides = X[:SIDE], Y["ill"][:SIDE], X[SIDE:], Y["ill"][SIDE:]
    found = heteromia.audit(model, *sides, **QUICK, train=recipe, min_count=30)
    assert (found.verdict.decision, [*found.contents["kind"]]) == ("fail", ["small-leaves"])


def test_a_model_for_a_service_is_not_to_be_sent():
    model = fitted(neighbors.KNeighborsClassifier(60))
    released(model, sharing="answers", attacks=["loss", "lira"], out="out")
    assert "behind your service" in page() and "may leave" not in page()


@pytest.mark.slow
def test_a_cox_model_gets_a_baseline_without_its_members_times():
    days = Y["days"] * 7 + np.arange(2 * SIDE) % 7
    cox = CoxPHFitter().fit(X.assign(days=days, died=Y["died"])[:SIDE], "days", "died")
    events = {"events_members": Y["died"][:SIDE], "events_non_members": Y["died"][SIDE:]}
    found = heteromia.release(cox, X[:SIDE], days[:SIDE], X[SIDE:], days[SIDE:], **QUICK, **events)
    assert ([*found.tried["fate"]], found.audit.contents.empty) == (["chosen"], True), found
    risks = 1 - np.exp(-found.model.predict(X.assign(days=300)))
    assert np.abs(risks - 1 + cox.predict_survival_function(X, [300]).iloc[0]).max() < 0.03


@pytest.mark.slow
def test_a_regressor_gets_a_stand_in_within_the_loss():
    model = fitted(neighbors.KNeighborsRegressor(3), "cost", X.to_numpy())
    found = released(model, "cost", X.to_numpy(), limit=0.8, out="out")
    before, after = (
        metrics.r2_score(Y["cost"][SIDE:], m.predict(X.to_numpy()[SIDE:]))
        for m in (model, found.model)
    )
    assert found.audit.utility.value == pytest.approx(after) and after > before - 0.02
    assert "calibration slope" in Path("out/report.md").read_text()


@pytest.mark.slow
def test_when_nothing_passes_no_model_is_written_and_it_says_what_was_needed(cli):
    words = words_for(fitted(tree.DecisionTreeClassifier()))
    status, out, err = cli(*words, "--limit", 0.52, "--out", "out", "--json")
    found = json.loads(out)
    assert (status, [*Path("out").glob("model*")], found["audit"]) == (1, [], None)
    assert not any(each["chosen"] for each in found["tried"])
    assert 0.52 < found["needed_limit"] < 0.7 and "would have needed --limit at about" in err
    assert "Nothing was released" in page() and "PASS" not in page()


@pytest.mark.slow
def test_nothing_is_handed_over_that_loses_too_much(monkeypatch):
    monkeypatch.setitem(candidates.COPY, "max_iter", 1)
    monkeypatch.setitem(candidates.PLAIN_COPY, "max_iter", 1)
    recipe = neighbors.KNeighborsClassifier(40)
    settings = {"train": lambda X, y, seed: clone(recipe).fit(X, y), "max_loss": 0.001}
    found = released(fitted(recipe), **settings)
    assert (found.model, found.audit, {*found.tried["fate"][2:]}) == (None, None, {"loses"})
    needed = float(re.search(r"max_loss= at about ([\d.]+\d)", found.summary)[1])
    assert found.tried["loss"][2:].min() <= needed < 0.05


@pytest.mark.parametrize("trained", [slice(SIDE, None), slice(None)], ids=["swapped", "merged"])
@pytest.mark.parametrize("model", [KNN, tree.DecisionTreeClassifier()], ids=["knn", "tree"])
def test_wrong_lists_stop_it(model, trained):
    found = released(clone(model).fit(X[trained], Y["ill"][trained]), out="out")
    assert (found.model, len(found.tried), [*Path("out").glob("model*")]) == (None, 0, [])
    assert re.search("non-members look (wrong|swapped)|members does not give this model", page())


def test_bad_input_is_refused_before_any_work(refusal):
    model = fitted(LOGISTIC)
    assert "--out" in refusal(*words_for(model))
    assert "--limit" in refusal(*words_for(model)[:-2], "--out", "out")
    with pytest.raises(InputError, match="The most loss"):
        released(model, max_loss=-1)
    fitted(XGBClassifier(n_estimators=2)).save_model("m.json")
    assert "Give --train" in refusal(*words_for(None, file="m.json"), "--out", "out")
    assert not Path("out").exists()


def test_a_failed_audit_points_here():
    sides = X[:SIDE], Y["ill"][:SIDE], X[SIDE:], Y["ill"][SIDE:]
    heteromia.audit(fitted(KNN), *sides, **QUICK, out="out")
    assert "heteromia.release" in page()


def test_the_most_useful_that_should_pass_goes_first_and_each_later_one_leaks_less():
    figures = {
        "a": (0.9, 0.7),
        "b": (0.85, 0.63),
        "c": (0.84, 0.64),
        "d": (0.83, 0.6),
        "e": (0.82, 0.58),
        "f": (0.8, 0.55),
    }
    tried = [Tried(name, "copy", utility=u, auc_high=high) for name, (u, high) in figures.items()]
    assert [each.name for each in finalists(tried, 0.65, 3)] == ["b", "d", "f"]
    assert [each.name for each in finalists(tried, 0.5, 3)] == ["f"]
    assert finalists([replace(tried[0], fate="loses")], 0.65, 3) == []


def test_a_later_try_needs_more_room():
    sides = X[:SIDE], Y["ill"][:SIDE], X[SIDE:], Y["ill"][SIDE:]
    found = heteromia.audit(fitted(LOGISTIC), *sides, **QUICK)
    narrow = found.concluded(found.groups["auc_high"].max() + 0.001)
    assert allowing_for_tries(narrow, 1).verdict.decision == "pass"
    second = allowing_for_tries(narrow, 2)
    assert (second.verdict.decision, second.blockers[0].code) == ("undecided", "repeated-tries")
    assert allowing_for_tries(found, 3).verdict.decision == "pass"


def test_rare_values_and_extremes_do_not_reach_a_copy():
    table = X.assign(
        post=pd.Categorical(["secret"] * 9 + ["a", "b", None] * 263 + ["a"] * 2),
        stay=pd.array([987_654] * 5 + [*rng(0).integers(0, 300, 780)] + [None] * 15, "Int64"),
        seen=pd.date_range("2020-01-01", periods=800),
        name=[f"person {n}" for n in range(800)],
        smokes=np.arange(800) % 3 == 0,
        exact=rng(0).normal(size=800),
    )
    made = copies.made_up(table, (), 10, rng(0))
    fewer = made.without(["dose", "post"])
    assert (fewer.numbers, [*fewer.categories]) == ([0, 1, 2, 6], [5])
    assert made.rows.dtypes.equals(table.dtypes)
    assert (made.categories, made.numbers) == ({3: ["a", "b"], 7: [False, True]}, [0, 1, 2, 4, 8])
    assert made.rows["stay"].max() < 300 and made.rows[["stay", "post"]].isna().any().all()
    assert not made.rows["exact"].isin(table["exact"]).any()
    assert (table["exact"] > made.rows["exact"].max()).sum() >= 8
    answers = np.column_stack([made.rows["age"] < 0, made.rows["age"] >= 0]) * 0.6 + 0.2
    copy = copies.taught(made, answers, np.array(["no", "yes"]), {"max_depth": 1}, rng(0))
    assert not re.search(b"secret|person", pickle.dumps(copy))
    chances = copy.predict_proba(table.iloc[:, ::-1])[:, 1]
    assert np.abs(chances - np.where(table["age"] < 0, 0.2, 0.8)).mean() < 0.02


def booster(X, y):
    return lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 80)


LADDERS = [
    fitted(make_pipeline(preprocessing.StandardScaler(), ensemble.ExtraTreesClassifier(10))),
    fitted(GridSearchCV(tree.DecisionTreeClassifier(), {"min_samples_leaf": [1]}, cv=2)),
    fitted(ensemble.GradientBoostingClassifier(max_depth=5, n_estimators=20)),
    fitted(ensemble.HistGradientBoostingClassifier(max_iter=30)),
    fitted(KNN),
    fitted(XGBClassifier(n_estimators=20)),
    fitted(XGBClassifier(n_estimators=20)).get_booster(),
    fitted(lightgbm.LGBMClassifier(verbose=-1)),
    booster(X[:SIDE], Y["ill"][:SIDE]),
    fitted(CatBoostClassifier(n_estimators=60, eta=0.5, verbose=0, allow_writing_files=False)),
]


@pytest.mark.parametrize("model", LADDERS, ids=lambda model: type(model).__name__)
def test_each_familys_ladder_fits_its_members_less_and_its_source_makes_the_same_model(model):
    adapter, members, ill = adapter_for(model).chosen(), X[:SIDE], Y["ill"][:SIDE]

    def fit_of(each):
        chances = adapter_for(each).probabilities(members)
        return metrics.roc_auc_score(ill, chances.reshape(SIDE, -1)[:, -1])

    ladder = [recipes.Refit(adapter, rung) for rung in adapter.restraints(SIDE)]
    fits = [fit_of(each(members, ill, 0)) for each in ladder]
    assert len(fits) == 3 and fit_of(model) > fits[0] > fits[2] > 0.6
    exec(source := source_of(ladder[1], {}), names := {})
    assert fit_of(names["train"](members, ill, 0)) == fits[1]
    assert ("unpacked" in source) == (type(model).__name__ == "Booster")


@pytest.mark.slow
def test_a_recipe_that_needs_the_original_file_notices_a_change(cli):
    Path("m.txt").write_text(booster(X[:SIDE], Y["ill"][:SIDE]).model_to_string())
    status, _, err = cli(*words_for(None, file="m.txt"), "--out", "out")
    assert (status, "model_in_file" in Path("out/recipe.py").read_text()) == (0, True), err
    assert audited_again(cli)["verdict"]["decision"] == "pass"
    Path("m.txt").write_text("another")
    command = json.loads(Path("out/release.json").read_text())["command"]
    assert "m.txt has changed since the release" in cli(*shlex.split(command)[1:])[2]
