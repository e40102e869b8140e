"""What changed between two runs: data, study, versions, and results beyond noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from heteromia.names import listed, quoted
from heteromia.statistics import ALPHA
from heteromia.store.runs import Run
from heteromia.store.summary import CELL

_COMPARED = ["accuracy", "auc", "auc_membership"]


@dataclass(frozen=True)
class Comparison:
    differences: list[str]
    """In data, study and versions, and in which cells exist."""
    shifts: pd.DataFrame
    """The results that moved by more than seeds explain."""
    compared: int
    has_changed: bool
    """The data differ, or a result moved or is gone. Versions alone do not count."""


def compare(before: Run, after: Run) -> Comparison:
    old, new = before.manifest, after.manifest
    data = [
        f"Dataset {quoted(name)} changed: {about['rows']:,} rows before, "
        f"{new['datasets'][name]['rows']:,} now, with another checksum."
        for name, about in old["datasets"].items()
        if name in new["datasets"] and about["sha256"] != new["datasets"][name]["sha256"]
    ]
    differences = list(data)
    was, now = _given(old["study"]), _given(new["study"])
    if keys := [key for key in was | now if was.get(key) != now.get(key)]:
        differences.append(f"The studies differ in {listed(keys)}.")
    differences += [
        f"{name} went from {old['versions'].get(name)} to {version}."
        for name, version in new["versions"].items()
        if old["versions"].get(name) != version
    ]
    if old["code"] != new["code"] and old["versions"] == new["versions"]:
        differences.append("heteromia's code changed.")
    cells = _moments(before).merge(
        _moments(after),
        "outer",
        [*CELL, "measure"],
        suffixes=("_before", "_after"),
        indicator="found",
    )
    gone, added = (
        (cells["found"] == side).sum() // len(_COMPARED) for side in ("left_only", "right_only")
    )
    if gone or added:
        differences.append(
            f"{gone:,} results are only in the earlier run, and {added:,} only in the later."
        )
    both = cells[cells["found"] == "both"]
    untestable = both[["count_before", "count_after"]].min(axis=1) < 2
    if (untestable & (both["mean_before"] != both["mean_after"])).any():
        differences.append(
            "Some results differ, but with one seed a change cannot be told from noise."
        )
    shifts = _beyond_noise(both[~untestable])
    return Comparison(differences, shifts, len(both), bool(data or gone or len(shifts)))


def _given(value: Any) -> Any:
    """Without empty keys, such as those that a later version of heteromia has added."""
    if isinstance(value, dict):
        return {key: _given(item) for key, item in value.items() if item not in (None, "", [], {})}
    return [_given(item) for item in value] if isinstance(value, list) else value


def _moments(run: Run) -> pd.DataFrame:
    long = run.results.melt(CELL, _COMPARED, "measure")
    return (
        long.groupby([*CELL, "measure"], dropna=False)["value"]
        .agg(["mean", "std", "count"])
        .reset_index()
    )


def _beyond_noise(cells: pd.DataFrame) -> pd.DataFrame:
    """Welch's test over seeds, with Bonferroni's correction for the number of comparisons."""
    sides = [
        cells[f"{part}_{side}"].to_numpy(float)
        for side in ("before", "after")
        for part in ("mean", "std", "count")
    ]
    with np.errstate(all="ignore"):
        p_values = np.minimum(
            1, stats.ttest_ind_from_stats(*sides, equal_var=False).pvalue * len(cells)
        )
    moved = cells.assign(p_value=p_values).query(f"p_value <= {ALPHA}")
    return moved[[*CELL, "measure", "mean_before", "mean_after", "p_value"]].sort_values("p_value")
