"""One contract for every attack, plug-ins included, and what is particular to each."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesRegressor
from support import dataset_of

from heteromia import statistics
from heteromia.attacks import blind, lira, lira_joint, nasr, registry, rmia, trajectory
from heteromia.attacks.protocol import Attack, View
from heteromia.attacks.registry import all_attacks
from heteromia.benchmark import trial
from heteromia.errors import InputError
from heteromia.evaluation.views import run_attack, view_for
from heteromia.models.network import Network
from heteromia.models.observed import References
from heteromia.models.recipe import Model
from heteromia.splits.partition import Group
from heteromia.splits.roles import Assignment
from heteromia.study.plan import Scenario, Trial

MODEL = Model(hidden=[64], rounds=60, learning_rate=0.005, observed_rounds=6)
ON_NETWORKS = {name: each for name, each in all_attacks().items() if "file" not in each.needs}
"""Those on a tree model's file are in test_file_attacks.py."""
every_attack = pytest.mark.parametrize("attack", ON_NETWORKS.values(), ids=ON_NETWORKS)
rng = np.random.default_rng


@cache
def memorised():
    """Random labels, so that all a model can do is memorise. Sites do not differ."""
    frame = pd.DataFrame(rng(0).normal(size=(1500, 40))).add_prefix("x")
    dataset = dataset_of(
        frame.assign(outcome=rng(1).integers(2, size=1500), hospital=list("aabcd") * 300)
    )
    own = Trial(Scenario("t", "natural", Assignment("a", ("b",), ("c",)), MODEL), 0)
    references = {
        style: trial.references(dataset, own, style, 8) for style in ("online", "offline")
    }
    return dataset, own, with_opening(dataset, own), references


def with_opening(dataset, own):
    trained = trial.train(dataset, own)
    return replace(
        trained, target=replace(trained.target, first_rounds=trial.first_rounds(dataset, own))
    )


def view_of(attack, trained, ratio=0.0):
    references = memorised()[3].get(attack.reference_style)
    return view_for(attack, trained.target, trained.knowledge(ratio), references)


def scores_of(attack, trained, ratio=0.0, **changes):
    changed = replace(trained, target=replace(trained.target, **changes))
    return run_attack(attack, view_of(attack, changed, ratio), 0)


def membership_auc(attack, trained, **changes):
    scores, groups = scores_of(attack, trained, **changes), trained.rows.groups
    return statistics.auc(scores[groups == Group.MEMBER], scores[groups == Group.HELD_OUT])


@every_attack
def test_finds_members_of_a_model_that_memorised_them(attack):
    found = membership_auc(attack, memorised()[2])
    assert abs(found - 0.5) < 0.08 if attack.is_control else found > 0.62


@every_attack
def test_is_at_chance_on_a_model_that_saw_none_of_the_challenge(attack):
    dataset, own, trained, _ = memorised()
    elsewhere = replace(own.scenario, roles=Assignment("d", ("b",)))
    other = with_opening(dataset, Trial(elsewhere, 0)).target
    outputs = other.network.log_probabilities(other.rounds[-1].parameters, trained.target.features)
    seen = {"outputs": outputs, "rounds": other.rounds, "first_rounds": other.first_rounds}
    assert abs(membership_auc(attack, trained, **seen) - 0.5) < 0.08


@every_attack
def test_is_repeatable_and_cannot_see_the_challenges_membership(attack):
    trained = memorised()[2]
    groups = trained.rows.groups.copy()
    challenge = groups <= Group.THIRD_PARTY
    groups[challenge] = rng(0).permutation(groups[challenge])
    shuffled = replace(trained, rows=replace(trained.rows, groups=groups))
    np.testing.assert_array_equal(scores_of(attack, trained, 0.5), scores_of(attack, shuffled, 0.5))
    assert attack.threat_model


