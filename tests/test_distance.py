import json
from itertools import combinations

import numpy as np
import ot
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn.preprocessing import PowerTransformer
from support import dataset_of, patients

import heteromia
from heteromia.distance import gaussian
from heteromia.distance.gaussian import Gaussian
from heteromia.distance.measure import measure


@pytest.mark.parametrize("seed", range(5))
def test_wasserstein_equals_pots(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=(40, 6)) @ rng.normal(size=(6, 6)) + shift for shift in (0, 1))
    expected = ot.gaussian.bures_wasserstein_distance(
        a.mean(0), b.mean(0), np.cov(a.T), np.cov(b.T)
    )
    assert gaussian.wasserstein(gaussian.fit(a), gaussian.fit(b)) == pytest.approx(
        expected, rel=1e-8
    )
    assert gaussian.wasserstein_by_feature(gaussian.fit(a), gaussian.fit(b)).sum() == pytest.approx(
        expected**2
    )


def test_wasserstein_is_exact_on_singular_covariances():
    a, b = (
        Gaussian(np.zeros(3), np.diag([2.0, 0, 1])),
        Gaussian(np.array([3.0, 0, 0]), np.diag([1.0, 3, 0])),
    )
    assert gaussian.wasserstein(a, b) == pytest.approx(np.sqrt(9 + 1 + 9 + 1))
    few = np.random.default_rng(0).normal(size=(3, 30)) * np.geomspace(1e-3, 1e3, 30)
    assert gaussian.wasserstein(gaussian.fit(few), gaussian.fit(few + 2)) == pytest.approx(
        2 * np.sqrt(30)
    )
    assert gaussian.wasserstein(gaussian.fit(few), gaussian.fit(few)) == 0


def test_other_distances_equal_their_integrals():
    p, q = stats.norm(0, 1), stats.norm(1, 2)
    a, b = (gaussian.Invertible(np.array([d.mean()]), np.array([[d.var()]])) for d in (p, q))
    overlap = integrate.quad(lambda x: np.sqrt(p.pdf(x) * q.pdf(x)), -30, 30)[0]
    divergence = integrate.quad(
        lambda x: (p.pdf(x) - q.pdf(x)) * (p.logpdf(x) - q.logpdf(x)), -30, 30
    )[0]
    assert gaussian.bhattacharyya(a, b) == pytest.approx(-np.log(overlap))
    assert gaussian.hellinger(a, b) == pytest.approx(np.sqrt(1 - overlap))
    assert gaussian.symmetric_kl(a, b) == pytest.approx(divergence)


@pytest.mark.parametrize("metric", ["wasserstein", "hellinger", "bhattacharyya", "symmetric-kl"])
def test_real_hospitals_are_above_their_floor(metric):
    pairs = heteromia.heterogeneity("heart", metric=metric, permutations=19)
    assert len(pairs) == 6
    assert (pairs["distance"] > pairs["noise_floor"]).all()


def test_the_command_averages_pots_distance_over_many_classes(cli, tmp_path):
    frame = patients(sites=("a", "b"))[["age", "income", "ward", "hospital"]]
    frame.loc[0, "ward"] = "only here"
    frame.to_csv(tmp_path / "t.csv", index=False)
    status, out, _ = cli(
        "heterogeneity", tmp_path / "t.csv", "--label", "ward", "--site", "hospital", "--json"
    )
    (pair,) = json.loads(out)["pairs"]
    frame[["age", "income"]] = stats.zscore(frame[["age", "income"]])
    parts = []
    for _, rows in frame.iloc[1:].groupby("ward"):
        a, b = (side[["age", "income"]].to_numpy() for _, side in rows.groupby("hospital"))
        parts.append(
            ot.gaussian.bures_wasserstein_distance(a.mean(0), b.mean(0), np.cov(a.T), np.cov(b.T))
        )
    assert (status, pair["distance"], pair["classes_left_out"]) == (
        0,
        pytest.approx(np.mean(parts)),
        ["only here"],
    )
    assert next(iter(pair["drivers"])) == "age"


def test_p_values_are_uniform_when_sites_do_not_differ(heart):
    orders = [np.random.default_rng(seed).permutation(920) for seed in range(40)]
    found = [measure(heart, order[:80], order[80:200], permutations=19).p_value for order in orders]
    assert 0.38 < np.mean(found) < 0.66


def test_the_authors_recipe_equals_scipys_earth_movers_distance():
    dataset = dataset_of(patients(40, sites=("a", "b")).drop(columns="income"))
    sides = [np.flatnonzero(dataset.sites == code) for code in (0, 1)]
    moved = [
        PowerTransformer(standardize=False).fit_transform(dataset.encode("integers", s, float))
        for s in sides
    ]
    parts = [
        stats.wasserstein_distance_nd(
            *(x[dataset.labels[s] == c] for x, s in zip(moved, sides, strict=True))
        )
        for c in (0, 1)
    ]
    assert measure(dataset, *sides, metric="authors").distance == pytest.approx(np.mean(parts))


@pytest.mark.parametrize("rows", [(8, 5), (8, 60)])
def test_wasserstein_with_more_columns_than_rows_equals_pots(rows):
    a, b = (np.random.default_rng(n).normal(n, 1 + n / 9, size=(n, 30)) for n in rows)
    ridge = 1e-6 * np.eye(30)  # POT's square roots need it
    expected = ot.gaussian.bures_wasserstein_distance(
        a.mean(0), b.mean(0), np.cov(a.T) + ridge, np.cov(b.T) + ridge
    )
    fits = gaussian.fit(a), gaussian.fit(b)
    assert fits[0].factor.shape == (30, 8)
    assert gaussian.wasserstein(*fits) == pytest.approx(expected, rel=1e-3)
    assert gaussian.wasserstein_by_feature(*fits).sum() == pytest.approx(expected**2, rel=1e-3)


def test_a_shrunk_covariance_lies_between_the_samples_and_the_identity():
    rows = np.random.default_rng(0).normal(size=(10, 3))
    expected = 0.75 * np.cov(rows.T) + 0.25 * np.eye(3)
    np.testing.assert_allclose(gaussian.fit_shrunk(rows).covariance, expected)


def test_the_floor_is_the_mean_of_every_split_and_label_skew_the_total_variation():
    ages = np.array([1.0, 2, 4, 8, 16, 32, 0, 0])
    frame = pd.DataFrame({"age": ages, "outcome": [*"xxxxxxyy"], "hospital": [*"aaabbbaa"]})
    found = heteromia.heterogeneity(
        frame, label="outcome", site="hospital", standardise=False, permutations=999
    )
    splits = [(ages[[*s]], np.delete(ages[:6], s)) for s in combinations(range(6), 3)]
    every = [np.hypot(a.mean() - b.mean(), a.std(ddof=1) - b.std(ddof=1)) for a, b in splits]
    assert found["noise_floor"].item() == pytest.approx(np.mean(every), rel=0.03)
    assert found["label_skew"].item() == pytest.approx(0.4)
