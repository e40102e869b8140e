"""Audits that take long: they stop at a certain FAIL, say how far they are, and carry on."""

import errno
import os
import stat
import tracemalloc
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import heteromia
from heteromia import arrays
from heteromia.attacks.registry import built_in
from heteromia.cli import progress
from heteromia.errors import RunFailed
from heteromia.evaluation.decision import LOOKS
from heteromia.evaluation.references import subsets
from heteromia.evaluation.resemblance import resemblance
from heteromia.evaluation.views import Knowledge, TrainedTarget, run_attack, view_for
from heteromia.models.observed import References
from heteromia.runtime.progress import listening

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HERE = {"workers": 1, "sharing": "answers", "attacks": ["loss", "lira"]}


CONTROLS = 2
"""Fits besides the references: one on the members, and one for the drift check."""


def noisy(members=400, others=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(members + others, 4))
    y = (X[:, 0] + rng.normal(0, 2, len(X)) > 0).astype(int)
    return X[:members], y[:members], X[members:], y[members:]


class CountedTree(DecisionTreeClassifier):
    """Notes each fit in the working folder. At the fit that a file there names, it does harm."""

    def fit(self, X, y):
        with Path("fits").open("a") as log:
            log.write(".")
        for fault in Path().glob(f"*-at-{fits()}"):
            fault.unlink()
            if fault.name.startswith("interrupt"):
                raise KeyboardInterrupt
            os._exit(1)
        return super().fit(X, y)


def fits():
    return Path("fits").stat().st_size


@pytest.fixture
def tree(here):
    model = CountedTree(random_state=0).fit(*noisy()[:2])
    Path("fits").write_text("")
    return model


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.62, 0.9])
def test_every_row_is_in_equally_many_references_at_each_look(share):
    sets = subsets(np.arange(50), 64, share, np.random.default_rng(0), LOOKS)
    for count in (*LOOKS, 64):
        (times,) = np.unique(np.bincount(np.concatenate(sets[:count])))
        assert times == np.clip(round(count * share), count / 4, 3 * count / 4)


@pytest.mark.slow
def test_a_certain_fail_stops_after_the_first_block_and_says_so(tree):
    found = heteromia.audit(tree, *noisy(), limit=0.6, out="o", **HERE)
    assert (found.verdict.decision, found.stopped_early, fits()) == ("fail", True, 8 + CONTROLS)
    assert found.to_dict()["examined"]["reference_models"] == 8 and not found.placebo.drifted
    assert "after 8 reference models" in Path("o/decision.html").read_text()
    shared_out = heteromia.audit(tree, *noisy(), limit=0.6, **HERE | {"workers": 2})
    pd.testing.assert_frame_equal(shared_out.records, found.records, check_exact=True)


@pytest.mark.parametrize("asked", [{}, {"limit": 0.6, "reference_models": 64}])
def test_without_a_limit_or_with_a_number_every_reference_is_trained(tree, asked):
    assert not heteromia.audit(tree, *noisy(), **asked, **HERE).stopped_early
    assert fits() == 64 + CONTROLS


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.slow
def test_a_fail_that_is_only_likely_gets_every_reference_and_trains_none_twice(tree, cache):
    floor = heteromia.audit(tree, *noisy(), **HERE).verdict.auc_low
    found = heteromia.audit(tree, *noisy(), limit=floor - 0.003, cache=cache, **HERE)
    assert (found.verdict.decision, found.stopped_early, fits()) == (
        "fail",
        False,
        2 * (64 + CONTROLS),
    )


def test_a_pass_has_the_figures_of_an_audit_that_could_not_stop(here):
    sides = noisy(1_500, 500)
    model = LogisticRegression().fit(*sides[:2])
    free, fixed = (
        heteromia.audit(model, *sides, limit=0.65, **asked, **HERE)
        for asked in ({}, {"reference_models": 64})
    )
    assert (free.verdict.decision, free.examined.reference_models) == ("pass", 64)
    pd.testing.assert_frame_equal(free.records, fixed.records, check_exact=True)


