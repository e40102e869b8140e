"""Who is exposed: groups, their intervals, and each record's risk."""

import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.tree import DecisionTreeClassifier
from support import ROOT

import heteromia
from heteromia import statistics
from heteromia.auditing.records import against_non_members
from heteromia.datasets.groupings import as_groups
from heteromia.errors import InputError
from heteromia.evaluation.groups import (
    HIGHEST,
    LOWEST,
    MIDDLE,
    POOLED,
    Population,
    group_table,
    outcome_classes,
    worst_group,
)
from heteromia.evaluation.risk import Risks
from heteromia.evaluation.scores import Scores
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References

SIMULATIONS = runpy.run_path(ROOT / "benchmarks/groups.py")
pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_interval_is_wilsons_for_its_number_of_trials():
    assert statistics.score_interval(1, 0, 30) == pytest.approx(
        stats.binomtest(30, 30).proportion_ci(method="wilson")
    )
    assert statistics.score_interval(0.75, 0.75 * 0.25 / 40, 10**9) == pytest.approx(
        stats.binomtest(30, 40).proportion_ci(method="wilson")
    )


@pytest.mark.parametrize("kind", ["shifted", "mixed"])
def test_the_interval_holds_near_1_where_delongs_does_not(kind):
    near_1 = SIMULATIONS["coverage"](SIMULATIONS[kind], 0.98, 30, 400)
    assert near_1["ours"] >= 0.92 > near_1["DeLong"]
    assert 0.92 <= SIMULATIONS["coverage"](SIMULATIONS[kind], 0.7, 100, 400)["ours"] <= 0.98


def test_a_planted_group_is_named_and_none_is_made_up():
    search = SIMULATIONS["search"]
    assert all(search(seed, 0.9)["names ward 0"] for seed in range(3))
    nothing = pd.DataFrame(search(seed, 0.5, size=400) for seed in range(25)).mean()
    assert nothing["alarm"] <= 0.08
    assert 0.92 <= nothing["other wards cover 0.5"] <= 0.98


def records_of(sites, lifted=(), seed=0):
    """`sites` gives each one's members and non-members."""
    rows = [(s, side) for s, sizes in sites.items() for side in np.repeat([True, False], sizes)]
    records, rng = pd.DataFrame(rows, columns=["site", "member"]), np.random.default_rng(seed)
    lift = 5 * (records["member"] & records["site"].isin(lifted))
    return records.assign(label=np.arange(len(rows)) % 2, a=rng.normal(size=len(rows)) + lift)


def groups_of(records):
    found = against_non_members(records, ["a"], records[[]]).groups
    return found.set_index(["by", "value"], drop=False)


def test_a_groups_figures_are_sklearns():
    records = records_of({"one": (400, 400)})
    records["a"] += records["member"] * records["label"]
    own, found = records.query("label == 1"), groups_of(records).loc["label", 1]
    fpr, tpr, _ = roc_curve(own["member"], own["a"], drop_intermediate=False)
    assert (found["members"], found["non_members"]) == (200, 200)
    assert found["auc"] == pytest.approx(roc_auc_score(own["member"], own["a"]))
    assert found["tpr_at_1pct_fpr"] == pytest.approx(tpr[fpr <= 0.01].max())
    assert found["auc_floor"] < found["auc_low"] < found["auc"]


def test_small_sites_keep_their_rows_and_are_pooled():
    tiny = {f"t{number}": (3, 3) for number in range(12)}
    found = groups_of(records_of({"big": (500, 500), "far": (0, 50)} | tiny, lifted=tiny))
    assert found.loc["site"]["auc"].isna().sum() == 13
    pooled = found.loc["site", POOLED]
    assert (pooled["members"], pooled["non_members"], pooled["auc"]) == (36, 36, 1)
    assert worst_group(found.reset_index(drop=True))["value"] == POOLED


def test_recognising_a_site_is_no_groups_leak_and_confirms_nobody():
    records = records_of({"near": (900, 150), "far": (150, 900)})
    records["a"] += 10 * (records["site"] == "far") * -1
    found = against_non_members(records, ["a"], records[[]])
    assert found.table["auc"][0] > 0.8
    assert found.groups["auc"].between(0.42, 0.58).all()
    assert found.verdict.tpr < 0.04


def test_a_class_that_only_later_visits_have_is_not_lost():
    records = records_of({"one": (300, 300)}).assign(person=np.arange(600) // 3)
    found = groups_of(records.assign(label=1 * (np.arange(600) % 15 == 2)))
    assert [*found.loc["label", "members"]] == [80, 20]


def test_a_small_group_that_scores_1_in_every_seed_still_has_an_interval():
    seed = Scores(("a",), np.arange(12.0)[None, ::-1], np.repeat([0, 1], 6))
    found = group_table(Population.of_seeds([seed] * 3, [pd.DataFrame({"label": [0] * 12})] * 3))
    assert [*found.loc[0, ["members", "auc", "auc_high"]]] == [6, 1, 1]
    assert found.loc[0, "auc_low"] == pytest.approx(18 / (18 + stats.norm.isf(0.025) ** 2))


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (range(100), ["under 25", "25 to under 50", "50 to under 75", "75 or more"]),
        ([0] * 80 + [*range(1, 21)], ["under 1", "1 or more"]),
        ([1.0, 2.0, np.nan], [1, 2, "(missing)"]),
        (["b", None, "a"], ["a", "b", "(missing)"]),
        ([*range(12)] * 30, [*range(12)]),
    ],
)
def test_columns_become_groups(values, groups):
    found = as_groups(pd.Series(values))
    assert ([*found.cat.categories], found.isna().any()) == (groups, False)


