import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse, stats
from scipy.spatial import distance
from support import ORIGINALS, needs_originals

from heteromia import inferability
from heteromia.benchmark.inferability import analyse, binarise
from heteromia.benchmark.trial import split
from heteromia.errors import InputError
from heteromia.fdi import paper, ranking
from heteromia.fdi.settings import BenchmarkFdi
from heteromia.models.recipe import Model
from heteromia.splits.partition import partition
from heteromia.splits.roles import Assignment
from heteromia.study.plan import Scenario, Trial

METRICS = ["hamming", "l1", "l2", "lp", "cosine", "js"]
rng = np.random.default_rng


def between(u, v, metric):
    if metric in ("cosine", "js") and not (u.any() and v.any()):
        return 1.0
    if metric == "hamming":
        return np.sum((u != 0) != (v != 0))
    if metric == "js":
        return np.nan_to_num(distance.jensenshannon(u, v, 2)) ** 2
    return (
        distance.cosine(u, v)
        if metric == "cosine"
        else distance.minkowski(u, v, {"l1": 1, "l2": 2, "lp": 3}[metric])
    )


def brute_standing(history, view, user, metric, sign=1):
    found = sign * np.array([between(row, view, metric) for row in history])
    return (found < found[user] - 1e-9).sum(), (abs(found - found[user]) <= 1e-9).sum()


def small(values, rows=st.integers(1, 6)):  # noqa: B008
    return arrays(
        float, st.tuples(rows, st.just(4)), elements=st.sampled_from(values), fill=st.nothing()
    )


@pytest.mark.parametrize("metric", METRICS)
@given(data=st.data())
def test_rankings_equal_brute_force_in_any_row_order(metric, data):
    values = [0, 0, 0.1, 0.3, 2] + (
        [] if metric == "js" else data.draw(st.sampled_from([[], [-1]]))
    )
    history = data.draw(small(values))
    history = np.vstack([history, history[:1], np.zeros(4)])
    targets, ks = data.draw(small(values, st.just(len(history)))), [1, 2, 9]
    standings = [brute_standing(history, view, user, metric) for user, view in enumerate(targets)]
    expected = np.array(
        [[np.mean(closer + np.arange(level) < k) for k in ks] for closer, level in standings]
    )
    order = data.draw(st.permutations(range(len(history))))
    found = inferability(
        sparse.csr_array(history[order]), targets[order], k=ks, metric=metric
    ).per_user
    np.testing.assert_allclose(found[[f"measured_top_{k}" for k in ks]], expected[order])


@pytest.mark.parametrize("metric", METRICS[:-1])
@pytest.mark.parametrize("noise", ["keep", "retain"])
@given(data=st.data(), p=st.sampled_from([0.02, 0.3, 0.7, 0.98, 1.0]))
def test_no_bound_exceeds_the_enumerated_rate(metric, noise, data, p):
    history = data.draw(
        small([0, 1] if noise == "retain" or metric == "hamming" else [0, 1, 0.5, -2])
    )
    weights = (
        np.ones(4)
        if metric == "hamming"
        else np.array(data.draw(st.sampled_from([[1, 1, 1, 1], [1, 2, 0.5, 3]])))
    )
    ks, sign = [1, 2, 3, 7], -1 if noise == "retain" and p < 0.5 else 1
    true = np.zeros((len(history), len(ks)))
    for (user, row), stays in product(enumerate(history), product([False, True], repeat=4)):
        view = np.where(stays, row, 0 if noise == "keep" else 1 - row)
        worst_rank = sum(brute_standing(history * weights, view * weights, user, metric, sign))
        true[user] += np.prod(np.where(stays, p, 1 - p)) * (worst_rank <= np.array(ks))
    found = inferability(
        history, k=ks, metric=metric, weights=dict(enumerate(weights)), draws=1, **{noise: p}
    )
    assert (found.per_user[[f"guaranteed_top_{k}" for k in ks]].to_numpy() <= true + 1e-9).all()


