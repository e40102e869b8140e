"""Folders that release 67d2cad wrote. Never write them again with later code."""

import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, decided_again

import heteromia
from heteromia.study.definition import load_study

RUNS = {
    "run-unasked": (None, [0.7102]),
    "run-unattacked": ("undecided", [0.5234]),
    "run-partly-attacked": ("undecided", [0.5593, 0.5429]),
}
"""Each one's decision, and its verdicts' AUCs."""


@pytest.fixture(autouse=True)
def _copies(here):
    shutil.copytree(ROOT / "tests/fixtures/67d2cad", here, dirs_exist_ok=True)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_with_its_study_and_its_figures(name):
    run, (decision, aucs) = heteromia.load_run(name), RUNS[name]
    assert run.decision == decision
    assert [*run.verdicts["auc_membership"]] == pytest.approx(aucs, abs=1e-4)
    assert {*run.scores["attack"]} == {*run.results["attack"]}
    study = load_study(f"{name}/study.yaml")
    assert (study.attacks, study.models) == (run.study.attacks, run.study.models)
    assert not heteromia.compare(name, name).has_changed
    assert heteromia.compare(name, next(other for other in RUNS if other != name)).has_changed


@pytest.mark.parametrize("name", ["run-unattacked", "run-partly-attacked"])
def test_a_run_whose_trees_were_not_fully_attacked_stays_undecided(cli, name):
    stored = Path(name, "manifest.json").read_bytes()
    assert cli("report", name)[0] == 0
    assert 'class="to-sign undecided"' in Path(name, "decision.html").read_text()
    assert Path(name, "manifest.json").read_bytes() == stored
    decisions = [each.decision for each in heteromia.load_run(name).decisions]
    assert [each.everyone["auc"] for each in decisions] == pytest.approx(RUNS[name][1], abs=1e-4)
    # The figures are under the limit, so only the blocker stands in the way of a pass.
    found = {(each.outcome, each.everyone_is, len(each.blockers)) for each in decisions}
    assert found == {("undecided", "under", 1)}


def test_a_run_that_left_attacks_out_of_its_limit_still_says_so(cli):
    assert cli("report", "run-unasked")[0] == 0
    assert heteromia.load_run("run-unasked").manifest["leakage_check"]["standing"] == "within"
    page = Path("run-unasked/decision.html").read_text()
    assert "Leaving out attacks that were not named, leakage is within" in page
    assert "loss has a membership AUC of 0.517" in page
    assert "insider has a membership AUC of 0.710" in page


def test_the_key_unasked_is_dropped_on_reading():
    assert "unasked: [insider]" in Path("run-unasked/study.yaml").read_text()
    assert "unasked" not in load_study("run-unasked/study.yaml").model_dump()
    run = heteromia.load_run("run-unasked")
    assert "unasked" not in run.manifest["study"]
    check = decided_again(run).manifest["leakage_check"]
    assert (check["standing"], check["about"]["attack"]) == ("over", "insider")


def test_a_run_that_stored_no_standing_gets_the_one_that_left_attacks_out():
    stored = json.loads((path := Path("run-unasked/manifest.json")).read_text())
    del stored["decisions"], stored["leakage_check"]
    path.write_text(json.dumps(stored))
    check = heteromia.load_run("run-unasked").manifest["leakage_check"]
    assert (check["standing"], check["about"]["attack"]) == ("within", "loss")


def test_an_audit_and_a_release_open_with_their_decisions():
    assert not heteromia.compare("audit-file", "audit-file").has_changed
    found = heteromia.compare("audit-file", "release")
    said = "The decision went from fail at a limit of 0.7 to pass at a limit of 0.8."
    assert said in found.differences
    overall = found.shifts.query("by == ''")[["mean_before", "mean_after"]]
    assert [*overall.iloc[0]] == pytest.approx([0.7903, 0.6499], abs=1e-4)


def test_a_releases_recipe_fits_the_model_that_was_released():
    members = pd.read_csv("patients.csv")[:200]
    X, y = members[["age", "income"]], members["outcome"]
    model = runpy.run_path("release/recipe.py")["train"](X, y, 0)
    leaves = pd.Series(model.apply(X)).value_counts()
    assert (leaves.min(), len(leaves)) == (10, 13)
