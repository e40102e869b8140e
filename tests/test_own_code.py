"""Users' estimators and attacks in studies: how they are written, cached, and compared."""

import sys
from importlib import import_module, invalidate_caches
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from support import ORIGINALS, ROOT, TINY, needs_originals, study_file
from xgboost import XGBClassifier

import heteromia
from heteromia.attacks.protocol import Attack
from heteromia.benchmark.trial import try_model
from heteromia.errors import InputError, RunFailed
from heteromia.evaluation.metrics import auroc
from heteromia.models.blueprints import build
from heteromia.models.classifiers import classifier_of, features_for, is_rebuildable
from heteromia.models.recipe import Model
from heteromia.report.studies.choice import choose
from heteromia.runtime import fingerprints
from heteromia.runtime.fingerprints import fingerprint
from heteromia.settings import parse_calls
from heteromia.study.definition import load_study

OUTPUTS = frozenset({"outputs"})
SMALL = TINY | {"models": ["logistic"], "ratios": [0], "seeds": 1}


def model_of(given):
    return heteromia.Study(models=[given]).models[0]


@pytest.fixture
def modules(here, monkeypatch):
    """Writes modules of the user's own, and forgets them afterwards."""
    monkeypatch.setattr(sys, "path", [str(here), *sys.path])
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    written = set()

    def write(**sources):
        for name, source in sources.items():
            Path(f"{name}.py").write_text(source)
            written.add(name)
        invalidate_caches()

    yield write
    for name in written:
        sys.modules.pop(name, None)


def test_params_keep_their_yaml_types_and_nothing_else_does(here):
    Path("s.yaml").write_text(
        "name: NO\nmodels:\n- &first\n  estimator: a:B\n  name: 01\n  params: {n: 3, rate: 1e-3, "
        "deep: true, word: '3', none: null, sizes: [8, 0.5], weights: {0: 1}, C: .inf}\n"
        "- {<<: *first, name: second, params: {n: 4}}"
    )
    study = load_study("s.yaml")
    assert [study.name, *(model.label for model in study.models)] == ["NO", "01", "second"]
    expected = {"n": 3, "rate": 0.001, "deep": True, "word": "3", "none": None, "sizes": [8, 0.5]}
    assert build(study.models[0].params) == expected | {"weights": {0: 1}, "C": np.inf}
    assert study.models[1].params == {"n": 4}


def test_an_object_is_written_down_and_made_again(here):
    last = LogisticRegression(C=np.inf, class_weight={0: 1, 1: 5}, tol=1e-7)
    pipeline = make_pipeline(MinMaxScaler((0, 2)), SelectKBest(chi2, k=3), last)
    stored = heteromia.Study(models=pipeline).model_dump(mode="json")
    Path("s.yaml").write_text(yaml.safe_dump(stored))
    assert repr(classifier_of(load_study("s.yaml").models[0])) == repr(pipeline)
    opaque = make_pipeline(FunctionTransformer(lambda x: x), last)
    assert [is_rebuildable(model_of(each)) for each in (pipeline, opaque)] == [True, False]


def test_every_spelling_gives_the_same_model():
    text = "xgboost:XGBClassifier(max_depth=3, n_estimators=5)"
    mapping = {"estimator": "xgboost:XGBClassifier", "params": {"max_depth": 3, "n_estimators": 5}}
    spellings = text, mapping, XGBClassifier(max_depth=3, n_estimators=5)
    assert {model_of(each).label for each in spellings} == {
        "XGBClassifier max_depth=3 n_estimators=5"
    }
    assert parse_calls(f"forest, {text},") == ["forest", text]


def test_a_pipeline_that_picks_columns_gets_them_as_they_are():
    def picking(columns):
        return make_pipeline(make_column_transformer((OneHotEncoder(), columns)), XGBClassifier())

    given = XGBClassifier(), picking(["a"]), picking(make_column_selector(dtype_include="category"))
    assert [features_for(model_of(each)) for each in given] == [
        "standardised",
        "table",
        "categories",
    ]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("forrest", "Did you mean 'forest'"),
        ("xgboost.XGBClassifier", "package.module:Name"),
        ("xgboost:XGBClassifier(max_depth=print(1))", "package.module:Name"),
        ("xgbost:XGBClassifier", "No module named 'xgbost'"),
        ("sklearn.svm:SVC(depth=1)", "unexpected keyword argument 'depth'"),
        ("sklearn.svm:SVR", "A study takes classifiers"),
    ],
)
def test_a_bad_model_is_one_error_before_any_work(here, refusal, model, message):
    assert message in refusal("run", "--model", model)


