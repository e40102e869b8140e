import gc
import json
import os
import re
import signal
import tempfile

# Before anything imports Prefect or BLAS: tests never touch the user's own state or server.
_HOME = tempfile.TemporaryDirectory(prefix="heteromia-tests-", ignore_cleanup_errors=True)
os.environ["HETEROMIA_HOME"] = _HOME.name
os.environ["PREFECT_HOME"] = f"{_HOME.name}/prefect"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ.pop("PREFECT_API_URL", None)
# Tests already run side by side, so a run's second worker would only add its seconds of imports.
# Those that are about several workers ask for them.
os.environ["LOKY_MAX_CPU_COUNT"] = "1"
gc.set_threshold(50_000)  # by default, a quarter of importing is spent in looking for garbage

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from heteromia.cli import main  # noqa: E402
from heteromia.datasets.card import load_card  # noqa: E402
from heteromia.datasets.encoding import to_dataset  # noqa: E402
from heteromia.datasets.table import read_table  # noqa: E402
from heteromia.runtime.local_server import LocalServer  # noqa: E402

# A shell's background job ignores Ctrl-C, and would pass that on to the processes we interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # as nohup does a closed terminal

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def heart():
    return to_dataset(read_table(load_card("heart")))


@pytest.fixture(scope="session")
def students():
    return to_dataset(read_table(load_card("students")))


@pytest.fixture(scope="session")
def _one_server():
    server = LocalServer("127.0.0.1", 0, temporary=True)
    yield server.open()
    server.close()


@pytest.fixture
def server(_one_server, monkeypatch, here):
    """One Prefect server for the whole suite, and an empty cache for each test."""
    monkeypatch.setenv("PREFECT_API_URL", _one_server)
    return _one_server


@pytest.fixture
def cli(capsys):
    def call(*words, keep_progress=False):
        status, (out, err) = main([str(word) for word in words]), capsys.readouterr()
        # Whether there is a line of progress depends on the machine's speed.
        return status, out, err if keep_progress else re.sub("(?m)^progress: .*\n", "", err)

    return call


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, with an empty home in it."""
    monkeypatch.setenv("HETEROMIA_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def answer(cli):
    """A command's JSON."""

    def call(*words):
        status, out, err = cli(*words, "--json")
        assert status == 0, err
        return json.loads(out, parse_constant=pytest.fail)

    return call


@pytest.fixture
def refusal(cli):
    """A command's one line about bad input."""

    def call(*words):
        status, _, err = cli(*words)
        assert (status, err.count("\n")) == (2, 1), err
        return err

    return call


@pytest.fixture
def page():
    """A browser's page at a small desktop's width."""
    from playwright.sync_api import expect, sync_playwright
    from support import browser

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield browser(playwright).new_page(viewport={"width": 1280, "height": 1000})
