"""Collecting what a run's tasks found, skipped and failed at, into its tables and manifest."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from heteromia.errors import AttackFailed, Skip
from heteromia.names import listed
from heteromia.plan import SETTING, Omission, Plan, Setting
from heteromia.provenance import code_digest, versions
from heteromia.rows import Row
from heteromia.store.ingest import Ingested
from heteromia.store.manifest import FORMAT
from heteromia.store.runs import TABLES
from heteromia.study import Study

_LEADING = [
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
_DEAL = [*SETTING[:-1], "seed"]
_ABOUT = [*SETTING, "made_sites", "main_roles", "main_model"]
_WHEN_EMPTY = {
    "results": [
        *_LEADING[5:-1],
        *("train_accuracy", "test_accuracy", "baseline_accuracy", "control", "epsilon", "delta"),
    ],
    "heterogeneity": ["seed", "metric", "distance", "noise_floor", "p_value"],
    "fdi": ["kind", "seed", "ratio", "retain", "k", "measured", "guaranteed", "auc"],
    "verdicts": ["attack", "auc_membership", "p_value", "leaks"],
    "roc": ["attack", "fpr", "tpr"],
    "exposed": ["attack", "file", "row", "exposure"],
}


class Outcome:
    """One task's rows by table, or the reason why it has none."""

    def __init__(self, rows: Iterable[tuple[str, Row | AttackFailed]]) -> None:
        self.rows: list[tuple[str, Row | AttackFailed]] = []
        self.skipped = ""
        try:
            self.rows = list(rows)
        except Skip as reason:
            self.skipped = str(reason)


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._rows: dict[str, dict[Setting, dict[tuple[str, ...], list[tuple[Any, ...]]]]] = {
            name: defaultdict(lambda: defaultdict(list)) for name in TABLES
        }
        self._skipped: dict[Omission, list[int | None]] = defaultdict(list)
        self._failed: dict[Omission, list[int | None]] = defaultdict(list)

    def add(
        self, setting: Setting, what: str, seed: int | None, outcome: Outcome | BaseException
    ) -> None:
        where = self._plan.name(setting)
        if isinstance(outcome, BaseException):
            self._failed[Omission(where, what, f"{type(outcome).__name__}: {outcome}")].append(seed)
            return
        if outcome.skipped:
            self._skipped[Omission(where, what, outcome.skipped)].append(seed)
        while outcome.rows:  # emptied, because Prefect holds on to every task's result
            table, row = outcome.rows.pop(0)
            if isinstance(row, AttackFailed):
                self._failed[Omission(where, f"attack {row.attack}", row.reason)].append(seed)
            else:
                self._rows[table][setting][tuple(row)].append(tuple(row.values()))

    @property
    def skipped(self) -> list[Omission]:
        return self._plan.skipped + _with_seeds(self._skipped)

    @property
    def failed(self) -> list[Omission]:
        return _with_seeds(self._failed)

    def finished_cells(self, setting: Setting) -> dict[int, list[float]]:
        """For each seed with results, its ratios."""
        done: dict[int, list[float]] = defaultdict(list)
        for keys, rows in self._rows["results"].get(setting, {}).items():
            at_seed, at_ratio = keys.index("seed"), keys.index("ratio")
            for seed, ratio in dict.fromkeys((row[at_seed], row[at_ratio]) for row in rows):
                done[seed].append(ratio)
        return done

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {name: self._table(name) for name in TABLES}
        measured = tables["heterogeneity"].query("metric == 'wasserstein'")[[*_DEAL, "distance"]]
        results = tables["results"].merge(
            measured.rename(columns={"distance": "heterogeneity"}), "left", _DEAL
        )
        results["heterogeneity"] = results["heterogeneity"].astype(float)
        tables["results"] = results[
            [*_LEADING, *(name for name in results if name not in _LEADING)]
        ]
        for name in ("heterogeneity", "fdi"):  # these do not depend on the model
            tables[name] = tables[name].drop(columns=["model", "main_model"])
        return tables

    def _table(self, name: str) -> pd.DataFrame:
        parts = [
            pd.DataFrame(
                self._plan.columns(setting) | dict(zip(keys, zip(*rows, strict=True), strict=True))
            )
            for setting, by_keys in self._rows[name].items()
            for keys, rows in by_keys.items()
        ]
        frame = (
            pd.concat(parts, ignore_index=True)
            if parts
            else pd.DataFrame(columns=_ABOUT + _WHEN_EMPTY[name])
        )
        types = dict.fromkeys(SETTING, "str") | dict.fromkeys(_ABOUT[len(SETTING) :], bool)
        return frame.astype(types | {key: "Int64" for key in ("k", "row") if key in frame})

    def manifest(self, study: Study, ingested: list[Ingested], checks: list[int]) -> dict[str, Any]:
        datasets = {
            each.card.name: {
                "card": each.card.model_dump(mode="json", exclude_defaults=True),
                "sha256": each.sha256,
                "rows": len(each.table.frame),
                "features": each.table.features,
                "left_out": each.table.left_out,
                "sites": each.table.counts(each.table.site),
                "classes": each.table.counts(each.table.label),
                "roles": self._plan.main_roles[each.card.name].columns(),
                "expectations_met": met,
                "warnings": each.table.notes,
            }
            for each, met in zip(ingested, checks, strict=True)
        }
        return {
            "format": FORMAT,
            "status": "incomplete" if self._failed else "complete",
            "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
            "study": study.model_dump(mode="json"),
            "datasets": datasets,
            "versions": versions(),
            "code": code_digest(),
            "cells": self._plan.cells,
            "skipped": [asdict(each) for each in self.skipped],
            "failed": [asdict(each) for each in self.failed],
        }


def _with_seeds(omissions: dict[Omission, list[int | None]]) -> list[Omission]:
    return [
        Omission(
            each.where,
            each.what if None in seeds else f"{each.what}, seeds {listed(dict.fromkeys(seeds))}",
            each.reason,
        )
        for each, seeds in omissions.items()
    ]
