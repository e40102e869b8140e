"""Whole runs, in this process, against the suite's one Prefect server."""

import asyncio
import errno
import json
import re
import shutil
from functools import partial

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from support import ONLY_IN_FULL, ROOT, TINY, artifacts, patients, posted, study_file

import heteromia
from heteromia.attacks.registry import built_in
from heteromia.benchmark import rows
from heteromia.errors import RunFailed
from heteromia.runtime import cache, files, provenance
from heteromia.runtime.home import home

pytestmark = pytest.mark.usefixtures("server")


def run(**settings):
    return heteromia.run(**TINY | {"workers": 1} | settings)


@pytest.mark.slow
def test_the_quick_preset_shows_site_recognition(cli, server):
    status, out, err = cli("run", "--preset", "quick", "--out", "out")
    assert (status, err) == (0, "")
    assert "Table 1" in out
    assert "Table 2" in out
    found = heteromia.load_run("out")
    assert {*found.results} >= {
        *("dataset", "split", "target", "attacker", "third_party", "ratio", "seed", "attack"),
        *("knowledge", "n_members", "n_non_members", "accuracy", "advantage", "auc"),
        *("tpr_at_1pct_fpr", "auc_membership", "auc_site", "heterogeneity"),
    }
    assert len(found.results) == 36 * 4 * 2
    heart = found.summary.query("dataset == 'heart' and split == 'natural'")
    accuracy = heart.set_index(["attack", "knowledge", "ratio"])["accuracy"]
    assert accuracy["nasr", "informed", 0] < 0.6
    assert 0.78 < accuracy["nasr", "informed", 1] <= accuracy["blind", "informed", 1]
    assert accuracy["nasr", "uninformed", 1] < 0.68
    assert (
        found.manifest["skipped"][0]["reason"] == "there is no third site to draw non-members from"
    )
    assert set(found.fdi["kind"]) == {"top_k", "column", "record", "new_user", "redraw"}
    assert len(found.fdi.query("kind == 'new_user'")) == 36
    assert "Redraw 0.5: ceiling" in (found.folder / "report.html").read_text()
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
    released = heteromia.load_run(ROOT / "tests/fixtures/format-1/run")
    added = ["test_auroc", "risk", "redraw", "ceiling", "third_party_distance"]
    added += ["auc_corrected", "separation", "obstacle"]
    for name in ("results", "heterogeneity", "fdi", "verdicts", "roc", "exposed", "scores"):
        now = getattr(found, name).dtypes.drop(added, errors="ignore")
        pd.testing.assert_series_equal(now, getattr(released, name).dtypes, check_like=True)
    before = (found.folder / "report.html").read_bytes()
    (found.folder / "report.html").unlink()
    assert cli("report", "out")[0] == 0
    assert (found.folder / "report.html").read_bytes() == before


@pytest.mark.slow
def test_every_stage_is_a_task_and_a_passing_fault_is_retried(server, monkeypatch):
    real, faults = rows.heterogeneity_rows, [OSError(errno.EIO, "Input/output error")]

    def flaky(*given):
        if faults:
            raise faults.pop()
        yield from real(*given)

    monkeypatch.setattr(rows, "heterogeneity_rows", flaky)
    found = run(seeds=1, ratios=0, fdi={})
    tasks = posted(server, "task_runs", {"flow_run_id": {"any_": [found.manifest["flow_run"]]}})
    by_stage = {task["name"].split()[0].rstrip(":"): task for task in tasks}
    assert {stage: task["run_count"] for stage, task in by_stage.items()} == {
        **dict.fromkeys(["ingest", "validate", "reuse", "train", "attack", "FDI", "aggregate"], 1),
        **{"heterogeneity": 2, "report": 1, "publish": 1},
    }
    assert by_stage["train"]["id"] in str(by_stage["attack"]["task_inputs"])


