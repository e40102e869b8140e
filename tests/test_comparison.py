"""Comparing two runs, and two audits."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT

import heteromia
from heteromia import statistics
from heteromia.store.comparison import compare_runs

RUN, AUDIT = ROOT / "tests/fixtures/format-1/run", ROOT / "tests/fixtures/audit-format-1"


@pytest.fixture(scope="module")
def ten_seeds():
    """Seeds differ by 0.05, as Heart's do, and that is common to both runs."""
    run, rng = heteromia.load_run(RUN), np.random.default_rng(0)
    first = run.results.query("seed == 0")
    seeds = (first.assign(seed=s, auc_membership=rng.normal(0.7, 0.05)) for s in range(10))
    return replace(run, results=pd.concat(seeds, ignore_index=True))


def risen(run, rise, seed=0):
    noise = np.random.default_rng(seed).normal(rise, 0.015, 10)[run.results["seed"]]
    after = run.results["auc_membership"] + noise * (run.results["attack"] == "loss")
    return replace(run, results=run.results.assign(auc_membership=after))


def test_a_paired_rise_is_found_where_welch_misses_it(ten_seeds):
    after = risen(ten_seeds, 0.03)
    found = compare_runs(ten_seeds, after)
    sides = [
        run.results.query("attack == 'loss'").groupby("seed")["auc_membership"].first()
        for run in (ten_seeds, after)
    ]
    assert stats.ttest_ind(*sides, equal_var=False).pvalue > 0.05
    assert (found.has_changed, {*found.shifts["attack"]}) == (True, {"loss"})
    assert found.shifts["p_value"].to_numpy() == pytest.approx(3 * stats.ttest_rel(*sides).pvalue)


def test_noise_and_rounding_are_no_change(ten_seeds):
    assert sum(compare_runs(ten_seeds, risen(ten_seeds, 0, s)).has_changed for s in range(10)) <= 1
    rounded = replace(ten_seeds, results=ten_seeds.results.eval("auc = auc + 1e-6"))
    assert not compare_runs(ten_seeds, rounded).has_changed


def test_the_variance_of_a_change_is_that_of_repeats():
    rng, changes, variances = np.random.default_rng(0), [], []
    for _ in range(500):
        before = rng.normal(0.5, 1, 100), rng.normal(size=80)
        after = tuple(side + rng.normal(0, 0.5, len(side)) for side in before)
        changes.append(statistics.auc(*after) - statistics.auc(*before))
        variances.append(statistics.change_variance(before, after))
    assert np.mean(variances) == pytest.approx(np.var(changes), rel=0.15)


def audited(cli, name, lift, members=400):
    rng = np.random.default_rng(0)
    labels, is_member = rng.integers(2, size=800), np.arange(800) < members
    logit = (2 * labels - 1) * (1 + rng.normal(size=800) + lift * is_member)
    pd.DataFrame({"member": is_member, "label": labels, "logit": logit}).to_csv(f"{name}.csv")
    assert cli("audit", f"{name}.csv", "--out", name)[0] == 0
    return name


def test_audits_of_the_same_records_are_paired(cli, here):
    before, after = audited(cli, "before", 0.5), audited(cli, "after", 0.62)
    assert cli("compare", before, audited(cli, "again", 0.5))[0] == 0
    status, out, _ = cli("compare", before, after)
    assert (status, "all members together" in out, "like for like" in out) == (1, True, False)
    (here / after / "scores.csv").unlink()
    assert heteromia.compare(before, after).shifts.empty
    assert cli("audit", "before.csv", "--by", "logit", "--out", "grouped")[0] == 0
    assert [cli("compare", *pair)[0] for pair in (("grouped", before), (before, "grouped"))] == [
        1,
        0,
    ]
    other_share = heteromia.compare(before, audited(cli, "most", 0.5, members=720))
    assert "share of members went from 50% to 90%" in other_share.differences[0]


def test_an_audit_stored_by_the_first_release_is_compared(cli, here, refusal):
    assert cli("audit", AUDIT / "predictions.csv", "--out", "now")[0] == 0
    found = heteromia.compare(AUDIT, "now/audit.json")
    assert (found.compared, found.has_changed) == (1, False)
    assert "Compare two runs, or two audits" in refusal("compare", RUN, "now")
    shutil.copytree("now", "cut")
    (here / "cut/audit.json").write_text("{}")
    assert "no readable audit.json" in refusal("compare", "now", "cut")
