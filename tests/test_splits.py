import numpy as np
import pandas as pd
import pytest
from support import dataset_of, patients

from heteromia.benchmark import trial
from heteromia.datasets.card import Roles
from heteromia.distance.measure import measure
from heteromia.errors import InputError
from heteromia.models.recipe import Model
from heteromia.splits.kinds import kind_of, split_rows
from heteromia.splits.partition import Group, partition
from heteromia.splits.roles import MADE, Assignment, assign, every_assignment
from heteromia.study.plan import Scenario, Trial

ROLES = Assignment("VA", ("CH",), ("CL",), ("HU",))


@pytest.mark.parametrize(
    "split",
    [
        "natural",
        "uniform",
        "dial:0.5",
        "clusters",
        "attribute:age",
        "label-skew:5",
        "quantity-skew:5",
    ],
)
@pytest.mark.parametrize("ratio", [0, 0.25, 0.5, 0.75, 1])
def test_challenges_are_balanced_and_apart_from_all_training(heart, split, ratio):
    parties = split_rows(heart, split, MADE if kind_of(split).makes_sites else ROLES, 1)
    rows = partition(parties, heart.repeated, 1)
    members, others = (set(rows.scored[side]) for side in rows.challenge(ratio))
    trained = np.concatenate(rows.clients)
    assert len(set(trained)) == len(trained)
    assert len(members) == len(others) > 20
    assert members <= set(rows.clients[0])
    assert not others & set(trained)
    assert len(others & set(parties.third_party)) == round(ratio * len(others))
    known, is_member = rows.known(ratio)
    assert not set(rows.scored[known]) & (members | others | set(parties.target))
    np.testing.assert_array_equal(np.isin(rows.scored[known], trained), is_member)
    assert np.isin(rows.scored[known], parties.third_party).sum() == round(
        ratio * (~is_member).sum()
    )


def test_duplicates_train_but_are_counted_and_never_scored():
    frame = patients()
    dataset = dataset_of(pd.concat([frame, frame.head(30).assign(hospital="NA")]))
    rows = partition(
        split_rows(dataset, "natural", assign(dataset, Roles()), 0), dataset.repeated, 0
    )
    twins = [*range(30), *range(300, 330)]
    assert rows.duplicates == 60
    assert not np.isin(rows.scored, twins).any()
    assert np.isin(np.concatenate(rows.clients), twins).any()


def test_position_says_nothing_about_membership(heart):
    rows = partition(split_rows(heart, "natural", ROLES, 0), heart.repeated, 0)
    assert abs(rows.positions(Group.MEMBER).mean() / len(rows.scored) - 0.5) < 0.07


def test_the_dial_runs_from_uniform_to_natural(heart):
    for end, split in (("dial:0", "uniform"), ("dial:1", "natural")):
        np.testing.assert_array_equal(
            *(split_rows(heart, s, ROLES, 3).target for s in (end, split))
        )
    means = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        dealt = [split_rows(heart, f"dial:{share}", ROLES, seed) for seed in range(12)]
        assert {(len(p.target), len(p.attacker)) for p in dealt} == {(200, 123)}
        means.append(
            np.mean([measure(heart, p.target, p.attacker, permutations=1).distance for p in dealt])
        )
    assert (np.diff(means) > 0).all()


@pytest.mark.parametrize(
    ("split", "differs"),
    [
        ("label-skew:2", False),
        ("quantity-skew:5", False),
        ("uniform", False),
        ("natural", True),
        ("clusters", True),
    ],
)
def test_only_feature_shifts_rise_above_the_floor(students, split, differs):
    roles = MADE if kind_of(split).makes_sites else Assignment("GP", ("MS",))
    dealt = [split_rows(students, split, roles, seed) for seed in range(8)]
    found = [measure(students, p.target, p.attacker, permutations=19) for p in dealt]
    excess = np.mean([each.distance / each.noise_floor for each in found]) - 1
    assert excess > 0.1 if differs else abs(excess) < 0.03
    if split.startswith("label"):
        assert np.mean([each.label_skew for each in found]) > 0.05


def test_a_biased_attribute_orders_the_sites_and_is_hidden(heart):
    seen, parties = trial.split(heart, Trial(Scenario("heart", "attribute:age", MADE, Model()), 0))
    assert heart.values[parties.target, 0].max() <= heart.values[parties.attacker, 0].min()
    assert "age" not in seen.sources("standardised")


def test_roles(heart):
    assert assign(heart, Roles()) == Assignment("CL", ("HU",), ("VA",))
    assert assign(heart, Roles(attacker=["cl", "hu"])) == Assignment("VA", ("CL", "HU"), ("CH",))
    assert len(set(every_assignment(heart))) == 24
    with pytest.raises(InputError, match="only one role"):
        assign(heart, Roles(target="VA", attacker="VA"))
    with pytest.raises(InputError, match="Did you mean 'VA'"):
        assign(heart, Roles(target="VAA"))