@pytest.mark.slow
def test_stored_verdicts_and_exposures_follow_from_the_stored_scores():
    found = run(seeds=4, attacks=["loss", "blind", "lira"])
    scores = found.scores.query("known_ratio == 0")
    aucs, exposures, sites = {}, {}, {}
    for key, own in scores.groupby(["attack", "seed"]):
        inside, near, far = (
            own[own["group"] == group].set_index("row")["score"]
            for group in ("member", "held_out", "third_party")
        )
        exposures[key] = inside.map(partial(stats.percentileofscore, near, kind="mean")) / 100
        aucs[key] = stats.mannwhitneyu(inside, near).statistic / len(inside) / len(near)
        sites[key] = stats.mannwhitneyu(near, far).statistic / len(near) / len(far)
    stored = found.results.query("ratio == 0").groupby(["attack", "seed"])["auc_site"].first()
    assert stored.to_dict() == pytest.approx(sites)
    (verdict,), aucs = found.verdicts.itertuples(), pd.Series(aucs).drop("blind", level=0)
    best = aucs.groupby(level=0).mean().idxmax()
    low, high = stats.ttest_1samp(aucs[best], 0).confidence_interval()
    assert (verdict.attack, verdict.attacks_tried) == (best, 2)
    assert (verdict.auc_membership_low, verdict.auc_membership_high) == pytest.approx((low, high))
    by_row = pd.concat(exposures)[best].groupby("row").agg(["mean", "size"]).query("size >= 2")
    riskiest = found.risks.set_index("row")["risk"][by_row.index].nlargest(10)
    assert list(found.exposed["risk"]) == pytest.approx(list(riskiest))
    assert list(found.exposed["exposure"]) == pytest.approx(
        list(by_row["mean"][found.exposed["row"]])
    )


@pytest.mark.slow
def test_the_full_preset_runs_at_a_small_size():
    study = heteromia.Study(preset="full").model_dump(exclude_defaults=True)
    for part in (study, *study.get("variations", [])):
        for model in part.setdefault("models", [{}]) if part is study else part.get("models", []):
            if model.get("kind", "federated") in ("federated", "central"):
                model["rounds"] = model.get("rounds", 100) // 10 + 1
    small = {"datasets": ["heart"], "seeds": 1, "ratios": [0, 1], "reference_models": 2}
    found = heteromia.run(**study | small, permutations=19)
    splits = {
        *found.results["split"],
        *(gap["where"].split()[1] for gap in found.manifest["skipped"]),
    }
    metrics = set(found.heterogeneity["metric"])
    assert {*found.results["attack"]} == {*built_in()} - {"insider-shared", "insider-fit"}
    assert len(splits) == 9
    assert metrics == {"wasserstein", "hellinger", "bhattacharyya", "symmetric-kl"}
    assert found.results["auc_membership"].notna().all()
    page = (found.folder / "report.md").read_text()
    assert [title for title in ONLY_IN_FULL if title not in page] == []


@pytest.mark.slow
def test_results_depend_on_neither_workers_nor_other_cells_nor_the_cache():
    attacks = ["nasr", "blind", "lira"]
    small = run(attacks=["lira", "nasr"], ratios=[1], seeds=1)
    grown = run(attacks=attacks, ratios=[0, 1], workers=2)
    fresh = run(attacks=attacks, ratios=[0, 1], cache=False)
    pd.testing.assert_frame_equal(grown.results, fresh.results, check_exact=True)
    pd.testing.assert_frame_equal(grown.scores, fresh.scores, check_exact=True)
    assert len(small.results.merge(grown.results)) == len(small.results) == 4
    assert cache.usage(cache.shared_folder())["target"][0] == 2
    # A target, its references, its file, 4 scores, 1 correction and 2 distances were there.
    assert grown.manifest["computed"] == fresh.manifest["computed"] - 10


def undated(found):
    return re.sub(r"\d{4}-\d\d-\d\d.\d\d:\d\d", "", (found.folder / "report.md").read_text())


@pytest.mark.slow
def test_an_identical_run_is_reused_whole_unless_that_is_damaged(monkeypatch):
    asked = {"seeds": 2, "fdi": {"retain_sweep": []}, "datasets": ["heart", "students"]}
    first = run(**asked)
    with monkeypatch.context() as patch:
        patch.setattr("heteromia.flows.pipeline.ResultCollector", None)
        patch.setattr("heteromia.report.charts.drawing.draw", None)
        reused = run(**asked)
    (kept,) = (cache.shared_folder() / "run").iterdir()
    kept.write_bytes(kept.read_bytes()[:-99])
    for again in (reused, run(**asked)):
        for name in (*first.manifest["tables"], "scores"):
            pd.testing.assert_frame_equal(getattr(again, name), getattr(first, name))
        assert again.manifest["skipped"] == first.manifest["skipped"] != []
        assert undated(again) == undated(first)


