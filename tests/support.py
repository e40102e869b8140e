"""Tables and small tools that several test files share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest
import yaml

from heteromia.benchmark.decisions import with_decisions
from heteromia.datasets.card import card_for
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import type_table
from heteromia.reading.sheets import frame_sheet
from heteromia.report.audits.audit_notes import details
from heteromia.report.audits.audit_page import audit_page
from heteromia.store.tables import TABLES

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
HTTP = httpx.Client(timeout=90, headers={"Connection": "close"})
"""Shared, since making a client costs far more than a request to loopback."""
ORIGINALS = Path(os.environ.get("HETEROMIA_ORIGINALS", ROOT / "examples/cards/data"))
needs_originals = pytest.mark.skipif(
    not ORIGINALS.is_dir(), reason="set HETEROMIA_ORIGINALS to a folder with the UCI originals"
)
ONLY_IN_FULL = "From uniform to natural", "who plays which role", "The DP bound on advantage"
"""Titles in the report of the preset `full`."""
TINY = {
    "datasets": ["heart"],
    "splits": ["natural"],
    "seeds": 2,
    "ratios": [0, 1],
    "attacks": ["loss", "lira"],
    "reference_models": 2,
    "permutations": 19,
    "models": [{"hidden": [16], "rounds": 20, "learning_rate": 0.02}],
    "fdi": {"enabled": False},
}


def patients(rows=300, seed=0, sites=("North", "South", "NA")):
    rng = np.random.default_rng(seed)
    site = np.arange(rows) % len(sites)
    age = rng.normal(50 + 5 * site, 10).round()
    return pd.DataFrame(
        {
            "age": age,
            "income": rng.uniform(900, 90_000, rows).round(2),
            "dose": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(0, 2, rows).round(1)),
            "ward": rng.choice(["Café", "Ünit B", "day care"], rows),
            "outcome": np.where(age + rng.normal(0, 10, rows) > 55, "ill", "well"),
            "hospital": np.array(sites)[site],
        }
    )


def study_file(**settings):
    Path("tiny.yaml").write_text(yaml.safe_dump(TINY | settings))
    return str(Path("tiny.yaml").resolve())


def command(*words, before=(), **environment):
    """The installed command in a process of its own: its status, output and errors."""
    done = subprocess.run(
        [*before, BIN / "heteromia", *map(str, words)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=400,
    )
    return done.returncode, done.stdout, done.stderr


def table_of(frame, **card):
    return type_table(card_for("frame", **card), [frame_sheet(frame)])


def dataset_of(frame):
    return to_dataset(table_of(frame, label="outcome", site="hospital"))


def page_of(audit):
    """The owner's page to sign, and the details that follow it."""
    return by_heading(audit_page(audit, audit.voice)) | dict(details(audit).items)


def by_heading(sheet):
    bars = {bar.attacker: bar.figure for bar in sheet.bars}
    checks = {name: f"{check.mark} {check.text}" for name, check in sheet.checks.items()}
    texts = {"Headline": sheet.headline, "Next": sheet.next_step}
    return texts | bars | checks | dict(sheet.remarks) | dict(sheet.small_print)


def decided_again(run, **tables):
    """As if the study had ended with the run's present manifest, and these tables."""
    run = replace(run, **tables)
    every = {name: getattr(run, name) for name in TABLES}
    return replace(run, manifest=with_decisions(run.manifest, every))


def posted(server, kind, wanted):
    return HTTP.post(f"{server}/{kind}/filter", json={kind: wanted}).raise_for_status().json()


def artifacts(server, flow_run):
    return posted(server, "artifacts", {"flow_run_id": {"any_": [flow_run]}})


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.25)
    return found


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def browser(playwright):
    path = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    assert path, "the browser tests need Chromium on PATH"
    return playwright.chromium.launch(executable_path=path)
