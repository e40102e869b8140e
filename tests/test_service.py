"""`heteromia serve`, its UI in a browser, and a team's worker on the same real server."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest
import yaml
from playwright.sync_api import TimeoutError as PageTimeout
from playwright.sync_api import expect, sync_playwright
from prefect.workers.process import ProcessWorker
from support import BIN, ROOT, TINY, browser, free_port, is_alive, wait_until

pytestmark = pytest.mark.slow
NAMES = ["benchmark", "fdi", "own-dataset", "scheduled-benchmark"]


@contextmanager
def running(words, folder, environment, log):
    with log.open("w") as file:
        process = subprocess.Popen(
            words, cwd=folder, env=environment, stdout=file, stderr=file, start_new_session=True
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Service:
    def __init__(self, folder, port):
        self.folder, self.address = folder, f"http://127.0.0.1:{port}"
        self.environment = os.environ | {"HETEROMIA_HOME": str(folder / "home")}

    def post(self, path, /, **body):
        return (
            httpx.post(f"{self.address}/api/{path}", json=body, timeout=60)
            .raise_for_status()
            .json()
        )

    def deployments(self):
        return {each["name"]: each for each in self.post("deployments/filter")}

    def finished_run(self, name):
        final = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
        (run, *_) = wait_until(
            lambda: self.post(
                "flow_runs/filter", deployments={"name": {"any_": [name]}}, flow_runs=final
            ),
            400,
        )
        assert run["state"]["type"] == "COMPLETED", run["state"]["message"]
        return run

    def of_run(self, kind, run):
        return self.post(f"{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    port = free_port()
    served = Service(tmp_path_factory.mktemp("service"), port)
    (served.folder / "tiny.yaml").write_text(yaml.safe_dump(TINY))
    log = served.folder / "serve.log"
    words = [
        BIN / "heteromia",
        "serve",
        "--port",
        str(port),
        "--study",
        "tiny.yaml",
        "--cron",
        "0 0 29 2 *",
    ]
    with running(words, served.folder, served.environment, log) as process:
        wait_until(lambda: served.address in log.read_text() or process.poll() is not None)
        assert sorted(served.deployments()) == NAMES
        yield served
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        wait_until(lambda: not any(map(is_alive, children)), 20)
        assert log.read_text().endswith("Stopped.\n")


def submit(page):
    """On a busy machine the page can lose a click, so click until a request leaves it."""
    for _ in range(4):
        with suppress(PageTimeout):
            with page.expect_request("**/create_flow_run", timeout=15_000) as sent:
                page.get_by_role("button", name="Submit").click()
            response = sent.value.response()
            assert response.ok, response.text()
            return
    pytest.fail("the form was never submitted")


def test_a_form_filled_in_a_browser_ends_in_its_table(service):
    with sync_playwright() as playwright:
        page = browser(playwright).new_page(viewport={"width": 1280, "height": 2200})
        page.goto(
            f"{service.address}/v2/deployments/deployment/{service.deployments()['own-dataset']['id']}/run"
        )
        page.get_by_label("Seeds").fill("2")
        page.get_by_label("Third-party shares").fill("0, 1")
        page.get_by_label("Third party's site").fill("HU")
        page.screenshot(path=service.folder / "form.png", full_page=True)
        submit(page)
        run = service.finished_run("own-dataset")
        table = next(a for a in service.of_run("artifacts", run) if a["key"] == "heart-tables")
        page.goto(f"{service.address}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
        expect(page.get_by_text("heart-tables").first).to_be_visible(timeout=30_000)
        page.screenshot(path=service.folder / "run.png", full_page=True)
        page.goto(f"{service.address}/v2/artifacts/artifact/{table['id']}")
        expect(page.get_by_role("cell", name="100%")).to_be_visible(timeout=30_000)
        expect(page.get_by_text("third party HU").first).to_be_visible()
        page.screenshot(path=service.folder / "table.png", full_page=True)


def test_a_schedule_fires_and_every_task_reaches_its_final_state(service):
    deployment = service.deployments()["scheduled-benchmark"]["id"]
    soon = datetime.now(UTC) + timedelta(seconds=65)
    once = {"rrule": f"DTSTART:{soon:%Y%m%dT%H%M%SZ}\nRRULE:FREQ=DAILY;COUNT=1"}
    httpx.post(
        f"{service.address}/api/deployments/{deployment}/schedules", json=[{"schedule": once}]
    ).raise_for_status()
    run = service.finished_run("scheduled-benchmark")
    assert run["auto_scheduled"]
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
    service.post(f"deployments/{made['id']}/create_flow_run")
    with running(
        [BIN / "prefect", "worker", "start", "--pool", "heteromia"],
        service.folder,
        environment,
        service.folder / "worker.log",
    ):
        run = service.finished_run("fdi-on-worker")
    assert "fdi-top-k" in {artifact["key"] for artifact in service.of_run("artifacts", run)}
