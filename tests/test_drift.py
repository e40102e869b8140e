"""Telling a leak from drift: the placebo, and the rehearsal."""

import runpy

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import ROOT, page_of

import heteromia
from heteromia.errors import InputError

SIMULATION = runpy.run_path(ROOT / "benchmarks/drift.py")
QUICK = {"reference_models": 8, "attacks": ["loss", "lira"], "workers": 1, "sharing": "answers"}
X, Y, _ = SIMULATION["patients"](600, np.random.default_rng(0))
pytestmark = pytest.mark.filterwarnings("ignore")


def audited(drift, seed=0, model="logistic", **settings):
    return SIMULATION["audited"](model, drift, seed, **QUICK | settings)


def test_flipped_labels_are_not_taken_for_a_leak():
    plain, flipped = audited("none"), audited("flipped")
    assert (plain.verdict.basis, flipped.verdict.basis) == ("non-members", "rehearsal")
    assert flipped.table["auc"].max() > plain.verdict.auc + 0.06
    assert flipped.verdict.auc == pytest.approx(plain.verdict.auc, abs=0.06)
    basis = page_of(flipped)["Basis"]
    assert "have drifted" in basis and f"the AUC is {flipped.measured.verdict.auc:.2f}" in basis
    assert "rehearsal" not in str(page_of(plain))
    assert flipped.to_dict()["against_non_members"]["auc"] == flipped.table["auc"].max()


def test_easier_non_members_are_caught_too():
    found = audited("easier")
    assert (found.verdict.basis, found.placebo.auc < 0.5) == ("rehearsal", True)


@pytest.mark.slow
def test_without_drift_the_placebo_is_quiet():
    assert sum(audited("none", seed, size=200).placebo.drifted for seed in range(100)) <= 3


@pytest.mark.slow
def test_a_forests_verdict_survives_drift():
    forest = "forest"
    found = [[audited(d, s, forest).verdict.auc for d in ("none", "flipped")] for s in range(2)]
    assert np.abs(np.diff(found)).mean() < 0.06


def test_sites_that_differ_are_no_drift():
    far = np.arange(600) % 300 < np.repeat([60, 240], 300)
    y = np.where(far, np.arange(600) % 2, X[:, 0] > 0)
    sides = LogisticRegression().fit(X[:300], y[:300]), X[:300], y[:300], X[300:], y[300:]
    assert heteromia.audit(*sides, **QUICK).verdict.basis == "rehearsal"
    sited = heteromia.audit(*sides, sites_members=far[:300], sites_non_members=far[300:], **QUICK)
    assert sited.verdict.basis == "non-members"
    apart = heteromia.audit(*sides, sites_members=[1] * 300, sites_non_members=[2] * 300, **QUICK)
    assert (apart.verdict.basis, apart.placebo) == ("rehearsal", None)
    assert "too few at the members' sites" in page_of(apart)["Basis"]


def recording(fits):
    def train(X, y, seed):
        fits.append(X.index)
        return DecisionTreeClassifier(random_state=seed).fit(X, y)

    return train


def test_the_rehearsal_keeps_the_users_share_and_people_and_uses_members_alone():
    table, y, fits = pd.DataFrame(X), np.where(np.arange(600) < 450, X[:, 0] > 0, X[:, 0] < 0), []
    model, persons = recording([])(table[:450], y[:450], 0), np.arange(600) // 3
    people = {"persons_members": persons[:450], "persons_non_members": persons[450:]}
    sides = table[:450], y[:450], table[450:], y[450:]
    heteromia.audit(model, *sides, train=recording(fits), **people, **QUICK)
    fits = fits[next(n for n, rows in enumerate(fits) if max(rows) >= 450) :]  # from the references
    placebo, draws = fits[8], fits[-8:]
    assert (len(placebo), {*map(len, draws)}) == (225, {3 * round(0.75 * 150)})
    assert max(map(max, fits[8:])) < 450
    assert all({*np.bincount(rows // 3)} == {0, 3} for rows in fits)


def test_no_references_refits_nothing_and_says_what_it_cannot_exclude():
    table, fits = pd.DataFrame(X), []
    sides = recording([])(table[:300], Y[:300], 0), table[:300], Y[:300], table[300:], Y[300:]
    found = heteromia.audit(*sides, train=recording(fits), reference_models=0)
    assert (fits, found.placebo) == ([], None)
    assert page_of(found)["The lists"].startswith("? Not checked. The non-members may simply be")
    with pytest.raises(InputError, match="Without non-members an audit refits"):
        heteromia.audit(*sides[:3], reference_models=0)
    with pytest.raises(InputError, match="y_non_members is given, and X_non_members is not"):
        heteromia.audit(*sides[:3], y_non_members=Y[300:])


@pytest.mark.parametrize("kind", [np.asarray, np.ndarray.tolist, sparse.coo_array, pd.DataFrame])
def test_members_alone_are_enough(kind):
    model = DecisionTreeClassifier(random_state=0).fit(X[:100], Y[:100])
    found = heteromia.audit(model, kind(X[:100]), Y[:100], **QUICK)
    assert (found.verdict.basis, found.verdict.leaks) == ("rehearsal", True)
    assert found.verdict.auc == pytest.approx(found.table["auc"].max())
    assert (found.records["member"].sum(), found.records["risk"].count()) == (100, 100)


@pytest.mark.parametrize("others", [(), (X[300:], Y[300:])])
def test_copies_in_the_training_set_hide_no_leak(others):
    rows = np.repeat(np.arange(200), 3)
    model = DecisionTreeClassifier(random_state=0).fit(X[rows], Y[rows])
    found = heteromia.audit(model, X[rows], Y[rows], *others, limit=0.6, **QUICK)
    assert (found.verdict.auc > 0.7, found.verdict.decision) == (True, "fail")


def test_the_command_takes_members_alone(answer, here):
    table = pd.DataFrame(X[:, :3], columns=[*"abc"])
    joblib.dump(LogisticRegression().fit(table, Y), "m.joblib")
    table.assign(y=Y, sex=["f", "m"] * 300).to_csv("in.csv", index=False)
    files = "--model", "m.joblib", "--members", "in.csv", "--label", "y", "--by", "SEX"
    found = answer("audit", *files, "--reference-models", 8, "--workers", 1, "--limit", 0.7)
    assert [found["verdict"][key] for key in ("basis", "decision")] == ["rehearsal", "pass"]
    assert [group["value"] for group in found["groups"] if group["by"] == "sex"] == ["f", "m"]


def test_a_model_that_cannot_be_fitted_on_half_keeps_its_figures_and_cannot_pass():
    model = KNeighborsClassifier(70).fit(X[:100], Y[:100])
    found = heteromia.audit(model, X[:100], Y[:100], X[100:200], Y[100:200], limit=1, **QUICK)
    assert (found.verdict.basis, found.verdict.decision) == ("non-members", "undecided")
    assert [blocker.code for blocker in found.blockers] == ["unchecked-drift"]
