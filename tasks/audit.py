"""The task of the audit flow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from prefect import get_run_logger

from heteromia.auditing.subjects.example import or_the_example
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.report.audits import audit_notes
from heteromia.report.audits.audit_page import why_not_passed
from heteromia.report.audits.audit_report import audit_document, write_audit
from heteromia.report.documents.document import Document
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.runtime.folders import new_results
from heteromia.tasks.stage import stage
from heteromia.voice import readers_voice


@stage("audit")
def audit(request: AuditRequest, folder: Path) -> tuple[Document, str | None]:
    """The report as the server may have it, and why the model did not pass, if it had to."""
    voice = readers_voice()
    with TemporaryDirectory() as scratch, new_results(folder) as results:
        request = or_the_example(request, lambda: Path(scratch))
        write_audit(found := request.carry_out(), voice, results.draft)
    outgoing = audit_for_outsiders(found)
    for warning in (*audit_notes.warnings(outgoing, voice), *audit_notes.tracebacks(outgoing)):
        get_run_logger().warning("%s", warning)
    return audit_document(outgoing, voice), why_not_passed(found)
