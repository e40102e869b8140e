"""What changed between two runs: data, study, versions, and results beyond noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from heteromia.names import listed, quoted
from heteromia.statistics import ALPHA
from heteromia.store.runs import Run
from heteromia.store.summary import CELL

_COMPARED = ["accuracy", "auc", "auc_membership"]
LEAST_NOISE = 0.002
"""Differences that agree exactly, as rounding's or two seeds' can, are no proof of a change."""


@dataclass(frozen=True)
class Comparison:
    differences: list[str]
    """In data, study and versions, and in which cells exist."""
    shifts: pd.DataFrame
    """The results that moved by more than noise explains."""
    compared: int
    has_changed: bool
    """The data differ, or a result moved or is gone. Versions alone do not count."""


def compare_runs(before: Run, after: Run) -> Comparison:
    old, new = before.manifest, after.manifest
    data = [
        f"Dataset {quoted(name)} changed: {about['rows']:,} rows before, "
        f"{new['datasets'][name]['rows']:,} now, with another checksum."
        for name, about in old["datasets"].items()
        if name in new["datasets"] and about["sha256"] != new["datasets"][name]["sha256"]
    ]
    differences = list(data)
    was, now = _given(old["study"]), _given(new["study"])
    if "redraw" not in old["study"]["fdi"]:  # a later version's default is no change of study
        now["fdi"].pop("redraw", None)
    if keys := [key for key in was | now if key != "note" and was.get(key) != now.get(key)]:
        differences.append(f"The studies differ in {listed(keys)}.")
    differences += version_changes(old["versions"], new["versions"])
    if old["code"] != new["code"] and old["versions"] == new["versions"]:
        differences.append("heteromia's code changed.")
    cells = [run.results[CELL].drop_duplicates() for run in (before, after)]
    found = cells[0].merge(cells[1], "outer", indicator=True)["_merge"].value_counts()
    if (gone := found["left_only"]) or found["right_only"]:
        differences.append(
            f"{gone:,} results are only in the earlier run, and {found['right_only']:,} only in "
            "the later."
        )
    pairs = _pairs(before, after)
    if ((pairs["seeds"] < 2) & (pairs["rises"] != b"")).any():
        differences.append(
            "Some results differ, but with one seed a change cannot be told from noise."
        )
    shifts = _beyond_noise(pairs[(pairs["seeds"] > 1) & (pairs["rises"] != b"")])
    return Comparison(differences, shifts, len(pairs), bool(data or gone or len(shifts)))


def version_changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [f"{k} went from {old.get(k)} to {now}." for k, now in new.items() if old.get(k) != now]


def _given(value: Any) -> Any:
    """Without empty keys, such as those that a later version of heteromia has added."""
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items() if item not in (None, "", [], {})}
    return [_given(item) for item in value] if isinstance(value, list) else value


def _pairs(before: Run, after: Run) -> pd.DataFrame:
    """A row for each cell and measure, over the seeds that both runs have."""
    keys = [*CELL, "seed"]
    old, new = (
        run.results.melt(keys, _COMPARED, "measure").dropna(subset="value")
        for run in (before, after)
    )
    both = old.merge(new, on=[*keys, "measure"], suffixes=("_before", "_after"))
    both["rise"] = both["value_after"] - both["value_before"]
    return (
        both.groupby([*CELL, "measure"], dropna=False)
        .agg(
            mean_before=("value_before", "mean"),
            mean_after=("value_after", "mean"),
            seeds=("rise", "size"),
            spread=("rise", "std"),
            rises=("rise", lambda rises: rises.to_numpy().tobytes() if rises.any() else b""),
        )
        .reset_index()
    )


def _beyond_noise(cells: pd.DataFrame) -> pd.DataFrame:
    """A seed fixes who is a member, so seeds are paired: Student's test, and Bonferroni's factor.

    Many cells repeat a figure, as the membership AUC does at every ratio. It counts once.
    """
    error = cells["spread"].clip(lower=LEAST_NOISE) / np.sqrt(cells["seeds"])
    t = (cells["mean_after"] - cells["mean_before"]).abs() / error
    tests = len(_COMPARED) * cells.groupby("measure")["rises"].transform("nunique")
    p_values = np.minimum(1, 2 * scipy.stats.t.sf(t, cells["seeds"] - 1) * tests)
    moved = cells.assign(p_value=p_values).query(f"p_value <= {ALPHA}")
    return moved[[*CELL, "measure", "mean_before", "mean_after", "p_value"]].sort_values("p_value")
