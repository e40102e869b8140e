"""All that is known about one model: its records, the evidence, and what is decided from it."""

from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from heteromia.evaluation.decision import Decision
from heteromia.evaluation.evidence import Evidence, one_row_each
from heteromia.evaluation.risk import RiskRow
from heteromia.evaluation.verdict import Verdict
from heteromia.runtime.provenance import versions

REHEARSAL_ERROR = 0.07
"""How far a rehearsal can lie from the model's own AUC: above the worst in benchmarks/drift.py."""


@dataclass(frozen=True)
class Examined:
    model: str | None
    """Its class and settings. None for saved predictions."""
    model_sha256: str | None
    """Of its file, or else of its answers on the members."""
    data_sha256: list[str]
    """Of each file, or else of the records' values."""
    model_file: str | None = None
    data_files: list[str] = field(default_factory=list)
    reference_models: int = 0
    seed: int = 0
    is_of_updates: bool = False
    libraries: dict[str, str] = field(default_factory=dict)
    """The versions of the model's own."""
    finished: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    versions: dict[str, str] = field(default_factory=versions)


@dataclass(frozen=True)
class Placebo:
    """Members against non-members, under a model that was trained on neither."""

    auc: float
    """Of the loss. Above 0.5, the non-members are the harder cases."""
    p_value: float
    drifted: bool


@dataclass(frozen=True, repr=False)
class Assessment:
    table: pd.DataFrame
    """A row for each attack: against the non-members or, if none were given, in the rehearsal."""
    records: pd.DataFrame
    """A row for each record, with every attack's score."""
    verdict: Verdict
    warnings: list[str]
    """Reasons why the numbers could mislead."""
    notes: list[str]
    examined: Examined
    measured: Evidence | None
    """Against the non-members."""
    rehearsal: Evidence | None = None
    """Only where the verdict rests on it."""
    placebo: Placebo | None = None
    risk_counts: list[RiskRow] = field(default_factory=list)
    """Of the members."""
    decision: Decision | None = None
    tracebacks: list[str] = field(default_factory=list)
    """Of the attacks that failed."""
    is_weak: bool = True
    """No strong attack had references that resemble the target."""
    is_confounded: bool = False
    """A warning gives another reason than a leak why members can be told apart."""

    @property
    def evidence(self) -> Evidence:
        """That on which the verdict rests."""
        found = self.rehearsal or self.measured
        assert found
        return found

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each class, site and given group."""
        return self.evidence.groups

    @property
    def people(self) -> pd.DataFrame:
        """What the statistics count: a row for each person, or else the records."""
        return one_row_each(self.records)

    @property
    def most_exposed(self) -> pd.DataFrame:
        """Members by falling risk or, without references, from the hardest for the model."""
        members = self.records[self.records["member"]]
        by = next((name for name in ("risk", "loss") if name in members), self.verdict.attack)
        return members.sort_values(by, ascending=by == "loss", kind="stable")

    def to_dict(self) -> dict[str, Any]:
        rehearsal, measured = self.rehearsal, self.measured
        return {
            "attacks": self.table.to_dict("records"),
            "verdict": asdict(self.verdict),
            "members": self.records["member"].sum(),
            "non_members": (~self.records["member"]).sum(),
            "persons": len(self.people) if "person" in self.records else None,
            "member_share": self.people["member"].mean(),
            "warnings": self.warnings,
            "notes": self.notes,
            "groups": self.groups.to_dict("records"),
            "risk_counts": [*map(asdict, self.risk_counts)],
            "limit": self.decision and self.decision.limit,
            "placebo": self.placebo and asdict(self.placebo),
            "against_non_members": measured and asdict(measured.verdict),
            "rehearsal": rehearsal and rehearsal.table.to_dict("records"),
            "examined": asdict(self.examined),
        }
