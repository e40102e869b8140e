"""Pass, fail or undecided: the rule, and then audits and studies that are held to it."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from support import TINY, page_of, patients, study_file

import heteromia
from heteromia.attacks.protocol import Attack
from heteromia.errors import InputError, OverLimit
from heteromia.evaluation.concerns import WeakAttacks
from heteromia.evaluation.decision import assess
from heteromia.evaluation.groups import POOLED, GroupRow
from heteromia.evaluation.verdict import Verdict
from heteromia.report.wording import plain_words

pytestmark = pytest.mark.filterwarnings("ignore")


WEAK = WeakAttacks("attacks")
NO_GROUPS = pd.DataFrame(columns=["by", "auc_floor"])


def group(by, auc=np.nan, margin=0.02, value="x", members=50, non_members=50):
    ends = auc - margin, auc + margin
    return GroupRow(by, value, members, non_members, auc, *ends, auc_floor=auc - 1.5 * margin)


def decided(auc, *groups, blockers=()):
    verdict = Verdict(True, 0.01, "lira", auc, 0.02, auc - 0.02, auc + 0.02)
    return assess(0.6, verdict, pd.DataFrame(map(asdict, [group("label", 0.5), *groups])), blockers)


@pytest.mark.parametrize(
    ("auc", "groups", "blockers", "outcome"),
    [
        (0.55, [], [], "pass"),
        (0.59, [], [], "undecided"),
        (0.61, [], [], "undecided"),
        (0.65, [], [], "fail"),
        (np.nan, [], [], "undecided"),
        (0.55, [], [WEAK], "undecided"),
        (0.65, [], [WEAK], "fail"),
        (0.55, [group("label", 0.9)], [], "fail"),
        (0.55, [group("site", 0.9)], [], "fail"),
        (0.55, [group("site", 0.625)], [], "undecided"),
        (0.55, [group("site", 0.5, 0.2)], [], "undecided"),
        (0.55, [group("sex", 0.9)], [], "pass"),
        (0.55, [group("label", members=3)], [], "undecided"),
        (0.55, [group("label", members=0)], [], "pass"),
        (0.55, [group("site", members=3), group("site", 0.5, value=POOLED)], [], "pass"),
        (0.55, [group("site", members=3), group("site", value=POOLED)], [], "undecided"),
        (
            0.55,
            [group("site", members=9, non_members=0), group("site", 0.5, members=91)],
            [],
            "pass",
        ),
        (0.55, [group("site", members=9, non_members=0), group("site", 0.5)], [], "undecided"),
        (0.55, [group("site", non_members=0), group("site", 0.5, value=POOLED)], [], "undecided"),
    ],
)
def test_the_rule(auc, groups, blockers, outcome):
    found = decided(auc, *groups, blockers=blockers)
    assert found.outcome == outcome
    assert plain_words.decided(found, NO_GROUPS).startswith(outcome.upper())


def test_it_says_how_many_more_records_would_settle_it():
    assert plain_words.more_needed(decided(0.59), 1_010) == 3_100  # half the width: 4 times as many
    assert plain_words.more_needed(decided(0.59, group("site", 0.5, 0.305)), 100) == 840
    for hopeless in (decided(0.6), decided(0.5999), decided(0.59, blockers=[WEAK]), decided(0.55)):
        assert plain_words.more_needed(hopeless, 1_000) is None


RNG = np.random.default_rng(0)
X = RNG.normal(size=(1_600, 3))
Y = (X[:, 0] + RNG.normal(size=1_600) > 0).astype(int)
SIDES = X[:800], Y[:800], X[800:], Y[800:]
PLAIN = LogisticRegression().fit(*SIDES[:2])
QUICK = {"reference_models": 8, "workers": 1, "attacks": ["loss", "lira"], "limit": 0.65}
IDLE = Attack("idle", "", frozenset({"outputs", "online"}), lambda view, rng: 0.0 * view.labels)


@pytest.mark.parametrize(
    ("change", "decision"),
    [
        ({}, "pass"),
        ({"limit": None}, None),
        ({"reference_models": 0, "attacks": None}, "undecided"),
        ({"attacks": ["loss"]}, "undecided"),
        ({"reference_models": 2}, "undecided"),
        ({"attacks": [IDLE]}, "undecided"),
        ({"train": lambda X, y, seed: DecisionTreeClassifier().fit(X, y)}, "undecided"),
    ],
)
def test_only_a_strong_attack_passes_a_model(change, decision):
    found = heteromia.audit(PLAIN, *SIDES, **QUICK | change)
    assert found.verdict.decision == decision
    page = page_of(found)
    assert ("Sign this page" in page["Next"]) == (decision == "pass")
    assert ("set limit=" in page["Next"]) == (decision is None)
    assert "--" not in str(page) and "recipe's" not in page.get("Decision", "")


def test_a_rehearsals_pass_is_the_recipes_and_needs_models_like_the_real_one():
    found = heteromia.audit(PLAIN, *SIDES[:2], **QUICK)
    assert "This pass is the recipe's" in page_of(found)["Decision"]
    tree = DecisionTreeClassifier().fit(*SIDES[:2])
    unlike = heteromia.audit(
        tree, *SIDES[:2], train=lambda X, y, seed: LogisticRegression().fit(X, y), **QUICK
    )
    assert (unlike.verdict.auc < 0.6, unlike.verdict.decision) == (True, "undecided")


def test_members_among_the_non_members_never_pass():
    found = heteromia.audit(PLAIN, *SIDES[:2], X[600:1_400], Y[600:1_400], **QUICK)
    assert "copies of members" in page_of(found)["Decision"]


@pytest.mark.parametrize("limit", [0.4, 60, np.nan, "0.6"])
def test_a_limit_is_an_auc(limit):
    with pytest.raises(InputError, match="is an AUC from"):
        heteromia.audit(PLAIN, *SIDES, limit=limit)


@pytest.mark.parametrize(("lift", "decision"), [(0, "undecided"), (5, "fail")])
def test_saved_predictions_never_pass(cli, here, lift, decision):
    is_member, site = np.arange(1_600) < 800, np.where(np.arange(1_600) % 20, "big", "small")
    logit = (2 * Y - 1) * (1 + X[:, 1] + lift * (is_member & (site == "small")))
    table = pd.DataFrame({"member": is_member, "label": Y, "logit": logit, "site": site})
    table.assign(age=(50 + 10 * X[:, 2]).round(1)).to_csv("p.csv", index=False)
    status, out, err = cli("audit", "p.csv", "--limit", 0.8, "--by", "age", "--json", "--out", "o")
    found = json.loads(out)
    assert (status, found["verdict"]["decision"], err.count("\n")) == (1, decision, 1)
    assert [group["by"] for group in found["groups"]] == [
        *["label"] * 2,
        *["site"] * 2,
        *["age"] * 4,
    ]
    report = (here / "o/report.md").read_text()
    assert ("Worst off: site 'small'" in report) == bool(lift)
    assert "Not checked. The non-members may simply be" in report


@pytest.mark.slow
def test_a_study_passes_fails_and_stays_undecided(server, cli):
    table = patients(1_800).assign(sex=["f", "m"] * 900)
    study = TINY | {"models": ["logistic"], "seeds": 4, "ratios": [0], "reference_models": 4}
    del study["datasets"]
    own = {"data": table, "label": "outcome", "site": "hospital", "drop": ["sex"], "by": "sex"}
    passed = heteromia.run(**own, **study, strict_limit=0.75, workers=1)
    assert (passed.decision, [*passed.groups["value"]][-2:]) == ("pass", ["f", "m"])
    assert passed.risks["risk"].between(0.5, 1).all()
    assert passed.risks["row"].is_unique and len(passed.risks) > 1_200
    assert passed.exposed["risk"].is_monotonic_decreasing
    for change, said in (
        ({"attacks": ["loss"]}, "UNDECIDED.* only weak attacks"),
        ({"seeds": 1}, "UNDECIDED. There is no interval"),
    ):
        with pytest.raises(OverLimit, match=said):
            heteromia.run(**own, **study | change, strict_limit=0.75, workers=1)
    targets = [{"target": "VA", "attacker": "CH"}, {"target": "CL", "attacker": "CH"}]
    forests = study_file(models=["forest"], seeds=4, ratios=[0], roles=targets)
    status, _, err = cli("run", forests, "--strict-limit", 0.55, "--by", "sex", "--out", "out")
    groups = heteromia.load_run("out").groups
    assert (status, err.splitlines()[-1][:16]) == (1, "heteromia: FAIL.")
    sites = groups.query("by == 'site'").groupby("value")["auc"].max()
    assert [*sites.index] == ["CL", "VA"] and sites.min() > 0.55
    assert {*groups["by"]} == {"label", "site", "sex"}


@pytest.mark.parametrize(
    ("auc", "standing"), [(0.7, "is over"), (0.6, "is not clearly over"), (0.55, "is under")]
)
def test_a_fail_says_first_whether_everyone_is_over(auc, standing):
    said = plain_words.decided(decided(auc, group("label", 0.9)), NO_GROUPS)
    assert said.startswith(f"FAIL. Leakage {standing} the limit of 0.6 for all members together")
    assert "class 'x' (AUC 0.90" in said
