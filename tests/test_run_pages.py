"""A run as a person meets it in the Prefect UI: its form, its progress, its results and its end."""

import re
import subprocess
import zipfile
from pathlib import Path

import joblib
import pandas as pd
import pytest
from playwright.sync_api import expect
from serving import Service, fill, send, submit
from sklearn.tree import DecisionTreeClassifier
from support import BIN, patients, wait_until

pytestmark = pytest.mark.slow
PROGRESS = re.compile(r"Training and attacking, \d+%, about [\d.]+ (s|min|h) left")
OVERFLOW = """() => [...document.querySelectorAll('[data-testid$=-display] table')].map(table => {
    const edge = table.closest('[data-testid$=-display]').getBoundingClientRect().right;
    const cells = [...table.querySelectorAll('th, td, span')];
    const cut = cells.some(cell => cell.scrollWidth > cell.clientWidth + 1);
    return cut || table.getBoundingClientRect().right > edge + 1;
})"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    served = Service(tmp_path_factory.mktemp("pages"))
    served.start("--cron", "0 0 29 2 *")
    yield served
    served.stop()


def assert_tables_fit(service, page, run):
    tables = 0
    for artifact in service.of_run("artifacts", run):
        if artifact["type"] == "table" or "| --- |" in str(artifact["data"]):
            service.visit(page, f"artifacts/artifact/{artifact['id']}")
            expect(page.get_by_role("table").first).to_be_visible()
            # The font that stands in until Prefect's own has loaded is wider.
            page.evaluate("async () => { await document.fonts.ready }")
            overflows = page.evaluate(OVERFLOW)
            assert not any(overflows), artifact["key"]
            tables += len(overflows)
    assert tables > 8


def test_the_benchmark_form_ends_in_a_report_and_its_tables(service, page):
    service.visit_deployment(page, "benchmark", "/run")
    fill(page, {"Seeds": "2"})
    run = service.ended(submit(page))
    service.visit_run(page, run, "Artifacts")
    cards = page.get_by_test_id("flow-run-artifacts-grid").get_by_role("link")
    expect(cards.last).to_contain_text("Progress")
    expect(cards.first).to_contain_text("1. Summary: start here")
    numbers = [
        int(found) for found in re.findall(r"^(\d+)\. ", "\n".join(cards.all_inner_texts()), re.M)
    ]
    assert numbers == list(range(1, cards.count()))
    service.photograph(page, "artifacts")
    cards.first.click()
    expect(page.get_by_text("heart (heart.csv, 920 rows").first).to_be_visible()
    expect(page.get_by_text("heart: training leaks membership").first).to_be_visible()
    service.photograph(page, "summary")
    (folder,) = service.folder.glob("home/runs/benchmark-*")
    with page.expect_download() as download:
        page.get_by_role("link", name="All tables and figures").click()
    archive = zipfile.ZipFile(download.value.path())
    on_disk = {p.relative_to(folder).as_posix() for p in folder.glob("[tf]*s/*")}
    assert {Path(name).stem for name in on_disk - {*archive.namelist()}} == {
        "most-exposed",
        "fdi-records",
    }
    assert not [name for name in archive.namelist() if name.endswith(".parquet")]
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("heading", name="Membership leakage: benchmark")).to_be_visible()
    assert page.get_by_role("img").first.evaluate("image => image.naturalWidth") > 0
    for private in ("Exposure %", "Most inferable records</h3>"):
        assert private in (folder / "report.html").read_text()
        assert private not in page.content()
    service.photograph(page, "report")
    service.visit_run(page, run, "Artifacts")
    page.get_by_text("2. The two tables").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download as CSV").first.click()
    assert download.value.path().read_bytes() == (folder / "tables/table-1.csv").read_bytes()
    assert_tables_fit(service, page, run)


def test_a_numeric_label_is_one_line_that_names_the_field_which_cures_it(service, page):
    sites = [f"UNIVERSITY_MEDICAL_CENTRE_WARD_{name}" for name in ("WEST", "NORTH", "SOUTH")]
    table = service.folder / "admissions_export_with_a_long_name.csv"
    patients(sites=sites).rename(columns=lambda name: f"{name}_at_time_of_first_admission").to_csv(
        table, index=False
    )
    fields = {"Table or card": f"{table} \n", "Label column": "income_at_time_of_first_admission"}
    fields |= {"Site column": "hospital_at_time_of_first_admission", "Seeds": "2"}
    service.visit_deployment(page, "own-dataset", "/run")
    expect(page.get_by_role("button", name="Select Preset")).to_have_text("default")
    fill(page, fields)
    service.photograph(page, "form")
    run = service.ended(submit(page))
    assert "Cut it in two with the field “Cut the label at”." in run["state"]["message"]
    assert "--" not in run["state"]["message"]

    service.visit_deployment(page, "own-dataset", "/run")
    fill(page, fields | {"Cut the label at": "45000"})
    page.get_by_role("button", name="Select Preset").click()
    page.get_by_role("option", name="quick").click()
    cured = service.ended(submit(page))
    assert cured["name"].endswith(" · may understate leakage")
    service.visit_run(page, cured, "Artifacts")
    page.get_by_text("Summary: start here").click()
    verdict = page.get_by_role("listitem").filter(has_text="where 0.50 is chance")
    expect(verdict).to_contain_text("The quick preset is a first look")
    service.photograph(page, "quick-summary")
    assert_tables_fit(service, page, cured)

    assert [line["message"] for line in service.logs(run)][2:] == [run["state"]["message"]]
    service.visit_run(page, run)
    expect(page.get_by_text("looks continuous")).to_have_count(1)
    service.photograph(page, "typo")


def test_the_fdi_page_says_what_it_analysed(service, page):
    table = service.folder / "people.csv"
    pd.DataFrame({"children": [0, 1, 2, 3] * 5, "town": list("abcde") * 4}).to_csv(
        table, sep="|", index=False
    )
    service.visit_deployment(page, "fdi", "/run")
    fill(page, {"History table": f'"{table}" ', "Probability": "0.9", "Separator": "|"})
    page.get_by_role("button", name="Select Layout").click()
    page.get_by_role("option", name="wide").click()
    service.photograph(page, "fdi-form")
    service.visit_run(page, service.ended(submit(page)), "Artifacts")
    page.get_by_text("Summary: start here").click()
    expect(page.get_by_text("the users of people.csv").first).to_contain_text("keep 0.9")
    service.photograph(page, "fdi")
    (features,) = service.folder.glob("home/runs/fdi-*/features.csv")
    assert {"children=1", "children=2"} <= {*pd.read_csv(features)["feature"]}


def test_the_audit_form_takes_a_saved_model(service, page):
    table, files = patients().assign(subject=lambda t: t.index // 2), service.folder
    model = DecisionTreeClassifier().fit(table[["age", "income"]][:150], table["outcome"][:150])
    joblib.dump(model, files / "tree.joblib")
    table[:150].to_excel(files / "in.xlsx", index=False)
    table[150:].to_csv(files / "others.csv", index=False)
    service.visit_deployment(page, "audit", "/run")
    paths = {"Model file": "tree.joblib", "Members": "in.xlsx", "Non-members": "others.csv"}
    fill(page, {title: str(files / name) for title, name in paths.items()})
    fill(page, {"Label column": "outcome", "Reference models": "8", "Note": "Case 114"})
    service.photograph(page, "audit-form")
    service.visit_run(page, service.ended(submit(page)), "Artifacts")
    page.get_by_text("Summary: start here").click()
    expect(page.get_by_text("Examined: DecisionTree").first).to_contain_text("tree.joblib")
    expect(page.get_by_text("like a person's id").first).to_contain_text("field “Person column”")
    service.photograph(page, "audit")
    page.get_by_role("link", name="The page to sign").click()
    expect(page.get_by_text("Note: Case 114")).to_be_visible()
    page.go_back()
    page.get_by_text("Summary: start here").click()
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("heading", name="Membership audit")).to_be_visible()
    assert "Exposure %" not in page.content()
    assert len(pd.read_csv(*files.glob("home/runs/audit-*/scores.csv"))) == 300


def cancel_midway(service, page, run):
    wait_until(lambda: PROGRESS.search(service.read(run)["name"]))
    service.visit_run(page, run)
    expect(page.get_by_role("navigation", name="breadcrumb").first).to_contain_text(PROGRESS)
    service.photograph(page, "progress")
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name="Cancel").click()
    send(page, page.get_by_role("button", name="Cancel Flow Run"), "set_state")
    ended = service.ended(run)
    assert (ended["state_name"], "·" in ended["name"]) == ("Cancelled", False)
    wait_until(lambda: any("ancelled" in line["message"] for line in service.logs(run)), 30)
    assert not [line for line in service.logs(run) if line["level"] >= 40]
    assert not {"FAILED", "CRASHED"} & {t["state_type"] for t in service.of_run("task_runs", run)}
    service.visit_run(page, run)
    expect(page.get_by_text(re.compile("was cancelled|Cancelled in the Prefect UI"))).to_have_count(
        1
    )
    service.photograph(page, "cancelled")


def test_progress_shows_in_the_title_and_a_cancel_is_one_line(service, page):
    cancel_midway(service, page, service.trigger("benchmark", seeds=200))


def test_cancel_stops_a_run_from_the_command_line(service, page):
    with subprocess.Popen(
        [BIN / "heteromia", "run", "--seeds", "200", "--out", "out"],
        cwd=service.folder,
        env=service.environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            studies = {"name": {"any_": ["heteromia-study"]}}
            (run,) = wait_until(lambda: service.post("flow_runs/filter", flows=studies))
            cancel_midway(service, page, run)
            said = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert (process.returncode, said.count("\n")) == (130, 1)
    assert said.startswith("heteromia: Cancelled in the Prefect UI.")
    assert not list(service.folder.glob("*out*"))