def test_drift_that_looks_like_a_certain_fail_stops_nothing(here):
    X, y, X_others, _ = noisy()
    model = LogisticRegression().fit(X, y := (X[:, 0] > 0).astype(int))
    found = heteromia.audit(model, X, y, X_others, noisy()[3], limit=0.55, **HERE)
    assert found.measured.verdict.auc_low > 0.6 and found.placebo.drifted
    assert (found.stopped_early, found.verdict.basis) == (False, "rehearsal")


def test_a_file_that_holds_its_members_fails_on_the_first_block(here):
    model = KNeighborsClassifier(200).fit(*noisy()[:2])
    found = heteromia.audit(model, *noisy(), limit=0.9, **HERE | {"sharing": "file"})
    assert (found.verdict.decision, found.examined.reference_models) == ("fail", 8)


def interrupted(model, *sides, **settings):
    Path("interrupt-at-11").touch()
    with pytest.raises(KeyboardInterrupt):
        heteromia.audit(model, *sides, reference_models=16, **HERE, **settings)
    Path("fits").write_text("")
    return [*Path().glob("home/cache/*/*")]


def test_an_interrupted_audit_carries_on_and_then_leaves_nothing(tree):
    kept = interrupted(tree, *noisy())
    assert [stat.S_IMODE(path.stat().st_mode) for path in kept] == [0o600] * 2
    resumed = heteromia.audit(tree, *noisy(), reference_models=16, **HERE)
    assert fits() == 1 + 8 + CONTROLS and not [*Path().glob("home/cache/*/*")]
    whole = heteromia.audit(tree, *noisy(), reference_models=16, **HERE)
    pd.testing.assert_frame_equal(resumed.records, whole.records, check_exact=True)


@pytest.mark.parametrize("changed", ["a value", "the seed", "a setting", "the recipe"])
def test_no_checkpoint_serves_another_audit(tree, changed):
    def recipe(depth):
        return lambda X, y, seed: CountedTree(max_depth=depth, random_state=seed).fit(X, y)

    sides, how = noisy(), {"train": recipe(50)} if changed == "the recipe" else {}
    interrupted(tree, *sides, **how)
    if changed == "a value":
        sides[2][0, 0] += 1e-9
    elif changed == "a setting":
        tree.max_depth = 51
    else:
        how = {"seed": 1} if changed == "the seed" else {"train": recipe(51)}
    heteromia.audit(tree, *sides, reference_models=16, **HERE, **how)
    assert fits() == 16 + CONTROLS


def test_refits_are_not_used_again_once_what_the_recipe_reads_has_changed(tree):
    def train(X, y, seed):
        return CountedTree(max_depth=int(Path("depth").read_text()), random_state=seed).fit(X, y)

    Path("depth").write_text("2")
    interrupted(tree, *noisy(), train=train)
    Path("depth").write_text("50")
    Path("interrupt-at-8").touch()  # leaves refits of both depths
    with pytest.raises(KeyboardInterrupt):
        heteromia.audit(tree, *noisy(), reference_models=16, train=train, **HERE)
    resumed, whole = (
        heteromia.audit(tree, *noisy(), reference_models=16, train=train, **HERE) for _ in range(2)
    )
    pd.testing.assert_frame_equal(resumed.records, whole.records, check_exact=True)