def test_trying_a_model_finds_what_making_it_cannot(heart):
    fitted = LogisticRegression().fit(heart.encode("standardised"), heart.labels)
    for given, message in (
        (FrozenEstimator(fitted), "whatever it is trained on"),
        (DecisionTreeClassifier(max_depth=-1), "cannot be trained.*'max_depth' parameter"),
    ):
        with pytest.raises(InputError, match=message):
            try_model(heart, model_of(given))
    (warning,) = try_model(heart, model_of("xgboost:XGBClassifier(max_dept=2, n_estimators=2)"))
    assert "Did you mean 'max_depth'" in warning
    with pytest.raises(InputError, match="two models are called 'forest'"):
        heteromia.Study.parse({"models": ["forest", {"kind": "logistic", "name": "forest"}]})
    with pytest.raises(InputError, match="params would have no effect"):
        Model.parse({"kind": "forest", "params": {"max_depth": 1}})


def test_a_fingerprint_follows_settings_versions_and_every_import(modules, monkeypatch):
    assert fingerprint(XGBClassifier()) == fingerprint(XGBClassifier())
    assert fingerprint(XGBClassifier()) != fingerprint(XGBClassifier(max_depth=2))
    assert fingerprint(XGBClassifier()).packages == {"xgboost": sys.modules["xgboost"].__version__}
    modules(top="def f():\n  import os, middle as m", middle="from deep import A", deep="A = 1")
    exec("def g():\n  import top", scope := {"__name__": "__main__"})
    things = import_module("top").f, scope["g"], XGBClassifier()
    before = [*map(fingerprint, things)]
    assert before[0].call(len, "ab") == 2
    modules(deep="A = 2")
    assert [fingerprint(thing) == old for thing, old in zip(things, before, strict=True)] == [
        0,
        0,
        1,
    ]
    with pytest.raises(RuntimeError, match="a worker has another version of deep"):
        fingerprint(things[0]).call(len, "ab")
    known = fingerprint(XGBClassifier())
    monkeypatch.setattr(fingerprints, "_release", lambda *_: "99")
    assert fingerprint(XGBClassifier()).digest != known.digest


@pytest.mark.slow
def test_edits_are_computed_again_and_nothing_else_is(server, modules):
    modules(
        helper="SIGN = 1",
        settings="DEPTH = 9",
        attack="import helper\ndef score(view, rng):\n"
        "  return helper.SIGN * view.outputs[range(len(view.labels)), view.labels]",
        model="import settings, sklearn.tree\ndef make():\n"
        "  return sklearn.tree.DecisionTreeClassifier(max_depth=settings.DEPTH)",
    )
    mine = Attack("mine", "", OUTPUTS, import_module("attack").score)

    def run():
        return heteromia.run(**SMALL | {"models": ["model:make"], "attacks": [mine]}, workers=1)

    first = run()
    report = (first.folder / "report.md").read_text()
    assert "| heart | mine |" in report
    assert "mine came from there" in report
    modules(helper="SIGN = -1")
    second = run()
    assert second.results["auc"][0] == pytest.approx(1 - first.results["auc"][0])
    assert second.manifest["computed"] == 2  # the scores, and their verdict
    modules(settings="DEPTH = 1")
    assert run().results["train_accuracy"][0] < first.results["train_accuracy"][0]


def broken(view, rng):
    return view.outputs[:, 99]