def test_names_of_people_are_no_grouping():
    with pytest.raises(InputError, match="too many to group by") as refused:
        as_groups(pd.Series([f"SECRET{number}" for number in range(50)], name="who"))
    assert "SECRET" not in str(refused.value)


@pytest.fixture(scope="module")
def tree():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), index=[f"P{n}" for n in range(300)])
    is_odd = np.arange(300) % 10 == 0
    y = pd.Series(np.where((X[0] > 0) != is_odd, "ill", "well"), X.index)
    model = DecisionTreeClassifier(random_state=0).fit(X[:150], y[:150])
    return (model, X[:150], y[:150], X[150:], y[150:]), pd.DataFrame({"odd": is_odd})


def test_an_audit_names_the_callers_groups_and_records(tree):
    sides, groups = tree
    named = {"groups_members": groups[:150], "groups_non_members": groups[150:]}
    found = heteromia.audit(*sides, reference_models=16, workers=1, attacks="lira", **named)
    assert [*found.groups][:8] == (
        ["by", "value", "members", "non_members", "auc", "auc_low", "auc_high", "tpr_at_1pct_fpr"]
    )
    assert [*found.groups["value"]] == ["ill", "well", False, True]
    assert worst_group(found.groups)[["by", "value"]].tolist() == ["odd", True]
    assert [*found.records["id"]] == [f"P{n}" for n in range(300)]
    assert found.records["risk"].between(0.5, 1).all()
    assert found.most_exposed["id"].head(10).str.endswith("0").sum() >= 8
    assert found.risk_counts[0].above == (found.records["risk"][:150] > 0.75).sum()
    with pytest.raises(InputError, match="groups_members and groups_non_members need one value"):
        heteromia.audit(*sides, groups_members=groups[:150])


def test_without_references_the_most_exposed_are_not_the_easiest(tree):
    _, X, y, *others = tree[0]
    stump = DecisionTreeClassifier(max_depth=1).fit(X, y)
    found = heteromia.audit(stump, X, y, *others, reference_models=0)
    assert "risk" not in found.records
    assert found.most_exposed["id"].head(10).str.endswith("0").all()


@pytest.mark.parametrize(("shift", "expected"), [(1, 0.760), (-1, 0.5), (0, 0.5)])
def test_risk_is_the_records_own_auc(shift, expected):
    rng, inside = np.random.default_rng(0), np.arange(4_000)[:, None] % 2 == np.zeros(5)
    margins = rng.normal(size=inside.shape) + shift * inside
    logs = -np.logaddexp(0, np.stack([margins, -margins], axis=-1))
    target = TrainedTarget(np.zeros((5, 1)), np.ones(5, int), logs[0])
    assert Risks.of(target, References(logs, inside)).values == pytest.approx(expected, abs=0.02)
    regressor = TrainedTarget(np.zeros((5, 1)), np.zeros(5), margins[0, :, None])
    either_way = Risks.of(regressor, References(margins[..., None], inside)).values
    assert either_way == pytest.approx(stats.norm.cdf(abs(shift) / np.sqrt(2)), abs=0.02)


def test_the_count_by_chance_is_what_noise_gives():
    rng, inside = np.random.default_rng(0), np.arange(8)[:, None] % 2 == np.zeros(20_000)
    noise = rng.normal(size=(*inside.shape, 1))
    target = TrainedTarget(np.zeros((20_000, 1)), np.zeros(20_000), noise[0])
    counted = Risks.of(target, References(noise, inside)).counts()[0]
    assert counted.above == pytest.approx(counted.by_chance, rel=0.1)


def test_a_regressors_classes_are_its_tails():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y = X[:, 0] + np.random.default_rng(1).normal(size=200)
    model = RandomForestRegressor(5, random_state=0).fit(X[:100], y[:100])
    sides = X[:100], y[:100], X[100:], y[100:]
    found = heteromia.audit(model, *sides, reference_models=8, workers=1, limit=0.55)
    sizes = found.groups.set_index("value")[["members", "non_members"]].sum(axis=1)
    assert (sizes.to_dict(), found.verdict.decision) == (
        {LOWEST: 40, MIDDLE: 120, HIGHEST: 40},
        "fail",
    )


@pytest.mark.parametrize(
    ("outcomes", "sizes"),
    [
        (np.arange(10_000), {LOWEST: 200, MIDDLE: 9_600, HIGHEST: 200}),
        (np.arange(1_000).clip(min=600), {LOWEST: 601, MIDDLE: 299, HIGHEST: 100}),
        (np.arange(1_000).clip(min=970), {LOWEST: 971, HIGHEST: 29}),
        (np.arange(1_000).clip(max=30), {LOWEST: 30, HIGHEST: 970}),
        (np.arange(1_000) % 2, {0: 500, 1: 500}),
    ],
)
def test_a_floor_or_a_cap_swallows_no_tail(outcomes, sizes):
    assert outcome_classes(pd.Series(outcomes), len(outcomes)).value_counts().to_dict() == sizes


@pytest.mark.slow
def test_risk_says_who_is_found_in_fresh_models():
    found = runpy.run_path(ROOT / "benchmarks/risk.py")["measured"](trees=30, fresh=10)
    assert found["found, top tenth"] > 4 * found["found, bottom tenth"]
    assert found["two seeds' rank correlation"] > 0.5
    assert found["members' risk against ease"] < -0.3
