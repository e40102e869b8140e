import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from support import patients

from heteromia import audit
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.attacks.protocol import Attack
from heteromia.attacks.registry import all_attacks, built_in
from heteromia.errors import InputError
from heteromia.evaluation.references import train_references
from heteromia.models.estimators import Refits
from heteromia.models.learner import learner_like
from heteromia.models.observed import margins
from heteromia.models.outputs import Classes

rng = np.random.default_rng
X, Y = rng(0).normal(size=(240, 8)), rng(1).integers(2, size=240)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def audited(estimator, features=X, labels=Y, **settings):
    estimator.fit(features[:120], labels[:120])
    settings = {"reference_models": 8, "workers": 1} | settings
    return audit(estimator, features[:120], labels[:120], features[120:], labels[120:], **settings)


@pytest.mark.parametrize("names", [[0, 2], ["no", "yes"], [0.0, 1.0]], ids=str)
def test_labels_are_names_and_hard_probabilities_give_finite_scores(names):
    found, plain = (
        audited(DecisionTreeClassifier(random_state=0), labels=labels)
        for labels in (np.array(names)[Y], Y)
    )
    pd.testing.assert_frame_equal(found.table, plain.table)
    assert np.isfinite(found.records[found.table["attack"]]).all(axis=None)
    assert found.verdict.leaks


def test_a_class_that_the_members_lack():
    labels = Y * 2
    labels[-3:] = 1
    losses = audited(DecisionTreeClassifier(), labels=labels).records["loss"]
    assert (losses.iloc[-3:] < -20).all()


def test_frames_pipelines_and_unseeded_estimators_work_and_stay_unchanged():
    frame = patients(240)[["age", "income", "ward"]]
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    model = make_pipeline(encoder, KNeighborsClassifier(1, algorithm="brute")).fit(
        frame[:120], Y[:120]
    )
    before = pickle.dumps((model, frame))
    found = audit(model, frame[:120], Y[:120], frame[120:], Y[120:], reference_models=4, workers=1)
    assert pickle.dumps((model, frame)) == before
    assert found.table["auc"].max() > 0.7


@pytest.mark.slow
def test_one_and_two_workers_agree():
    one, two = (
        audited(RandomForestClassifier(5, random_state=0), workers=n).records for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two)


def test_one_reference_model_gets_the_least_number_that_works():
    with pytest.raises(InputError, match="at least 2"):
        audited(DecisionTreeClassifier(), reference_models=1)


def test_a_model_that_saw_neither_side_is_at_chance():
    model = RandomForestClassifier(10, random_state=0).fit(rng(5).normal(size=(120, 8)), Y[:120])
    with pytest.warns(UserWarning, match="Check that the members are its whole training set"):
        found = audit(model, X[:120], Y[:120], X[120:], Y[120:], reference_models=16, workers=1)
    assert not found.verdict.leaks
    assert (found.table["auc"] - 0.5).abs().max() < 0.1


def test_stacked_references_behave_like_sklearns():
    model = MLPClassifier(
        (32,), learning_rate_init=0.01, max_iter=60, alpha=0.3, random_state=0
    ).fit(X[:120], Y[:120])
    assert ScikitLearn(model).is_plain_mlp
    assert not ScikitLearn(MLPClassifier(activation="tanh", max_iter=2).fit(X, Y)).is_plain_mlp
    found = [
        train_references(
            learner(model, X, Y, Classes([0, 1])),
            [np.arange(240)],
            np.arange(240),
            count=12,
            seed=0,
        )
        for learner in (learner_like, Refits)
    ]
    (ours, theirs), inside = (margins(f.log_probabilities, Y) for f in found), found[0].trained_on
    assert 0.95 < np.corrcoef(ours.mean(axis=0), theirs.mean(axis=0))[0, 1] < 1 - 1e-6
    assert ours[inside].mean() == pytest.approx(theirs[inside].mean(), rel=0.1)


@pytest.mark.parametrize("given", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_an_audits_attack_sees_the_records_in_an_order_that_says_nothing(monkeypatch, given):
    seen = []
    spy = Attack("spy", "", frozenset({"outputs"}), lambda v, _: seen.append(v) or v.features[:, 3])
    for attacks in (all_attacks(), built_in()):
        monkeypatch.setitem(attacks, "spy", spy)
    found = audited(DecisionTreeClassifier(), given(X), reference_models=2)
    np.testing.assert_allclose(found.records["spy"], X[:, 3], rtol=1e-6)
    assert seen[0].features.shape == X.shape
    assert 40 < np.isin(seen[0].features[:120, 0], X[:120, 0].astype("float32")).sum() < 80
    with pytest.raises(LookupError):
        _ = seen[0].references


def test_non_members_that_equal_members_are_counted():
    with pytest.warns(UserWarning, match="30 non-members equal a member"):
        rows = np.r_[:210, :30]
        audited(DecisionTreeClassifier(), X[rows], Y[rows], reference_models=0)


def test_non_members_from_elsewhere_draw_a_warning():
    with pytest.warns(UserWarning, match="different distributions"):
        audited(
            DecisionTreeClassifier(), X + 2 * (np.arange(240) >= 120)[:, None], reference_models=0
        )
    with warnings.catch_warnings(action="error"):
        assert not audited(DecisionTreeClassifier(), reference_models=0, sharing="answers").warnings


@pytest.mark.slow
def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import heteromia, sklearn.datasets, sklearn.tree\n"
        "X, y = sklearn.datasets.load_iris(return_X_y=True)\n"
        "model = sklearn.tree.DecisionTreeClassifier().fit(X[::2], y[::2])\n"
        "heteromia.audit(model, X[::2], y[::2], X[1::2], y[1::2], reference_models=4, out='out')\n"
    )
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert "Membership audit" in (tmp_path / "out/report.html").read_text()


def test_members_and_non_members_in_the_wrong_order_are_never_no_leak():
    model = DecisionTreeClassifier(random_state=0).fit(X[:120], Y[:120])
    with pytest.warns(UserWarning, match="look reversed"):
        found = audit(model, X[120:], Y[120:], X[:120], Y[:120], reference_models=0)
    assert found.verdict.leaks is None