@pytest.mark.parametrize("retain", [0.9, 0.1])
def test_the_papers_bound_has_its_value_and_stays_under_the_exact_rate(retain):
    history = np.arange(60) < np.array([[0], [20], [60]])  # the users differ in 20, 40 and 60 bits
    gaps = np.array([[20, 60], [20, 40], [40, 60]])
    chances = 2 * np.exp(-0.64 * gaps / 8)
    found = inferability(history, k=[1, 2], retain=retain, draws=1).top_k["paper_bound"]
    assert list(found) == pytest.approx([1 - chances.sum(1).mean(), 1 - chances[:, 1].mean()])
    assert 0.5 < found[0] < 1 - stats.binom.cdf(gaps // 2, gaps, 0.9).sum(1).mean()


@pytest.mark.parametrize("metric", METRICS[:-1])
@pytest.mark.parametrize("noise", [{"keep": 0.7}, {"retain": 0.8}, {"retain": 0.2}], ids=str)
def test_bounds_say_something_and_stay_under_simulation(metric, noise):
    history = (rng(0).random((60, 120)) < 0.25) * (
        rng(1).uniform(0.5, 2, (60, 120)) if "keep" in noise else 1.0
    )
    rates = inferability(history, k=[1, 5], metric=metric, weights="idf", draws=40, **noise).top_k
    assert (rates["guaranteed"] <= rates["ties_lose"] + 0.01).all()
    assert rates["guaranteed"].iloc[-1] > 0.3


def test_two_users_have_the_exact_binomial_tail():
    found = inferability(np.array([[1] * 6, [0] * 6]), retain=0.8, k=1, draws=1000).top_k.iloc[0]
    assert found["guaranteed"] == pytest.approx(stats.binom.sf(3, 6, 0.8))
    assert found["low"] < stats.binom.sf(3, 6, 0.8) + stats.binom.pmf(3, 6, 0.8) / 2 < found["high"]


@pytest.mark.parametrize("p", [0.1, 0.9])
def test_the_papers_conditions_and_algorithms_on_users_far_apart(p):
    history = rng(0).random((12, 1000)) < 0.5
    found = inferability(history, retain=p, k=2).top_k.iloc[0]
    assert found["paper_gap_needed"] == pytest.approx((16 * np.log(1000) + 8 * np.log(20)) / 0.64)
    assert (
        found[["paper_pairs_certified", "paper_users_certified", "paper_delta", "measured"]] == 1
    ).all()
    users, views = (
        sparse.csr_array(bits, dtype=float)
        for bits in (history, history ^ (rng(1).random((12, 1000)) > p))
    )
    assert ranking.closer_of_two(users[:2], views[:2], p).tolist() == [0, 1]
    assert ranking.candidates(ranking.Ranker(users, "hamming", reverse=p < 0.5), views, 30)[
        :, 0
    ].tolist() == list(range(12))


def test_delta_counts_only_users_that_meet_the_joint_condition():
    needed = paper.top_k_gap(100, 0.9, 10, 1, targets=2)
    assert paper.certified_share(np.array([needed, needed, needed, 0]), 100, 0.9, 10, 1) == 0.5


def test_one_half_is_explained():
    with pytest.raises(InputError, match="fair coin"):
        inferability(np.eye(3), retain=0.5)


def test_students_gives_the_independently_measured_figures(students):
    history = binarise(students)[0]
    rates = inferability(history, retain=0.8, draws=20).top_k
    assert history.shape == (649, 125)
    assert rates["guaranteed"].tolist() == pytest.approx([0.691, 0.969], abs=0.001)
    assert rates["ties_lose"].tolist() == pytest.approx([0.909, 0.993], abs=0.01)
    assert not rates[["paper_bound", "paper_pairs_certified", "paper_delta"]].any(axis=None)
    high = inferability(history, retain=0.9, k=1).top_k.iloc[0]
    assert (high["guaranteed"], high["ties_lose"]) == pytest.approx((0.997, 0.998), abs=0.002)


@needs_originals
@pytest.mark.parametrize(
    ("metric", "expected"), [("hamming", [0.71, 0.80]), ("cosine", [0.78, 0.85])]
)
def test_ego_facebook_gives_the_independently_measured_figures(cli, metric, expected):
    found = json.loads(
        cli(
            "fdi",
            ORIGINALS / "ego-facebook/user-features.csv",
            "--keep",
            0.8,
            "--metric",
            metric,
            "--json",
        )[1]
    )
    assert found["users"] == 4031
    assert [row["measured"] for row in found["top_k"]] == pytest.approx(expected, abs=0.015)


def long_table(matrix, first_user=0):
    users, features = np.nonzero(matrix)
    return pd.DataFrame({"user": users + first_user, "feature": [f"f{f:03}" for f in features]})


def test_long_wide_and_sparse_agree_whatever_the_row_order(tmp_path):
    bits = rng(0).random((9, 12)) < 0.5
    wide = pd.DataFrame(bits.astype(int), columns=[f"f{f:03}" for f in range(12)]).assign(
        user=range(9)
    )
    sparse.save_npz(tmp_path / "m.npz", sparse.csr_array(bits))
    found = [
        inferability(each, keep=0.5).top_k
        for each in (
            tmp_path / "m.npz",
            long_table(bits).sample(frac=1, random_state=0),
            wide[::-1],
        )
    ]
    for other in found[1:]:
        pd.testing.assert_frame_equal(other, found[0])


@pytest.mark.parametrize("model", ["keep", "retain", None])
def test_real_pairs_give_the_noise_new_users_and_the_attacks_gap(cli, tmp_path, model):
    bits = rng(0).random((260, 150)) < 0.3
    stays = rng(1).random(bits.shape) < (0.85 if model else rng(2).uniform(0.6, 1, (260, 1)))
    long_table(bits[:200]).to_csv(tmp_path / "u.csv", index=False)
    long_table(bits ^ ~stays if model == "retain" else bits & stays).to_csv(
        tmp_path / "v.csv", index=False
    )
    found = json.loads(
        cli(
            "fdi",
            tmp_path / "u.csv",
            tmp_path / "v.csv",
            "--attack-accuracy",
            0.8,
            "--json",
            "--out",
            tmp_path / "out",
        )[1]
    )
    assert found["noise_fit"]["best"] == model
    assert found["noise_fit"]["keep"] == pytest.approx(0.85 if model else 0.8, abs=0.02)
    assert found["top_k"][0]["guaranteed"] is None
    assert found["attack_gap"] == pytest.approx(0.2, abs=0.01)
    assert found["new_users"]["auc"] > 0.99
    users = pd.read_csv(tmp_path / "out/users.csv")
    assert (users["called_new"] != users["in_history"]).mean() > 0.95


def test_a_table_of_records_keeps_its_values_and_its_ids():
    people = pd.DataFrame(rng(0).integers(20, 90, (50, 3)), columns=["age", "bp", "chol"])
    named = people.reset_index(names="patient_id")
    assert inferability(named, named[::-1], k=1).top_k["measured"].item() == 1
    with pytest.raises(InputError, match="--layout"):
        inferability(people, keep=1)
    with pytest.raises(InputError, match="column called user"):
        inferability(people, people, layout="wide")


def test_a_rates_interval_is_scipys_and_a_features_bits_its_entropy():
    found = inferability([[1, 1], [0, 1], [0, 1], [0, 1]], keep=1, k=1, draws=2)
    exact = stats.binomtest(4, 8).proportion_ci()
    assert list(found.top_k.loc[0, ["measured", "low", "high"]]) == pytest.approx([0.5, *exact])
    assert list(found.features["bits"]) == pytest.approx([2 - 0.75 * np.log2(3), 0])
    assert paper.pair_gap(100, 0.75) == pytest.approx(64 * np.log(100) + 32)


def test_a_columns_bits_are_its_entropy_among_the_members(heart):
    own = Trial(Scenario("heart", "natural", Assignment("VA", ("CH",)), Model()), 0)
    members = partition(split(heart, own)[1], heart.repeated, 0).clients[0]
    counts = np.unique(heart.values[members, 2], return_counts=True)[1]
    found = analyse(heart, own, BenchmarkFdi(retain_sweep=[])).column_bits[heart.columns[2].name]
    assert found == pytest.approx(stats.entropy(counts, base=2))
