"""What an audit returns: its assessment, with that put into words for whoever asked."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from heteromia.evaluation.assessment import Assessment
from heteromia.report.audits import audit_notes
from heteromia.report.audits.audit_json import audit_json
from heteromia.report.audits.audit_report import write_audit
from heteromia.runtime.folders import new_results
from heteromia.voice import Voice


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit(Assessment):
    warnings: list[str]
    """These are the reasons why the numbers could mislead."""
    notes: list[str]
    tracebacks: list[str]
    """There is one for each attack that failed."""
    voice: Voice

    @classmethod
    def of(cls, assessment: Assessment, voice: Voice) -> Self:
        return cls(
            **{field.name: getattr(assessment, field.name) for field in fields(Assessment)},
            warnings=audit_notes.warnings(assessment, voice),
            notes=audit_notes.notes(assessment, voice),
            tracebacks=audit_notes.tracebacks(assessment),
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
