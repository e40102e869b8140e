"""The expected leak: references as targets, what they check, and when they may grant a pass."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression
from support import page_of

import heteromia
from heteromia.attacks.protocol import Attack
from heteromia.evaluation.concerns import WeakAttacks
from heteromia.evaluation.decision import assess
from heteromia.evaluation.expected import (
    Expected,
    ExpectedGroup,
    expected_leak,
    leaving_out,
    targets_among,
)
from heteromia.evaluation.groups import GroupRow
from heteromia.evaluation.references import subsets
from heteromia.evaluation.scores import Scores
from heteromia.evaluation.verdict import Verdict
from heteromia.models.observed import References
from heteromia.splits.partition import Group

pytestmark = pytest.mark.filterwarnings("ignore")


def design(count, share, rows=200):
    chosen = subsets(np.arange(rows), count, share, np.random.default_rng(0))
    return np.array([np.isin(np.arange(rows), each) for each in chosen])


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_those_left_say_nothing_about_the_targets_members(share):
    trained_on = design(8, share)
    names = np.broadcast_to(np.arange(8.0)[:, None, None], (8, 200, 1))
    for target in targets_among(trained_on):
        rest = leaving_out(References(names, trained_on), target, np.random.default_rng(0))
        whose = rest.log_probabilities[..., 0].astype(int)
        assert {*rest.trained_on.sum(axis=0)} == {8 * share - 1}
        assert target not in whose and {len({*column}) for column in whose.T} == {6}
        assert (np.take_along_axis(trained_on, whose, 0) == rest.trained_on).all()


def test_too_few_references_cannot_attack_each_other():
    assert targets_among(design(4, 0.75)) == targets_among(design(2, 0.5)) == []
    assert targets_among(design(64, 0.5, rows=5_000)) == [*range(0, 32, 2)]


def scores(rng, auc, share=0.5, people=400):
    """Normal scores, whose AUC is known: Φ(shift / √2)."""
    is_member = rng.permutation(people) < share * people
    values = rng.normal(size=people) + is_member * 2**0.5 * special.ndtri(auc)
    return Scores.of({"lira": values}, np.where(is_member, Group.MEMBER, Group.HELD_OUT))


def compared(seed, auc, share=0.5, people=400, targets=16):
    rng = np.random.default_rng(seed)
    draws = [scores(rng, 0.65, people=people) for _ in range(targets)]
    groupings, sites = pd.DataFrame(index=range(people)), np.zeros(people, int)
    return expected_leak(draws, groupings, sites, scores(rng, auc, share, people))


def test_the_checks_keep_their_rate_of_false_alarms():
    found = [compared(seed, 0.65) for seed in range(200)]
    assert 1 <= sum(bool(concerns) for _, concerns in found) <= 14
    assert np.mean([expected.auc for expected, _ in found]) == pytest.approx(0.65, abs=0.003)


@pytest.mark.parametrize(
    ("auc", "code", "look_swapped"),
    [(0.35, "wrong-lists", True), (0.5, "wrong-lists", False), (0.8, "excess-leak", None)],
)
def test_a_target_unlike_its_references_is_named(auc, code, look_swapped):
    expected, (concern,) = compared(0, auc)
    assert (concern.code, getattr(concern, "look_swapped", None)) == (code, look_swapped)
    assert not expected.groups[0].can_stand_in


@pytest.mark.parametrize(
    ("change", "may"),
    [({}, True), ({"share": 0.4}, False), ({"people": 150}, False), ({"targets": 8}, False)],
)
def test_it_stands_in_only_on_enough_evidence_and_no_more_rows(change, may):
    assert compared(0, 0.65, **change)[0].groups[0].can_stand_in == may


@pytest.mark.parametrize(
    ("measured", "expected", "can_stand_in", "blockers", "outcome"),
    [
        (0.58, 0.55, True, [], "pass"),
        (0.61, 0.55, True, [], "undecided"),
        (0.58, 0.58, True, [], "undecided"),
        (0.58, 0.55, False, [], "undecided"),
        (0.58, 0.55, True, [WeakAttacks("attacks")], "undecided"),
        (0.45, 0.62, True, [], "undecided"),
        (0.75, 0.55, True, [], "fail"),
    ],
)
def test_the_rule_for_a_pass_on_it(measured, expected, can_stand_in, blockers, outcome):
    ends = measured - 0.1, measured + 0.1
    groups = pd.DataFrame(
        [asdict(GroupRow("label", 1, 160, 40, measured, *ends, auc_floor=ends[0]))]
    )
    group = ExpectedGroup("label", 1, expected, expected - 0.04, expected + 0.04, can_stand_in)
    verdict = Verdict(False, 0.3, "lira", 0.52, 0.04, 0.48, 0.56)
    found = assess(0.6, verdict, groups, blockers, expected=Expected(0.5, 0.5, 0.5, [group]))
    assert (found.outcome, found.basis == "expected") == (outcome, outcome == "pass")
    assert ("expected-over-limit" in found.bars) == (expected > 0.6)


def test_a_small_test_set_can_pass_and_the_page_says_what_that_assumes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000, 3))
    y = pd.Series(X[:, 0] + rng.logistic(size=1_000) > 1.2, name="died")
    sides, model = (X[:800], y[:800], X[800:], y[800:]), LogisticRegression().fit(X[:800], y[:800])
    how = {"reference_models": 16, "attacks": ["loss", "rmia"], "workers": 1}
    found = heteromia.audit(model, *sides, limit=0.63, **how)
    assert (found.verdict.decision, found.verdict.basis) == ("pass", "expected")
    assert found.groups["auc_high"].max() > 0.63
    assert found.verdict.auc == pytest.approx(found.table["auc"].max())
    assert found.to_dict()["expected"]["auc_high"] == found.expected.auc_high < 0.63
    page = page_of(found)
    assert "on no step having been" in page["The answers"] and "Label 'died'" in page["Examined"]
    assert "rests on the expected leak" in page["Basis"]
    assert heteromia.audit(model, *sides, reference_models=0).expected is None
    how["attacks"].append(
        Attack("own", "", frozenset({"outputs"}), lambda view, rng: 0.0 * view.labels)
    )
    assert heteromia.audit(model, *sides, limit=0.63, **how).verdict.decision == "undecided"


@pytest.mark.parametrize("others", [0, 100])
def test_a_dozen_members_are_enough_to_get_an_answer(others):
    X = np.random.default_rng(0).normal(size=(12 + others, 2))
    y, sites = (
        np.arange(len(X)) % 2,
        {"sites_members": ["a"] * 12, "sites_non_members": ["b"] * 100},
    )
    more = {"X_non_members": X[12:], "y_non_members": y[12:], **sites} if others else {}
    model = LogisticRegression().fit(X[:12], y[:12])
    how = {"reference_models": 9, "attacks": ["lira"], "workers": 1, "limit": 0.6}
    assert heteromia.audit(model, X[:12], y[:12], **more, **how).expected.auc_high > 0.5
