"""From a sample to its population, and which columns to drop."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from support import ORIGINALS, needs_originals

from heteromia import inferability
from heteromia.fdi import projection, thinning

rng = np.random.default_rng


def test_the_rate_in_sub_samples_is_the_mean_over_all_of_them():
    users, closer, tied = 9, 2, 3
    distances = np.array([0] * closer + [1] * tied + [2] * 3)
    expected = [
        np.mean([(0 not in s) / (1 + s.count(1)) for s in combinations(distances, size - 1)])
        for size in projection.sample_sizes(users)
    ]
    found = projection.SampleChances(users)(np.array([closer]), np.array([tied]))
    np.testing.assert_allclose(found[0], expected, atol=1e-12)


def kinds(users, discount, strength):
    """The expected number of tables in the Chinese restaurant, a guest at a time."""
    found = [1.0]
    for seated in range(1, users):
        found.append(found[-1] + (strength + discount * found[-1]) / (strength + seated))
    return np.array(found) / np.arange(1, users + 1)


@pytest.mark.parametrize(("discount", "strength"), [(0.3, 200), (0.8, -0.5), (0.05, 4000)])
def test_the_law_is_the_restaurants_and_is_recovered(discount, strength):
    true, sizes = kinds(10_000, discount, strength), projection.sample_sizes(1000)
    np.testing.assert_allclose(projection.pitman_yor(sizes, discount, strength), true[sizes - 1])
    found = projection.project(np.tile(true[sizes - 1], (1000, 1)), 1000, 10_000, 0)
    assert found.projected[-1] == pytest.approx(true[-1], abs=0.015)


def test_the_interval_covers_a_population_that_follows_the_law_and_grows_with_the_reach():
    sticks = rng(0).beta(0.7, 800 + 0.3 * np.arange(1, 200_001))
    shares = sticks * np.cumprod(np.append(1, 1 - sticks[:-1]))
    people = 1 + rng(1).choice(len(shares), (10_000, 1), p=shares / shares.sum())
    truth, covered = len(np.unique(people, axis=0)) / 10_000, []
    for seed in range(12):
        sample = rng(seed).permutation(people)[:500]
        found = inferability(sample, keep=1, metric="bayes", draws=1, population=10_000)
        first, curve = found.top_k.iloc[0], found.projections["measured"]
        covered.append(first["projected_low"] < truth < first["projected_high"] < first["measured"])
    assert sum(covered) >= 10
    assert curve.high[-1] - curve.low[-1] > curve.high[0] - curve.low[0]
    assert found.top_k.filter(like="projected").iloc[1].isna().all()


def test_a_sample_without_a_miss_is_not_certain(cli, answer, here):
    pd.DataFrame({"user": range(50), "feature": range(50)}).to_csv("t.csv", index=False)
    asked = "fdi", "t.csv", "--keep", 1, "--population", 50_000
    first, tenth = answer(*asked, "--out", "out")["top_k"]
    assert first["projected_low"] < 0.3
    assert tenth["projected"] is None
    assert "too little to project from" in " ".join(cli(*asked)[1].split())
    assert "Top-1 against the number of users" in (here / "out/report.html").read_text()


@needs_originals
def test_a_tenth_of_adult_projects_to_the_whole():
    adult = pd.read_csv(ORIGINALS / "uci-adult/adult.data", header=None)[[0, 3, 5, 6, 8, 9]]
    truth = len(adult.drop_duplicates()) / len(adult)
    sample = adult.sample(frac=0.1, random_state=0).add_prefix("c")
    found = inferability(sample, keep=1, draws=1, layout="wide", population=len(adult)).top_k
    assert found["measured"][0] > 0.8
    assert found["projected"][0] == pytest.approx(truth, abs=0.05)


def people(count=150):
    sizes = {"town": 12, "age": 30, "sex": 2, "visits": 3}
    table = pd.DataFrame({c: rng(n).integers(n, size=count) for c, n in sizes.items()})
    return table.assign(born=table["age"] + 50, user=range(count))


@pytest.mark.parametrize(
    "noise", [{"keep": 0.8}, {"retain": 0.97}, {"retain": 0.03}, {"redraw": 0.2}], ids=str
)
def test_each_point_is_the_ceiling_without_those_columns(noise):
    def ceiling(drop):
        found = inferability(people(), drop=drop, draws=20, layout="wide", **noise)
        return found.top_k["ceiling"][0]

    found = inferability(people(), draws=20, **noise)
    greedy, in_turn = found.thinning.greedy, found.thinning.in_turn
    assert greedy["ceiling"][0] == pytest.approx(found.top_k["ceiling"][0])
    assert list(greedy["kept"]) == [5, 4, 3, 2, 1, 0]
    assert in_turn["column"][0] == greedy["dropped"][1][0] == "town"  # age has a stand-in
    for step in (1, 3):
        gone = greedy["dropped"][: step + 1].sum()
        assert greedy["ceiling"][step] == pytest.approx(ceiling(gone), abs=0.025)
    assert in_turn.set_index("column")["ceiling"]["sex"] == pytest.approx(ceiling("sex"), abs=0.025)


def test_without_noise_the_curve_counts_distinct_rows():
    table = people().drop(columns="user")
    found = inferability(table, keep=1, k=1, draws=1, layout="wide", metric="cosine").thinning
    left = list(table)
    for step in found.greedy[1:-1].itertuples():
        distinct = {c: len(table[left].drop(columns=c).drop_duplicates()) / 150 for c in left}
        assert step.ceiling == pytest.approx(min(distinct.values()))
        left.remove(*step.dropped)


def test_where_nothing_lowers_the_ceiling_the_most_telling_column_goes_first():
    table = pd.DataFrame({"a": np.arange(40) % 2, "b": range(40), "c": range(40)}) * 1.5 + 1
    found = inferability(table, keep=1, layout="wide", include=["b", "c"]).thinning
    assert found.greedy["dropped"].sum() == ["b", "c", "a"]


def test_many_columns_go_in_batches_and_too_many_are_named(monkeypatch):
    table = pd.DataFrame(rng(0).integers(2, size=(30, 100))).add_prefix("c")
    greedy = inferability(table, redraw=0.5, draws=1, layout="wide").thinning.greedy
    assert len(greedy) == 41
    assert sorted(greedy["dropped"].sum()) == sorted(table)
    monkeypatch.setattr(thinning, "_BUDGET", 1e5)
    found = inferability(table, redraw=0.5, draws=1, layout="wide")
    assert "too large to try dropping each of its 100 columns" in found.notes[-1]


def test_the_report_names_the_columns_and_draws_the_curve(cli, here):
    people().to_csv("t.csv", index=False)
    shown = " ".join(cli("fdi", "t.csv", "--redraw", 0.2, "--out", "out")[1].split())
    assert "columns halves the ceiling" in shown
    assert pd.read_csv("out/tables/columns-greedy.csv")["Dropped"][1] == "town"
    assert (here / "out/figures/columns-kept.png").stat().st_size > 10_000
