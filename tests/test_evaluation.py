"""What the benchmark and the audit share, on cases small enough to check by eye."""

import numpy as np
import pytest
from scipy import stats

from heteromia import statistics
from heteromia.evaluation.metrics import Metrics, measure, threshold_for
from heteromia.evaluation.references import subsets
from heteromia.evaluation.scores import Samples, Scores
from heteromia.evaluation.verdict import judge
from heteromia.splits.partition import Group

rng = np.random.default_rng


def scores(members, held_out, third_party=()):
    sides = members, held_out, third_party
    return Scores.of({"a": np.concatenate(sides)}, np.repeat([*Group][:3], [*map(len, sides)]))


@pytest.mark.parametrize(
    ("members", "non_members", "expected"),
    [([8, 9], [1, 2], 2), ([3, 8, 9, 9], [1, 2, 4, 5, 5, 10], 5), ([1, 2], [1, 2], 1)],
)
def test_the_threshold_hugs_the_non_members(members, non_members, expected):
    assert threshold_for(np.array(members), np.array(non_members)) == expected


def test_membership_and_site_recognition_are_measured_apart():
    found = scores([3, 5], [2, 4], [0, 1, 3, 4])
    challenge = np.array([3, 5]), np.array([2, 0])
    assert measure("a", found, Samples([found]), challenge, threshold=3.5) == Metrics(
        accuracy=0.75,
        advantage=0.5,
        auc=1,
        tpr_at_1pct_fpr=np.nan,
        auc_membership=3 / 4,
        auc_site=5.5 / 8,
    )
    assert list(found.exposure("a")) == [0.5, 1]


def test_a_cross_fitted_threshold_gains_nothing_from_noise():
    def accuracy(seed):
        found = scores(*rng(seed).random((2, 20)))
        return measure("a", found, Samples([found]), found.sides("a")).accuracy

    assert np.mean([*map(accuracy, range(500))]) == pytest.approx(0.5, abs=0.015)


def test_sites_are_weighted_as_van_elteren_does_and_a_small_one_is_left_out():
    found = scores([9] * 5 + [1, 3] * 5 + [0], [0] * 5 + [2] * 20 + [9] * 9)
    sites = np.repeat([0, 1, 2, 0, 1, 2], [5, 10, 1, 5, 20, 9])
    weights = np.array([25 / 11, 200 / 31]) / (25 / 11 + 200 / 31)
    verdict = judge(Samples.of_sites(found, sites))
    assert verdict.auc == pytest.approx(weights @ [1, 0.5])
    spread = stats.sem([0, 1] * 5)  # of the second site's members; nothing else varies
    fewer = 1 / (weights**2 @ [1 / 5, 1 / 10])
    expected = statistics.score_interval(verdict.auc, (weights[1] * spread) ** 2, fewer)
    assert verdict.interval == pytest.approx(expected)


def test_the_verdict_names_the_best_attack_and_ignores_third_parties():
    groups = np.repeat([*Group][:3], 30)
    by_attack = {"site": 1.0 * (groups < 2), "people": 1.0 * (groups != Group.HELD_OUT)}
    verdict = judge(Samples.of_sites(Scores.of(by_attack, groups), 1 * (groups > 1)))
    assert (verdict.attack, verdict.auc, verdict.p_value) == ("people", 1, 0.001)


@pytest.mark.parametrize(("share", "inside"), [(0.5, 8), (0.6, 10), (0.99, 12), (0.01, 4)])
def test_every_row_is_in_equally_many_references(share, inside):
    chosen = subsets(np.arange(100, 151), 16, share, rng(0))
    assert list(np.unique(np.concatenate(chosen), return_counts=True)[1]) == [inside] * 51


def test_the_roc_curve_is_the_mean_over_seeds_where_non_members_suffice():
    curve = Samples([scores([99], np.arange(10)), scores([-1], np.arange(10))]).roc("a")
    assert (curve[0], curve[-1]) == ((0.1, 0.5), (1, 1))
