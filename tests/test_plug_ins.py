"""Another package's attacks, sound and faulty."""

import os
import subprocess
import sys

import pytest
from support import command, study_file

import heteromia

pytestmark = pytest.mark.slow
FAULTS = {
    "raises": "ZeroDivisionError",
    "exits": "SystemExit",
    "dies": "worker died",
    "absent": "cannot be loaded",
}
MODULE = """
import os, sys
from heteromia.attacks.protocol import Attack

def make(name, score):
    return Attack(name, "Sees probabilities.", frozenset({"outputs"}), score)

sound = make("sound", lambda view, rng: view.outputs.max(axis=1))
raises = make("raises", lambda view, rng: 1 / 0)
exits = make("exits", lambda view, rng: sys.exit(3))
dies = make("dies", lambda view, rng: os._exit(1))
"""


@pytest.fixture
def installed(here, monkeypatch):
    (info := here / "site/extra-1.dist-info").mkdir(parents=True)
    (here / "site/extra.py").write_text(MODULE)
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    points = [f"{name} = extra:{name}" for name in ("sound", *FAULTS)]
    (info / "entry_points.txt").write_text("\n".join(["[heteromia.attacks]", *points]))
    monkeypatch.setenv("PYTHONPATH", str(here / "site"), prepend=os.pathsep)


def test_a_faulty_attack_is_named_and_the_others_keep_their_results(server, installed):
    study = study_file(attacks=[*FAULTS, "loss", "sound"])
    status, _, err = command("run", study, "--out", "out")
    found = heteromia.load_run("out")
    assert status == 1
    assert "attack raises" in err
    assert found.results.groupby("attack").size().to_dict() == {"loss": 8, "sound": 8}
    assert set(found.scores["attack"]) == {"loss", "sound"}
    assert found.verdicts["attacks_tried"].tolist() == [2]
    failed = {gap["what"]: gap["reason"] for gap in found.manifest["failed"]}
    assert len(failed) == len(FAULTS)
    for name, reason in FAULTS.items():
        assert reason in failed[f"attack {name}, seeds 0, 1"]


def test_an_audit_survives_them_too(installed):
    script = (
        "import heteromia, sklearn.datasets, sklearn.tree\n"
        "X, y = sklearn.datasets.load_iris(return_X_y=True)\n"
        "model = sklearn.tree.DecisionTreeClassifier().fit(X[::2], y[::2])\n"
        "found = heteromia.audit(model, X[::2], y[::2], X[1::2], y[1::2], reference_models=0)\n"
        "print(*found.table['attack'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "loss sound file file-alone\n", done.stderr
    for name in FAULTS:
        assert f"The attack {name} failed" in done.stderr
