"""Real processes, really killed. Each fault must end in an undisturbed run's results."""

import os
import signal
import sqlite3
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pandas as pd
import psutil
import pytest
import yaml
from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier
from support import BIN, TINY, free_port, is_alive, study_file, wait_until

import heteromia
from heteromia.attacks.protocol import Attack
from heteromia.runtime import cluster

pytestmark = pytest.mark.slow
STUDY = TINY | {
    "seeds": 6,
    "attacks": ["nasr", "lira"],
    "models": ["federated"],
    "reference_models": 8,
}


def start(folder, *flags, out="out", workers=1):
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY))
    return subprocess.Popen(
        [BIN / "heteromia", "run", "study.yaml", "--out", out, f"--workers={workers}", *flags],
        cwd=folder,
        env=os.environ | {"HETEROMIA_HOME": str(folder / "home")},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    return process.communicate(timeout=400)[1], process.returncode


def midway(folder):
    wait_until(lambda: len(list(folder.glob("home/cache/references/*.npz"))) >= 2)


def assert_undisturbed(folder, expected):
    pd.testing.assert_frame_equal(heteromia.load_run(folder).results, expected, check_exact=True)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    """Also a cold start of the temporary server, which must leave stderr empty."""
    folder = tmp_path_factory.mktemp("undisturbed")
    assert finish(start(folder)) == ("", 0)
    return heteromia.load_run(folder / "out").results


def test_ctrl_c(tmp_path, undisturbed):
    process = start(tmp_path, workers=2)
    midway(tmp_path)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    kept = "Finished work is in the cache, and the next start carries on from it."
    assert finish(process) == (f"heteromia: Stopped. {kept}\n", 130)
    wait_until(lambda: not any(map(is_alive, children)), 20)
    assert not list(tmp_path.glob("*out*"))
    assert finish(start(tmp_path)) == ("", 0)
    assert_undisturbed(tmp_path / "out", undisturbed)


def test_sigkill(tmp_path, undisturbed):
    process = start(tmp_path, workers=2)
    midway(tmp_path)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    wait_until(lambda: not any(map(is_alive, children)), 20)
    finish(process)
    assert not (tmp_path / "out").exists()
    assert finish(start(tmp_path)) == ("", 0)
    assert_undisturbed(tmp_path / "out", undisturbed)
    assert [path.name for path in tmp_path.glob("*out*")] == ["out"]
    with sqlite3.connect(tmp_path / "home/prefect/prefect.db") as history:
        states = history.execute(
            "select state_type from flow_run where name = 'study' order by created"
        ).fetchall()
        tasks = history.execute(
            "select count(*) from task_run t join flow_run f on f.id = t.flow_run_id where "
            "f.state_type = 'COMPLETED' and t.state_type = 'COMPLETED' and t.name like 'attack%'"
        ).fetchone()
    assert (states, tasks) == ([("CRASHED",), ("COMPLETED",)], (12,))


def test_a_killed_worker(tmp_path, undisturbed, server):
    process = start(tmp_path, workers=2)
    midway(tmp_path)
    next(
        child
        for child in psutil.Process(process.pid).children()
        if "LokyProcess" in " ".join(child.cmdline())
    ).kill()
    assert finish(process)[1] == 0
    assert_undisturbed(tmp_path / "out", undisturbed)


def test_overlapping_runs(tmp_path, undisturbed):
    both = [start(tmp_path, out=out) for out in ("a", "b")]
    assert [finish(process) for process in both] == [("", 0)] * 2
    for out in ("a", "b"):
        assert_undisturbed(tmp_path / out, undisturbed)


def own_attack():
    def score(view, rng):
        return view.outputs[range(len(view.labels)), view.labels]

    return Attack("own", "The loss again.", frozenset({"outputs"}), score)


@contextmanager
def dask(folder, *words):
    folder.mkdir()
    # A home that cannot exist shows that workers need none of the driver's files.
    environment = os.environ | {"HETEROMIA_HOME": os.devnull}
    process = subprocess.Popen(
        [
            BIN / "dask",
            *words,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ],
        cwd=folder,
        env=environment,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_a_dask_cluster_that_loses_a_worker(tmp_path, undisturbed, server):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        stack.enter_context(dask(tmp_path / "scheduler", "scheduler", "--port", str(port)))
        workers = [
            stack.enter_context(
                dask(tmp_path / name, "worker", address, "--nthreads", "1", "--no-nanny")
            )
            for name in "ab"
        ]
        process = start(tmp_path / "driver", "--dask", address)
        midway(tmp_path / "driver")
        workers[0].kill()
        assert finish(process) == ("", 0)
        # A user's own estimator and attack travel too.
        own = {"models": [DecisionTreeClassifier()], "attacks": ["loss", own_attack()]}
        found = heteromia.run(**TINY | own | {"seeds": 1, "ratios": [0]}, dask=address)
        assert found.results["auc"].nunique() == 1 < found.results["attack"].nunique()
        features, labels = load_breast_cancer(return_X_y=True)
        sides = features[::2], labels[::2], features[1::2], labels[1::2]
        tree = DecisionTreeClassifier(random_state=0).fit(*sides[:2])
        spread, alone = (
            heteromia.audit(tree, *sides, reference_models=8, attacks=["lira"], **where)
            for where in ({"dask": address}, {"workers": 1})
        )
        pd.testing.assert_frame_equal(spread.table, alone.table)
    assert_undisturbed(tmp_path / "driver/out", undisturbed)


@pytest.mark.parametrize("lost", ["its scheduler", "all its workers"])
def test_a_dask_cluster_that_is_lost_is_waited_for_and_then_given_up(
    tmp_path, server, monkeypatch, cli, lost
):
    port, said = free_port(), []
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def started(*words):
            return stack.enter_context(dask(tmp_path / uuid.uuid4().hex, *words))

        def scheduler():
            return started("scheduler", "--port", str(port))

        def worker():
            return started("worker", address, "--nthreads", "1", "--no-nanny")

        parts = {"its scheduler": scheduler(), "all its workers": worker()}
        with cluster.DaskPool(address, said.append) as pool, ThreadPoolExecutor() as threads:
            parts[lost].kill()
            waiting = threads.submit(pool.call, abs, -3)
            assert f"has lost {lost}. Waiting up to 60 seconds." in wait_until(lambda: said, 40)[0]
            if lost == "its scheduler":
                parts["all its workers"].kill()
                parts[lost] = scheduler()
            parts["all its workers"] = worker()
            assert waiting.result(60) == 3

        def fault():
            wait_until(lambda: list(tmp_path.glob("home/cache/target/*.npz")))
            parts[lost].kill()

        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 3)
        threading.Thread(target=fault, daemon=True).start()
        words = "run", study_file(seeds=6), "--out", "out"
        status, _, err = cli(*words, "--dask", address)
    assert (status, err.count("\n")) == (1, 2), err
    assert f"lost {lost}, and was not back within 3 seconds" in err
    assert cli(*words, "--workers", 1)[0] == 0
