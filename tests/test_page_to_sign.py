"""decision.html, and whatever else leaves the building: it must give nobody away."""

import html
import json
import re
import shutil
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from support import ROOT, TINY, artifacts, decided_again, page_of, patients, posted

import heteromia
from heteromia import voice
from heteromia.attacks.protocol import Attack
from heteromia.errors import InputError, OverLimit
from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.resemblance import Resemblance
from heteromia.evaluation.risk import RiskRow
from heteromia.evaluation.secrets import SecretRow, against
from heteromia.report.audits.audit_page import audit_page
from heteromia.report.signing.checks import NAMES
from heteromia.report.signing.obstacles import obstacles_among
from heteromia.report.wording import concerns
from heteromia.report.wording.discretion import groups_for_outsiders
from heteromia.report.wording.group_names import UNNAMED

pytestmark = pytest.mark.filterwarnings("ignore")
RELEASED = ROOT / "tests/fixtures/c1ba55b"
QUICK = {"reference_models": 8, "attacks": ["loss", "lira"], "workers": 1}
SECRETS = re.compile("HIV|Tiny clinic|Intersex")
NOTE = "<b>Asked by</b> the ethics board; see --limit & `by`."


def text_of(path):
    body = path.read_text().partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def with_few(rows=600):
    """One member of a rare class, two at a tiny site, and three of a rare sex."""
    table = patients(rows, sites=("North", "South")).assign(sex=["f", "f", "m"] * (rows // 3))
    table.loc[0, "outcome"] = "HIV"
    table.loc[[2, 4], "hospital"] = "Tiny clinic"
    table.loc[[6, 8, 10], "sex"] = "Intersex"
    return table.assign(income=table["income"] / 10_000)[
        ["age", "income", "outcome", "hospital", "sex"]
    ]


def saved_files():
    table = with_few()
    model = DecisionTreeClassifier(max_depth=1, class_weight={"HIV": 2, "ill": 1, "well": 1})
    joblib.dump(model.fit(table[["age", "income"]][:300], table["outcome"][:300]), "m.joblib")
    table[:300].to_csv("in.csv", index=False)
    table[300:].to_csv("out.csv", index=False)


def test_an_audit_names_a_few_people_to_its_owner_alone(cli, here):
    saved_files()
    files = "--model", "m.joblib", "--members", "in.csv", "--non-members", "out.csv"
    columns = "--label", "outcome", "--site", "hospital", "--by", "sex"
    how = "--reference-models", 8, "--workers", 1, "--attacks", "lira", "--limit", 0.9
    status, out, err = cli("audit", *files, *columns, *how, "--note", NOTE, "--out", "o", "--json")
    found, page = json.loads(out), text_of(here / "o/decision.html")
    assert (status, found["verdict"]["decision"]) == (1, "undecided")
    assert "A class too small to name could not be tested" in page
    assert f"Note: {NOTE}" in page and "Label 'outcome'" in page and "lacebo" not in page
    assert len({*SECRETS.findall(str(found.pop("groups")))}) == 3
    assert not SECRETS.search(f"{found} {page} {err}")
    assert "class 'HIV' could not be tested" in text_of(here / "o/report.html")


def test_a_column_of_saved_predictions_names_no_small_class(cli, here):
    table, rng = with_few(), np.random.default_rng(0)
    wrong = np.where(table["outcome"] == "ill", 0.1, 0.7) + rng.uniform(0, 0.1, 600)
    saved = {"member": table.index < 300, "label": table["outcome"], "p_HIV": 0.1, "p_ill": wrong}
    pd.DataFrame(saved | {"p_well": 0.9 - wrong}).to_csv("p.csv", index=False)
    found = json.loads(cli("audit", "p.csv", "--limit", 0.6, "--out", "o", "--json")[1])
    assert "p_HIV" in text_of(here / "o/report.html") and "look reversed" in found["warnings"][0]
    assert "HIV" not in f"{found | {'groups': None}} {text_of(here / 'o/decision.html')}"


def test_another_programs_words_are_withheld_where_they_could_name_a_few():
    def complain(view, rng):
        raise ValueError("class HIV has one member")

    table, attack = with_few(), Attack("own", "", frozenset({"outputs"}), complain)
    X, y = table[["age", "income"]], table["outcome"]
    sides, model = (X[:300], y[:300], X[300:], y[300:]), LogisticRegression().fit(X[:300], y[:300])
    found = heteromia.audit(model, *sides, reference_models=0, attacks=["loss", attack], workers=1)
    sentences = [found.to_dict()[key] for key in ("warnings", "notes", "blockers")]
    assert "HIV" in found.warnings[-1] and "The attack own failed" in str(sentences)
    assert "HIV" not in str(sentences) and "commonest class" not in str(sentences)


def test_totals_do_not_give_a_withheld_count_away():
    groups = pd.DataFrame(
        [
            ("label", "a", 3, 40),
            ("label", "b", 0, 2),
            ("label", "c", 597, 158),
            ("site", "d", 589, 199),
            ("site", "e", 11, 1),
            ("sex", "f", 600, 200),
        ],
        columns=["by", "value", "members", "non_members"],
    )
    shown = groups_for_outsiders(groups).fillna(-1)[["value", "members", "non_members"]]
    assert shown.to_numpy().tolist() == [
        ["c", -1, -1],
        ["d", 589, -1],
        ["e", 11, -1],
        ["f", 600, 200],
        [UNNAMED, -1, -1],
    ]


@pytest.fixture
def on_the_server(server, monkeypatch):
    """All that a flow run published: its artifacts, logs, last message and served files."""
    files, make_archive = {}, shutil.make_archive

    def keeping(name, kind, folder):
        texts = (path for path in folder.rglob("*.*") if path.suffix not in (".png", ".pdf"))
        files.update({path.name: path.read_text() for path in texts})
        return make_archive(name, kind, folder)

    def published(flow_run):
        assert {"decision.html", "report.html", "groups.csv"} <= {*files}
        logs = posted(server, "logs", {"flow_run_id": {"any_": [flow_run]}})
        state = posted(server, "flow_runs", {"id": {"any_": [flow_run]}})[0]["state"]["message"]
        everything = f"{artifacts(server, flow_run)} {files} {logs} {state}"
        return re.sub("base64,[A-Za-z0-9+/=]*", "", everything)

    monkeypatch.setattr(shutil, "make_archive", keeping)
    return published


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [{"each_target": True}, {"roles": {"target": "North", "attacker": ["South", "Tiny clinic"]}}],
)
def test_a_study_keeps_a_few_people_off_the_server(on_the_server, here, more):
    study = TINY | {"models": ["logistic"], "ratios": [0], "reference_models": 4} | more
    del study["datasets"]
    own = {"data": with_few(), "label": "outcome", "site": "hospital", "by": "sex", "out": "o"}
    with pytest.raises(OverLimit):
        heteromia.run(**own, **study, strict_limit=0.99, leakage_limit=0.5, note=NOTE, workers=1)
    page = text_of(here / "o/decision.html")
    assert f"Note: {NOTE}" in page and "3 sites" in page and "too small to name" in page
    assert {"HIV", "Tiny clinic"} <= {*SECRETS.findall(text_of(here / "o/report.html"))}
    flow_run = heteromia.load_run("o").manifest["flow_run"]
    assert not SECRETS.findall(page + on_the_server(flow_run))


@pytest.mark.slow
def test_the_audit_form_keeps_a_few_people_off_the_server(on_the_server, here):
    from heteromia.flows.audit import audit_flow
    from heteromia.flows.server import connected

    saved_files()
    files = {"model": "m.joblib", "members": "in.csv", "non_members": "out.csv"}
    with connected(meanwhile=lambda: None):
        state = audit_flow(
            **files, label="outcome", by="sex", note=NOTE, **QUICK, return_state=True
        )
    everything = on_the_server(str(state.state_details.flow_run_id))
    assert "set the field “Limit”" in everything and "see --limit" in everything
    assert not SECRETS.findall(everything)


def every_kind(kind):
    return {kind, *(each for child in kind.__subclasses__() for each in every_kind(child))}


SAMPLES = {
    "column": "'id'",
    "classes": ["a"],
    "score_columns": ["'p'"],
    "label_column": "'y'",
    "problem": "a fault",
    "attack": "own",
    "fault": "clone",
    "cause": "attacks",
    "of": "sites",
    "kind": "rows",
    "observer": "file",
    "groups": [{"by": "label", "value": "a"}],
    "by": None,
    "where": ["a part"],
    "names": ["a"],
    "unrecorded": ["init_score"],
    "resemblance": Resemblance([0.1, 0.5], [0.4, 0.5], False, False, True),
}


@pytest.mark.parametrize(
    "kind", sorted((k for k in every_kind(kinds.Concern) if "code" in vars(k)), key=str)
)
def test_every_concern_has_words_and_every_blocker_is_in_the_manual(kind):
    concern = kind(
        **{name: SAMPLES.get(name, 1) for name in kind.__dataclass_fields__ if name != "code"}
    )
    is_blocker, form = isinstance(concern, kinds.Blocker), voice.of_form({"members": "Members"})
    word = concerns.message if is_blocker else concerns.warning
    assert "--" not in word(concern, voice.PYTHON) and "--members" not in word(concern, form)
    for obstacle in obstacles_among([concern]):
        assert "--" not in f"{obstacle.reason} {obstacle.step(voice.PYTHON)}"
    assert (f"| `{kind.code}`" in (ROOT / "docs/audit.md").read_text()) == is_blocker


def test_rewording_every_sentence_changes_no_decision(monkeypatch):
    X = patients(400)[["age", "income"]] / [10, 30_000]
    X, y = X.assign(patient_id=np.arange(400) // 2 / 400), np.arange(400) % 2
    sides = X[:200], y[:200], X[200:], y[200:]

    def decisions():
        model = LogisticRegression().fit(*sides[:2])
        audit = heteromia.audit(model, *sides, limit=0.9, **QUICK)
        run = heteromia.load_run(RELEASED / "run-pass")
        about = run.manifest["datasets"]["data"]
        about["warnings"] = audit.warnings
        stays = decided_again(run).decision
        about["repeated_ids"] = [("'id'", 400, 200)]
        return audit.warnings, (audit.decision.bars, stays, decided_again(run).decision)

    before = decisions()
    for name in ("warning", "reason", "message"):
        monkeypatch.setattr(concerns, name, lambda *given: "All is well.")
    after = decisions()
    assert before[0] != after[0] == ["All is well."] * len(before[0])
    assert before[1] == after[1] and before[1][1:] == ("pass", "undecided")
    assert "repeated-person" in before[1][0]


@pytest.mark.parametrize("outcome", ["pass", "fail", "undecided"])
def test_folders_of_the_last_release_open_with_their_decisions(cli, here, outcome):
    shutil.copytree(RELEASED / f"run-{outcome}", "run")
    assert heteromia.load_run("run").decision == outcome
    assert cli("report", "run")[0] == 0
    page = (here / "run/decision.html").read_text()
    assert f'class="to-sign {outcome}"' in page and f"{outcome.upper()}</p>" in page
    audits = RELEASED / f"audit-{outcome}", RELEASED / "audit-pass"
    said = " ".join(heteromia.compare(*audits).differences)
    assert (f"The decision went from {outcome}" in said) == (outcome != "pass")


def test_rounds_of_the_last_release_open():
    rounds = heteromia.flower.load_rounds(RELEASED / "rounds")
    assert {client: len(pairs) for client, pairs in rounds.items()} == {7: 1, 8: 1}


def test_a_stored_decision_is_not_made_again(here):
    shutil.copytree(RELEASED / "run-fail", "run")
    manifest = decided_again(heteromia.load_run("run")).manifest
    manifest["study"]["strict_limit"] = 1.0
    (here / "run/manifest.json").write_text(json.dumps(manifest))
    assert heteromia.load_run("run").decision == "fail"
    (here / "run/manifest.json").write_text(json.dumps(manifest | {"decisions": []}))
    with pytest.raises(InputError, match="damaged"):
        heteromia.load_run("run")


@pytest.fixture(scope="module")
def passed():
    X = patients(400)[["age", "income"]] / [10, 30_000]
    y = np.arange(400) % 2
    model = LogisticRegression().fit(X[:200], y[:200])
    return heteromia.audit(model, X[:200], y[:200], X[200:], y[200:], limit=0.9, **QUICK)


@pytest.mark.parametrize(
    ("references", "above", "is_said"), [(64, 23, True), (64, 7, False), (8, 23, False)]
)
def test_people_at_risk_are_counted_only_beyond_noise(passed, references, above, is_said):
    examined = replace(passed.examined, reference_models=references)
    counted = replace(passed, examined=examined, risk_counts=[RiskRow(0.9, 200, above, 3.2)])
    groups = page_of(counted)["The groups"]
    assert ("single records" in groups, "20 single records" in groups) == (is_said, is_said)


def test_a_pass_reports_no_chance_as_a_finding(passed):
    page = page_of(passed)
    assert "no better than chance" in page["Headline"] and "confirm" not in str(page)
    assert [page[name][0] for name in NAMES] == [*"✓✓✓✓??"]


def test_only_the_page_that_may_leave_has_lines_to_sign(passed, tmp_path):
    report = passed.write_report(tmp_path / "audit")
    assert "Signature" in text_of(report.with_name("decision.html"))
    assert "Signature" not in text_of(report)


def noise(rows=600):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, 4)).round(2), rng.integers(2, size=rows)
    return X[: rows // 2], y[: rows // 2], X[rows // 2 :], y[rows // 2 :]


def test_a_file_of_records_says_so_and_that_its_answers_would_pass():
    sides, how = noise(), {"limit": 0.8, "attacks": ["loss", "lira"], "workers": 1}
    model = KNeighborsClassifier(100).fit(*sides[:2])
    audit = heteromia.audit(model, *sides, **how)
    page = page_of(audit)
    assert page["Headline"] == "Anyone with this file can read the records of all 300 members."
    assert [page[name][0] for name in NAMES] == [*"✓✕✓✕✕?"]
    assert (audit.stopped_early, audit.risk_counts) == (True, [])
    assert "would pass" in page["The answers"] and "heteromia.release" in page["Next"]
    by_answers = heteromia.audit(model, *sides, **how, sharing="answers", reference_models=8)
    assert by_answers.verdict.decision == "pass"
    leaky = heteromia.audit(KNeighborsClassifier(1).fit(*sides[:2]), *sides, **how | {"limit": 0.6})
    assert page_of(leaky)["The answers"].startswith("✕")


def test_swapped_lists_get_one_cause_one_step_and_no_figure():
    sides = noise()
    model = DecisionTreeClassifier(random_state=0).fit(*sides[2:])
    audit = heteromia.audit(model, *sides, limit=0.65, **QUICK)
    page = page_of(audit)
    assert page["Next"].startswith("These look swapped: exchange X_members and X_non_members")
    assert [page[name][0] for name in NAMES] == [*"✕?????"]
    assert {bar.figure for bar in audit_page(audit, audit.voice).bars} == {"not known"}
    assert audit.risk_counts == []


def test_an_empty_cell_does_not_head_a_secret():
    rows = [
        SecretRow("hiv", value, "file", 0.99, 0.9, 1, 0.5, 0.5, members, gains=((gain, 0.01),))
        for value, members, gain in (("(missing)", 17, 0.97), ("yes", 60, 0.9))
    ]
    assert [blocker.value for blocker in against(rows, 0.65)] == ["yes"]


@pytest.mark.slow
def test_the_outcomes_look_different_in_print_without_colour(passed, page, tmp_path):
    page.emulate_media(media="print")
    borders = set()
    for outcome in ("pass", "fail", "undecided"):
        verdict = replace(passed.verdict, decision=outcome)
        about = passed.decision.about | {"auc_floor": 0.95 if outcome == "fail" else 0.4}
        decision = replace(passed.decision, outcome=outcome, about=about)
        report = replace(passed, verdict=verdict, decision=decision).write_report(
            tmp_path / outcome
        )
        page.goto(report.with_name("decision.html").as_uri())
        stamp = page.locator(".stamp")
        assert outcome.upper() in stamp.inner_text() and page.locator(".signature").is_visible()
        borders.add(stamp.evaluate("stamp => getComputedStyle(stamp).borderTopStyle"))
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1
    assert len(borders) == 3


@pytest.mark.parametrize("limit", [None, 0.9])
def test_a_page_says_who_set_the_limit_only_if_there_is_one(limit, tmp_path):
    table = patients(200)
    X, y = table[["age"]], table["outcome"]
    model = LogisticRegression().fit(X[:100], y[:100])
    found = heteromia.audit(model, X[:100], y[:100], X[100:], y[100:], limit=limit, **QUICK)
    found.write_report(tmp_path / "audit")
    page = text_of(tmp_path / "audit/report.html")
    assert "is its uncertainty" in page
    assert ("The limit was set by" in page) == (limit is not None)