@pytest.mark.parametrize("name", ["nasr", "blind", "shadow"])
def test_no_challenge_row_reaches_an_attacks_training(name):
    trained, attack = memorised()[2], all_attacks()[name]
    changed = trained.rows.groups <= Group.THIRD_PARTY
    changed[::2] = False
    noisy = {
        key: getattr(trained.target, key) - 9 * changed[:, None].astype("float32")
        for key in ("features", "outputs")
    }
    first, second = scores_of(attack, trained, 0.5), scores_of(attack, trained, 0.5, **noisy)
    np.testing.assert_allclose(first[~changed], second[~changed], atol=1e-6)
    assert not np.allclose(first[changed], second[changed])


def test_the_blind_forest_is_scikit_learns_with_known_rows_out_of_bag():
    records, known = rng(0).normal(size=(90, 6)).astype("float32"), rng(1).permutation(90)[:60]
    is_member = records[known, 0] > rng(2).normal(size=60)
    settings = {"min_samples_leaf": 3, "max_features": "sqrt", "bootstrap": True, "oob_score": True}
    forest = ExtraTreesRegressor(50, random_state=7, **settings).fit(records[known], is_member)
    expected = forest.predict(records)
    expected[known] = forest.oob_prediction_
    np.testing.assert_allclose(blind.forest_votes(records, known, is_member, 7), expected)


def test_the_opening_is_the_targets_own_and_the_shared_insider_sees_no_update():
    trained = memorised()[2]
    first_rounds, tenth = trained.target.first_rounds, trained.target.rounds[0]
    np.testing.assert_array_equal(first_rounds.shared[9:11], [tenth.sent, tenth.parameters])
    np.testing.assert_allclose(
        first_rounds.returned[0, 9], tenth.sent + tenth.target_update, atol=1e-7
    )
    (shared,) = view_of(all_attacks()["insider-shared"], trained).exchanges[1]
    np.testing.assert_array_equal(shared.returned, first_rounds.shared[1:])
    target, _ = view_of(all_attacks()["insider"], trained).exchanges[1]
    assert [*target.rows] == [*np.flatnonzero(trained.rows.groups <= Group.THIRD_PARTY)]
    with pytest.raises(LookupError):
        _ = view_of(all_attacks()["trajectory"], trained).exchanges


def test_after_many_local_epochs_the_returned_weights_give_more_away_than_the_updates():
    dataset, own, *_ = memorised()
    model = Model(hidden=[4], rounds=2, local_epochs=150, learning_rate=0.003, weight_decay=0.01)
    trained = with_opening(dataset, Trial(replace(own.scenario, model=model), 0))
    by_updates, by_fit = (
        membership_auc(ON_NETWORKS[n], trained) for n in ("insider", "insider-fit")
    )
    assert by_fit > by_updates + 0.05, (by_fit, by_updates)


def test_views_hold_only_what_the_threat_model_allows():
    _, _, trained, references = memorised()
    with pytest.raises(LookupError):
        _ = view_of(all_attacks()["blind"], trained).outputs
    assert len(view_of(all_attacks()["loss"], trained).known) == 0
    assert view_of(all_attacks()["nasr"], trained).white_box[1][0].target_update is None
    assert not references["offline"].trained_on[:, trained.rows.groups <= Group.THIRD_PARTY].any()
    assert (references["online"].trained_on.sum(axis=0) == 4).all()


def test_an_unknown_need_is_an_error():
    with pytest.raises(InputError, match="Did you mean 'outputs'"):
        Attack("mine", "", frozenset({"ouputs"}), len)


def test_the_nasr_networks_gradient_equals_finite_differences():
    sample = [
        (rng(0).normal(size=(9, 3)),),
        (rng(1).normal(size=(9, 4)), rng(2).normal(size=(9, 2))),
    ]
    network, is_member, weights = (
        nasr.AttackNetwork(nasr.Scaling(sample), rng(3), float),
        np.arange(9) < 5,
        rng(4).random(9),
    )
    inputs, start = nasr.Scaling(sample)(sample, float), network.parameters.copy()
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


