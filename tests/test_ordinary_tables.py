"""Tables as clinics, statisticians and spreadsheets really save them."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from support import patients

import heteromia
from heteromia.reading.options import Source
from heteromia.reading.sheets import read_sheet

pytestmark = pytest.mark.usefixtures("here")
CLINIC = patients(120, sites=("North", "South", "West"))
FLAGS = ("--label", "outcome", "--site", "hospital")
rng = np.random.default_rng


@pytest.fixture
def inspect(answer):
    def call(table, name="t.csv", **how):
        if table is not None:
            table.to_csv(name, **{"index": False} | how)
        found = answer("inspect", name, *FLAGS)
        return found | {"columns": {column["name"]: column for column in found["columns"]}}

    return call


def content(found):
    return [found[key] for key in ("rows", "columns", "sites", "classes")]


@pytest.mark.parametrize("blank", [".", "-", "?", "n/a", "NULL", "#N/A"])
def test_a_blank_is_no_hospital(inspect, blank):
    found = inspect(CLINIC.replace({"West": blank}))
    assert found["sites"] == {"North": 40, "South": 40}
    assert "40 rows without a site" in found["warnings"][0]


def test_na_is_namibia_unless_other_columns_use_it_for_a_blank(inspect):
    table = CLINIC.replace({"West": "NA"})
    assert "NA" in inspect(table)["sites"]
    assert "NA" in inspect(table.assign(country=table["hospital"]))["sites"]
    assert "NA" not in inspect(table, na_rep="NA")["sites"]
    Path("card.yaml").write_text("source: t.csv\nsite: hospital\nsites: [North, South, NA]")
    assert "NA" in inspect(None, "card.yaml")["sites"]


def test_plus_and_minus_are_two_results(inspect):
    marker = inspect(CLINIC.assign(marker=["+", "-"] * 60))["columns"]["marker"]
    assert (marker["missing"], sorted(marker["categories"])) == (0, ["+", "-"])
    assert (
        inspect(CLINIC.assign(marker=["1+", "2+", "-"] * 40))["columns"]["marker"]["missing"] == 0
    )
    assert inspect(CLINIC.assign(marker=["x", "-"] * 60))["columns"]["marker"]["missing"] == 60


def test_a_record_number_is_named_as_a_likely_identifier(inspect):
    found = inspect(CLINIC.assign(chart=100_000 + rng(0).choice(900_000, 120, replace=False)))
    assert "'chart' is likely an identifier" in found["warnings"][0]


@pytest.mark.parametrize("column", ["name", "who"])
def test_names_are_left_out_of_a_long_file_too(inspect, column):
    found = inspect(patients(2400).assign(**{column: [f"n{i % 1194}x" for i in range(2400)]}))
    assert found["columns"][column]["kind"] == "ignored"
    assert f"'{column}' (identifier)" in found["warnings"][0]


def test_a_repeated_column_is_read_once_if_it_is_equal(inspect, refusal):
    assert content(inspect(CLINIC[[*CLINIC, "age"]])) == content(inspect(CLINIC))
    CLINIC.rename(columns={"dose": "age"}).to_csv("t.csv", index=False)
    assert "same name and different values" in refusal("inspect", "t.csv")


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_rs_write_table_has_a_header_one_name_short(inspect, separator):
    named = CLINIC.set_axis([str(row) for row in range(1, 121)])
    how = {"index": True, "index_label": False, "quoting": csv.QUOTE_NONNUMERIC}
    assert content(inspect(named, sep=separator, **how)) == content(inspect(CLINIC))


def test_stata_spss_and_sas_files_have_their_labels_and_missing_codes(inspect):
    expected = content(inspect(CLINIC))
    coded = CLINIC.assign(outcome=(CLINIC["outcome"] == "ill").astype("int32"))
    labels = {"outcome": {0: "well", 1: "ill"}}
    coded.to_stata("t.dta", write_index=False, value_labels=labels, version=118)
    pyreadstat.write_sav(
        coded.fillna({"dose": -99}),
        "t.sav",
        variable_value_labels=labels,
        missing_ranges={"dose": [-99]},
    )
    pyreadstat.write_xport(CLINIC, "t.xpt")
    for name in ("t.dta", "t.sav", "t.xpt"):
        assert content(inspect(None, name)) == expected, name


def test_a_scale_with_labelled_ends_keeps_them(inspect):
    ends = {"pain": {0: "none at all", 10: "worst", 99: "unknown"}}
    pyreadstat.write_sav(
        CLINIC.assign(pain=[*range(11), 99] * 10), "t.sav", variable_value_labels=ends
    )
    pain = inspect(None, "t.sav")["columns"]["pain"]
    assert (pain["missing"], pain["mean"]) == (10, pytest.approx(5))


def test_a_header_without_its_last_name_is_not_rs(refusal):
    rows = CLINIC.drop(columns="age").to_csv(index=False).replace(",hospital", "")
    Path("t.csv").write_text(rows)
    assert "row 2 has 5 fields" in refusal("inspect", "t.csv")


def test_measurements_with_unlucky_names_stay(inspect):
    pay = rng(0).integers(35_000, 50_000, 2400)
    drugs = [f"d{i % 60}" for i in range(2400)]
    found = inspect(patients(2400).assign(candidate_pay=pay, full_time_pay=pay, drug_name=drugs))
    assert "ignored" not in {column["kind"] for column in found["columns"].values()}


def worksheet(table, book=None):
    sheet = (book or openpyxl.Workbook()).create_sheet("Data")
    for row in [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]:
        sheet.append(row)
    return sheet


def test_merged_site_cells_fill_their_rows(inspect):
    sheet = worksheet(CLINIC.sort_values("hospital"))
    for first in (2, 42, 82):
        sheet.merge_cells(f"F{first}:F{first + 39}")
    sheet.parent.save("t.xlsx")
    assert inspect(None, "t.xlsx")["sites"] == {"North": 40, "South": 40, "West": 40}


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_not_read(inspect, state):
    old = worksheet(CLINIC.head(30))
    old.title, old.sheet_state = "Old", state
    worksheet(CLINIC, old.parent).parent.save("t.xlsx")
    assert inspect(None, "t.xlsx")["rows"] == 120


def test_dates_as_serial_numbers_do_not_train_silently(inspect):
    days = rng(0).integers(44_000, 45_000, 120)
    worksheet(CLINIC.assign(visit_date=days, seen=days + 0.5)).parent.save("t.xlsx")
    found = inspect(None, "t.xlsx")
    assert found["columns"]["visit_date"]["reason"] == "date"
    assert "'seen' is likely a date" in found["warnings"][0]


@pytest.mark.parametrize("rows", [5, 120])
@pytest.mark.parametrize("text", ["≥65", "€ high", "−", "Łódź", "✓", "µg/l"])
def test_utf_8_is_never_taken_for_another_encoding(inspect, text, rows):
    table = CLINIC.head(rows).assign(ward=["x"] + [text] * (rows - 1), outcome=np.arange(rows) % 2)
    assert text in inspect(table)["columns"]["ward"]["categories"]


@pytest.mark.parametrize("metric", ["hellinger", "bhattacharyya", "symmetric-kl"])
def test_a_distance_that_needs_more_rows_than_columns_says_so(metric):
    spread = np.repeat([1, 3], 40)
    genes = pd.DataFrame(rng(0).normal(size=(80, 60)) * spread[:, None])
    genes = genes.assign(outcome=[0, 1] * 40, hospital=spread)
    about = {"label": "outcome", "site": "hospital", "permutations": 99}
    found = heteromia.heterogeneity(genes, metric=metric, **about)
    assert found["p_value"].isna().all()
    assert "needs more rows than columns" in found.attrs["warnings"][-1]
    assert heteromia.heterogeneity(genes, **about)["p_value"].item() <= 0.01


@pytest.mark.parametrize("scale", [1e300, 1e-170])
def test_a_columns_unit_changes_no_distance(answer, scale):
    def distances(unit, *flags, columns=slice(None)):
        table = CLINIC.assign(age=CLINIC["age"] * unit).loc[:, columns]
        table.to_csv("t.csv", index=False)
        found = answer("heterogeneity", "t.csv", *FLAGS, "--permutations", 1, *flags)
        return np.array([pair["distance"] for pair in found["pairs"]], float)

    for metric in ("wasserstein", "hellinger"):
        np.testing.assert_allclose(*(distances(u, "--metric", metric) for u in (scale, 1)))
    alone = ["age", "outcome", "hospital"]
    raw = [distances(unit, "--raw", columns=alone) / unit for unit in (scale, 1)]
    np.testing.assert_allclose(*raw)
    assert len(distances(scale, "--metric", "authors")) == 3


@pytest.mark.parametrize("title", ["", "Ward 3, May\nPrinted on 3 May, 2020\n"])
@pytest.mark.parametrize("separator", [*",;\t|"])
@pytest.mark.parametrize("cell", ["E11|I10", "pain; mild", "Lee, Bo"])
def test_a_mark_in_every_cell_of_a_column_is_not_the_separator(title, separator, cell):
    table = pd.DataFrame({"age": range(30), "note": cell, "ward": 3, "bed": 1, "ill": 0})
    content = (title + table.to_csv(index=False, sep=separator)).encode()
    assert [*read_sheet(Source(path="t.csv"), raw=content).cells["note"]] == [cell] * 30
