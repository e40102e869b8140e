"""One contract for every attack, plug-ins included, and what is particular to each."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from support import dataset_of

from heteromia import scoring, trial
from heteromia.attacks import lira, nasr, registry, rmia, trajectory
from heteromia.attacks.registry import all_attacks
from heteromia.errors import Skip
from heteromia.models.network import Network
from heteromia.models.recipe import Model
from heteromia.splits.partition import Group
from heteromia.splits.roles import Assignment

MODEL = Model(hidden=[64], rounds=60, learning_rate=0.005, observed_rounds=6)
every_attack = pytest.mark.parametrize("attack", all_attacks().values(), ids=all_attacks())
rng = np.random.default_rng


@cache
def memorised():
    """Random labels, so that all a model can do is memorise. Sites do not differ."""
    frame = pd.DataFrame(rng(0).normal(size=(1500, 40))).add_prefix("x")
    dataset = dataset_of(
        frame.assign(outcome=rng(1).integers(2, size=1500), hospital=list("aabcd") * 300)
    )
    deal = trial.Deal("t", "natural", Assignment("a", ("b",), ("c",)), 0)
    references = {
        style: trial.train_references(dataset, deal, MODEL, style, 8)
        for style in ("online", "offline")
    }
    return dataset, deal, trial.train(dataset, deal, MODEL), references


def view_of(attack, trained, ratio=0.0):
    return trial.view_for(
        attack, trained, memorised()[3].get(trial.reference_style(attack)), MODEL, ratio
    )


def membership_auc(attack, trained):
    scores = registry._scores_or_reason(attack.name, view_of(attack, trained), 0)
    return scoring.auc(
        *(scores[trained["groups"] == group] for group in (Group.MEMBER, Group.HELD_OUT))
    )


@every_attack
def test_finds_members_of_a_model_that_memorised_them(attack):
    found = membership_auc(attack, memorised()[2])
    assert abs(found - 0.5) < 0.08 if attack.is_control else found > 0.62


@every_attack
def test_is_at_chance_on_a_model_that_saw_none_of_the_challenge(attack):
    dataset, deal, trained, _ = memorised()
    other = trial.train(dataset, replace(deal, roles=Assignment("d", ("b",))), MODEL)
    outputs = Network((40, 64, 2)).log_probabilities(other["parameters"][-1], trained["features"])
    weights = {
        name: other[name] for name in ("parameters", "sent", "target_update", "attacker_update")
    }
    assert abs(membership_auc(attack, trained | weights | {"outputs": outputs}) - 0.5) < 0.08


@every_attack
def test_is_repeatable_and_cannot_see_the_challenges_membership(attack):
    trained = memorised()[2]
    groups = trained["groups"].copy()
    challenge = groups <= Group.THIRD_PARTY
    groups[challenge] = rng(0).permutation(groups[challenge])
    first, second = (
        registry._scores_or_reason(attack.name, view_of(attack, t, 0.5), 0)
        for t in (trained, trained | {"groups": groups})
    )
    np.testing.assert_array_equal(first, second)
    assert attack.threat_model


@pytest.mark.parametrize("name", ["nasr", "blind", "shadow"])
def test_no_challenge_row_reaches_an_attacks_training(name):
    trained = memorised()[2]
    changed = (trained["groups"] <= Group.THIRD_PARTY) & (
        np.arange(len(trained["groups"])) % 2 == 0
    )
    noisy = {
        key: np.where(changed[:, None], trained[key] - 9, trained[key])
        for key in ("features", "outputs")
    }
    first, second = (
        registry._scores_or_reason(name, view_of(all_attacks()[name], t, 0.5), 0)
        for t in (trained, trained | noisy)
    )
    np.testing.assert_allclose(first[~changed], second[~changed], atol=1e-6)
    assert not np.allclose(first[changed], second[changed])


def test_views_hold_only_what_the_threat_model_allows():
    _, _, trained, references = memorised()
    with pytest.raises(LookupError):
        _ = view_of(all_attacks()["blind"], trained).outputs
    assert view_of(all_attacks()["nasr"], trained).white_box[1][0].target_update is None
    assert not references["offline"]["trained_on"][:, trained["groups"] <= Group.THIRD_PARTY].any()
    assert (references["online"]["trained_on"].sum(axis=0) == 4).all()
    with pytest.raises(Skip, match="needs gradients"):
        trial.view_for(all_attacks()["nasr"], trained, None, Model(kind="forest"), 0)


def test_the_nasr_networks_gradient_equals_finite_differences():
    sample = [
        (rng(0).normal(size=(9, 3)),),
        (rng(1).normal(size=(9, 4)), rng(2).normal(size=(9, 2))),
    ]
    network, is_member, weights = (
        nasr.AttackNetwork(sample, rng(3), float),
        np.arange(9) < 5,
        rng(4).random(9),
    )
    inputs, start = network.prepare(sample), network.parameters.copy()
    found = network.gradient(inputs, is_member, weights)

    def loss(point):
        network.parameters[:] = point
        return weights @ np.logaddexp(0, network.logits(inputs) * np.where(is_member, -1, 1))

    np.testing.assert_allclose(found, approx_fprime(start, loss, 1e-7), atol=1e-5)


def test_trajectory_cosines_equal_those_of_the_built_gradient():
    network = Network((3, 4, 2))
    factors = network.gradient_factors(
        network.initialise(rng(0)), rng(1).normal(size=(5, 3)), np.arange(5) % 2
    )
    built = np.hstack([np.einsum("ni,nj->nij", f.inputs, f.deltas).reshape(5, -1) for f in factors])
    update = rng(2).normal(size=network.parameter_count)
    expected = -built @ update / np.linalg.norm(built, axis=1) / np.linalg.norm(update)
    np.testing.assert_allclose(trajectory.cosines(network, factors, update), expected)


def test_a_gradient_keeps_its_direction_however_sure_the_model_is():
    network, parameters = Network((1, 2)), np.array([1, 0, 0, 0], np.float32)
    margins = np.array([[5], [400], [4000]], np.float32)
    factors = network.gradient_factors(parameters, margins, np.zeros(3, int))
    descent = np.array([1, -1, 0, 0], np.float32)
    np.testing.assert_allclose(trajectory.cosines(network, factors, descent), 1, atol=0.02)


def test_lira_is_the_gaussian_likelihood_ratio():
    signals, inside = np.array([[0.0], [2], [4], [8]]), np.array([[False], [False], [True], [True]])
    expected = stats.norm.logpdf(3, 6, np.sqrt(8)) - stats.norm.logpdf(3, 1, np.sqrt(2))
    assert lira.online_scores(np.array([3.0]), signals, inside) == pytest.approx(expected)


def test_offline_lira_ranks_a_record_far_below_its_references_last():
    scores = lira.offline_scores(
        np.array([-90.0, 0, 90, 95]), np.tile([[-1.0], [1]], 4), np.zeros((2, 4), bool)
    )
    assert (np.diff(scores) > 0).all()


def test_rmia_counts_the_population_that_a_record_dominates():
    target, marginal = rng(0).random((2, 30))
    pairs = (target / marginal)[:, None] / (target / marginal)
    np.testing.assert_allclose(
        rmia.scores(np.log(target), marginal), (pairs > 1).mean(axis=1) + 0.5 / 30
    )


def test_another_package_can_add_an_attack(tmp_path, monkeypatch):
    (tmp_path / "extra.py").write_text(
        "from heteromia.attacks.protocol import Attack\nTOP = Attack('top', 'Sees outputs.', "
        "frozenset({'outputs'}), lambda v, r: v.outputs.max(1))\n"
    )
    (info := tmp_path / "extra-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[heteromia.attacks]\ntop = extra:TOP\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(registry.all_attacks.__wrapped__()) - set(all_attacks()) == {"top"}
