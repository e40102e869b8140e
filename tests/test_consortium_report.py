"""A federation's report says one thing about each site and group."""

import re
from collections import defaultdict
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, decided_again, patients

import heteromia
from heteromia.report.documents.document import Table
from heteromia.report.documents.folder import html
from heteromia.report.studies.ranking_sites import lead_of
from heteromia.report.studies.study_report import study_document

SITES = ["CL", "HU", "VA", "CH"]
FIGURE = r"\d\.\d\d \[\d\.\d\d, \d\.\d\d\]"


@pytest.fixture(scope="module")
def federation(_one_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", _one_server)
        with pytest.raises(heteromia.errors.OverLimit):
            heteromia.run(
                datasets="heart",
                each_target=True,
                strict_limit=0.6,
                seeds=4,
                reference_models=4,
                models=[{"hidden": [32], "rounds": 20}],
                permutations=19,
                out=folder / "run",
                workers=1,
            )
    return heteromia.load_run(folder / "run")


def text_of(markup):
    return " ".join(unescape(re.sub("<[^>]*>", " ", markup)).split())


def tables_in(page):
    """By title, as rows of cells under their headings."""
    found = {}
    for title, grid in re.findall(r"<h3>([^<]*)</h3>\s*<div[^>]*>(<table.*?</table>)", page, re.S):
        header, *rows = (
            [text_of(cell) for cell in re.findall(r"<t[hd][ >].*?</t[hd]>", row, re.S)]
            for row in re.findall("<tr>.*?</tr>", grid, re.S)
        )
        found[text_of(title)] = [dict(zip(header, row, strict=True)) for row in rows]
    return found


def claims_in(page, run):
    """Every figure and verdict that the page gives, by what it is about."""
    figures, verdicts, tables = defaultdict(set), defaultdict(set), tables_in(page)
    for row in tables["Membership AUC by site, heart"]:
        own = run.attacks[run.attacks["target"] == row["Site"]].sort_values("auc_membership")
        of_user = own[own["observer"] == "user"]["attack"].iloc[-1]
        figures[row["Site"], of_user].add(row["A user of the model"])
        figures[row["Site"], own["attack"].iloc[-1]].add(row["The server"])
        verdicts[row["Site"]].add(row["Decision"])
    for row in tables["Membership AUC of every attack"]:
        for attack in row.keys() - {"Site"}:
            figures[row["Site"], attack].add(row[attack])
    for row in tables["Leakage by group"]:
        figures[row["Site"], row["By"], row["Group"]].add(row["AUC"])
    best = run.verdicts.set_index("target")["attack"]
    sentences = text_of(re.sub("<table.*?</table>", "", page, flags=re.S))
    quoted = re.findall(rf"(?:class '(\w+)' )?at site '(\w+)' \(AUC ({FIGURE})\)", sentences)
    assert len(quoted) == len(re.findall(FIGURE, sentences))  # none is about something unsaid
    assert quoted or run.decision != "fail"
    for group, site, figure in quoted:
        figures[(site, "class", group) if group else (site, best[site])].add(figure)
    return figures, verdicts, sentences


@pytest.mark.slow
@pytest.mark.parametrize("limit", [0.55, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0])
def test_no_two_figures_or_verdicts_of_a_site_or_group_disagree(federation, limit):
    study = federation.manifest["study"] | {"strict_limit": limit}
    run = decided_again(replace(federation, manifest=federation.manifest | {"study": study}))
    figures, verdicts, sentences = claims_in(html(study_document(run)), run)
    assert {about: found for about, found in figures.items() if len(found) > 1} == {}
    assert len(figures) == len(SITES) * (6 + 2)
    assert verdicts == {each.scenario["target"]: {each.decision.outcome} for each in run.decisions}
    for site, (outcome,) in verdicts.items():
        if run.decision == "fail":
            decision = sentences.partition("Decision:")[2].partition("On heart")[0]
            failing, _, rest = decision.partition("It is undecided")
            assert (f"'{site}'" in failing, f"'{site}'" in rest) == (
                outcome == "fail",
                outcome == "undecided",
            )


@pytest.mark.slow
def test_the_page_covers_every_site_and_opens_short(federation):
    page = (federation.folder / "report.html").read_text()
    tables, opened = tables_in(page), page[page.index("<body>") : page.index("<details>")]
    for title in ("Leakage by group", "Members' records by risk", "Most exposed members"):
        assert {row["Site"] for row in tables[title]} == {*SITES}
    assert "class 'healthy' at site 'CH' (too few)" in text_of(opened)
    assert "Another site" not in tables["Membership AUC by site, heart"][0]
    assert ("DP-SGD" in opened, "simpler models" in page) == (True, False)
    assert (len(text_of(opened).split()) < 1_000, opened.count("<table")) == (True, 2)
    assert not any(
        {*column} == {"–"} for t in tables.values() for _, column in pd.DataFrame(t).items()
    )
    for unasked in ("Table 1", "Feature-based inferability<", "third-party shares"):
        assert unasked not in page


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_the_menu_stays_in_reach_and_opens_a_fold(federation, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((federation.folder / "report.html").as_uri())
    title = page.get_by_role("heading", name="Members' records by risk")
    assert not title.is_visible()
    page.get_by_role("link", name="Records at risk").click()
    assert title.is_visible()
    assert (page.evaluate("scrollY") > 500, page.locator("nav").bounding_box()["y"]) == (True, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.emulate_media(media="print")
    assert page.get_by_text("An attack that fails proves nothing").evaluate(
        "e => e.checkVisibility()"
    )


def seeds_of(means, seeds, seed, noise=0.03):
    return pd.DataFrame(np.random.default_rng(seed).normal(means, noise, (seeds, len(means))))


@pytest.mark.parametrize("seeds", [3, 10])
def test_equal_sites_are_seldom_told_apart(seeds):
    named = [lead_of(seeds_of([0.8, 0.8, 0.6], seeds, seed)).stands_out for seed in range(300)]
    assert np.mean(named) < 0.075


def test_a_site_stands_out_when_scipys_paired_tests_say_so():
    outcomes = set()
    for seed in range(40):
        aucs = seeds_of([0.85, 0.8, 0.79], 5, seed)
        top = aucs.mean().idxmax()
        worst = max(stats.ttest_rel(aucs[top], aucs[other]).pvalue for other in {*aucs} - {top})
        outcomes.add((lead_of(aucs).stands_out, worst < 0.05))
    assert outcomes == {(True, True), (False, False)}


def test_the_advised_seeds_would_tell_them_apart():
    aucs = seeds_of([0.82, 0.8], 4, seed=1)
    lead, gap = lead_of(aucs), aucs[0] - aucs[1]
    again = (
        seeds_of([abs(gap.mean()), 0], lead.seeds_needed, seed, gap.std() / 2**0.5)
        for seed in range(200)
    )
    assert not lead.stands_out
    assert 0.7 < np.mean([lead_of(each).stands_out for each in again]) < 0.97


def test_an_audits_group_has_one_interval_in_its_table_and_sentences(here):
    from sklearn.tree import DecisionTreeClassifier

    table = patients(600)
    X, y = table[["age", "income"]], np.where(table.index % 10, table["outcome"], "rare")
    model = DecisionTreeClassifier(random_state=0).fit(X[:300], y[:300])
    sites = {"sites_members": ["A"] * 300, "sites_non_members": ["A"] * 300}
    heteromia.audit(model, X[:300], y[:300], X[300:], y[300:], reference_models=0, out="a", **sites)
    page = Path("a/report.html").read_text()
    rows = {row["Group"]: row["AUC"] for row in tables_in(page)["Leakage by group"]}
    assert f"class 'rare' (AUC {rows['rare']})" in text_of(page)
    assert "A" not in rows


def test_a_pass_that_waits_for_the_targets_few_records_shows_that_interval():
    run = heteromia.load_run(ROOT / "tests/fixtures/format-1/run")
    verdict = run.verdicts.query("split == 'natural' and main_model").head(1)
    figures = {"auc_membership": 0.6, "auc_membership_low": 0.59, "auc_membership_high": 0.61}
    site = {"by": "site", "value": verdict["target"], "members": 20, "non_members": 20}
    site |= {"auc": 0.6, "auc_low": 0.5, "auc_floor": 0.45, "auc_high": 0.72, "tpr_at_1pct_fpr": 0}
    run.manifest["study"]["strict_limit"] = 0.7
    verdicts = verdict.assign(**figures).reset_index(drop=True)
    document = study_document(decided_again(run, verdicts=verdicts, groups=verdict.assign(**site)))
    decision = document.sections[0].blocks[1].items["Decision"]
    assert (
        "either side of the limit of 0.7 for all members together (AUC 0.60 [0.59, 0.72])"
        in decision
    )
    (table,) = (b for b in document.blocks() if isinstance(b, Table) and b.key == "verdicts")
    assert {"0.60 [0.59, 0.72]", "undecided"} <= {*table.rows[0]}
