"""The task of the audit flow."""

from pathlib import Path
from tempfile import TemporaryDirectory

from prefect import get_run_logger

from heteromia.auditing.example import with_example
from heteromia.auditing.request import AuditRequest
from heteromia.report.audit_page import decision_text
from heteromia.report.audit_report import write_audit
from heteromia.report.document import Document
from heteromia.tasks.stage import stage
from heteromia.tasks.wording import in_form_words


@stage("audit")
def audit(request: AuditRequest, folder: Path) -> tuple[Document, str]:
    """The report, and why the model did not pass, if it had to."""
    with TemporaryDirectory() as scratch:
        if not (request.predictions or request.model or request.members or request.non_members):
            request = with_example(request, Path(scratch))
        result = request.carry_out()
    for warning in (*map(in_form_words, result.warnings), *result.tracebacks):
        get_run_logger().warning("%s", warning)
    unmet = result.verdict.decision not in (None, "pass")
    return write_audit(result, folder), decision_text(result) * unmet
