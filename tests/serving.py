"""A real `heteromia serve`, and what a person does with its UI."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest
from playwright.sync_api import TimeoutError as PageTimeout
from support import BIN, HTTP, free_port, is_alive, wait_until

FINAL = ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]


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
    def __init__(self, folder):
        self.folder, self._port, self._stack = folder, free_port(), ExitStack()
        self.address, self.auth = f"http://127.0.0.1:{self._port}", None
        self.environment = os.environ | {
            "HETEROMIA_HOME": str(folder / "home"),
            "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
        }

    def start(self, *flags, password=None):
        """What it printed."""
        self.auth = password and tuple(password.split(":"))
        locked = {"PREFECT_SERVER_API_AUTH_STRING": password} if password else {}
        words, log = [BIN / "heteromia", "serve", "--port", str(self._port), *flags], self._log
        self._process = self._stack.enter_context(
            running(words, self.folder, self.environment | locked, log)
        )
        wait_until(lambda: self.address in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()
        return log.read_text()

    @property
    def _log(self):
        return self.folder / "serve.log"

    def said(self):
        return self._log.read_text()

    def stop(self, *signals):
        """As a terminal does, to the whole process group. By default, one Ctrl-C."""
        with self._stack:
            children = psutil.Process(self._process.pid).children(recursive=True)
            for number in signals or [signal.SIGINT]:
                os.killpg(self._process.pid, number)
                time.sleep(0.2)  # or two would arrive as one
            status = self._process.wait(60)
            wait_until(lambda: not any(map(is_alive, children)), 20)
            if signal.SIGKILL not in signals:
                assert (status, self.said().endswith("Stopped.\n")) == (0, True), self.said()
                assert "Traceback" not in self.said()

    def request(self, method, path, body=None):
        """Once, as the UI asks: it has no retries."""
        url = f"{self.address}/api/{path}"
        response = HTTP.request(method, url, json=body, auth=self.auth)
        response.raise_for_status()
        return response.json() if response.content else None

    def post(self, path, /, **body):
        return self.request("POST", path, body)

    def deployments(self):
        return {each["name"]: each for each in self.post("deployments/filter")}

    def trigger(self, name, /, **parameters):
        path = f"deployments/{self.deployments()[name]['id']}/create_flow_run"
        return self.post(path, parameters=parameters)

    def read(self, run):
        return self.request("GET", f"flow_runs/{run['id']}")

    def ended(self, run):
        return wait_until(lambda: (now := self.read(run))["state_type"] in FINAL and now, 400)

    def of_run(self, kind, run):
        return self.post(f"{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def under_way(self, name, /, **parameters):
        """A new run, once it shows progress and has a task going."""
        run = self.trigger(name, **parameters)
        wait_until(lambda: "%" in self.read(run)["name"] and "RUNNING" in self.task_states(run))
        return run

    def task_states(self, run):
        return {task["state_type"] for task in self.of_run("task_runs", run)}

    def logs(self, run):
        return self.post("logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})

    def visit(self, page, path):
        page.goto(f"{self.address}/v2/{path}")

    def visit_deployment(self, page, name, part=""):
        self.visit(page, f"deployments/deployment/{self.deployments()[name]['id']}{part}")

    def visit_run(self, page, run, tab="Logs"):
        self.visit(page, f"runs/flow-run/{run['id']}?tab={tab}")

    def photograph(self, page, name):
        page.screenshot(path=self.folder / f"{name}.png", full_page=True)


def log_in(page, password):
    page.locator("input[type=password]").fill(password)
    page.get_by_role("button", name="Login").click()


def fill(form, fields):
    for title, text in fields.items():
        form.get_by_label(f"{title} (Optional)", exact=True).fill(text)


def send(page, button, address):
    """Click until something is sent, since a busy page can lose a click."""
    for _ in range(4):
        with suppress(PageTimeout):
            with page.expect_request(
                lambda sent: address in sent.url and sent.method != "GET", timeout=15_000
            ) as sent:
                button.click()
            response = sent.value.response()
            assert response.ok, response.text()
            return response
    pytest.fail(f"nothing was sent to {address}")


def submit(page):
    return send(page, page.get_by_role("button", name="Submit"), "create_flow_run").json()
