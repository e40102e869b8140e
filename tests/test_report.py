import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats
from support import ROOT, browser, decided_again

import heteromia
from heteromia.datasets.card import load_card
from heteromia.datasets.table import read_table
from heteromia.datasets.validation import validate
from heteromia.models.recipe import Model
from heteromia.report.documents import latex, markdown
from heteromia.report.documents.document import Table
from heteromia.report.documents.folder import write_report
from heteromia.report.studies import models_section, tables_section
from heteromia.report.studies.limits import limit_check
from heteromia.report.studies.selection import Selection
from heteromia.report.studies.study_report import study_document
from heteromia.store.tables import TABLES
from heteromia.study.definition import load_study

FORMAT_1 = ROOT / "tests/fixtures/format-1"


@pytest.fixture
def run():
    return heteromia.load_run(FORMAT_1 / "run")


def test_format_1_opens_whole(run, cli, tmp_path):
    assert (len(run.results), run.manifest["format"], run.study.seeds) == (192, 1, 3)
    assert all(
        len(table)
        for table in (run.heterogeneity, run.fdi, run.verdicts, run.roc, run.exposed, run.scores)
    )
    assert (len(run.groups), len(run.risks), run.decision, "auc" in run.groups) == (
        0,
        0,
        None,
        True,
    )
    shutil.copytree(run.folder, tmp_path / "run")
    assert cli("report", tmp_path / "run")[0] == 0
    assert (tmp_path / "run/figures/accuracy-clinic.pdf").read_bytes().startswith(b"%PDF")
    study = load_study(FORMAT_1 / "study.yaml")
    assert study.models == run.study.models
    card = load_card(study.datasets[0])
    assert (
        validate(read_table(card), card) == run.manifest["datasets"]["clinic"]["expectations_met"]
    )


def about_the_models(run):
    return " ".join(map(markdown.block, models_section.blocks(Selection(run))))


@pytest.mark.parametrize(
    ("same_site", "sentence"),
    [(0, "no attack is clearly above the DP bound"), (0.9, "an attack is above the DP bound")],
)
def test_the_dp_bound_is_explained(run, same_site, sentence):
    results = run.results.assign(
        advantage=np.where(run.results["ratio"] > 0, 0.9, same_site) + 0.01 * run.results["seed"]
    )
    page = about_the_models(replace(run, results=results))
    assert sentence in page
    assert "the bound is broken at ε = 1" in page
    assert ("an attack is above the DP bound" in page) != (
        "no attack is clearly above the DP" in page
    )


def test_the_dp_bound_is_not_called_broken_within_noise(run):
    results = run.results.assign(advantage=0.1 + 0.4 * run.results["seed"])
    page = about_the_models(replace(run, results=results))
    assert "is broken" not in page
    assert "clearly above the bound either" in page


def test_a_limit_that_could_not_be_checked_does_not_pass(run):
    run.manifest["study"]["leakage_limit"] = 1.0
    assert limit_check(decided_again(run))[0] == "within its limit"
    one_model_lost = run.verdicts[run.verdicts["main_model"]]
    assert "could not be checked" in limit_check(decided_again(run, verdicts=one_model_lost))[1]


def test_intervals_over_seeds_are_students(run):
    first = run.summary.iloc[0]
    seeds = run.results.merge(
        pd.DataFrame([first[["split", "model", "ratio", "attack", "knowledge"]]]).infer_objects()
    )["auc"]
    assert (first["auc_low"], first["auc_high"]) == pytest.approx(
        np.clip(stats.ttest_1samp(seeds, 0).confidence_interval(), 0, 1)
    )


def test_the_page_links_its_files_and_a_csv_holds_numbers(run, tmp_path):
    write_report(study_document(run), tmp_path)
    linked = re.findall(
        r'href="((?:tables|figures)/[^"]*)"', (tmp_path / "report.html").read_text()
    )
    written = [*tmp_path.glob("tables/*"), *tmp_path.glob("figures/*.pdf")]
    assert {tmp_path / path for path in linked} == {*written}
    table = pd.read_csv(tmp_path / "tables/table-2-clinic.csv")
    cells = run.summary.query("split == 'natural' and main_model and knowledge == 'informed'")
    cells = cells[cells["attack"] == "nasr"]
    assert [*table["Third-party share"]] == [*cells["ratio"]]
    for end in ("", " low", " high"):
        exact = 100 * cells[f"accuracy{end.replace(' ', '_')}"]
        assert [*table[f"nasr, informed{end}"]] == pytest.approx([*exact], abs=0.051)
    for path in tmp_path.glob("tables/*.csv"):
        assert not re.search(r"\d \[-?\d", path.read_text())


