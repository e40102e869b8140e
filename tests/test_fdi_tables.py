"""Which of a table's columns an inferability analysis counts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import heteromia
from heteromia.errors import InputError
from heteromia.fdi.profiles import to_profiles

pytestmark = pytest.mark.usefixtures("here")
rng = np.random.default_rng
# Ten kinds of person, five of each; and four kinds of visitor, ten of each.
PEOPLE = pd.DataFrame(
    {"user": [f"u{i}" for i in range(50)], "sex": ["f", "m"] * 25, "town": [*"ABCDE"] * 10}
)
VISITS = pd.DataFrame(
    [(f"u{i}", f"item{i % 4}-{j}") for i in range(40) for j in range(3)], columns=["user", "item"]
)
SECONDS = rng(0).integers(1_500_000_000, 1_600_000_000, 120)


@pytest.fixture
def top_1(answer):
    def call(table, *flags, index=False):
        table.to_csv("t.csv", index=index)
        found = answer("fdi", "t.csv", "--keep", 1, "--k", 1, *flags)
        return round(found["top_k"][0]["measured"], 9), " ".join(
            [found["reading"], *found["notes"]]
        )

    return call


@pytest.mark.parametrize("user", ["user", "patient_id", "patient"])
def test_a_saved_index_is_no_feature(top_1, user):
    rate, notes = top_1(PEOPLE.rename(columns={"user": user}), index=True)
    assert rate == 0.2
    assert "Left out: 'Unnamed: 0'" in notes
    assert top_1(VISITS, index=True)[0] == 0.1


def test_what_inspect_leaves_out_is_left_out_unless_included(top_1):
    table = PEOPLE.assign(mrn=np.arange(50) * 7, seen=pd.date_range("2020-01-01", periods=50))
    rate, notes = top_1(table)
    assert rate == 0.2
    assert "'mrn' (identifier), 'seen' (date)" in notes
    assert top_1(table, "--include", "seen")[0] == 1
    assert top_1(table, "--drop", "town")[0] == 0.04
    found = heteromia.inferability(table, table.head(3), k=1, drop="sex")
    assert found.top_k["measured"].item() == pytest.approx(0.1)
    assert len(found.features) == 5


@pytest.mark.parametrize(
    "extra",
    [
        {"timestamp": SECONDS},
        {"t": SECONDS * 1000},
        {"when": pd.to_datetime(SECONDS, unit="s")},
        {"visit_id": np.arange(120) ** 2},
        {"rating": 4, "timestamp": SECONDS},
    ],
    ids=" ".join,
)
def test_a_time_or_an_identifier_is_no_weight(top_1, extra):
    rate, notes = top_1(VISITS.assign(**extra), "--metric", "cosine")
    assert rate == 0.1
    assert ("weighted by 'rating'" in notes, "weighted" in notes) == (len(extra) == 2,) * 2


def test_ten_and_ten_point_zero_are_one_feature(answer):
    codes = pd.DataFrame({"user": np.arange(60) // 3, "code": np.arange(60)})
    codes.to_csv("a.csv", index=False)
    codes.astype(float).to_csv("b.csv", index=False)
    codes.assign(code=codes["code"] + 59).to_csv("c.csv", index=False)
    same, other = (answer("fdi", "a.csv", name, "--k", 1) for name in ("b.csv", "c.csv"))
    assert same["top_k"][0]["measured"] == 1
    assert ["share almost no feature" in str(each["notes"]) for each in (same, other)] == [0, 1]
    diagnoses = pd.DataFrame({"user": [*"abc"], "feature": ["250", "250.0", "250.1"]})
    assert len(heteromia.inferability(diagnoses, keep=1).features) == 3


@pytest.mark.parametrize("scale", [1e300, 1e-170])
def test_values_whose_squares_do_not_exist_are_refused(scale):
    with pytest.raises(InputError, match="Rescale"):
        heteromia.inferability(scale * rng(0).random((9, 3)), metric="l2", keep=0.9)


def test_a_damaged_matrix_is_refused(refusal):
    matrix = sparse.csr_array(np.eye(3))
    matrix.indices[2] = 10**9
    sparse.save_npz("m.npz", matrix)
    assert "not a matrix" in refusal("fdi", "m.npz", "--keep", 1)


def test_a_column_of_numbers_is_a_weight_only_if_that_is_said(top_1, refusal):
    table = VISITS.assign(cost=rng(0).permutation(120) + 1)
    assert "weighted by 'cost'" in top_1(table, "--weight", "cost")[1]
    assert "what 'cost' is" in refusal("fdi", "t.csv", "--keep", 1)


def test_dates_can_be_the_features_of_a_long_table(top_1):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(VISITS["item"].factorize()[0], "D")
    assert (
        top_1(VISITS[["user"]].assign(day=days, steps=5), "--feature", "day", "--user", "user")[0]
        == 0.1
    )


@pytest.mark.parametrize("header", ["id,patient_id,item", ",member,item", "visit_id,user,code"])
def test_row_numbers_are_not_the_users(top_1, header):
    assert top_1(VISITS.reset_index().set_axis(header.split(","), axis=1))[0] == 0.1


def test_a_likely_identifier_is_named(top_1):
    assert "'chart' is likely an identifier" in top_1(PEOPLE.assign(chart=SECONDS[:50] % 10**6))[1]


def test_a_value_of_one_is_named_like_the_others():
    table = pd.DataFrame({"user": list("abcd"), "kids": [0, 1, 2, 1], "smokes": [1, 0, 1, 1]})
    found = heteromia.inferability(table, table[table["kids"] < 2], k=1, layout="wide")
    assert dict(found.features[["feature", "users"]].to_numpy()) == {
        "kids=1": 2,
        "kids=2": 1,
        "smokes": 3,
    }
    assert found.top_k["measured"].item() == 1
    for one in ("kids", "kids=1"):
        weights = {one: 0, "kids=2": 1, "smokes": 1}
        weighted = heteromia.inferability(table, table, k=1, layout="wide", weights=weights)
        assert weighted.top_k["measured"].item() == 0.75  # a and d now look alike


def test_spellings_stay_apart_with_a_warning():
    table = pd.DataFrame({"gene": ["Aa", "aa", "AA"] * 4, "sex": ["f", "m"] * 6, "n": range(12)})
    found = to_profiles(table, "wide")
    assert {"gene=Aa", "gene=aa", "gene=AA"} <= set(found.features)
    assert sum("values of 'gene' differ only in case" in note for note in found.notes) == 1
    assert not any("case" in note for note in to_profiles(table.drop(columns="gene"), "wide").notes)
