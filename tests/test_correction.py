"""The corrected AUC, the blind control, and whether an attack tracks the sites' distance."""

from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

import heteromia
from heteromia import statistics
from heteromia.attacks import blind
from heteromia.attacks.protocol import View
from heteromia.evaluation.correction import correction_for
from heteromia.evaluation.tracking import rank_correlation

pytestmark = pytest.mark.filterwarnings("ignore")
rng = np.random.default_rng
IS_MEMBER = np.arange(2400) % 2 == 0


def shifted(shift, leak=0.5, seed=0):
    """The members lie `shift` further along a column that the attack's score follows too."""
    X = rng(seed).normal(size=(len(IS_MEMBER), 4))
    X[:, 0] += shift * IS_MEMBER
    scores = X[:, 0] + rng(seed + 100).normal(size=len(X)) + leak * IS_MEMBER
    return X, rng(seed + 200).integers(2, size=len(X)), scores


def test_the_weighted_auc_is_scikit_learns_and_its_variance_delongs():
    scores, weights = rng(0).integers(9, size=len(IS_MEMBER)) + IS_MEMBER, rng(1).random(2400)
    wanted = roc_auc_score(IS_MEMBER, scores, sample_weight=weights)
    assert statistics.weighted_auc(scores, IS_MEMBER, weights)[0] == pytest.approx(wanted)
    delong = statistics.auc_variance(scores[IS_MEMBER], scores[~IS_MEMBER])
    even = statistics.weighted_auc(scores, IS_MEMBER, np.ones(2400))
    assert even[1] == pytest.approx(delong, rel=0.01)


@pytest.mark.parametrize("shift", [0, 1, -1])
def test_it_recovers_the_auc_of_a_closed_form(shift):
    X, y, scores = shifted(shift)
    auc, low, high = correction_for(X, y, IS_MEMBER, None, 0).auc(scores)
    truth, measured = stats.norm.cdf(0.5 / 2), roc_auc_score(IS_MEMBER, scores)
    assert low < truth < high and abs(auc - truth) < 0.025
    assert abs(auc - measured) > 0.12 if shift else abs(auc - measured) < 0.01


def test_it_is_null_without_overlap_or_if_a_blind_attack_finds_more():
    X, y, scores = shifted(5)
    apart = correction_for(X, y, IS_MEMBER, None, 0)
    assert apart.overlap.obstacle == "no-overlap" and np.isnan(apart.auc(scores)).all()
    X, y, scores = shifted(0)
    knowing = rng(5).normal(size=len(X)) + IS_MEMBER
    assert correction_for(X, y, IS_MEMBER, knowing, 0).overlap.obstacle == "blind-not-at-chance"


def test_the_linear_learner_leaves_each_known_row_out(monkeypatch):
    monkeypatch.setattr(blind, "_PENALTIES", np.array([1.0]))
    X, is_member = rng(0).normal(size=(30, 3)), rng(1).random(20) < 0.6
    votes = blind.linear_votes(X, np.arange(20), is_member, 0)
    X, wanted = X - X[:20].mean(axis=0), is_member - is_member.mean()
    ridge = Ridge(X[:20].var(axis=0).sum(), fit_intercept=False)
    without_first = ridge.fit(X[1:20], wanted[1:]).predict(X[:1])
    assert votes[0] - is_member.mean() == pytest.approx(without_first[0])


@pytest.mark.parametrize("kind", ["spread", "corner", "none"])
def test_blind_finds_a_shift_that_is_spread_or_in_a_corner_and_none_where_there_is_none(kind):
    is_member, known = np.arange(3000) % 2 == 0, np.arange(1000)
    X = rng(0).normal(size=(3000, 200 if kind == "spread" else 4))
    if kind == "spread":
        X += 0.12 * is_member[:, None]
    elif kind == "corner":
        X[:, 1] = np.abs(X[:, 1]) * np.sign(X[:, 0]) * np.where(is_member, 1, -1)
    view = View(X, 0 * is_member, known >= 0, known, is_member[known])
    scores = blind.score(view, rng(0))
    on_known, on_others = (
        roc_auc_score(is_member[s], scores[s]) for s in (known, slice(1000, None))
    )
    linear = LogisticRegression(C=0.003).fit(X[known], is_member[known])
    least = {"spread": roc_auc_score(is_member[1000:], linear.decision_function(X[1000:])) - 0.02}
    assert on_others > (least | {"corner": 0.95, "none": 0.46})[kind]
    assert abs(on_known - on_others) < 0.06