def test_the_page_names_the_papers_and_explains_its_terms_before_its_tables(run):
    text = markdown.page(study_document(run))
    assert "Evaluating Membership Inference Attacks in heterogeneous-data setups" in text
    assert "Quantifying Feature-based Data Inferability" in text
    assert "not the paper's set-up" in text
    assert "--preset paper" in text
    assert "The paper's bound is 0% on clinic" in text
    opening = text.partition("## The two tables")[0]
    for kind in ("attack", "split"):
        for name in run.results[kind].unique():
            assert f"*{kind.capitalize()} {name.partition(':')[0]}*: " in opening


def test_no_rival_costs_the_papers_bound_less_than_the_page_says(heart):
    from heteromia.fdi.paper import rival_bound, top_k_bounds

    columns = len(heart.columns)
    farthest = np.full((1, 2), 2.0 * columns)
    assert 0.5 < rival_bound(farthest, 0.8).min() < 1
    assert top_k_bounds(farthest, 0.8, [1])[0] == 0


def test_compared_models_show_their_settings_and_their_own_decision(run):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    models = [Model.parse(make_pipeline(StandardScaler(), LogisticRegression(C=c))) for c in (2, 9)]
    labels = dict(zip(run.verdicts["model"].unique(), [m.label for m in models], strict=True))
    tables = {name: getattr(run, name).replace({"model": labels}) for name in TABLES}
    high = np.where(tables["verdicts"]["main_model"], 0.6, 0.95)
    ends = {"auc_membership_low": high - 0.04, "auc_membership_high": high}
    tables["verdicts"] = tables["verdicts"].assign(auc_membership=high - 0.02, **ends)
    run.manifest["study"] |= {"models": [m.model_dump() for m in models], "strict_limit": 0.7}
    run = decided_again(run, **tables)
    (table,) = (
        b
        for b in models_section.blocks(Selection(run))
        if getattr(b, "key", "") == "models-clinic" and isinstance(b, Table)
    )
    assert [(row[1], row[-1]) for row in table.rows] == [
        ("StandardScaler → LogisticRegression(C=2)", "pass"),
        ("StandardScaler → LogisticRegression(C=9)", "fail"),
    ]
    assert models[0].label not in markdown.page(study_document(run))


def test_latex_numbers_its_tables_itself(run):
    first = next(tables_section.tables(Selection(run)))
    assert first.title.startswith("Table 1: heterogeneity")
    assert r"\caption{Heterogeneity and attack accuracy." in latex.table(first)


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_is_offline_quiet_and_fits_the_screen(run, tmp_path, width):
    write_report(study_document(run), tmp_path)
    with sync_playwright() as playwright:
        page, seen = browser(playwright).new_page(viewport={"width": width, "height": 800}), []
        page.on("console", lambda message: seen.append(message.text))
        page.on("request", lambda request: seen.append(request.url))
        page.goto(address := (tmp_path / "report.html").as_uri())
        assert [each for each in seen if not each.startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        hidden = "[...document.querySelectorAll('.scroll')].map(e => e.scrollWidth - e.clientWidth)"
        assert {*page.evaluate(hidden)} == {0}
        to_sign = page.locator(".to-sign .next").bounding_box()
        assert to_sign["y"] + to_sign["height"] < 800
        assert (
            page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length")
            >= 5
        )


@pytest.mark.slow
def test_the_latex_tables_compile(run, tmp_path):
    awkward = Table(
        "awkward",
        "50% & _more_",
        r"\input{/etc/passwd} é",
        ["#", "$"],
        [["a^b~", "{"], ["[x]", "*<|>"]],
    )
    tables = [
        awkward,
        *(block for block in study_document(run).blocks() if isinstance(block, Table)),
    ]
    body = "\\clearpage\n".join(map(latex.table, tables))
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout[-1500:]
