"""What an audit returns: its assessment, with that put into words for whoever asked."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.verdict import Verdict
from heteromia.report.audits import audit_notes
from heteromia.report.audits.audit_json import audit_json
from heteromia.report.audits.audit_report import write_audit
from heteromia.report.wording.voice import Voice
from heteromia.runtime.folders import new_results


@dataclass(frozen=True, repr=False)
class _FirstFields:
    """In the order that programs may rely on."""

    table: pd.DataFrame
    records: pd.DataFrame
    verdict: Verdict
    warnings: list[str]
    """Reasons why the numbers could mislead."""
    notes: list[str]


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit(Assessment, _FirstFields):
    tracebacks: list[str]
    """Of the attacks that failed."""
    voice: Voice

    @classmethod
    def of(cls, found: Assessment, voice: Voice) -> Self:
        return cls(
            **{field.name: getattr(found, field.name) for field in fields(Assessment)},
            warnings=audit_notes.warnings(found, voice),
            notes=audit_notes.notes(found, voice),
            tracebacks=audit_notes.tracebacks(found),
            voice=voice,
        )

    def write_report(self, folder: str | Path) -> Path:
        """Write report.html, decision.html, audit.json and scores.csv into a new folder."""
        with new_results(folder) as results:
            write_audit(self, self.voice, results.draft)
        return results.folder / "report.html"

    def to_dict(self) -> dict[str, Any]:
        """As `--json` prints it. Its sentences name no group of under five people."""
        return audit_json(self, self.voice)

    def __repr__(self) -> str:
        shown = self.table[["attack", "auc", "accuracy", "tpr_at_1pct_fpr"]].round(3)
        return "\n".join([shown.to_string(index=False), repr(self.verdict), *self.warnings])
