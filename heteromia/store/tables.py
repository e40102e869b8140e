"""The columns of a run's tables. Each is declared here and nowhere else.

A field that is a dataclass stands for its own fields. A table added later must be optional on
loading, so that format 1 still opens.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from math import nan
from operator import attrgetter
from typing import Any, Literal, Self, get_args, get_origin

import pandas as pd

from heteromia.distance.measure import Measurement
from heteromia.evaluation.correction import Overlap
from heteromia.evaluation.groups import GroupRow
from heteromia.evaluation.metrics import Metrics
from heteromia.evaluation.risk import RiskRow
from heteromia.study.plan import Scenario


@dataclass(frozen=True)
class ScenarioColumns:
    """Every table has these. Those that are text tell one scenario from another."""

    dataset: str
    split: str
    target: str
    attacker: str
    third_party: str | None
    other_clients: str | None
    made_sites: bool
    model: str
    main_roles: bool
    main_model: bool

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        roles: Any = scenario.roles.columns().values()
        model = scenario.model.label, scenario.has_main_roles, scenario.has_main_model
        return cls(*(scenario.dataset, scenario.split, *roles, *model))


@dataclass(frozen=True, slots=True)
class Utility:
    train_accuracy: float
    test_accuracy: float
    baseline_accuracy: float
    test_auroc: float
    """Older runs lack it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ResultRow:
    ratio: float
    seed: int
    attack: str
    knowledge: str
    n_members: int
    n_non_members: int
    metrics: Metrics
    heterogeneity: float = nan
    """Joined from that table."""
    utility: Utility
    n_duplicates: int
    control: bool
    epsilon: float
    delta: float
    auc_corrected: float
    """Older runs lack it, and the rest."""
    overlap: Overlap
    third_party_distance: float


@dataclass(frozen=True, slots=True)
class HeterogeneityRow:
    seed: int
    measurement: Measurement


FdiKind = Literal["top_k", "column", "record", "new_user", "redraw"]


@dataclass(frozen=True, slots=True)
class FdiRow:
    kind: FdiKind
    seed: int
    retain: float = nan
    k: int | None = None
    measured: float = nan
    guaranteed: float = nan
    paper_bound: float = nan
    column: str | None = None
    bits: float = nan
    file: str | None = None
    row: int | None = None
    ratio: float = nan
    auc: float = nan
    redraw: float = nan
    """Older runs lack it, and the next."""
    ceiling: float = nan


@dataclass(frozen=True, slots=True)
class VerdictRow:
    attack: str
    attacks_tried: int
    seeds: int
    auc_membership: float
    auc_membership_low: float
    auc_membership_high: float
    p_value: float
    leaks: bool


@dataclass(frozen=True, slots=True)
class AttackRow:
    attack: str
    observer: str
    auc_membership: float
    auc_membership_low: float
    auc_membership_high: float


@dataclass(frozen=True, slots=True)
class RocRow:
    attack: str
    fpr: float
    tpr: float


@dataclass(frozen=True, slots=True)
class ExposedRow:
    attack: str
    file: str
    row: int | None
    exposure: float
    seeds: int
    risk: float
    """NaN without references. Older runs lack it."""


@dataclass(frozen=True, slots=True)
class FileAccount:
    """Of the file of a scenario's first model. It goes in the manifest, and in no table."""

    parts: list[dict[str, Any]]
    counted: dict[str, Any]
    blockers: list[dict[str, Any]]


@dataclass(frozen=True)
class ScoreColumns:
    """Of scores/. There are millions of rows, so each field is a value or a whole column."""

    attack: Any
    file: Any
    group: Any
    seed: Any
    row: Any
    known_ratio: Any
    score: Any
    risk: Any


Row = (
    ResultRow
    | HeterogeneityRow
    | FdiRow
    | VerdictRow
    | RocRow
    | ExposedRow
    | GroupRow
    | RiskRow
    | AttackRow
    | FileAccount
)
TABLES: dict[str, type[Row]] = {
    "results": ResultRow,
    "heterogeneity": HeterogeneityRow,
    "fdi": FdiRow,
    "verdicts": VerdictRow,
    "roc": RocRow,
    "exposed": ExposedRow,
    "groups": GroupRow,
    "risk_counts": RiskRow,
    "attacks": AttackRow,
}
FIRST_TABLES = list(TABLES)[:6]
"""Those of a run whose manifest does not list its tables."""
SCENARIO = [field.name for field in fields(ScenarioColumns) if field.type is not bool]
_DTYPES: dict[Any, str] = {float: "float64", int: "int64", int | None: "Int64", bool: "bool"}


def _columns(row_type: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in fields(row_type):
        if is_dataclass(field.type):
            yield from _columns(field.type, f"{field.name}.")
        else:
            yield prefix + field.name, field.type


def _frame(row_type: type, rows: Sequence[Any]) -> pd.DataFrame:
    columns = {}
    for path, kind in _columns(row_type):
        values = map(attrgetter(path), rows)
        cells = map(json.dumps, values) if get_origin(kind) in (dict, list) else values
        columns[path.split(".")[-1]] = pd.Series(list(cells), dtype=_DTYPES.get(kind, "str"))
    return pd.DataFrame(columns)


def empty_table(name: str) -> pd.DataFrame:
    return _frame(ScenarioColumns, []).join(_frame(TABLES[name], []))


def to_tables(found: Mapping[Scenario, Sequence[Row]]) -> dict[str, pd.DataFrame]:
    scenarios, tables = _frame(ScenarioColumns, [*map(ScenarioColumns.of, found)]), {}
    for name, row_type in TABLES.items():
        parts = [[row for row in rows if type(row) is row_type] for rows in found.values()]
        for part in parts if row_type is FdiRow else ():
            part.sort(key=_fdi_order)
        about = scenarios.loc[scenarios.index.repeat([*map(len, parts)])].reset_index(drop=True)
        tables[name] = about.join(_frame(row_type, [row for part in parts for row in part]))
    for name in ("heterogeneity", "fdi"):  # these do not depend on the model
        tables[name] = tables[name].drop(columns=["model", "main_model"])
    results, keys = tables["results"], [*SCENARIO[:-1], "seed"]
    measured = tables["heterogeneity"].query("metric == 'wasserstein'")
    results["heterogeneity"] = results[keys].merge(measured, "left", keys)["distance"]
    return tables


def _fdi_order(row: Any) -> tuple[int, float]:
    return get_args(FdiKind).index(row.kind), row.ratio if row.kind == "new_user" else 0