def test_four_references_estimate_the_gaps_far_better_than_their_plain_means():
    hardness = rng(0).normal(size=4000)
    gaps = 1 + 0.3 * rng(1).normal(size=4000) + stats.norm.cdf(hardness)
    gaps[0] = 15
    inside = np.tile(np.arange(4)[:, None] < 2, 4000)
    signals = 10 * hardness + gaps * (inside - 0.5) + rng(2).normal(size=(4, 4000))
    means, variances = lira.in_and_out(signals, inside)
    # The plain difference errs by 1; the posterior mean by √(0.09 / 1.09), if all else were known.
    assert 0.28 < np.std((means[0] - means[1] - gaps)[1:]) < 0.36
    assert np.std(variances) < 0.25  # of the sample variances, √2
    assert means[0, 0] - means[1, 0] > 11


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


def test_lira_pools_each_records_variance_with_all_records():
    signals = np.array([[0.0, 0], [2, 6]])  # variances 2 and 18, so 10 together, worth 8 models
    assert lira.moments(signals, np.ones((2, 2), bool))[1] == pytest.approx([82 / 9, 98 / 9])


def test_offline_lira_is_the_log_odds_of_the_normal_cdf():
    found = lira.offline_scores(np.array([3.0]), np.array([[0.0], [2]]), np.zeros((2, 1), bool))
    assert found == pytest.approx(logit(stats.norm.cdf(3, 1, np.sqrt(2))))


@pytest.mark.parametrize("style", ["online", "offline"])
def test_rmia_divides_by_the_papers_marginal(style):
    target, chances = rng(0).random(40), rng(1).random((4, 40))
    inside = rng(2).permuted(np.tile(np.arange(4)[:, None] < 1, 40), axis=0)
    when_in, when_out = (np.ma.array(chances, mask=mask).mean(0) for mask in (~inside, inside))
    # Zarifzadeh et al.: offline, P(x | in) is taken to be a · P(x | out) + 1 − a, with a = 0.3.
    marginal = (when_out + (when_in if style == "online" else 0.3 * when_out + 0.7)) / 2
    logs = [np.log(np.stack([p, 1 - p], axis=-1)) for p in (target, chances)]
    view = View(
        None, np.zeros(40, int), None, None, None, logs[0], None, References(logs[1], inside)
    )
    expected = (stats.rankdata(target / marginal) - 0.5) / 40
    np.testing.assert_allclose(getattr(rmia, style)(view, None), expected)


def test_joint_lira_equals_gaussian_conditioning_written_out():
    signals = 3 * rng(0).normal(size=(60, 1)) + rng(1).normal(size=(60, 5))  # shared by all rows
    inside = rng(2).random((60, 5)) < 0.5
    signals, target = signals + 2 * inside, np.array([4.0, 6, 3, 7, 5])
    drawn, seen = np.arcsinh(signals / 5), np.arcsinh(target / 5)
    means, variances = lira.in_and_out(drawn, inside)
    scales = np.sqrt(variances)
    noise = (drawn - np.where(inside, *means)) / np.where(inside, *scales)
    covariance = noise.T @ noise + 500 * np.eye(5)

    def log_ratio(shift):
        return np.subtract(*stats.t.logpdf(seen, 10, means + shift * scales, scales))

    expected = log_ratio(0)
    for _ in range(8):
        deviation = ((seen - means) / scales * [expit(expected), expit(-expected)]).sum(axis=0)
        others = [np.delete(np.arange(5), row) for row in range(5)]
        predicted = [
            covariance[row, rest] @ np.linalg.solve(covariance[np.ix_(rest, rest)], deviation[rest])
            for row, rest in enumerate(others)
        ]
        expected = (expected + log_ratio(np.array(predicted))) / 2
    np.testing.assert_allclose(lira_joint.joint_scores(target, signals, inside), expected)
    assert not np.allclose(expected, log_ratio(0), atol=0.02)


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
