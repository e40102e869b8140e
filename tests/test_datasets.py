import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from support import ORIGINALS, ROOT, dataset_of, needs_originals, patients, table_of

from heteromia.datasets.card import Card, card_for, load_card
from heteromia.datasets.cautions import cautions
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.datasets.validation import validate
from heteromia.errors import InputError
from heteromia.runtime.cache import Cache
from heteromia.store import ingest
from heteromia.study.definition import Study


@needs_originals
def test_the_bundled_tables_equal_the_uci_originals():
    ours = pd.read_csv(ROOT / "data/heart.csv")
    for site, name in {
        "CL": "cleveland",
        "HU": "hungarian",
        "CH": "switzerland",
        "VA": "va",
    }.items():
        theirs = pd.read_csv(
            ORIGINALS / f"uci-heart/processed.{name}.data", header=None, na_values="?"
        )
        np.testing.assert_array_equal(ours[ours["hospital"] == site].iloc[:, 1:], theirs)
    theirs = pd.read_csv(ORIGINALS / "uci-student/student-por.csv", sep=";")
    theirs["result"] = np.where(theirs.pop("G3") >= 10, "pass", "fail")
    pd.testing.assert_frame_equal(pd.read_csv(ROOT / "data/students.csv"), theirs)


@needs_originals
@pytest.mark.parametrize(
    ("name", "rows"), [("heart", 920), ("students", 649), ("adult", 48_842), ("wine", 6_497)]
)
def test_example_cards_read_the_originals(name, rows, tmp_path):
    (tmp_path / "data").symlink_to(ORIGINALS)
    (tmp_path / "card.yaml").write_bytes((ROOT / f"examples/cards/uci-{name}.yaml").read_bytes())
    card = load_card(str(tmp_path / "card.yaml"))
    table = read_table(card)
    assert validate(table, card) > 10
    assert len(table.frame) == rows
    if name in ("heart", "students"):  # every result is a function of this digest
        assert to_dataset(table).digest == to_dataset(read_table(load_card(name))).digest


def test_validation_names_column_rule_and_rows():
    frame = patients(60).astype({"income": object})
    frame.loc[3, "age"], frame.loc[5, "ward"], frame.loc[7, "income"] = 250, "roof", "lots"
    columns = {
        "age": {"max": 120},
        "ward": {"categories": ["Café", "Ünit B", "day care"]},
        "dose": {"max_missing": 0.01},
        "income": "numeric",
    }
    card = Card(
        name="t",
        source="t.csv",
        label="outcome",
        site="hospital",
        columns=columns,
        sites={"North": 19, "South": 20},
        classes=["ill", "well", "dead"],
    )
    with pytest.raises(InputError) as caught:
        validate(read_table(card, [frame.to_csv(index=False).encode()]), card)
    for part in (
        "and 120: row 5.",
        "'day care': row 7.",
        "'income' must hold numbers (list other words under `missing`): row 9.",
        "'dose' must be missing in at most 1% of rows: rows",
        "'hospital' must be one of 'North', 'South': rows 4, 7",
        "have 19 rows of 'North', not 20",
        "have some rows of 'dead', not 0",
    ):
        assert part in str(caught.value)
    assert "roof" not in str(caught.value)


def test_what_would_mislead_is_said():
    frame = patients(200).astype({"age": object})
    frame = frame.assign(
        mrn=[f"P{i:05}" for i in range(200)],
        seen=pd.date_range("2020-01-01", periods=200),
        note=[f"was seen on the ward {i} times" for i in range(200)],
        billed=frame["outcome"].map({"ill": 900, "well": 10}),
        scanner=frame["hospital"].map({"North": "a", "South": "b", "NA": "c"}),
    )
    frame.loc[4, "age"], frame.loc[6, "outcome"], frame.loc[8, "hospital"] = "old", None, "Tiny"
    frame.loc[9, "outcome"], frame.loc[11] = "rare", frame.loc[10]
    table = table_of(frame, label="outcome", site="hospital")
    assert table.left_out == {"mrn": "identifier", "seen": "date", "note": "free text"}
    said = " ".join(cautions(table))
    for part in (
        "'age' holds something other than a number in row 5",
        "without a label: row 7",
        "'billed' gives away the label",
        "'scanner' gives away the site",
        "(rows 11, 12)",
        "'Tiny' (1)",
        "'rare' (1)",
        "'mrn' (identifier)",
    ):
        assert part in said