@pytest.mark.parametrize("flags", [[], ["--no-cache"]])
def test_work_is_kept_until_the_folder_is_whole_and_only_then_promised(tree, cli, flags):
    def full_disk(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    words = [*as_command(tree), "--out", "audit", *flags]
    with mock.patch("heteromia.runtime.folders.move_in", full_disk):
        status, _, message = cli(*words)
    assert (status, "in the cache" in message) == (1, not flags)
    Path("fits").write_text("")
    assert cli(*words)[0] == 0
    assert (fits() < 16, [*Path().glob("home/cache/*/*")]) == (not flags, [])


def test_without_the_cache_or_a_home_nothing_is_written(tree, monkeypatch):
    assert interrupted(tree, *noisy(), cache=False) == []
    monkeypatch.setenv("HETEROMIA_HOME", os.devnull)
    assert heteromia.audit(tree, *noisy(), reference_models=4, **HERE).verdict.leaks


@pytest.mark.slow
def test_a_lost_worker_is_replaced_and_one_that_always_dies_ends_the_audit(here):
    driver = os.getpid()

    def dying(markers):
        def train(X, y, seed):
            for marker in markers:
                if os.getpid() != driver and not (here / marker).exists():
                    (here / marker).touch()
                    os._exit(1)
            return DecisionTreeClassifier(random_state=seed).fit(X, y)

        return train

    model, how = dying("")(*noisy()[:2], 0), HERE | {"reference_models": 4}
    survived = heteromia.audit(model, *noisy(), train=dying("a"), **how | {"workers": 2})
    assert survived.verdict == heteromia.audit(model, *noisy(), train=dying(""), **how).verdict
    with pytest.raises(RunFailed, match="died 3 times"):
        heteromia.audit(model, *noisy(), train=dying("bcd"), **how | {"workers": 2})


def as_command(tree):
    X, y, X_others, y_others = noisy()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("in.csv", index=False)
    pd.DataFrame(X_others).add_prefix("x").assign(y=y_others).to_csv("out.csv", index=False)
    joblib.dump(tree, "tree.joblib")
    words = "audit --model tree.joblib --members in.csv --non-members out.csv --label y --json"
    return f"{words} --workers 1 --sharing answers --reference-models 16 --attacks lira".split()


def test_the_command_carries_on_and_shows_progress_in_a_pipe(tree, cli, monkeypatch):
    words = as_command(tree)
    Path("interrupt-at-11").touch()
    assert cli(*words)[0] == 130
    monkeypatch.setattr(progress, "FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(progress, "NEXT_LINE_SECONDS", 0)
    announced = []
    with listening(announced.append):
        status, out, err = cli(*words, keep_progress=True)
    assert (status, out[0], fits()) == (0, "{", 1 + 11 + 8 + CONTROLS)
    assert len(err.splitlines()) == sum(each.done >= 1 for each in announced) > 4
    assert [line[-3:] for line in err.splitlines()[:3]] == ["25%", "50%", "75%"]


def stack(rows, models=64):
    rng = np.random.default_rng(0)
    logs = np.log(rng.dirichlet([1, 1], (models + 1, rows))).astype(np.float32)
    trained_on = rng.permuted(np.tile(np.arange(models)[:, None] % 2 == 0, rows), axis=0)
    target = TrainedTarget(np.zeros((rows, 1)), rng.integers(0, 2, rows), logs[0])
    return target, References(logs[1:], trained_on)


def scored(name, target, references):
    if name == "resemblance":
        return resemblance(target, references, references.trained_on[0]).references
    attack, knowledge = built_in()[name], Knowledge.none(len(target.labels))
    return run_attack(attack, view_for(attack, target, knowledge, references), 0)


@pytest.mark.parametrize(
    "name", ["lira", "lira-offline", "lira-joint", "rmia", "rmia-offline", "shadow", "resemblance"]
)
def test_blocks_of_rows_change_no_score_and_keep_memory_near_the_references_own(name, monkeypatch):
    small = stack(300, 8)
    whole = scored(name, *small)
    monkeypatch.setattr(arrays, "_BLOCK_ROWS", 256)
    np.testing.assert_allclose(scored(name, *small), whole, rtol=1e-9)
    target, references = stack(20_000)
    tracemalloc.start()
    scored(name, target, references)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.75 * references.log_probabilities.nbytes
