"""Several rows a person: nobody is on both sides, and statistics count people."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from support import ORIGINALS, ROOT, TINY, needs_originals, patients, table_of

import heteromia
from heteromia.attacks.registry import built_in
from heteromia.benchmark import trial as work
from heteromia.datasets.card import Card, Roles
from heteromia.datasets.cautions import cautions
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import type_table
from heteromia.errors import InputError
from heteromia.evaluation.views import run_attack, view_for
from heteromia.models.recipe import Model
from heteromia.reading.sheets import frame_sheet
from heteromia.splits.partition import partition
from heteromia.splits.roles import assign
from heteromia.study.plan import Scenario, Trial

COLUMNS = {"label": "outcome", "site": "hospital"}


def visits(people=240):
    rng = np.random.default_rng(0)
    table = patients(people).assign(patient_id=[f"secret-{n}" for n in range(people)])
    table = table.loc[table.index.repeat(rng.integers(1, 6, people))]
    table["income"] += rng.normal(0, 50, len(table)).round(2)
    return table.sample(frac=1, random_state=0, ignore_index=True)


VISITS = visits()
DATASET = to_dataset(table_of(VISITS, **COLUMNS, person="patient_id"))


def trial_of(split="natural", **model):
    return Trial(Scenario("visits", split, assign(DATASET, Roles()), Model(**model)), 0)


@pytest.mark.parametrize(
    "split",
    [
        "natural",
        "uniform",
        "dial:0.5",
        "clusters",
        "attribute:income",
        "label-skew:9",
        "quantity-skew:9",
    ],
)
def test_no_split_or_reference_parts_a_persons_rows(split):
    trial, whose = trial_of(split, kind="logistic"), VISITS["patient_id"].to_numpy()
    dataset, parties = work.split(DATASET, trial)
    rows = partition(parties, dataset.repeated, 0, dataset.persons)
    client = np.full(len(whose), -1)
    for number, trained in enumerate(rows.clients):
        client[trained] = number
    assert pd.Series(client).groupby(whose).nunique().max() == 1
    assert ((client[rows.scored] == 0) == (rows.groups == 0)).all()
    inside = work.references(DATASET, trial, "online", 4).trained_on
    by_person = pd.DataFrame([rows.groups, *inside]).T.groupby(whose[rows.scored])
    assert by_person.nunique().max(axis=None) == 1
    assert {*inside.sum(axis=0)} == {2}


@pytest.mark.parametrize("name", ["blind", "nasr"])
def test_a_known_person_is_not_recognised_by_their_other_rows(name):
    trained, attack = work.train(DATASET, trial_of(hidden=[8], rounds=1)), built_in()[name]
    view = view_for(attack, trained.target, trained.knowledge(0), None)
    order = np.random.default_rng(0).permutation(len(view.known))
    assert pd.Series(view.folds(3, order)).groupby(view.persons[view.known[order]]).std().max() == 0
    assert roc_auc_score(view.known_is_member, run_attack(attack, view, 0)[view.known]) < 0.7


@pytest.mark.slow
def test_a_study_counts_people_and_keeps_no_id(server):
    settings = {key: value for key, value in TINY.items() if key != "datasets"}
    settings |= {"ratios": [0], "seeds": 1, "fdi": {}}
    found = heteromia.run(data=VISITS, **COLUMNS, person="patient_id", **settings)
    assert {*found.results["n_members"], *found.results["n_non_members"]} == {20}
    scores = found.scores.query("attack == 'lira' and group in ['member', 'held_out']")
    whose = VISITS["patient_id"].to_numpy()[scores["row"] - 1]
    people = scores.groupby([whose, "group"])["score"].mean().reset_index("group")
    assert len(people) == 80
    expected = roc_auc_score(people["group"] == "member", people["score"])
    assert found.results.query("attack == 'lira'")["auc_membership"].iloc[0] == pytest.approx(
        expected
    )
    assert "rows of 240 persons" in (found.folder / "report.md").read_text()
    assert "looks like a person" not in (found.folder / "report.md").read_text()
    for path in Path("home/cache").rglob("*.parquet"):
        assert "secret" not in pd.read_parquet(path).to_csv()


def test_heterogeneity_shuffles_people():
    table = VISITS.assign(hospital=pd.factorize(VISITS["patient_id"])[0] % 2)
    rows, people = (
        heteromia.heterogeneity(table, **COLUMNS, person=person).iloc[0]
        for person in (None, "patient_id")
    )
    assert rows["p_value"] < 0.05 < people["p_value"]


def test_only_another_persons_equal_row_is_a_twin_and_travellers_have_one_site():
    table = pd.concat([patients(60).assign(who=range(60))] * 3, ignore_index=True)
    table.loc[[0, 1], ["who", "hospital"]] = [[99, "North"], [1, "North"]]
    typed = table_of(table, **COLUMNS, person="who")
    assert [*np.flatnonzero((dataset := to_dataset(typed)).repeated)] == [0, 60, 120]
    assert dataset.site_names[dataset.sites[1]] == "South"
    assert "1 person with rows at several sites" in " ".join(cautions(typed))


@pytest.mark.parametrize(
    ("name", "is_warned"),
    [
        ("patient_id", 1),
        ("subject#", 1),
        ("PatientID", 1),
        ("MRN", 1),
        ("ward_id", 0),
        ("patient_age", 0),
    ],
)
def test_an_id_that_repeats_draws_a_warning(name, is_warned):
    table = VISITS.rename(columns={"patient_id": name})
    assert (
        sum("as the person column" in note for note in table_of(table, **COLUMNS).notes)
        == is_warned
    )
    assert not [
        n
        for n in table_of(table.drop_duplicates(name), **COLUMNS).notes
        if "as the person column" in n
    ]


def test_an_audit_counts_people():
    table = VISITS.assign(patient_id=pd.factorize(VISITS["patient_id"])[0])
    sides = [table[table["patient_id"] % 2 == side] for side in (0, 1)]
    rows = [p for s in sides for p in (s[["age", "income", "patient_id"]], s["outcome"])]
    model, seen = DecisionTreeClassifier(random_state=0).fit(*rows[:2]), []

    def audited(**persons):
        train = lambda X, y, _: seen.append(X) or DecisionTreeClassifier().fit(X, y)  # noqa: E731
        return heteromia.audit(
            model, *rows, reference_models=4, workers=1, train=train, sharing="answers", **persons
        )

    ids = [side["patient_id"] for side in sides]
    found = audited(persons_members=ids[0], persons_non_members=ids[1])
    for features in seen:
        assert len(features) == table["patient_id"].isin(features["patient_id"]).sum()
    people = found.records.groupby("person")[["member", "lira"]].mean()
    assert found.table["auc"][0] == pytest.approx(roc_auc_score(people["member"], people["lira"]))
    assert (found.warnings, found.to_dict()["persons"]) == ([], 240)
    with pytest.raises(InputError, match="2 persons are among both"):
        audited(persons_members=ids[0], persons_non_members=ids[1].replace({1: 0, 3: 2}))
    with pytest.warns(UserWarning) as caught:
        audited()
    assert "persons_members" in str(caught[0].message)


def test_saved_predictions_take_a_person(here, answer):
    rng, people = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    chance = rng.uniform(0.1, 0.9, 60)[people]
    saved = {"member": people % 2, "label": people // 2 % 2, "p_1": chance, "subject": people}
    pd.DataFrame(saved).to_csv("p.csv", index=False)
    rows, persons = answer("audit", "p.csv"), answer("audit", "p.csv", "--person", "subject")
    assert "--person" in " ".join(rows["warnings"])
    assert not persons["warnings"]
    widths = [
        each["attacks"][0]["auc_high"] - each["attacks"][0]["auc_low"] for each in (persons, rows)
    ]
    assert widths[0] / widths[1] == pytest.approx(5**0.5, rel=0.03)


@pytest.mark.slow
def test_false_alarms_and_coverage_without_a_leak():
    simulate = runpy.run_path(ROOT / "benchmarks/persons.py")["audit_of_strangers"]
    quick = {"people": 30, "trees": 2, "reference_models": 2, "attacks": ["loss", "rmia"]}
    people, rows = (
        pd.DataFrame(simulate(seed, given, **quick) for seed in range(count)).mean()
        for given, count in ((True, 40), (False, 20))
    )
    assert people["false alarm"] <= 0.125
    assert people[["verdict", "loss", "rmia"]].min() >= 0.85 > rows[["loss", "rmia"]].mean()


@needs_originals
@pytest.mark.slow
def test_parkinsons_with_its_persons():
    table = pd.read_csv(ORIGINALS / "uci-parkinsons/parkinsons_updrs.data", sep="\t")
    who, y = table.pop("subject#"), table.pop("total_UPDRS")
    X, inside = table.drop(columns="motor_UPDRS"), who % 2 == 0
    model = RandomForestRegressor(5, min_samples_leaf=5, random_state=0).fit(X[inside], y[inside])
    persons = {"persons_members": who[inside], "persons_non_members": who[~inside]}
    found = heteromia.audit(
        model, X[inside], y[inside], X[~inside], y[~inside], reference_models=8, **persons
    )
    assert found.verdict.leaks
    assert "21 members and 21 non-members" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("ids", "rule"),
    [
        (10**18 + np.arange(4), {}),
        (["aB", "Ab", "AB", "ab"], {"case_sensitive": True}),
        (["5", "5,000", "x", "y"], {}),
    ],
)
def test_ids_that_are_nearly_alike_are_different_people(ids, rule):
    frame = pd.DataFrame({"who": [*ids] * 10, "x": np.arange(40) % 7, "y": [*"ab"] * 20})
    card = Card.parse(
        {"name": "t", "source": "t", "label": "y", "person": "who", "columns": {"who": rule}}
    )
    assert type_table(card, [frame_sheet(frame)]).frame["who"].nunique() == 4


def test_the_command_keeps_ids_apart_that_differ_in_case(here, answer):
    ids = [f"{case}{n}" for case in "aA" for n in range(20)]
    saved = {"member": [1] * 20 + [0] * 20, "label": [0, 1] * 20, "p_1": np.linspace(0.1, 0.9, 40)}
    for written, warnings in ((ids, 1), ([*range(40)], 0)):
        pd.DataFrame(saved | {"who": written}).to_csv("p.csv", index=False)
        found = answer("audit", "p.csv", "--person", "who")
        assert found["persons"] == 40
        assert sum("lower case" in warning for warning in found["warnings"]) == warnings