def test_a_sound_table_draws_no_warning():
    assert cautions(table_of(patients(), label="outcome", site="hospital")) == []


def test_a_label_rule_makes_two_classes():
    table = table_of(patients(), label="age", at_least=50)
    assert table.counts("age")["at least 50"] == (patients()["age"] >= 50).sum()


def test_encoding_equals_sklearns():
    frame = patients()
    dose = SimpleImputer(strategy="median", add_indicator=True).fit_transform(frame[["dose"]])
    wards = pd.get_dummies(frame["ward"])[["Café", "day care", "Ünit B"]]
    expected = StandardScaler().fit_transform(
        np.column_stack([frame[["age", "income"]], dose, wards])
    )
    np.testing.assert_allclose(dataset_of(frame).encode("standardised"), expected, atol=1e-6)
    np.testing.assert_array_equal(
        dataset_of(frame).encode("integers", dtype=float)[:, 2], frame["dose"].fillna(-1)
    )


def test_too_many_categories_are_refused():
    with pytest.raises(InputError, match="1,200 categories; the limit is 1,000"):
        table_of(patients(3600).assign(ward=[f"w{i % 1200}" for i in range(3600)]), label="outcome")


def test_a_wide_table_is_validated_to_its_last_column():
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 70))).add_prefix("g")
    frame.loc[3, "g69"] = 2
    card = Card(name="t", source="t.csv", columns={"g69": {"max": 1}})
    with pytest.raises(InputError, match=r"card. Column 'g69' must lie .* 1: row 5. Mend"):
        validate(read_table(card, [frame.to_csv(index=False).encode()]), card)


@pytest.mark.parametrize(
    ("label", "rules", "broken"),
    [
        ("outcome", {"outcome": {"categories": ["ill"]}}, "'outcome' must be one of 'ill': rows"),
        ("outcome", {"hospital": {"categories": ["North", "South"]}}, "'hospital' must be one of"),
        ("outcome", {"outcome": {"max_missing": 0.09}}, "missing in at most 9%"),
        ("outcome", {"outcome": {"min": 0}}, "must hold numbers"),
        ("grade", {"grade": {"max": 3}}, "and 3: rows 6, 11"),
        ("grade", {"grade": {"categories": [0, 1, 2, 3]}}, "'3': rows 6, 11"),
        ("grade", {"grade": {"min": 0, "max": 4, "categories": [*range(5)]}}, None),
        ("outcome", {"outcome": {"max_missing": 0.1, "categories": ["ill", "well"]}}, None),
    ],
)
def test_a_cards_rules_hold_for_the_label_and_the_site_too(tmp_path, label, rules, broken):
    frame = patients().assign(grade=np.arange(300) % 5)
    frame.loc[:29, "outcome"] = None
    cut = {"column": label, "at_least": 2 if label == "grade" else None}
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    card = Card(name="t", source=str(path), label=cut, site="hospital", columns=rules)
    table = read_table(card)
    if broken:
        with pytest.raises(InputError, match=broken):
            validate(table, card)
    else:
        assert validate(table, card) > 0
        assert {column.name for column in to_dataset(table).columns} <= {*frame} - {label}


def test_groups_come_from_the_cache_without_reading_the_file_again(here, monkeypatch):
    patients().to_csv("t.csv", index=False)
    card = card_for("t.csv", label="outcome", drop=["ward"])
    study = Study(datasets=[card], by=["ward", "dose"])
    first = ingest.ingest_card(card, Cache(here), study).groupings
    monkeypatch.setattr(ingest, "read_sheets", None)
    pd.testing.assert_frame_equal(ingest.ingest_card(card, Cache(here), study).groupings, first)
    assert [*first["ward"]] == [*patients()["ward"]] and first["dose"].nunique() == 5
