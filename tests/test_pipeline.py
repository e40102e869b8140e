"""Whole runs, in this process, against the suite's one Prefect server."""

import asyncio
import errno
import json
import re
import shutil

import httpx
import numpy as np
import pandas as pd
import pytest
from heteromia.flows.fdi import fdi_flow
from heteromia.flows.forms import benchmark_flow, own_dataset_flow
from heteromia.flows.server import connected, quiet_console
from sklearn.metrics import roc_auc_score
from support import ROOT, TINY, patients, study_file

import heteromia
from heteromia import files, provenance, rows
from heteromia.errors import RunFailed
from heteromia.home import home
from heteromia.store import cache

pytestmark = pytest.mark.usefixtures("server")


def run(**settings):
    return heteromia.run(**TINY | {"workers": 1} | settings)


def artifacts(server, flow_run):
    return httpx.post(
        f"{server}/artifacts/filter", json={"artifacts": {"flow_run_id": {"any_": [flow_run]}}}
    ).json()


def test_the_quick_preset_shows_site_recognition(cli, server):
    status, out, err = cli("run", "--preset", "quick", "--out", "out")
    assert (status, err) == (0, "")
    assert "Table 1" in out
    assert "Table 2" in out
    found = heteromia.load_run("out")
    assert list(found.results)[:18] == [
        *(
            "dataset",
            "split",
            "target",
            "attacker",
            "third_party",
            "ratio",
            "seed",
            "attack",
            "knowledge",
        ),
        *("n_members", "n_non_members", "accuracy", "advantage", "auc", "tpr_at_1pct_fpr"),
        *("auc_membership", "auc_site", "heterogeneity"),
    ]
    assert len(found.results) == 36 * 3 * 2
    heart = found.summary.query("dataset == 'heart' and split == 'natural'")
    accuracy = heart.set_index(["attack", "knowledge", "ratio"])["accuracy"]
    assert accuracy["nasr", "informed", 0] < 0.6
    assert 0.78 < accuracy["nasr", "informed", 1] <= accuracy["blind", "informed", 1]
    assert accuracy["nasr", "uninformed", 1] < 0.68
    assert (
        found.manifest["skipped"][0]["reason"] == "there is no third site to draw non-members from"
    )
    assert set(found.fdi["kind"]) == {"top_k", "column", "record", "new_user"}
    assert len(found.fdi.query("kind == 'new_user'")) == 36
    cell = "dataset == 'heart' and split == 'natural' and seed == 0 and attack == 'loss'"
    stored = found.results.query(cell).iloc[0]
    same_site = found.scores.query(f"{cell} and group in ('member', 'held_out')")
    is_member = (same_site["group"] == "member").to_numpy()
    assert stored["auc_membership"] == pytest.approx(roc_auc_score(is_member, same_site["score"]))
    is_ill = pd.read_csv(ROOT / "data/heart.csv")["num"].to_numpy()[same_site["row"] - 2] > 0
    assert stored["baseline_accuracy"] == is_ill[~is_member].mean()
    assert {"markdown", "table", "progress"} == {
        a["type"] for a in artifacts(server, found.manifest["flow_run"])
    }
    before = (found.folder / "report.html").read_bytes()
    (found.folder / "report.html").unlink()
    assert cli("report", "out")[0] == 0
    assert (found.folder / "report.html").read_bytes() == before


def test_results_depend_on_neither_workers_nor_other_cells_nor_the_cache():
    attacks = ["nasr", "blind", "lira"]
    small = run(attacks=["lira", "nasr"], ratios=[1], seeds=1)
    grown = run(attacks=attacks, ratios=[0, 1], workers=2)
    fresh = run(attacks=attacks, ratios=[0, 1], cache=False)
    pd.testing.assert_frame_equal(grown.results, fresh.results, check_exact=True)
    pd.testing.assert_frame_equal(grown.scores, fresh.scores, check_exact=True)
    assert len(small.results.merge(grown.results)) == len(small.results) == 4
    assert cache.usage(cache.shared_folder())["target"][0] == 2
    assert (
        grown.manifest["computed"] == fresh.manifest["computed"] - 6
    )  # a target, its references, 3 scores, 1 distance


