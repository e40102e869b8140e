"""Nothing of the user's is lost from a folder, and damage to one is named."""

import json
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
from support import ROOT, patients, study_file

import heteromia
from heteromia.errors import InputError
from heteromia.report.documents import folder as report_folder
from heteromia.runtime.claims import claim, clear_dead_runs
from heteromia.runtime.folders import new_results

RELEASED = ROOT / "tests/fixtures/format-1/run"
SMALL = {"seeds": 1, "attacks": ["loss"], "ratios": [0]}


def run(cli, *flags, **settings):
    return cli("run", study_file(**SMALL | settings), "--out", "out", "--workers", 1, *flags)[0]


@pytest.mark.slow
def test_files_put_there_during_the_run_survive(cli, server, monkeypatch):
    real = report_folder.html

    def meanwhile(document):
        monkeypatch.setattr(report_folder, "html", real)
        Path("out").mkdir()
        for name in ("notes.txt", "report.md"):
            Path("out", name).write_text("mine")
        return real(document)

    monkeypatch.setattr(report_folder, "html", meanwhile)
    assert run(cli) == 0
    assert [Path("out", name).read_text() for name in ("notes.txt", "report.kept.md")] == [
        "mine"
    ] * 2
    assert len(heteromia.load_run("out").results) == 2


@pytest.mark.slow
def test_overwriting_removes_only_what_heteromia_wrote(cli, server):
    Path("out").mkdir()
    mount_point = Path("out").stat().st_ino  # can be neither removed nor renamed over
    assert run(cli) == 0
    patients().to_csv("out/input.csv", index=False)
    mine = ["tables/mine.csv", "tables/verdicts.tex", "scores/notes.txt"]
    for name in mine:
        Path("out", name).write_text("mine")
    assert (
        run(cli, "--overwrite", "--data", "out/input.csv", "--label", "outcome", splits="uniform")
        == 0
    )
    assert Path("out/input.csv").exists()
    assert len([p for p in Path("out").glob("*/*") if p.read_bytes() == b"mine"]) == len(mine)
    assert not list(Path("out").rglob("*heart*"))
    assert Path("out").stat().st_ino == mount_point


@pytest.mark.slow
def test_notes_in_an_incomplete_run_survive_its_completion(cli, server):
    assert run(cli) == 0
    manifest = Path("out/manifest.json")
    manifest.write_text(manifest.read_text().replace('"complete"', '"incomplete"'))
    Path("out/notes.txt").write_text("mine")
    assert run(cli) == 0
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.slow
def test_a_released_run_is_overwritten_without_the_users_files(cli, server, has_times):
    shutil.copytree(RELEASED, "out")
    Path("out/tables").mkdir(exist_ok=True)
    Path("out/tables/table-2-clinic.csv").write_text("the run's")
    finished = datetime.fromisoformat(heteromia.load_run("out").manifest["finished"]).timestamp()
    for path in Path("out").rglob("*") if has_times else ():
        os.utime(path, (finished + 1, finished + 1))
    for name in ("notes.txt", "tables/roles-clinic.csv", "study.yaml"):
        Path("out", name).write_text("mine")
    assert run(cli, "--overwrite") == 0
    for name in ("notes.txt", "tables/roles-clinic.csv", "study.kept.yaml"):
        assert Path("out", name).read_text() == "mine"
    assert Path("out/tables/table-2-clinic.csv").exists() != has_times
    assert set(heteromia.load_run("out").scores["dataset"]) == {"heart"}


def test_rebuilding_a_report_keeps_the_users_edits(cli, here):
    shutil.copytree(RELEASED, "out")
    Path("out/report.md").write_text("mine")
    assert cli("report", "out")[0] == 0
    assert Path("out/report.kept.md").read_text() == "mine"


def test_pruning_the_cache_spares_other_files(cli, here):
    (mine := here / "home/cache/mine/notes.txt").parent.mkdir(parents=True)
    mine.write_text("mine")
    assert cli("cache", "--prune", 0)[0] == 0
    assert mine.exists()


def test_a_missing_scores_file_is_named(here):
    shutil.copytree(RELEASED, "out")
    next(Path("out/scores").iterdir()).unlink()
    with pytest.raises(InputError, match="scores/ lacks 1 file"):
        heteromia.load_run("out")


@pytest.mark.parametrize("damage", [{"datasets": None}, {"study": {}}, {"versions": 1}])
def test_a_damaged_manifest_is_named(refusal, here, damage):
    shutil.copytree(RELEASED, "out")
    manifest = Path("out/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | damage))
    assert "manifest.json is damaged" in refusal("compare", RELEASED, "out")


@pytest.mark.slow
def test_an_empty_record_of_a_dead_run_blocks_nothing(cli, server, here):
    (record := here / f"home/running/{'0' * 24}.json").parent.mkdir(parents=True)
    record.touch()
    assert run(cli) == 0
    assert not record.exists()


KILLED = """
import os
from heteromia.runtime.folders import new_results
with new_results("killed") as results:
    (results.draft / "scores.csv").touch()
    os._exit(9)
"""


@pytest.mark.parametrize(("has_home", "next_folder"), [(True, "other"), (False, "killed")])
def test_a_killed_audits_draft_is_cleared(here, monkeypatch, has_home, next_folder):
    if not has_home:
        (here / "a file").touch()
        monkeypatch.setenv("HETEROMIA_HOME", str(here / "a file/home"))
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == 9
    assert [*here.glob(".killed*/scores.csv")]
    with new_results(next_folder):
        pass
    assert not [*here.glob(".killed*"), *here.rglob("scores.csv"), *here.glob("home/running/*")]


@pytest.mark.parametrize("made", ["before", "meanwhile", "never"])
def test_a_study_and_an_audit_cannot_share_a_folder(here, made):
    if made == "before":
        (here / "out").mkdir()
    with claim(here / "out", "a study's flow run") as held:
        if made == "meanwhile":
            (here / "out").mkdir()
        clear_dead_runs(pytest.fail)
        with pytest.raises(InputError, match="Another run is writing"), new_results("out"):
            pass
        assert held.draft.is_dir()


def test_a_home_or_folder_that_cannot_be_written_is_named_before_any_work(refusal, here):
    Path("file").touch()
    assert "not a writable folder" in refusal("run", "--out", "file/out")
    shutil.rmtree("home")
    Path("home").touch()
    assert "Set HETEROMIA_HOME" in refusal("run")


def test_an_audits_folder_needs_no_home_and_bad_input_leaves_nothing(here, monkeypatch):
    from sklearn.dummy import DummyClassifier

    (here / "a file").touch()
    monkeypatch.setenv("HETEROMIA_HOME", str(here / "a file/home"))
    X, y = [[row] for row in range(20)], [0, 1] * 10
    sides = DummyClassifier().fit(X, y), X[:10], y[:10], X[10:], y[10:]
    with pytest.raises(InputError, match="limit"):
        heteromia.audit(*sides, limit=60, out="out")
    assert not (here / "out").exists()
    heteromia.audit(*sides, reference_models=0, out="out")
    hidden = [path.name for path in (here / "out").glob(".*")]
    assert (hidden, (here / "out/decision.html").exists()) == ([".heteromia-files.json"], True)
