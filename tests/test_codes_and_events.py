"""Tables of events, and codes that only look like numbers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import skops.io
from pyarrow import parquet
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from support import patients, table_of

import heteromia
from heteromia.datasets.card import card_for
from heteromia.datasets.groupings import as_groups
from heteromia.datasets.table import read_table

pytestmark = pytest.mark.usefixtures("here")
EXACT = "--keep", 1, "--k", 1, "--metric", "cosine"


def events():
    """Each set of codes is that of ten patients, so a tenth can be picked out."""
    rows = np.arange(150)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows * 7, "D")
    return pd.DataFrame(
        {
            "START": days.strftime("%Y-%m-%d"),
            "PATIENT": 10_000 + rows // 3,
            "ADMISSION": 200_000 + rows // 2,
            "CODE": 4_000 + rows % 15,
        }
    )


@pytest.mark.parametrize("first", [0, 1])
def test_a_table_of_events_is_read_by_the_columns_named_or_asks_for_them(answer, refusal, first):
    (table := events().iloc[:, first:]).to_csv("e.csv", index=False)
    assert "--user and --feature" in refusal("fdi", "e.csv", *EXACT)
    found = answer("fdi", "e.csv", *EXACT, "--user", "patient", "--feature", "CODE")
    assert found["top_k"][0]["measured"] == pytest.approx(0.1)
    how = {"keep": 1, "k": 1, "metric": "cosine", "user": "PATIENT", "feature": "CODE"}
    weighted = heteromia.inferability(table, table, weight="ADMISSION", **how)
    assert "weighted by 'ADMISSION'" in weighted.reading


@pytest.mark.parametrize("codes", [["0389", "389", "42"], ["250.1", "250.10", "42"]])
def test_codes_that_differ_only_as_text_tell_users_apart(answer, codes):
    table = pd.DataFrame({"user": range(30), "code": codes * 10})
    table.to_csv("t.csv", index=False)
    assert answer("fdi", "t.csv", *EXACT)["top_k"][0]["measured"] == pytest.approx(3 / 30)
    # The history alone does not show that these are codes.
    table[table["code"] != codes[1]].to_csv("history.csv", index=False)
    found = answer("fdi", "history.csv", "t.csv", "--k", 1)
    assert found["top_k"][0]["measured"] == pytest.approx(2 / 20)


def test_whole_numbers_are_text_only_where_numbers_would_merge_two():
    codes = {"merging": ["01", "1", "2"] * 10, "padded": ["01", "02", "10"] * 10}
    table = table_of(pd.DataFrame(codes | {"y": ["07", "7"] * 15}), label="y")
    assert table.kinds == {"merging": "categorical", "padded": "numeric"}
    assert (table.frame["merging"].nunique(), table.frame["y"].nunique()) == (3, 2)
    assert (
        table_of(pd.DataFrame(codes), kinds={"merging": "numeric"}).frame["merging"].nunique() == 2
    )


def test_a_files_audit_equals_pythons_and_compares_as_the_same_data(answer, cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"post": [f"0{n}" for n in rng.integers(1_000, 1_100, 300)]})
    table = table.assign(x=rng.normal(size=300).round(2), y=rng.integers(0, 2, 300))
    X, y = table[["post", "x"]], table["y"]
    # An inner pipeline that is given an array keeps no column names.
    encoder = make_pipeline("passthrough", OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(make_column_transformer((encoder, ["post"])), LogisticRegression(C=100))
    skops.io.dump(model.fit(X[:150], y[:150]), "m.skops")
    table[:150].to_csv("in.csv", index=False)
    table[150:].to_csv("out.csv", index=False)
    found = heteromia.audit(model, X[:150], y[:150], X[150:], y[150:], reference_models=0, out="a")
    words = "audit", "--model", "m.skops", "--members", "in.csv", "--non-members", "out.csv"
    words += "--label", "y", "--reference-models", 0
    assert answer(*words, "--out", "b")["verdict"]["auc"] == found.verdict.auc > 0.7
    status, out, _ = cli("compare", "a", "b")
    assert (status, "checksum" in out) == (0, False)
    heteromia.audit(model, X[:150], y[:150], X[151:], y[151:], reference_models=0, out="c")
    assert "The data changed" in cli("compare", "b", "c")[1]


def test_parquet_ids_beyond_a_floats_reach_stay_apart():
    ids = [2**60 + row for row in range(39)] + [None]
    parquet.write_table(pa.table({"id": ids, "x": [1, None] * 20, "y": [0, 1] * 20}), "t.parquet")
    table = read_table(card_for("t.parquet", label="y", person="id"))
    assert (table.frame["id"].nunique(), table.kinds["x"]) == (39, "numeric")


@pytest.mark.parametrize(
    "encoding", ["latin-1", "L1", "iso8859_15", "cp1252", "mac_roman", "utf_8"]
)
def test_an_spss_file_takes_pythons_names_for_encodings(encoding):
    pyreadstat.write_sav(patients(30)[["age", "outcome"]], "t.sav")
    table = read_table(card_for("t.sav", label="outcome", read={"encoding": encoding}))
    assert len(table.frame) == 30


def test_ages_are_grouped_in_bands_however_many_rows_each_has():
    ages = pd.Series(np.arange(5_000) % 50 + 20, name="age")
    assert as_groups(ages).nunique() == 4
    assert as_groups(ages.rename("ward")).nunique() == 50


def test_help_shows_defaults_without_a_backslash(cli):
    assert " [default: file]" in " ".join(cli("audit", "--help")[1].split())
