"""The flows behind the forms, on a server that does not share their home, as a team's does not."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import families
import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from prefect import flow
from prefect.utilities.callables import parameter_schema
from sklearn.neighbors import KNeighborsClassifier
from support import TINY, artifacts, patients, posted, study_file, wait_until
from test_encoders import reviews, text_encoder

import heteromia
from heteromia.errors import InputError
from heteromia.flows import deployments, forms
from heteromia.flows.audit import audit_flow
from heteromia.flows.fdi import fdi_flow
from heteromia.flows.forms import benchmark_flow, own_dataset_flow
from heteromia.flows.release import release_flow
from heteromia.flows.server import connected, quiet_console
from heteromia.report.documents.folder import DECISION
from heteromia.runtime.home import home

pytestmark = pytest.mark.usefixtures("server")


def trigger(flow, **parameters):
    with connected(meanwhile=lambda: None), quiet_console():
        return flow(**parameters, return_state=True)


TABLE = {"data": "p.csv", "label": "outcome"}


@pytest.mark.parametrize(
    ("form", "fields", "message"),
    [
        (benchmark_flow, {"attacks": ["lria"]}, "Attacks: Unknown attack 'lria'. Did you mean"),
        (benchmark_flow, {"ratios": "0, 2", "seeds": -1}, r"^Third-party shares: .*\. Seeds: "),
        (benchmark_flow, {"study_file": "p.csv"}, "Give a table with the own-dataset form"),
        (own_dataset_flow, {"data": " ", "label": "ill"}, "the field “Table or card”"),
        (own_dataset_flow, {"note": "Case 114"}, "the field “Table or card”"),
        (own_dataset_flow, {"data": "p.csv"}, "needs a label column: the field “Label column”.$"),
        (own_dataset_flow, {"data": "heart", "site": "hospitl"}, "Did you mean 'hospital'"),
        (own_dataset_flow, TABLE | {"at_least": "high"}, "^Cut the label at: .* not 'high'"),
        (own_dataset_flow, TABLE | {"at_least": "1"}, "numeric for the field “Cut the label at”"),
        (own_dataset_flow, TABLE | {"target": "North"}, "with the field “Site column”.$"),
        (own_dataset_flow, TABLE | {"read": {"decimal": ";"}}, "^Decimal mark: "),
        (own_dataset_flow, TABLE | {"drop": "a --site"}, "'a --site'.* Valid: 'age', 'income'"),
        (own_dataset_flow, {"data": "https://example.invalid/t.csv"}, "the field “SHA-256”"),
        (benchmark_flow, {"models": "forest, a.b"}, "^Models: Write an estimator as"),
        (own_dataset_flow, TABLE | {"person": "who"}, "Unknown person column 'who'"),
        (audit_flow, {"model": "m.pkl"}, "give the field “Members” and the field “Label column”"),
        (release_flow, {"model": "m.pkl"}, "give the field “Members” and the field"),
        (audit_flow, {"label": "ill", "note": "Case 114"}, "give the field “Model file” and the"),
        (release_flow, {"proof": True, "max_loss": "0.02"}, "field “Most loss” does not apply"),
        (audit_flow, {"reference_models": "many"}, "^Reference models: .* not 'many'"),
        (release_flow, {"note": "Case 114"}, "give the field “Model file” and the"),
        (release_flow, {"label": "ill", "proof": True}, "give the field “Members”"),
        (benchmark_flow, {"strict_limit": 60}, "^Strict limit: "),
        (benchmark_flow, {"by": "sex, height"}, "No dataset has a column 'height'"),
        (fdi_flow, {"probability": 2}, "^Probability: "),
        (
            fdi_flow,
            {"noise": "redraw", "history": "long.csv"},
            "^“redraw” as the noise .* “keep” as",
        ),
        (
            fdi_flow,
            {"history": "long.csv", "user": "user", "feature": "user"},
            "field “Feature column”",
        ),
        (benchmark_flow, {"study_file": "tiny.yaml", "preset": "quick"}, "would change nothing"),
        (fdi_flow, {"target": "long.csv"}, "give it in the field “History table”"),
        (fdi_flow, {"history": "p.csv"}, "the field “User column” and .* the columns 'age'"),
        (fdi_flow, {"k": "one"}, "^Top-K: "),
    ],
)
def test_a_message_names_the_forms_field(form, fields, message):
    patients().to_csv("p.csv", index=False)
    pd.DataFrame({"user": [1, 1, 2], "feature": [*"abb"], "count": 1}).to_csv(
        "long.csv", index=False
    )
    study_file()
    state = trigger(form, **fields)
    assert re.search(message, state.message), state.message
    assert not re.search(r"--(?!site')|`\w+`", state.message)


@pytest.mark.slow
def test_the_audit_form_decides_and_compares_its_example(server):
    form = {"reference_models": 8, "by": "sex", "compare_with_previous": True, "workers": 1}
    first = trigger(audit_flow, **form)
    report = Path(first.result(), "report.md").read_text()
    assert "The model leaks membership" in report
    assert "example-forest" in report
    assert "This is a demonstration" in Path(first.result(), DECISION).read_text()
    assert "| sex | F |" in report
    assert "set the field “Limit”" in str(artifacts(server, str(first.state_details.flow_run_id)))
    second = trigger(audit_flow, **form, limit=0.6)
    assert (second.name, second.message[:5]) == ("OverLimit", "FAIL.")
    comparisons = [path.read_text() for path in home().glob("runs/*/comparison.md")]
    assert sorted("No change" in text for text in comparisons) == [False, True]
    assert trigger(audit_flow, reference_models=0, limit=1).name == "Undecided"


@pytest.mark.slow
def test_the_release_form_shows_each_candidate_as_a_task(server):
    X, y = families.cohort(600)
    model = KNeighborsClassifier(3).fit(X[:300], y["ill"][:300])
    joblib.dump(model, "m.joblib")
    families.audit_words(families.Fitted(model, "m.joblib", None), X, y[["ill"]], 300)
    form = {"model": "m.joblib", "members": "in.csv", "non_members": "out.csv", "label": "ill"}
    state = trigger(release_flow, **form, limit=0.75, reference_models=8, workers=1)
    assert Path(state.result(), "model.skops").is_file()
    run = str(state.state_details.flow_run_id)
    assert "a stand-in" in str(artifacts(server, run))

    def names():
        tasks = posted(server, "task_runs", {"flow_run_id": {"any_": [run]}})
        return {task["name"] for task in tasks}

    wait_until(lambda: {"check the lists", "try own model", "try proved", "report"} <= names())


@pytest.mark.slow
def test_the_release_form_proves_one_from_the_members_alone(server):
    X, y = families.cohort(600)
    X.assign(ill=y["ill"]).to_csv("in.csv", index=False)
    state = trigger(release_flow, members="in.csv", label="ill", proof=True)
    assert Path(state.result(), "equation.csv").is_file()
    shown = str(artifacts(server, str(state.state_details.flow_run_id)))
    assert "PROVED" in shown and "in the run folder only" in shown


@pytest.mark.slow
def test_the_form_encodes_text_in_a_task_of_its_own(server):
    reviews().to_csv("t.csv", index=False)
    form = {"data": "t.csv", "label": "label", "site": "site", "text": "review", "ratios": "0,1"}
    state = trigger(own_dataset_flow, **form, encoder=text_encoder(), preset="quick", seeds=1)
    run, about = str(state.state_details.flow_run_id), heteromia.load_run(state.result()).manifest
    assert len(about["datasets"]["t"]["encoded"]["review"]["encoder_sha256"]) == 64
    assert "Table 2" in str(artifacts(server, run))
    wanted = {"flow_run_id": {"any_": [run]}}
    wait_until(lambda: "encode t" in {each["name"] for each in posted(server, "task_runs", wanted)})


@pytest.mark.slow
def test_the_form_settles_what_detection_cannot():
    table = patients().assign(visit=range(300), grade=[*range(1, 13)] * 25)
    table.assign(age=table["age"].mask(table.index < 5, -9)).to_csv("p.csv", index=False)
    fields = {"numeric": "visit", "categorical": "grade", "read": {"missing": "-9 "}}
    small = {"preset": "quick", "seeds": 1, "attacks": ["loss"], "workers": 1}
    state = trigger(own_dataset_flow, data="p.csv", label="grade", name="Mine", **fields, **small)
    found = heteromia.load_run(state.result()).manifest
    about = found["datasets"]["p"]
    assert (found["study"]["name"], about["card"]["read"]) == ("Mine", {"missing": ["-9"]})
    assert ("visit" in about["features"], len(about["classes"])) == (True, 12)
    assert not [note for note in about["warnings"] if "Is it a score" in note]


@pytest.mark.slow
def test_scheduled_runs_are_compared_and_held_to_their_limit(cli):
    form = {"study_file": study_file(), "compare_with_previous": True, "workers": 1}
    assert trigger(benchmark_flow, **form).is_completed()
    assert trigger(benchmark_flow, **form, leakage_limit=0.51).name == "OverLimit"
    first, second = sorted((home() / "runs").iterdir())
    assert "no earlier run" in (first / "comparison.md").read_text()
    assert "No change" in (second / "comparison.md").read_text()
    status, _, err = cli("run", study_file(leakage_limit=0.51))
    assert status == 1
    assert "over the study's limit" in err


@pytest.mark.parametrize(
    ("chosen", "preset", "seeds"),
    [({}, "quick", 3), ({"preset": "auto"}, "quick", 3), ({"preset": "default"}, "default", 10)],
)
def test_the_preset_changes_a_stored_study(monkeypatch, chosen, preset, seeds):
    def show(study, options):
        raise InputError(f"{study.preset} {study.seeds} {study.models[0].rounds} {study.by}")

    stored = heteromia.Study(preset="quick", by=["sex"]).model_dump(mode="json")
    Path("study.yaml").write_text(yaml.safe_dump(stored))
    monkeypatch.setattr(forms, "study_flow", SimpleNamespace(fn=show))
    message = trigger(benchmark_flow, study_file="study.yaml", **chosen).message
    assert message == f"{preset} {seeds} {10 * seeds} ['sex']"


def test_a_deployments_form_has_its_fields_in_order():
    fields = parameter_schema(own_dataset_flow).properties
    order = sorted(fields, key=lambda name: fields[name]["position"])
    assert order[:5] == ["data", "label", "at_least", "site", "target"]
    assert (fields["label"]["title"], fields["seeds"]["default"]) == ("Label column", 0)
    assert parameter_schema(benchmark_flow).properties["preset"]["default"] == "auto"


@pytest.mark.parametrize(
    ("fields", "references", "may_stop_early"),
    [
        ({}, 64, True),
        ({"reference_models": "64"}, 64, False),
        ({"reference_models": 64}, 64, False),  # as a schedule of release 67d2cad has it
        ({"reference_models": "0"}, 0, False),
    ],
)
def test_the_form_takes_the_references_as_typed(monkeypatch, fields, references, may_stop_early):
    def show(request, folder):
        settings = request.settings()
        raise InputError(f"{settings.reference_models} {settings.may_stop_early}")

    monkeypatch.setattr("heteromia.flows.audit.audit", show)
    assert trigger(audit_flow, **fields).message == f"{references} {may_stop_early}"


@pytest.mark.parametrize(
    ("default", "of_deployment", "data"),
    [("heart", {}, "heart"), ("heart", {"data": "p.csv"}, None), ("", {}, None)],
)
def test_a_stored_schedule_that_relied_on_heart_keeps_it(default, of_deployment, data):
    schema = {"properties": {"data": {"default": default}}}
    known = SimpleNamespace(parameter_openapi_schema=schema, parameters=of_deployment)
    assert deployments._upgraded({"target": "CL"}, known).get("data") == data


def test_a_most_loss_does_not_go_with_a_proof(refusal):
    words = "release", "--proof", "--max-loss", 0.02, "--out", "out"
    assert "--max-loss does not apply" in refusal(*words)
    with pytest.raises(InputError, match="max_loss= does not apply"):
        heteromia.release(None, [[0]], [0], limit=0.65, proof=True, max_loss=0.02)


def test_a_column_with_a_comma_in_its_name_can_be_dropped():
    table = pd.DataFrame({"user": range(30), "weight, kg": range(50, 80), "a": 1, "b": [0, 1] * 15})
    table.to_csv("t.csv", index=False)
    folder = trigger(fdi_flow, history="t.csv", drop='a, "weight, kg"').result()
    assert [*pd.read_csv(Path(folder, "features.csv"))["feature"]] == ["b"]


@pytest.mark.slow
def test_the_audit_form_takes_a_survival_model_and_a_recipe():
    X, y = families.cohort(200)
    families.audit_words(families.lifelines_cox(X[:100], y[:100], leaky=False), X, y, 100)
    Path("recipe.py").write_text(
        "import lifelines\n"
        "def fit(X, y, seed): return lifelines.CoxPHFitter().fit(X.join(y), 'time', 'event')"
    )
    form = {"model": "m.joblib", "members": "in.csv", "non_members": "out.csv", "label": "days"}
    assert "give the field “Event column”, and the time" in trigger(audit_flow, **form).message
    state = trigger(audit_flow, **form, event="died", train="recipe.py:fit", reference_models=4)
    report = Path(state.result(), "report.md").read_text()
    assert ("concordance" in report, "refitted by recipe.py:fit" in report) == (True, True)


def test_the_fdi_form_gives_the_ceiling_the_projection_and_the_columns(server):
    pd.DataFrame({"age": np.arange(60) % 17, "town": [*"abcd"] * 15}).to_csv("t.csv", index=False)
    fields = {"noise": "redraw", "probability": 0.2, "population": 600, "attack_accuracy": 0.1}
    state = trigger(fdi_flow, history="t.csv", layout="wide", metric="bayes", **fields)
    shown = json.dumps(artifacts(server, str(state.state_details.flow_run_id)))
    for words in (
        "by the noise model redraw 0.2",
        "below the ceiling",
        "Among 600 users",
        "Columns kept",
    ):
        assert words in shown


def test_the_fdi_flow_keeps_names_out_of_its_artifacts(server):
    pd.DataFrame(
        {
            "user": [f"SECRET{i // 3}" for i in range(30)],
            "feature": [f"SECRET{i % 7}" for i in range(30)],
        }
    ).to_csv("h.csv", index=False)
    state = trigger(fdi_flow, history="h.csv")
    shown = json.dumps(artifacts(server, str(state.state_details.flow_run_id)))
    assert "Top-K inferability" in shown
    assert "/reports/" not in shown
    assert not list(home().glob("prefect/reports/*"))
    assert "SECRET" not in shown
    assert "SECRET" in next((home() / "runs").glob("*/report.html")).read_text()


@pytest.mark.slow
def test_a_card_too_large_for_parameters_runs_even_as_a_subflow(server):
    patients().to_csv("p.csv", index=False)
    codes = [f"{number} {'x' * 300}" for number in range(2_000)]
    card = {"source": "p.csv", "label": "outcome", "columns": {"dose": {"missing": codes}}}
    assert Path("wide.yaml").write_text(yaml.safe_dump(card)) > 512 * 1024
    settings = TINY | {"splits": "uniform", "seeds": 1, "attacks": "loss", "workers": 1}

    @flow
    def theirs():
        return heteromia.run(data="wide.yaml", **settings)

    for found, is_subflow in ((theirs.fn(), False), (trigger(theirs).result(), True)):
        (known,) = posted(server, "flow_runs", {"id": {"any_": [found.manifest["flow_run"]]}})
        assert bool(known["parent_task_run_id"]) == is_subflow
        assert Path(known["parameters"]["study_file"]).stat().st_size > 512 * 1024


@pytest.mark.slow
def test_a_run_clears_only_what_the_cache_has_not_used_for_a_month():
    entries = {days: home() / "cache/scores" / f"{days:040}.npz" for days in (29, 31)}
    for days, path in entries.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        os.utime(path, (then := path.stat().st_mtime - days * 86_400, then))
    assert trigger(fdi_flow).is_completed()
    assert [path.exists() for path in entries.values()] == [True, False]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cron", "nightly"], "--cron takes five fields"),
        (["--timezone", "Europe/Amsterdm"], "Did you mean 'Europe/Amsterdam'"),
        (["--keep-days", "0"], "--keep-days takes a number of days above 0"),
        (["--keep-days", "nan"], "--keep-days takes a number of days above 0"),
    ],
)
def test_serve_refuses_a_bad_flag(refusal, flags, message):
    assert message in refusal("serve", *flags)
