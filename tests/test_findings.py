"""Each generated sentence, in a case where it is true and in one where it must not appear."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from support import ROOT, by_heading, decided_again

import heteromia
from heteromia.evaluation.decision import Decision
from heteromia.evaluation.groups import POOLED, GroupRow
from heteromia.evaluation.verdict import Verdict
from heteromia.report.studies import leakage_section
from heteromia.report.studies.findings import findings
from heteromia.report.studies.selection import Selection
from heteromia.report.studies.study_details import study_details
from heteromia.report.studies.study_page import study_page
from heteromia.report.wording import plain_words


@pytest.fixture
def run():
    return heteromia.load_run(ROOT / "tests/fixtures/format-1/run")


def said(run):
    selection = Selection(run)
    page = by_heading(study_page(selection)) | study_details(selection).items
    return " ".join([*page.values(), *findings(selection)])


def only(sentence, among, text):
    assert [each for each in among if each in text] == [sentence] * bool(sentence), text


LEAK, SMALL, SIGN, NONE, THIN = VERDICTS = (
    "leaks membership.",
    "though on average little",
    "its interval reaches chance",
    "found no leak",
    "too little evidence",
)


@pytest.mark.parametrize(
    ("leaks", "auc", "margin", "sentence"),
    [
        (True, 0.7, 0.1, LEAK),
        (True, 0.53, 0.02, SMALL),
        (True, 0.7, 0.25, SIGN),
        (True, 0.52, 0.017, SIGN),
        (False, 0.5, 0.05, NONE),
        (False, 0.55, 0.15, THIN),
        (False, 0.4, 0.12, THIN),
        (False, 0.5, np.nan, THIN),
    ],
)
def test_the_verdict_follows_the_evidence(run, leaks, auc, margin, sentence):
    ends = {"auc_membership_low": auc - margin, "auc_membership_high": auc + margin}
    run = replace(run, verdicts=run.verdicts.assign(leaks=leaks, auc_membership=auc, **ends))
    text, is_clear = said(run), sentence in (LEAK, SMALL)
    only(sentence, VERDICTS, text)
    assert ("can tell the members from other people" in text) == is_clear
    table = next(b for b in leakage_section.blocks(Selection(run)) if b.key == "verdicts")
    assert (table.rows[0][-1] == "leaks") == is_clear


GAINS = "tells the two sites' non-members apart", "Nothing shows that it gains", "no clear gain"


@pytest.mark.parametrize(
    ("gain", "site_auc", "sentence"),
    [(0.4, 0.9, GAINS[0]), (0.4, 0.49, GAINS[1]), (0, 0.9, GAINS[2]), (-0.3, 0.9, GAINS[2])],
)
def test_site_recognition_is_claimed_only_when_it_shows(run, gain, site_auc, sentence):
    noise = 0.01 * run.results["seed"]
    accuracy = 0.5 + gain * run.results["ratio"] + noise
    results = run.results.assign(accuracy=accuracy, auc_site=site_auc + noise)
    only(sentence, GAINS, said(replace(run, results=results)))


def test_what_was_not_run_is_not_spoken_of(run):
    whole = said(run)
    for sentence, without in {
        "of non-members from another site": {"results": run.results.query("ratio == 0")},
        "A blind attack": {"results": run.results.query("attack != 'blind'")},
        "noisy copy": {"fdi": run.fdi[:0]},
        "Figures are for": {"verdicts": run.verdicts.query("main_model")},
    }.items():
        assert sentence in whole
        assert sentence not in said(replace(run, **without))
    for sentence, without in {
        "met no third-party": {"results": run.results.query("ratio == 0")},
        "One seed cannot tell": {"results": run.results.query("seed == 0")},
        "no attack on the main model": {"verdicts": run.verdicts[:0]},
    }.items():
        assert sentence not in whole
        assert sentence in said(replace(run, **without))


@pytest.mark.parametrize(
    ("study", "sentence"),
    [
        ({"preset": "quick"}, "Set --preset to default"),
        ({"attacks": ["loss"]}, "Add lira to --attacks"),
        ({"leakage_limit": 0.5}, "over the study's limit"),
        ({"leakage_limit": 1.0}, "within the study's limit"),
        ({"strict_limit": 0.5}, "the limit of 0.5"),
    ],
)
def test_limits_and_weakness_are_spoken_of_only_where_they_hold(run, study, sentence):
    run.manifest["study"] |= {"preset": "default", "attacks": ["lira"], "leakage_limit": None}
    assert sentence not in said(decided_again(run))
    run.manifest["study"] |= study
    assert sentence in said(decided_again(run))


def test_the_quick_preset_cannot_pass_whatever_its_attacks(run):
    run.manifest["study"] |= {"preset": "quick", "strict_limit": 1.0, "reference_models": 4}
    run = decided_again(run, roc=run.roc.assign(attack="lira"))
    assert (run.decision, "because the quick preset" in said(run)) == ("undecided", True)


def test_an_incomplete_run_says_so_and_cannot_pass(run):
    run.manifest["study"] |= {"preset": "default", "strict_limit": 1.0, "reference_models": 4}
    run = decided_again(run, roc=run.roc.assign(attack="lira"))
    assert (run.decision, "incomplete" in said(run)) == ("pass", False)
    run.manifest["failed"] = [{"where": "here", "what": "train", "reason": "a fault"}]
    assert (decided_again(run).decision, "incomplete" in said(run)) == ("undecided", True)


def groups(*rows):
    return pd.DataFrame(map(asdict, rows))


def row(value, auc=np.nan, floor=np.nan, by="label"):
    return GroupRow(by, value, 50, 50, auc, floor, min(auc + 0.05, 1), auc_floor=floor)


WORST = "Worst off: class 'b'", "not clearly above average", "No group stands out"


@pytest.mark.parametrize(
    ("others", "sentence"),
    [
        ([row("b", 0.95, 0.85)], WORST[0]),
        ([row("b", 0.95, 0.85), row("c", 1.0, 0.45)], WORST[0]),
        ([row("b", 0.75, 0.65)], WORST[1]),
        ([row("b", 0.9, 0.45)], WORST[2]),
        ([row("b", 0.95, 0.85, by="site")], ""),
    ],
)
def test_a_group_is_worst_off_only_if_it_surely_is(others, sentence):
    verdict = Verdict(True, 0.01, "lira", 0.7)
    only(sentence, WORST, plain_words.worst_off(groups(row("a", 0.5, 0.4), *others), verdict))


def test_a_hospital_is_named_only_if_it_stands_out(run):
    def with_a_second(table, gain):
        other = table.assign(target="B", main_roles=False)
        return pd.concat([table, other.assign(auc_membership=other["auc_membership"] + gain)])

    def said_with(gains):
        results = with_a_second(run.results, run.results["seed"].map(dict(enumerate(gains))))
        verdicts = with_a_second(run.verdicts, np.mean(gains)).reset_index(drop=True)
        return said(replace(run, results=results, verdicts=verdicts))

    assert "most exposed" not in said(run)
    assert "Of the 2 sites, 'B' is clearly the most exposed" in said_with([0.1, 0.11, 0.12])
    assert "No site stands out: with 3 seeds" in (text := said_with([0.1, -0.05, 0.04]))
    assert "about 60 would do it (--seeds)" in text


def test_untested_groups_are_named():
    tested, small = row("A", 0.6, 0.5, "site"), row("B", by="site")
    assert [*plain_words.untested_groups(groups(tested))] == []
    assert [*plain_words.untested_groups(groups(tested, small))] == ["site 'B' (too few)"]
    with_pool = groups(tested, small, row(POOLED, 0.6, 0.5, "site"), row("rare"))
    assert [*plain_words.untested_groups(with_pool)] == [
        "site 'B' (too few, so pooled)",
        "class 'rare' (too few)",
    ]


@pytest.mark.parametrize(("floor", "is_said"), [(0.8, True), (0.55, False)])
def test_a_pass_does_not_hide_a_named_group(floor, is_said):
    found = groups(row("f", 0.9, floor, by="sex"))
    everyone = {"by": None, "value": None, "auc": 0.5, "auc_floor": 0.45, "auc_high": 0.55}
    decision = Decision("pass", 0.6, everyone, everyone, "under")
    assert ("sex 'f'" in plain_words.decided(decision, found)) == is_said
