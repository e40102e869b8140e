"""One federation of all the sites, the largest sites, the paper's roles, and who observes what."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import (
    ORIGINALS,
    ROOT,
    dataset_of,
    decided_again,
    needs_originals,
    patients,
    study_file,
)

import heteromia
from heteromia import statistics
from heteromia.benchmark import trial
from heteromia.benchmark.experiment import Experiment
from heteromia.datasets.card import Roles, card_for
from heteromia.distance.measure import measure
from heteromia.errors import InputError
from heteromia.flows.launch import preview
from heteromia.models.recipe import Model
from heteromia.report.studies.limits import limit_check
from heteromia.report.studies.observers import observers_table
from heteromia.report.studies.selection import Selection
from heteromia.report.studies.study_page import study_page
from heteromia.runtime.pool import LocalPool
from heteromia.splits.kinds import split_rows
from heteromia.splits.partition import Group
from heteromia.splits.roles import Assignment, each_target
from heteromia.store.tables import SCENARIO
from heteromia.study.definition import Study, load_study
from heteromia.study.plan import Scenario, Trial

SMALL = {"hidden": [8], "rounds": 4, "observed_rounds": 2}


def roles_of(**settings):
    return [
        s.roles for s in preview(Study.parse({"splits": "natural"} | settings), False)[1].attacks
    ]


@pytest.mark.parametrize("persons", [None, np.arange(400) // 10 * 5 + np.arange(400) % 5])
def test_each_site_is_attacked_in_the_same_federation(persons):
    dataset = replace(dataset_of(patients(400, sites=[*"abcde"])), persons=persons)
    turns = each_target(dataset, Roles(third_party=["e"]))
    one = trial.train(dataset, Trial(Scenario("t", "natural", turns[0], Model(**SMALL)), 0))
    were_members = one.rows.groups % 3 == Group.MEMBER
    assert [each.target for each in turns] == [*"abcd"]
    for roles in turns:
        turn = one.attacking(roles.place)
        groups, sites = turn.rows.groups, np.array([*"abcde"])[dataset.sites[turn.rows.scored]]
        assert {*sites[groups <= Group.HELD_OUT]} == {roles.target}
        assert {*sites[groups == Group.OWN_MEMBER]} == {*roles.attacker}
        assert {*sites[groups % 3 == Group.THIRD_PARTY]} == {"e"}
        assert [*(groups % 3 == Group.MEMBER)] == [*were_members]
        assert [*(turn.rows.holders == roles.place)] == [*(groups <= Group.THIRD_PARTY)]
        update = one.target.rounds[0].updates[roles.place]
        np.testing.assert_array_equal(turn.target.rounds[0].target_update, update)


def test_it_is_trained_once_a_seed_and_each_sites_updates_give_its_members_away(tmp_path):
    settings = {
        "datasets": "heart",
        "seeds": 1,
        "attacks": ["insider", "lira"],
        "reference_models": 2,
    }
    study = Study.parse(settings | {"each_target": True, "models": [{"rounds": 5}]})
    with LocalPool(1) as pool:
        experiment = Experiment(study, preview(study, False)[0], tmp_path, pool)
        for each in experiment.plan.trials():
            trained = experiment.trained(each)
            found = trained.by_person({n: experiment.scores(each, n, 0) for n in study.attacks})
            assert statistics.auc(*found.sides("insider")) > 0.7
    made = [path.parent.name for path in experiment.cache.computed]
    assert sorted(made) == ["first_rounds", "references", "scores", "scores", "target"]


def test_who_is_in_the_federation(here, cli):
    everyone = roles_of(datasets="heart", each_target=True)
    assert [(r.target, r.third_party) for r in everyone] == [
        (s, ()) for s in ("CL", "HU", "VA", "CH")
    ]
    out = cli("run", "--data", "heart", "--each-target", "--third-party", "CL", "--dry-run")[1]
    assert "3 settings × 10 seeds: 10 target models, 150 cells" in out
    assert roles_of(datasets="heart", largest=3) == [Assignment("CL", ("HU",), ("VA",))]
    patients(1_210, sites=[*map(str, range(60))]).to_csv("p.csv", index=False)
    card = card_for("p.csv", label="outcome", site="hospital")
    assert len(roles_of(datasets=[card], each_target=True, largest=4)) == 4
    for settings, message in (
        ({"datasets": [card], "each_target": True}, "60 sites; the limit is 50.*--largest"),
        ({"datasets": "heart", "each_target": True, "roles": [{"target": "CH"}]}, "only a third"),
        ({"datasets": "heart", "largest": 2, "roles": [{"target": "CH"}]}, "'CH' has a role"),
        ({"datasets": [card_for("p.csv", label="outcome")], "largest": 2}, "needs sites"),
        ({"datasets": [card_for("p.csv", label="outcome")], "each_target": True}, "needs sites"),
    ):
        with pytest.raises(InputError, match=message):
            roles_of(**settings)


def test_the_papers_roles_are_for_its_preset_on_the_bundled_heart_alone(here, cli):
    usual, inferred = Assignment("VA", ("CH",), ("CL",)), Assignment("CH", ("VA",), ("CL",))
    assert roles_of(datasets="heart") == [usual]
    assert roles_of(datasets="heart", preset="paper") == [inferred]
    assert roles_of(datasets="heart", preset="paper", roles=[{"target": "VA"}]) == [usual]
    typed = "run", "--preset", "paper", "--data", "heart", "--target", "VA", "--dry-run"
    assert "target VA, attacker CH" in cli(*typed)[1]
    assert "target VA, attacker CH" in cli(*typed, study_file())[1]
    pd.read_csv(ROOT / "data/heart.csv").to_csv("heart.csv", index=False)
    own = card_for("heart.csv", label="num", at_least=1, site="hospital")
    assert roles_of(datasets=[own], preset="paper")[0].target == "CL"


def test_the_authors_recipe_gives_the_published_distances(heart, students):
    for dataset, sites, published in ((heart, "VA CH", 1.84e41), (students, "GP MS", 2.19e4)):
        sides = (
            np.flatnonzero(dataset.sites == dataset.site_names.index(s)) for s in sites.split()
        )
        found = measure(dataset, *sides, metric="authors").distance
        assert found == pytest.approx(published, rel=0.005)


def test_dealing_within_classes_keeps_their_sizes_and_mixes_the_sites(students):
    natural, dealt = (
        split_rows(students, split, Assignment("GP", ("MS",)), 0)
        for split in ("natural", "within-class")
    )
    for side in ("target", "attacker"):
        counts = (np.bincount(students.labels[getattr(p, side)]) for p in (natural, dealt))
        np.testing.assert_array_equal(*counts)
    assert sorted([*dealt.target, *dealt.attacker]) == [*range(649)]
    assert 0.25 < np.isin(dealt.target, natural.attacker).mean() < 0.4


FILES = {"file", "file-alone"}


@pytest.mark.parametrize(
    ("settings", "on_file", "skipped"),
    [
        ({}, FILES, {"nasr"}),
        ({"preset": "quick"}, FILES, {"nasr"}),
        ({"preset": "quick", "attacks": ["insider", "blind", "loss", "nasr"]}, FILES, {"nasr"}),
        ({"preset": "paper"}, set(), {"nasr"}),
        ({"sharing": "answers"}, set(), {"nasr"}),
        ({"attacks": ["loss", "insider"]}, set(), {"insider"}),
        (
            {"variations": [{"models": "logistic", "attacks": ["insider", "file"]}]},
            FILES,
            {"nasr", "insider"},
        ),
    ],
)
def test_a_presets_attacks_suit_the_model_also_when_stored(here, settings, on_file, skipped):
    study = Study.parse({"datasets": "heart", "models": "forest"} | settings)
    plan = preview(study, True)[1]
    assert {*plan.attacks_of(next(iter(plan.attacks)))} & FILES == on_file
    assert {gap.what for gap in plan.skipped} == {f"attack {name}" for name in skipped}
    assert preview(load_study(study_file(**study.model_dump(mode="json"))), True)[1] == plan


@pytest.fixture
def watched():
    """A stored run, as if the insider had reached 0.9 in it, and the loss 0.6."""
    run = heteromia.load_run(ROOT / "tests/fixtures/format-1/run")

    def at(auc, **columns):
        ends = {"auc_membership_low": auc - 0.02, "auc_membership_high": auc + 0.02}
        return run.verdicts.assign(auc_membership=auc, leaks=True, **ends, **columns)

    best = at(0.9, attack="insider", observer="server")
    return replace(
        run, verdicts=best, attacks=pd.concat([at(0.6, attack="loss", observer="user"), best])
    )


@pytest.mark.parametrize(
    ("limit", "has_failed", "status"),
    [
        (0.8, False, "over its limit"),
        (0.8, True, "over its limit"),
        (0.95, False, "within its limit"),
        (0.95, True, "limit not checked"),
    ],
)
def test_a_leakage_limit_is_met_only_if_every_attack_meets_it(watched, limit, has_failed, status):
    watched.manifest["study"]["leakage_limit"] = limit
    gap = {"where": "clinic natural", "what": "attack lira", "reason": "ZeroDivisionError"}
    watched.manifest["failed"] = [gap] if has_failed else []
    assert limit_check(decided_again(watched))[0] == status


def test_a_consortium_with_a_site_that_has_no_result_meets_no_limit(watched):
    watched.manifest["study"] |= {"leakage_limit": 1.0, "each_target": True}
    both = pd.concat(watched.verdicts.assign(target=site) for site in "AB")
    assert limit_check(decided_again(watched, verdicts=both))[0] == "within its limit"
    of_three = replace(watched, verdicts=both.assign(attacker="X + Y"))
    assert limit_check(decided_again(of_three))[0] == "limit not checked"


def test_the_observers_are_kept_apart(watched):
    user, other_site = study_page(Selection(watched)).bars
    assert (user.figure, "the model's answers" in user.attacker) == ("0.60", True)
    assert (other_site.figure, other_site.attacker) == ("0.90", "The other site or the server")
    tables = {
        name: table.assign(other_clients="more")
        for name, table in vars(watched).items()
        if {*SCENARIO} <= {*getattr(table, "columns", ())}
    }
    rows = observers_table(Selection(replace(watched, **tables))).rows
    assert [row[1:3] for row in rows] == [
        ["A user of the model", "loss"],
        ["The server", "insider"],
    ]


@pytest.mark.slow
def test_the_command_shows_each_site(server, cli):
    study = study_file(attacks=["loss", "insider", "trajectory"], seeds=3, ratios=[0, 1])
    status, out, _ = cli("run", study, "--each-target", "--largest", 3, "--out", "out")
    found = heteromia.load_run("out")
    assert (status, {*found.results["target"]}, {*found.results["ratio"]}) == (
        0,
        {"CL", "HU", "VA"},
        {0},
    )
    assert "Membership AUC by site, heart" in out
    assert len(pd.read_csv("out/tables/sites-heart.csv")) == 3
    assert (found.folder / "figures/sites-heart.png").is_file()


@pytest.mark.slow
@needs_originals
def test_the_stroke_trials_largest_hospitals():
    card = card_for(str(ORIGINALS / "stroke-trial/ist.csv"), label="FDEAD", site="HOSPNUM")
    sizes = pd.read_csv(ORIGINALS / "stroke-trial/ist.csv").dropna(subset="FDEAD")["HOSPNUM"]
    found = roles_of(datasets=[card], largest=10, each_target=True)
    assert {roles.target for roles in found} == {*map(str, sizes.value_counts().index[:10])}


def test_splits_that_a_consortium_cannot_have_are_named(cli, here):
    def skipped(**keys):
        Path("s.yaml").write_text(json.dumps({"datasets": ["heart"], **keys}))
        return re.findall(r"skipped: heart, split (\S+):", cli(*words)[1])

    words = "run", "s.yaml", "--each-target", "--dry-run"
    assert skipped(splits=["natural", "uniform", "clusters"]) == ["uniform", "clusters"]
    assert skipped(variations=[{"splits": ["uniform"]}]) == ["uniform"]
    assert skipped() == []
    assert heteromia.Study().with_settings({"each_target": True}).splits == ["natural"]


def test_the_insider_is_joined_by_its_fit_only_where_there_are_local_epochs():
    models = [{}, {"local_epochs": 5}, {"kind": "logistic"}]
    study = Study.parse({"datasets": "heart", "splits": "natural", "models": models})
    plan = preview(study, False)[1]
    assert ["insider-fit" in plan.attacks_of(each) for each in plan.attacks] == [False, True, False]