def test_the_rank_correlation_is_scipys_and_allows_for_shared_sites():
    """Each site has a distance and a gain of its own, which are unrelated."""
    pairs, misses = pd.DataFrame(permutations(range(7), 2), columns=["first", "second"]), []
    for seed in range(60):
        of_sites = rng(seed).normal(size=(2, 7))
        distance, gain = of_sites[:, pairs["first"]] + of_sites[:, pairs["second"]]
        found, plain = (
            rank_correlation(pairs.assign(distance=distance, gain=gain)),
            stats.spearmanr(distance, gain),
        )
        assert found.value == pytest.approx(plain.statistic)
        misses.append([not found.low < 0 < found.high, plain.pvalue < 0.05])
    ours, as_if_independent = np.mean(misses, axis=0)
    assert ours <= 0.08 and as_if_independent > 0.3


def ages_and_outcomes(rows, shift, seed):
    """Non-members from a site of older patients are harder cases."""
    X = pd.DataFrame(rng(seed).normal(size=(rows, 2)), columns=["age", "lab"])
    X["age"] += shift
    return X, 1 * (X["age"] + X["lab"] / 2 + rng(seed + 1).logistic(size=rows) > 2)


def test_an_audit_corrects_for_other_non_members_and_decides_as_before(here, answer):
    members, others = ages_and_outcomes(1500, 0, 0), ages_and_outcomes(1500, 1.2, 2)
    model = LogisticRegression().fit(*members)
    found = heteromia.audit(model, *members, *others, reference_models=0, limit=0.6, out="out")
    loss = found.table.set_index("attack").loc["loss"]
    assert (
        loss["auc"] > 0.68 and loss["auc_corrected_low"] < 0.5 < loss["auc_corrected_high"] < 0.58
    )
    assert found.verdict.decision == "fail" and "Corrected AUC" in Path("out/report.md").read_text()

    saved = pd.concat(
        X.assign(member=is_member, label=y, p_1=model.predict_proba(X)[:, 1])
        for is_member, (X, y) in ((1, members), (0, others))
    )
    saved.to_csv("with.csv", index=False)
    saved.drop(columns=["age", "lab"]).to_csv("without.csv", index=False)
    assert answer("audit", "with.csv")["attacks"][0]["auc_corrected"] == pytest.approx(
        0.5, abs=0.03
    )
    bare = answer("audit", "without.csv", "--out", "bare")
    assert (bare["attacks"][0]["auc_corrected"], bare["overlap"]["obstacle"]) == (
        None,
        "no-features",
    )
    assert "came without features" in Path("bare/report.md").read_text()


@pytest.mark.slow
def test_a_study_tests_the_correction_and_plots_the_gain_against_the_distance(server, cli):
    sites = {"a": 0, "b": 0.3, "c": 1, "far": 9}
    tables = (
        ages_and_outcomes(300, min(shift, 1.5), 10 * n) for n, shift in enumerate(sites.values())
    )
    pd.concat(
        X.assign(ill=y, site=site, scanner=rng(0).normal(sites[site] // 9 * 9, size=300))
        for site, (X, y) in zip(sites, tables, strict=True)
    ).to_csv("t.csv", index=False)
    words = "--data", "t.csv", "--label", "ill", "--site", "site", "--third-party", "far"
    how = "--model", "logistic", "--attacks", "loss", "--ratios", "0,1", "--seeds", 2, "--all-roles"
    Path("s.yaml").write_text(
        "splits: natural\nfdi: {enabled: false}\npermutations: 19\nsharing: answers"
    )
    assert cli("run", "s.yaml", *words, *how, "--out", "out")[0] == 0
    run, report = heteromia.load_run("out"), Path("out/report.md").read_text()
    cells = run.summary.query("ratio == 1 and knowledge == 'informed'")
    has_far = (cells["target"] == "far") | (cells["third_party"] == "far")
    assert cells["auc_corrected_low"].isna().tolist() == has_far.tolist()
    errors = (
        cells[~has_far][["auc", "auc_corrected"]].sub(cells["auc_membership"], axis=0).abs().mean()
    )
    assert errors["auc_corrected"] < 0.6 * errors["auc"]
    assert "as the two sides hardly overlap" in report and "12 pairs of 4 sites" in report
    measured = heteromia.heterogeneity("t.csv", label="ill", site="site", permutations=1)
    pairs = pd.read_csv("out/tables/pairs-t.csv")
    assert sorted(pairs["Heterogeneity"])[::2] == pytest.approx(
        sorted(measured["distance"]), abs=0.006
    )
