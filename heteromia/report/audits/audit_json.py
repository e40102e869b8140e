"""An audit as JSON. Its tables keep every group, and its sentences are fit to send out."""

from dataclasses import asdict
from typing import Any

from heteromia.evaluation.assessment import Assessment
from heteromia.report.audits import audit_notes
from heteromia.report.wording import concerns
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.voice import Voice


def audit_json(audit: Assessment, voice: Voice) -> dict[str, Any]:
    outgoing, rehearsal, measured = audit_for_outsiders(audit), audit.rehearsal, audit.measured
    decision = outgoing.decision
    return {
        "attacks": audit.table.to_dict("records"),
        "verdict": asdict(audit.verdict),
        "members": audit.records["member"].sum(),
        "non_members": (~audit.records["member"]).sum(),
        "persons": len(audit.people) if "person" in audit.records else None,
        "member_share": audit.people["member"].mean(),
        "warnings": audit_notes.warnings(outgoing, voice),
        "notes": audit_notes.notes(outgoing, voice),
        "groups": audit.groups.to_dict("records"),
        "risk_counts": [*map(asdict, audit.risk_counts)],
        "limit": decision and decision.limit,
        "placebo": audit.placebo and asdict(audit.placebo),
        "against_non_members": measured and asdict(measured.verdict),
        "overlap": measured and measured.overlap and asdict(measured.overlap),
        "rehearsal": rehearsal and rehearsal.table.to_dict("records"),
        "examined": asdict(audit.examined),
        "blockers": [
            blocker.to_dict() | {"message": concerns.message(blocker, voice)}
            for blocker in outgoing.blockers
        ],
        "expected": audit.expected and asdict(audit.expected),
        "decision": decision and decision.to_dict(),
        "utility": outgoing.utility and asdict(outgoing.utility),
        "proof": audit.guarantee and asdict(audit.guarantee.proof),
        "contents": audit.contents.to_dict("records"),
        "parts": audit.parts.to_dict("records"),
        "smallest_leaf": audit.file and audit.file.smallest_leaf,
        "stopped_early": audit.stopped_early,
        "secrets": audit.secrets.to_dict("records"),
    }