@pytest.mark.slow
def test_damaged_entries_are_recomputed_and_nothing_else_is(cli):
    first = run()
    assert run(name="same parts").manifest["computed"] == 0
    target, distance, table = (
        next((cache.shared_folder() / kind).iterdir())
        for kind in ("target", "heterogeneity", "table")
    )
    content = bytearray(target.read_bytes())
    content[content.index(b"NUMPY") + 200] ^= 1  # some bytes between an archive's parts are unread
    target.write_bytes(content)
    distance.write_bytes(b"")
    table.write_bytes(table.read_bytes()[:-9])
    again = run(name="again")
    assert again.manifest["computed"] == 2
    pd.testing.assert_frame_equal(again.results, first.results, check_exact=True)
    assert "target" in cli("cache", "--prune", 1)[1]
    assert "is empty" in cli("cache", "--prune", 0)[1]


@pytest.mark.slow
def test_edited_data_is_never_served_stale_and_compare_sees_it(cli):
    own = {"data": "t.csv", "label": "outcome", "site": "hospital", "seeds": 5, "attacks": "loss"}
    patients().to_csv("t.csv", index=False)
    before = run(**own)
    patients().assign(
        outcome=lambda t: np.where((t["age"] > 55) ^ (t["hospital"] == "South"), "ill", "well")
    ).to_csv("t.csv", index=False)
    after = run(**own)
    repeat = run(**own, cache=False)
    pd.testing.assert_frame_equal(after.results, repeat.results)
    assert cli("compare", after.folder, repeat.folder)[0] == 0
    status, out, _ = cli("compare", before.folder, after.folder)
    assert status == 1
    assert "Dataset 't' changed" in out
    assert "Results that moved beyond noise" in out


def test_the_key_follows_the_librarys_code(tmp_path, monkeypatch):
    shutil.copytree(
        ROOT / "heteromia", tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(provenance, "__file__", str(tmp_path / "copy/runtime/provenance.py"))
    monkeypatch.setattr(cache, "code_digest", provenance.code_digest.__wrapped__)
    before = cache.Cache(tmp_path).path("target", 1, ".npz")
    (tmp_path / "copy/attacks/loss.py").write_text("")
    assert cache.Cache(tmp_path).path("target", 1, ".npz") != before


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_failing_cell_lets_the_others_finish_and_the_same_command_completes_it(cli, monkeypatch):
    real = rows.cell_rows
    with monkeypatch.context() as patch:
        patch.setattr(
            rows,
            "cell_rows",
            lambda e, cell: (
                (1 / 0 for _ in "x") if (cell.trial.seed, cell.ratio) == (1, 1) else real(e, cell)
            ),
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


@pytest.mark.slow
def test_a_run_in_which_all_training_fails_still_says_why():
    with pytest.raises(RunFailed, match="diverged") as caught:
        run(models=[{"learning_rate": 1e30, "rounds": 3}], seeds=1)
    assert "This run is incomplete" in (caught.value.folder / "report.md").read_text()


@pytest.mark.slow
def test_a_full_disk_loses_nothing(cli, monkeypatch):
    real, written = np.savez, []

    def fills_up(file, *arrays, **options):
        if len(written) >= 5:
            file.write(b"PK half an entry")
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(real(file, *arrays, **options))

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


@pytest.mark.slow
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
    of_run = found.manifest["flow_run"]
    logs = json.dumps(posted(server, "logs", {"flow_run_id": {"any_": [of_run]}}))
    parameters = httpx.get(f"{server}/flow_runs/{of_run}").text
    shown = json.dumps(artifacts(server, of_run))
    assert ("The run folder is" in logs, "study.yaml" in parameters, "Table 1" in shown) == (
        True,
    ) * 3
    assert "SECRET" not in logs + parameters + shown


@pytest.mark.slow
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


@pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.slow
def test_a_run_works_under_a_notebooks_event_loop():
    async def cell():
        return run(seeds=1, attacks="loss")

    assert len(asyncio.run(cell()).results) == 4
