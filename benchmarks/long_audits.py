"""Audits at scale, beside release c1ba55b: python benchmarks/long_audits.py FOLDER [PART...]

The parts are stop, resume, memory and dask. FOLDER holds stroke-trial/ist.csv. Only the models'
answers are attacked, as that release did. All of it takes a quarter of an hour on an idle machine.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pandas as pd
import stroke
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from versions import BIN, LAST_RELEASE, Version, both
from watch import watch


def save(model, X, y, members):
    table = X.assign(outcome=y)
    joblib.dump(model.fit(X[:members], y[:members]), "model.joblib")
    table[:members].to_parquet("members.parquet")
    table[members:].to_parquet("others.parquet")


def forest(members):
    X, y = (each[: 2 * members] for each in PATIENTS)
    save(RandomForestClassifier(random_state=0), X, y, members)


def audit(version: Version, flags=""):
    words = "audit --model model.joblib --members members.parquet --non-members others.parquet"
    answers = "" if version.name == LAST_RELEASE else "--sharing answers"
    return version.command(*f"{words} --label outcome {answers} {flags}".split())


def seconds(version: Version, flags="", status=0):
    return version.seconds(audit(version, flags), status)


def stop(versions):
    for members in (2_000, 9_000):
        forest(members)
        before, now = (seconds(each, "--limit 0.65", status=1) for each in versions)
        print(f"A default forest on {members:,} members fails in {now:.1f} s against {before:.1f}")
        print(f"  {before / now:.1f} times as fast")


def resume(versions):
    forest(4_000)
    # A job in a shell's background ignores Ctrl-C, and the audits would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for version in versions:
        whole = seconds(version)
        with subprocess.Popen(
            audit(version), env=version.environment, stderr=subprocess.PIPE
        ) as cut:
            time.sleep(0.7 * whole)
            cut.send_signal(signal.SIGINT)
            lines = cut.communicate()[1].count(b"progress:")
        if cut.returncode == 0:
            sys.exit(f"{version.name} finished although it was interrupted.")
        again = seconds(version)
        print(
            f"{version.name}: {whole:.0f} s whole. Stopped at 70%, after {lines} lines of piped "
            f"progress, it takes {again:.0f} s more: {again / whole:.0%}"
        )


def memory(versions):
    for version in versions:
        cpu = []
        for members in (20_000, 200_000):
            rng = np.random.default_rng(0)
            X = pd.DataFrame(rng.normal(size=(2 * members, 20))).add_prefix("x")
            y = (X["x0"] + rng.normal(size=len(X)) > 0).astype(int)
            save(LGBMClassifier(n_estimators=5, verbose=-1), X, y, members)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            usage = watch(audit(version), env=version.environment, **quiet)
            cpu.append(usage.cpu_of("driver", "workers"))
            print(f"{version.name}, {members:,} members and as many others: {usage}", flush=True)
        print(f"  ten times the rows cost {cpu[1] / cpu[0]:.1f} times the CPU")


def dask(versions):
    forest(2_000)
    now = versions[-1]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:

        def start(*words):
            local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            command = [BIN / "dask", *words, *local]
            process = subprocess.Popen(command, env=now.environment, stderr=subprocess.DEVNULL)
            stack.callback(process.kill)

        start("scheduler", "--port", str(port))
        for workers in (1, 2):
            start("worker", address := f"tcp://127.0.0.1:{port}", "--nthreads", "1", "--no-nanny")
            time.sleep(8)
            print(f"On {workers} Dask workers: {seconds(now, f'--dask {address}'):.0f} s")
    print(f"{LAST_RELEASE}, in one process: {seconds(versions[0], '--workers 1'):.0f} s")


if __name__ == "__main__":
    PATIENTS = stroke.patients()
    with TemporaryDirectory() as scratch:
        compared = both(Path(scratch))
        os.chdir(scratch)
        for part in sys.argv[2:] or ("stop", "resume", "memory", "dask"):
            globals()[part](compared)