@pytest.mark.slow
def test_a_failing_attack_has_its_traceback_and_meets_no_limit(server):
    attacks, line = [Attack("mine", "", OUTPUTS, broken), "loss"], "return view.outputs[:, 99]"
    with pytest.raises(RunFailed, match="attack mine") as caught:
        heteromia.run(**SMALL | {"attacks": attacks}, leakage_limit=1, strict_limit=1, workers=1)
    assert line in caught.value.__notes__[0]
    run = heteromia.load_run(caught.value.folder)
    assert {*run.results["attack"]} == {"loss"}
    assert "missing-results" in run.decisions[0].decision.bars
    assert "limit of 1 could not be checked" in (run.folder / "decision.html").read_text()
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    given = LogisticRegression().fit(X[:20], y[:20]), X[:20], y[:20], X[20:], y[20:]
    with pytest.warns(UserWarning) as warned:
        assert [*heteromia.audit(*given, attacks=attacks).table["attack"]] == ["loss"]
    assert line in str(warned[-1].message)
    with pytest.raises(InputError, match="'loss' is a built-in attack"):
        heteromia.audit(*given, attacks=Attack("loss", "", OUTPUTS, broken))


@pytest.mark.parametrize("classes", [2, 4])
def test_auroc_is_sklearns(classes):
    rng = np.random.default_rng(0)
    chances, labels = rng.dirichlet(np.ones(classes), 200), rng.integers(classes, size=200)
    expected = roc_auc_score(labels, chances[:, 1] if classes == 2 else chances, multi_class="ovr")
    assert auroc(np.log(chances), labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cost", "noise", "change", "said"),
    [
        (0.0, 0.01, {}, "the one to prefer is 'small'"),
        (0.005, 0.01, {}, "the one to prefer is 'small'"),
        (0.03, 0.01, {}, "the one to prefer is 'large'"),
        (0.03, 0.10, {}, "'small' may be the best choice, but more seeds"),
        (0.0, 0.01, {"seeds": 2}, "none can be chosen"),
        (0.0, 0.01, {"level": 0.51}, "none predicts clearly better than chance"),
        (0.0, 0.01, {"tried": {"loss"}}, "lira, the best attack on another model, was not run"),
    ],
)
def test_the_model_to_release(cost, noise, change, said):
    given = {"seeds": 10, "level": 0.8, "tried": {"loss", "lira"}} | change
    shared = given["level"] + np.linspace(-0.1, 0.1, 10)  # which only pairing sees through
    utility = pd.DataFrame(
        {"large": shared, "small": shared - cost + noise * (-1) ** np.arange(10)}
    )
    verdicts = pd.DataFrame({"auc_membership": [0.9, 0.6], "attack": ["lira", "loss"]}, [*utility])
    verdicts = verdicts.assign(
        auc_membership_low=np.nan, auc_membership_high=np.nan, leaks=True, p_value=0.001
    )
    attacks = pd.Series({"large": {"loss", "lira"}, "small": given["tried"]})
    sentence = choose(verdicts, utility[: given["seeds"]], attacks)
    assert said in sentence
    assert ("to prefer" in sentence) == ("to prefer" in said)


@pytest.mark.slow
def test_opening_a_run_imports_nothing(server, modules, cli):
    modules(mine="from sklearn.tree import DecisionTreeClassifier as Tree")
    study = study_file(**SMALL | {"attacks": ["loss"]})
    assert cli("run", study, "--model", "mine:Tree(max_depth=2)", "--out", "out")[0] == 0
    del sys.modules["mine"]
    assert cli("report", "out")[0] == 0
    assert heteromia.load_run("out").study.models[0].label == "Tree max_depth=2"
    assert "mine" not in sys.modules


@needs_originals
@pytest.mark.slow
def test_the_stroke_example_prefers_a_model_without_deep_trees(server, cli):
    for name in ("cards/stroke-trial.yaml", "stroke-xgboost.yaml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes((ROOT / "examples" / name).read_bytes())
    Path("cards/data").symlink_to(ORIGINALS)
    status, out, _ = cli("run", "stroke-xgboost.yaml", "--seeds", 3, "--attacks", "loss")
    preferred = " ".join(out.split()).partition("the one to prefer is ")[2]
    assert status == 0
    # These two are level within noise, in use and in leakage.
    assert preferred.startswith(("'depth 1'", "'logistic'"))
