import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats
from support import ROOT, browser

import heteromia
from heteromia.datasets.card import load_card
from heteromia.datasets.table import read_table
from heteromia.datasets.validation import validate
from heteromia.report import latex, markdown
from heteromia.report.benchmark import benchmark_document
from heteromia.report.document import Table
from heteromia.report.findings import findings, limit_check
from heteromia.report.folder import write_report
from heteromia.report.selection import Selection
from heteromia.store.comparison import compare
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
    shutil.copytree(run.folder, tmp_path / "run")
    assert cli("report", tmp_path / "run")[0] == 0
    assert (tmp_path / "run/figures/accuracy-clinic.pdf").read_bytes().startswith(b"%PDF")
    study = load_study(FORMAT_1 / "study.yaml")
    assert study.models == run.study.models
    card = load_card(study.datasets[0])
    assert (
        validate(read_table(card), card) == run.manifest["datasets"]["clinic"]["expectations_met"]
    )


@pytest.mark.parametrize(
    ("leaks", "auc", "margin", "sentence"),
    [
        (True, 0.7, 0.1, "the model leaks membership."),
        (True, 0.53, 0.02, "the model leaks membership, though little"),
        (False, 0.5, 0.05, "found no leak"),
        (False, 0.55, 0.15, "too little evidence"),
        (False, 0.4, 0.12, "too little evidence"),
        (False, 0.5, np.nan, "too little evidence"),
    ],
)
def test_the_first_sentence_follows_the_evidence(run, leaks, auc, margin, sentence):
    ends = {"auc_membership_low": auc - margin, "auc_membership_high": auc + margin}
    verdicts = run.verdicts.assign(leaks=leaks, auc_membership=auc, **ends)
    assert sentence in next(findings(Selection(replace(run, verdicts=verdicts))))


@pytest.mark.parametrize(
    ("gain", "sentence"),
    [
        (0.4, "40 points come from recognising the site"),
        (0, "no clear gain"),
        (-0.3, "no clear gain"),
    ],
)
def test_site_recognition_is_claimed_only_when_it_shows(run, gain, sentence):
    results = run.results.assign(
        accuracy=0.5 + gain * run.results["ratio"] + 0.01 * run.results["seed"]
    )
    assert sentence in " ".join(findings(Selection(replace(run, results=results))))


@pytest.mark.parametrize(
    ("same_site", "sentence"),
    [(0, "no attack is clearly above the DP bound"), (0.9, "That should not happen")],
)
def test_the_dp_bound_is_explained(run, same_site, sentence):
    results = run.results.assign(
        advantage=np.where(run.results["ratio"] > 0, 0.9, same_site) + 0.01 * run.results["seed"]
    )
    page = markdown.page(benchmark_document(replace(run, results=results)))
    assert sentence in page
    assert "the bound is broken at ε = 1" in page


def test_a_limit_that_could_not_be_checked_does_not_pass(run):
    run.manifest["study"]["leakage_limit"] = 1.0
    assert limit_check(run)[0] == "within its limit"
    one_model_lost = run.verdicts[run.verdicts["main_model"]]
    assert "could not be checked" in limit_check(replace(run, verdicts=one_model_lost))[1]


def test_intervals_over_seeds_are_students(run):
    first = run.summary.iloc[0]
    seeds = run.results.merge(
        pd.DataFrame([first[["split", "model", "ratio", "attack", "knowledge"]]]).infer_objects()
    )["auc"]
    assert (first["auc_low"], first["auc_high"]) == pytest.approx(
        np.clip(stats.ttest_1samp(seeds, 0).confidence_interval(), 0, 1)
    )


def test_a_shift_is_tested_as_welch_and_bonferroni_do(run):
    before = replace(run, results=run.results.assign(auc=0.5 + run.results["seed"] / 1000))
    after = replace(run, results=before.results.eval("auc = auc + 0.1"))
    found = compare(before, after)
    welch = stats.ttest_ind([0, 1, 2], [100, 101, 102], equal_var=False).pvalue
    assert list(found.shifts["p_value"]) == pytest.approx([welch * found.compared] * 64)


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_is_offline_quiet_and_fits_the_screen(run, tmp_path, width):
    write_report(benchmark_document(run), tmp_path)
    with sync_playwright() as playwright:
        page, seen = browser(playwright).new_page(viewport={"width": width, "height": 800}), []
        page.on("console", lambda message: seen.append(message.text))
        page.on("request", lambda request: seen.append(request.url))
        page.goto(address := (tmp_path / "report.html").as_uri())
        assert [each for each in seen if not each.startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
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
        *(block for block in benchmark_document(run).blocks() if isinstance(block, Table)),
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
