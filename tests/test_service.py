"""`heteromia serve` over time: schedules, restarts, its password, and a team's worker."""

import http.client
import io
import re
import signal
import subprocess
import sys
import threading
import zipfile
from base64 import b64encode
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import families
import httpx
import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from playwright.sync_api import expect
from prefect.workers.process import ProcessWorker
from serving import Service, fill, log_in, running, send
from sklearn.linear_model import LogisticRegression
from support import BIN, ROOT, TINY, free_port, wait_until

pytestmark = pytest.mark.slow
PASSWORD = "steward:s3cret"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    served = Service(tmp_path_factory.mktemp("service"))
    (served.folder / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    served.start("--study", "tiny.yaml", "--cron", "0 0 29 2 *", "--timezone", "asia/tokyo")
    assert sorted(served.deployments()) == [
        "audit",
        "benchmark",
        "fdi",
        "own-dataset",
        "release",
        "scheduled-benchmark",
    ]
    yield served
    served.stop()


def write_scores(path, is_learnable):
    """A numeric label under a line of preamble. One that cannot be learnt gets memorised."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 2 if is_learnable else 30)).round(3)).add_prefix("x")
    table["score"] = table["x0"] * 10 if is_learnable else rng.normal(size=len(table))
    path.with_suffix(".new").write_text("Exported nightly\n" + table.to_csv(index=False))
    path.with_suffix(".new").replace(path)


@pytest.fixture
def webhook():
    """Its address on loopback, and the bodies that it has received. It fails at /broken."""
    received = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(500 if self.path == "/broken" else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", received
        server.shutdown()


def set_up_the_alert(service, page, address):
    """As docs/serve.md says."""
    service.visit(page, "blocks/catalog/custom-webhook/create")
    for place in (0, 1):
        page.get_by_role("textbox", name="Name", exact=True).nth(place).fill("stewards")
    page.get_by_role("textbox", name="Webhook URL").fill(address)
    page.get_by_role("tab", name="str", exact=True).click()
    page.get_by_role("tabpanel", name="str").get_by_role("textbox").fill("{{body}}")
    send(page, page.get_by_role("button", name="Save"), "block_documents/")
    (automation,) = service.post("automations/filter")
    service.visit(page, f"automations/automation/{automation['id']}/edit")
    page.get_by_role("button", name="Next").click()
    page.get_by_role("combobox", name="select action").click()
    page.get_by_role("option", name="Send a notification").click()
    page.get_by_role("button", name="Select notification block").click()
    page.get_by_role("option", name="stewards").click()
    page.get_by_role("textbox", name="Subject").fill("{{ flow_run.name }}")
    page.get_by_role("textbox", name="Body").fill(
        re.search(r"`(\{\{ flow_run.name }}: .*?)`", (ROOT / "docs/serve.md").read_text())[1]
    )
    send(page, page.get_by_role("button", name="Save & Exit"), f"automations/{automation['id']}")
    assert not any(kind["logo_url"] for kind in service.post("block_types/filter"))


def test_a_schedule_made_in_the_ui_shows_a_changed_table_and_its_limit(service, page, webhook):
    set_up_the_alert(service, page, webhook[0])
    write_scores(table := service.folder / "scores.csv", is_learnable=True)
    service.visit_deployment(page, "own-dataset")
    page.get_by_role("button", name="Schedule").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Value", exact=True).fill("20")
    dialog.get_by_role("combobox", name="Interval").click()
    page.get_by_role("option", name="Seconds").click()
    fields = {"Table or card": f"{table} ", "Label column": "score", "Cut the label at": "0"}
    fill(dialog, fields | {"Header row": "2", "Seeds": "2", "Leakage limit": "0.62"})
    send(page, dialog.get_by_role("button", name="Save"), "schedules")

    def started():
        begun = {"start_time": {"is_null_": False}}
        ours = {"name": {"any_": ["own-dataset"]}}
        return service.post(
            "flow_runs/filter", deployments=ours, flow_runs=begun, sort="START_TIME_ASC"
        )

    wait_until(lambda: any("Training" in run["name"] for run in started()))
    write_scores(table, is_learnable=False)
    wait_until(lambda: len(started()) > 1)
    own = service.deployments()["own-dataset"]
    service.request("DELETE", f"deployments/{own['id']}/schedules/{own['schedules'][0]['id']}")
    first, second, *_ = map(service.ended, started())
    assert (first["auto_scheduled"], second["auto_scheduled"]) == (True, True)
    assert first["name"].endswith(" · within its limit · first run")
    assert (first["state_name"], second["state_name"]) == ("Completed", "OverLimit")
    message = wait_until(lambda: webhook[1], 60)[0]
    assert message.startswith(f"{second['name']}: Leakage is over the study's limit of 0.62")
    assert message.endswith(f" {service.address}/v2/runs/flow-run/{second['id']}")
    service.visit_run(page, second)
    expect(page.get_by_text("over its limit · changed").first).to_be_visible()
    expect(page.get_by_text("Leakage is over the study's limit of 0.62")).to_be_visible()
    service.photograph(page, "scheduled-run")
    service.visit_run(page, second, "Artifacts")
    page.get_by_text("Summary: start here").click()
    expect(page.get_by_text("Over its limit, changed.").first).to_be_visible()
    expect(page.get_by_text("Dataset 'scores' changed").first).to_be_visible()
    expect(page.get_by_text("label 'score' cut at 0").first).to_be_visible()
    service.photograph(page, "scheduled-summary")


def test_the_flags_study_runs_and_every_task_reaches_its_final_state(service):
    run = service.ended(service.trigger("scheduled-benchmark"))
    assert run["state_name"] == "Completed"
    assert {"tiny-findings", "tiny-table-1", "tiny-data", "tiny-comparison"} <= {
        a["key"] for a in service.of_run("artifacts", run)
    }
    wait_until(
        lambda: (
            [task["state_type"] for task in service.of_run("task_runs", run)] == ["COMPLETED"] * 14
        ),
        30,
    )
    assert "attack at 100%: heart natural seed 1" in {
        task["name"] for task in service.of_run("task_runs", run)
    }


def run_in_state(service, is_deployed=True, **state):
    """A scheduled run that no process has."""
    known = service.deployments()
    ids = {
        "flow_id": known["fdi"]["flow_id"],
        "deployment_id": known["fdi"]["id"] if is_deployed else None,
    }
    return service.post("flow_runs/", **ids, state=state, tags=["auto-scheduled"])


def assert_ended(service, run, state):
    ended = service.read(run)
    assert (ended["state_name"], ended["name"]) == (state, run["name"])
    assert service.task_states(run) <= {"COMPLETED", "CANCELLED", "CRASHED"}


def test_what_is_set_in_the_ui_outlives_a_restart_unless_a_flag_says_otherwise(service, page):
    def schedule():
        (only,) = service.deployments()["scheduled-benchmark"]["schedules"]
        return only["schedule"]["cron"], only["schedule"]["timezone"], only["active"]

    assert schedule() == ("0 0 29 2 *", "Asia/Tokyo", True)
    service.visit_deployment(page, "scheduled-benchmark")
    panel = page.get_by_role("complementary")
    panel.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Edit").click()
    page.get_by_role("dialog").get_by_label("Value", exact=True).fill("30 4 29 2 *")
    send(page, page.get_by_role("dialog").get_by_role("button", name="Save"), "schedules")
    send(page, panel.get_by_role("switch"), "schedules")
    known = service.deployments()
    edits = {"parameters": {"k": "1,5"}, "tags": ["mine"], "paused": True, "description": "Ours."}
    service.request("PATCH", f"deployments/{known['fdi']['id']}", edits)
    # As the first release left a deployment, and a run that fell due while nothing served it.
    older = {"paused": True, "version": "3f", "parameters": {"preset": "default", "seeds": 2}}
    older["parameter_openapi_schema"] = {"properties": {"preset": {"enum": ["default"]}}}
    service.request("PATCH", f"deployments/{known['benchmark']['id']}", older)
    # It keeps the runner busy, so that the run which fell due is left to the next start.
    hung_up_on = service.under_way("audit", reference_models=500)
    due = {"scheduled_time": (datetime.now(UTC) - timedelta(days=2)).isoformat()}
    missed = service.post(
        f"deployments/{known['fdi']['id']}/create_flow_run",
        state={"type": "SCHEDULED", "state_details": due},
        tags=["auto-scheduled"],
    )
    service.request("PATCH", "variables/name/heteromia_keep_days", {"value": "400 days"})
    with pytest.raises(httpx.HTTPStatusError, match="422"):
        service.request("PATCH", "variables/name/heteromia_keep_days", {"value": "a month"})
    (automation,) = service.post("automations/filter")
    renamed = {key: automation[key] for key in ("trigger", "actions")} | {"name": "Tell Ada"}
    service.request("PUT", f"automations/{automation['id']}", renamed)

    service.stop(signal.SIGHUP)
    said = service.start()
    assert_ended(service, hung_up_on, "Cancelled")
    assert "tiny.yaml, at 30 4 29 2 * (Asia/Tokyo, paused)" in said
    assert "after 400 days." in said
    service.visit_deployment(page, "scheduled-benchmark")
    expect(panel.get_by_role("switch", name="04:30")).not_to_be_checked()
    service.photograph(page, "schedule-after-restart")
    known = service.deployments()
    assert {key: known["fdi"][key] for key in edits} == edits
    assert (known["benchmark"]["paused"], known["benchmark"]["parameters"]) == (False, {"seeds": 2})
    service.request("PATCH", f"deployments/{known['benchmark']['id']}", {"parameters": {}})
    assert len(service.post("automations/filter")) == 1
    assert not service.post("flow_runs/filter", flow_runs={"id": {"any_": [missed["id"]]}})
    service.request(
        "PATCH", f"deployments/{known['fdi']['id']}", {"parameters": {}, "paused": False}
    )

    scheduled = known["scheduled-benchmark"]
    of_schedule = f"deployments/{scheduled['id']}/schedules/{scheduled['schedules'][0]['id']}"
    service.request("PATCH", of_schedule, {"parameters": {"study_file": "/elsewhere.yaml"}})
    killed = service.under_way("audit", reference_models=500)
    pending, cancelling = (run_in_state(service, type="PENDING") for _ in range(2))
    service.post(
        f"flow_runs/{cancelling['id']}/set_state", state={"type": "CANCELLING"}, force=True
    )
    of_a_program = run_in_state(service, type="RUNNING", is_deployed=False)

    service.stop(signal.SIGKILL)
    said = service.start("--cron", "0 1 29 2 *", "--keep-days", "7", "--study", "tiny.yaml")
    assert "7 days" in said and "tiny.yaml, at" in said
    assert_ended(service, killed, "Crashed")
    assert_ended(service, pending, "Crashed")
    assert_ended(service, cancelling, "Cancelled")
    assert service.read(of_a_program)["state_type"] == "RUNNING"
    assert schedule() == ("0 1 29 2 *", "Asia/Tokyo", False)


def test_old_history_and_cache_go_and_run_folders_stay(service):
    old, home = service.ended(service.trigger("fdi")), service.folder / "home"
    (entry := home / "cache/scores" / f"{'0' * 40}.npz").parent.mkdir(parents=True, exist_ok=True)
    entry.touch()
    theirs = service.post(
        "flow_runs/", flow_id=service.post("flows/", name="my-heteromia-notes")["id"]
    )
    for state in ("RUNNING", "COMPLETED"):
        service.post(f"flow_runs/{theirs['id']}/set_state", state={"type": state}, force=True)
    folders = {*home.glob("runs/*/*")}
    service.request("PATCH", "variables/name/heteromia_keep_days", {"value": 1 / 86_400})
    new = service.ended(service.trigger("fdi"))
    service.request("PATCH", "variables/name/heteromia_keep_days", {"value": 30})
    kept = {run["id"] for run in service.post("flow_runs/filter")}
    assert (old["id"] in kept, new["id"] in kept, theirs["id"] in kept) == (False, True, True)
    assert {each["flow_run_id"] for each in service.post("artifacts/filter")} == {new["id"]}
    wait_until(lambda: not service.logs(old), 30)
    assert [path.stem for path in home.glob("prefect/reports/*")] == [new["id"]]
    assert not entry.exists()
    assert folders < {*home.glob("runs/*/*")}


def test_prefect_yaml_offers_the_same_deployments_to_a_worker(service):
    def offered():
        keys = (
            "flow_id",
            "entrypoint",
            "parameters",
            "parameter_openapi_schema",
            "enforce_parameter_schema",
        )
        return {name: [each[key] for key in keys] for name, each in service.deployments().items()}

    served = offered()
    del served["scheduled-benchmark"][2]["study_file"]
    environment = service.environment | {
        "PREFECT_API_URL": f"{service.address}/api",
        "DO_NOT_TRACK": "1",
    }
    service.post(
        "work_pools/",
        name="heteromia",
        type="process",
        base_job_template=ProcessWorker.get_default_base_job_template(),
    )
    subprocess.run(
        [BIN / "prefect", "--no-prompt", "deploy", "--all"],
        cwd=ROOT,
        env=environment,
        check=True,
        capture_output=True,
    )
    assert offered() == served
    # `heteromia serve` would take the run too, so it goes to a copy that only the worker knows.
    copy = {
        key: value
        for key, value in service.deployments()["fdi"].items()
        if key in ("flow_id", "entrypoint", "work_pool_name", "pull_steps", "path")
    }
    made = service.post("deployments/", name="fdi-on-worker", **copy)
    run = service.post(f"deployments/{made['id']}/create_flow_run")
    with running(
        [BIN / "prefect", "worker", "start", "--pool", "heteromia"],
        service.folder,
        environment,
        service.folder / "worker.log",
    ):
        assert service.ended(run)["state_name"] == "Completed"
    assert "fdi-top-k" in {artifact["key"] for artifact in service.of_run("artifacts", run)}


def test_a_busy_machine_drops_no_submission_and_ctrl_c_cancels_its_study(service):
    study = service.trigger("benchmark", seeds=200)
    wait_until(lambda: "Training" in service.read(study)["name"])
    with ExitStack() as stack:
        for _ in range(2):
            spin = [sys.executable, "-c", "while True: pass"]
            stack.enter_context(running(spin, service.folder, None, service.folder / "spin.log"))
        submitted = [service.trigger("audit")["id"] for _ in range(30)]
    assert service.read(study)["state_type"] == "RUNNING"
    audits, unstarted = {"name": {"any_": ["audit"]}}, {"start_time": {"is_null_": True}}
    waiting = service.post("flow_runs/filter", deployments=audits, flow_runs=unstarted)
    assert sorted(run["id"] for run in waiting) == sorted(submitted)  # and none twice
    for run in submitted:
        service.request("DELETE", f"flow_runs/{run}")
    service.stop(signal.SIGINT)
    service.start(password=PASSWORD)
    assert_ended(service, study, "Cancelled")
    assert not [*service.folder.glob("home/running/*.json"), *service.folder.glob("home/runs/.*")]


@pytest.fixture
def locked(service):
    if not service.auth:
        service.stop()
        service.start(password=PASSWORD)


def alert_by(service, action, address):
    """The automation's one action is now to a new block at this address."""
    slug, data, words = {
        "send-notification": (
            "custom-webhook",
            {"name": "stewards", "form_data": "{{body}}"},
            {"body": "{{ flow_run.state.message }}"},
        ),
        "call-webhook": ("webhook", {}, {"payload": "{}"}),
    }[action]
    kind = service.request("GET", f"block_types/slug/{slug}")["id"]
    (schema,) = service.post(
        "block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}}
    )
    block = service.post(
        "block_documents/",
        is_anonymous=True,
        block_type_id=kind,
        block_schema_id=schema["id"],
        data=data | {"url": address},
    )
    (automation,) = service.post("automations/filter")
    edited = {key: automation[key] for key in ("name", "trigger")}
    edited["actions"] = [{"type": action, "block_document_id": block["id"], **words}]
    service.request("PUT", f"automations/{automation['id']}", edited)


@pytest.mark.usefixtures("locked")
def test_a_message_leads_through_the_login_or_its_failure_shows(service, page, webhook):
    def failing(action, address, cause):
        alert_by(service, action, address)
        run = run_in_state(service, type="FAILED", name="OverLimit", message="Too high.")
        said = f"“{run['name']}” was not delivered: its address {cause}."
        wait_until(lambda: said in service.said(), 60)
        assert address not in service.said()
        return run, said

    failing("call-webhook", f"{webhook[0]}broken", "answered 500")
    failing("send-notification", f"http://127.0.0.1:{free_port()}/", "could not be reached")
    run, said = failing("send-notification", f"{webhook[0]}broken", "answered 500")
    assert service.said().count(said) == 1
    words, _, link = webhook[1][-1].rpartition(" ")
    assert words == f"{run['name']}: Too high."
    # The second is as Prefect's own commands print it.
    for address in (link, link.replace("/v2/", "/")):
        page.goto(address)
        log_in(page, PASSWORD)
        expect(page.get_by_text(said)).to_be_visible()
        expect(page.get_by_text("message-not-delivered")).to_be_visible()
        service.photograph(page, "undelivered")
        page.get_by_role("button", name="Logout").click()
        expect(page.get_by_role("button", name="Login")).to_be_visible()
    page.goto(f"{service.address}/deployments/deployment/{run['deployment_id']}")
    log_in(page, PASSWORD)
    expect(page.get_by_role("tab", name="Upcoming")).to_be_visible()


@pytest.mark.usefixtures("locked")
def test_with_a_password_nothing_answers_without_it_and_no_address_strays(service, page):
    run = service.ended(service.trigger("fdi"))
    files = f"/api/reports/{run['id']}"

    def raw(path, password=PASSWORD, method="GET"):
        """httpx would tidy the dots out of a path."""
        connection = http.client.HTTPConnection(service.address.removeprefix("http://"))
        proof = {"Authorization": f"Basic {b64encode(password.encode()).decode()}"}
        connection.request(method, path, headers=proof if password else {})
        return connection.getresponse().status

    for name in ("report.html", "tables/top-k.csv", "tables-and-figures.zip"):
        assert [raw(f"{files}/{name}", each) for each in ("", "steward:no", "é")] == [401] * 3
        assert [raw(f"{files}/{name}", method=each) for each in ("GET", "PUT", "DELETE")] == [
            200,
            405,
            405,
        ]
    assert (raw("/api/admin/version", ""), raw("/api/admin/version")) == (401, 200)
    folder = max((service.folder / "home/runs").glob("fdi-*"))
    private = ["users.csv", "features.csv", "tables/inferable-users.csv"]
    assert all((folder / name).exists() for name in private)
    strays = ["../../prefect.db", "..%2f..%2fprefect.db", "%2e%2e/server.log", "%00", "", "tables"]
    for name in [*private, *strays, str(folder / "users.csv"), f"../{run['id']}.zip"]:
        assert raw(f"{files}/{name}") == 404, name
    assert raw("/api/reports/../prefect.db") == 404
    archive = httpx.get(f"{service.address}{files}/tables-and-figures.zip", auth=service.auth)
    names = zipfile.ZipFile(io.BytesIO(archive.content)).namelist()
    assert {name.partition(".")[0] for name in names} == {
        *("report", "figures/", "figures/columns-kept"),
        *("tables/", "tables/top-k", "tables/columns-greedy", "tables/columns-in-turn"),
    }

    service.visit_run(page, run, "Artifacts")
    log_in(page, PASSWORD)
    page.get_by_text("Summary: start here").click()
    page.get_by_role("link", name="Open the report").click()
    expect(page.get_by_role("heading", name="Top-K inferability")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").first.click()
    assert download.value.path().read_text().startswith("K,Measured,Measured low,")
    (cookie,) = page.context.cookies()
    shown = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert httpx.get(f"{service.address}/api/admin/version", headers=shown).status_code == 401

    X, y = families.cohort(600)
    joblib.dump(LogisticRegression().fit(X, y["ill"]), model := service.folder / "m.joblib")
    X.join(y["ill"]).to_csv(members := service.folder / "members.csv", index=False)
    form = {"label": "ill", "limit": 0.75, "reference_models": 8, "workers": 1}
    release = service.ended(
        service.trigger("release", model=str(model), members=str(members), **form)
    )
    (released,) = service.folder.glob("home/runs/release-*")
    offered = f"/api/reports/{release['id']}"
    assert (raw(f"{offered}/model.joblib", ""), raw(f"{offered}/recipe.py")) == (401, 404)
    service.visit_run(page, release, "Artifacts")
    page.get_by_text("Summary: start here").click()
    for name in ("model.joblib", "equation.csv"):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Download {name}").click()
        assert download.value.path().read_bytes() == (released / name).read_bytes()
    service.photograph(page, "release")

    # Even a report that did hold a script could do nothing with the browser's standing.
    script = "<p>inert</p><script>document.body.textContent = 'ran'</script>"
    with zipfile.ZipFile(service.folder / f"home/prefect/reports/{run['id']}.zip", "a") as kept:
        kept.writestr("planted.html", script)
    page.goto(f"{service.address}{files}/planted.html")
    assert page.evaluate("[document.body.innerText, origin]") == ["inert", "null"]

    service.visit_run(page, run)
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        page.get_by_role("button", name="Logout").click()
    page.goto(f"{service.address}{files}/report.html")
    expect(page.get_by_role("button", name="Login")).to_be_visible()
    assert httpx.get(f"{service.address}{files}/report.html", headers=shown).status_code == 401