def test_damaged_entries_are_recomputed_and_nothing_else_is(cli):
    first = run()
    assert run().manifest["computed"] == 0
    target, scores, table = (
        next((cache.shared_folder() / kind).iterdir()) for kind in ("target", "scores", "table")
    )
    content = bytearray(target.read_bytes())
    content[len(content) // 2] ^= 1
    target.write_bytes(content)
    scores.write_bytes(b"")
    table.write_bytes(table.read_bytes()[:-9])
    again = run()
    assert again.manifest["computed"] == 2
    pd.testing.assert_frame_equal(again.results, first.results, check_exact=True)
    assert "target" in cli("cache", "--prune", 1)[1]
    assert "is empty" in cli("cache", "--prune", 0)[1]


def test_edited_data_is_never_served_stale_and_compare_sees_it(cli):
    own = {"data": "t.csv", "label": "outcome", "site": "hospital", "seeds": 5, "attacks": "loss"}
    patients().to_csv("t.csv", index=False)
    before = run(**own)
    assert cli("compare", before.folder, before.folder)[0] == 0
    patients().assign(
        outcome=lambda t: np.where((t["age"] > 55) ^ (t["hospital"] == "South"), "ill", "well")
    ).to_csv("t.csv", index=False)
    after = run(**own)
    pd.testing.assert_frame_equal(after.results, run(**own, cache=False).results)
    status, out, _ = cli("compare", before.folder, after.folder)
    assert status == 1
    assert "Dataset 't' changed" in out
    assert "Results that moved beyond noise" in out


def test_the_key_follows_the_librarys_code(tmp_path, monkeypatch):
    shutil.copytree(
        ROOT / "heteromia", tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(provenance, "__file__", str(tmp_path / "copy/provenance.py"))
    monkeypatch.setattr(cache, "code_digest", provenance.code_digest.__wrapped__)
    before = cache.Cache(tmp_path).path("target", 1, ".npz")
    (tmp_path / "copy/attacks/loss.py").write_text("")
    assert cache.Cache(tmp_path).path("target", 1, ".npz") != before


def test_invalid_data_stops_the_run_before_any_training(cli):
    patients().to_csv("t.csv", index=False)
    files.write_text(
        home().parent / "card.yaml", "source: t.csv\nlabel: outcome\ncolumns: {age: {max: 60}}"
    )
    status, _, err = cli("run", "--data", "card.yaml", "--out", "out")
    assert (status, err.count("\n")) == (2, 1)
    assert re.search("'age' must .* 60: rows", err)
    assert "target" not in cache.usage(cache.shared_folder())
    assert not list(home().parent.glob("*out*"))


def test_a_failing_cell_lets_the_others_finish_and_the_same_command_completes_it(cli, monkeypatch):
    real = rows.cell_rows
    with monkeypatch.context() as patch:
        patch.setattr(
            rows,
            "cell_rows",
            lambda b, s, seed, ratio: 1 / 0 if (seed, ratio) == (1, 1) else real(b, s, seed, ratio),
        )
        status, _, err = cli("run", study_file(), "--out", "out", "--workers", 1)
    broken = heteromia.load_run("out")
    assert (status, len(broken.results), broken.manifest["status"]) == (1, 12, "incomplete")
    assert "ZeroDivisionError" in err
    assert "attack at 100%, seeds 1" in (broken.folder / "report.html").read_text()
    assert cli("run", study_file(), "--out", "out", "--workers", 1)[0] == 0
    assert len(heteromia.load_run("out").results) == 16
    assert "earlier run" in cli("run", study_file(), "--out", "out")[2]
    assert "not a run folder" in cli("run", study_file(), "--out", home(), "--overwrite")[2]


def test_a_run_in_which_all_training_fails_still_says_why():
    with pytest.raises(RunFailed, match="diverged") as caught:
        run(models=[{"learning_rate": 1e30, "rounds": 3}], seeds=1)
    assert "This run is incomplete" in (caught.value.folder / "report.md").read_text()


def test_a_full_disk_loses_nothing(cli, monkeypatch):
    real, written = np.savez, []

    def fills_up(file, **arrays):
        if len(written) >= 5:
            file.write(b"PK half an entry")
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(real(file, **arrays))

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fills_up)
        status, _, err = cli("run", study_file(), "--out", "out", "--workers", 1)
    assert (status, err.count("\n")) == (1, 1)
    assert "No space left" in err
    assert not list(home().parent.glob("*out*"))
    resumed, fresh = run(out="out"), run(cache=False)
    assert (
        resumed.manifest["computed"] == fresh.manifest["computed"] - 4
    )  # one write was validation
    pd.testing.assert_frame_equal(resumed.results, fresh.results, check_exact=True)


def test_users_text_stays_text_and_records_stay_off_the_server(server):
    sites = ("<script>alert(1)</script>", "=cmd|$x_{1}$ & [b]", "../\x1b[31m%")
    frame = (
        patients(sites=sites)
        .replace({"day care": "SECRET"})
        .rename(columns={"age": "![a](http://x)"})
    )
    found = run(
        data=frame,
        label="outcome",
        site="hospital",
        name="../<i>#1",
        all_roles=True,
        seeds=1,
        attacks="loss",
        fdi={},
    )
    assert found.folder.parent.name == "runs"
    page, text = ((found.folder / name).read_text() for name in ("report.html", "report.md"))
    assert "&lt;script&gt;" in page
    assert not re.search("<script|<i>|\x1b", page + text)
    assert "![a]" not in text
    assert r"\$x\_\{1\}\$ \& {[}b{]}" in (found.folder / "tables/roles-data.tex").read_text()
    assert f"'{sites[1]}" in pd.read_csv(found.folder / "summary.csv")["target"].array
    assert set(found.results["target"]) == set(sites)
    sent = [httpx.post(f"{server}/{kind}/filter", json={}).text for kind in ("logs", "flow_runs")]
    assert "SECRET" not in json.dumps([artifacts(server, found.manifest["flow_run"]), sent])


def test_a_table_without_sites_runs_uniformly_on_a_forest():
    found = run(
        data=patients(),
        label="ward",
        splits=["natural", "uniform"],
        models="forest",
        attacks=["nasr", "rmia"],
        seeds=1,
    )
    assert set(map(tuple, found.results[["split", "attack", "ratio"]].to_numpy())) == {
        ("uniform", "rmia", 0)
    }
    assert len(found.manifest["skipped"]) == 3


def trigger(flow, **parameters):
    with connected(temporary=True, meanwhile=lambda: None), quiet_console():
        return flow(**parameters, return_state=True)


def test_a_bad_form_field_gets_the_command_lines_message(cli):
    assert (
        cli("run", "--attacks", "lria")[2]
        == f"heteromia: {trigger(benchmark_flow, attacks=['lria']).message}\n"
    )
    assert "Did you mean 'hospital'" in trigger(own_dataset_flow, site="hospitl").message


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
    assert "SECRET" not in shown
    assert "SECRET" in next((home() / "runs").glob("*/report.html")).read_text()


@pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning"
)
def test_a_run_works_under_a_notebooks_event_loop():
    async def cell():
        return run(seeds=1, attacks="loss")

    assert len(asyncio.run(cell()).results) == 4
