import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from heteromia import statistics

tied_scores = st.lists(st.integers(0, 6), min_size=10, max_size=40).map(np.array)


@given(tied_scores, tied_scores, st.sampled_from([0.1, 0.25, 0.5]))
def test_rates_equal_sklearns_with_ties(members, others, limit):
    truth, scores = (
        np.repeat([1, 0], [len(members), len(others)]),
        np.concatenate([members, others]),
    )
    fpr, tpr, _ = roc_curve(truth, scores, drop_intermediate=False)
    assert statistics.auc(members, others) == pytest.approx(roc_auc_score(truth, scores))
    assert statistics.tpr_at_fpr(members, others, limit) == pytest.approx(tpr[fpr <= limit].max())
    best = statistics.accuracy(members, others, statistics.best_threshold(members, others))
    assert 2 * best - 1 == pytest.approx((tpr - fpr).max())


def test_equal_scores_are_chance():
    same = np.ones(200)
    assert (statistics.auc(same, same), statistics.tpr_at_fpr(same, same, 0.01)) == (0.5, 0)
    assert statistics.accuracy(same, same, statistics.best_threshold(same, same)) == 0.5
    assert statistics.auc(np.array([7, 2]), np.array([7, 2])) == 0.5


def test_the_mean_interval_equals_scipys():
    values = np.array([0.4, 0.5, 0.7, 0.55])
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    assert statistics.mean_margin(values) == pytest.approx((high - low) / 2)


def test_intervals_cover_the_true_rates():
    rng, covered = np.random.default_rng(0), []
    truths = stats.norm.cdf(1 / np.sqrt(2)), stats.norm.sf(stats.norm.isf(0.01) - 1)
    for _ in range(300):
        members, others = rng.normal(1, 1, 400), rng.normal(0, 1, 400)
        intervals = (
            statistics.auc_interval(members, others),
            statistics.tpr_interval(members, others, 0.01),
        )
        covered.append(
            [low <= truth <= high for (low, high), truth in zip(intervals, truths, strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_the_verdict_raises_false_alarms_at_its_stated_rate_and_finds_real_leaks():
    rng, is_member = np.random.default_rng(0), np.arange(80) < 60

    def alarm(leak):
        samples = [(rng.normal(size=(6, 80)) + rng.normal(size=80), is_member) for _ in range(2)]
        for scores, _ in samples:
            scores[0] += leak * is_member
        return statistics.leakage_p_value(samples, permutations=99) <= statistics.ALPHA

    assert 0.035 < np.mean([alarm(0) for _ in range(1500)]) < 0.065
    assert np.mean([alarm(1.5) for _ in range(50)]) > 0.9


@pytest.mark.parametrize("members", [6_000, 40, 11_960])
def test_a_large_samples_p_value_equals_mann_and_whitneys(members):
    is_member = np.arange(12_000) < members
    scores = np.random.default_rng(members).normal(size=12_000).round(1)
    expected = stats.mannwhitneyu(scores[is_member], scores[~is_member], alternative="greater")
    found = statistics.leakage_p_value([(scores[None], is_member)], permutations=3_999)
    assert found == pytest.approx(expected.pvalue, abs=0.025)
