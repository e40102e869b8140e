"""Slices of a run's tables, and their means over seeds with 95% intervals."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from heteromia.evaluation.correction import widened
from heteromia.evaluation.metrics import Metrics
from heteromia.statistics import t_above
from heteromia.store.tables import SCENARIO, Utility

RATES = [*(field.name for part in (Metrics, Utility) for field in fields(part)), "heterogeneity"]
CELL = [*SCENARIO, "ratio", "attack", "knowledge"]
_CARRIED = ["made_sites", "main_roles", "main_model", "control", "epsilon", "delta"]


def where(frame: pd.DataFrame, **values: Any) -> pd.DataFrame:
    for column, value in values.items():
        frame = frame[frame[column].isna() if pd.isna(value) else frame[column] == value]
    return frame


def of_scenario(frame: pd.DataFrame, row: Any) -> pd.DataFrame:
    return where(frame, **{key: row[key] for key in SCENARIO if key in frame})


def over_seeds(frame: pd.DataFrame, keys: list[str], values: list[str]) -> pd.DataFrame:
    """Each value's mean, and the `_low` and `_high` of its Student interval (NaN for one seed)."""
    groups = frame.groupby(keys, dropna=False, sort=False)
    means, counts = groups[values].mean(), groups[values].count()
    halves = groups[values].sem() * t_above(0.025, np.maximum(counts - 1, 1))
    columns = {"seeds": groups["seed"].nunique()}
    for name in values:
        floor, ceiling = (
            (-1 if name == "advantage" else 0),
            (np.inf if name in ("heterogeneity", "distance") else 1),
        )
        columns[name] = means[name]
        columns[f"{name}_low"] = (means[name] - halves[name]).clip(lower=floor)
        columns[f"{name}_high"] = (means[name] + halves[name]).clip(upper=ceiling)
    return pd.DataFrame(columns).reset_index()


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    summary = over_seeds(results, CELL + _CARRIED, [name for name in RATES if name in results])
    return summary.join(_corrected(results)) if "auc_corrected" in results else summary


def _corrected(results: pd.DataFrame) -> pd.DataFrame:
    """Null unless most seeds have one. Its interval has room for what the weights miss."""
    keys, name = CELL + _CARRIED, "auc_corrected"
    found = over_seeds(results, keys, [name])
    changes = results.assign(change=results["auc"] - results[name])
    changes = changes.groupby(keys, dropna=False, sort=False)["change"]
    margin = np.maximum(found[f"{name}_high"] - found[name], found[name] - found[f"{name}_low"])
    margin = widened(margin, changes.mean().to_numpy())
    auc = found[name].where(2 * changes.count().to_numpy() > found["seeds"])
    ends = {
        f"{name}_low": (auc - margin).clip(lower=0),
        f"{name}_high": (auc + margin).clip(upper=1),
    }
    return pd.DataFrame({name: auc} | ends)
