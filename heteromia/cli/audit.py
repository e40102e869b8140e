"""Audit a saved model, or any model from its saved predictions."""

from typing import Annotated, Any

from heteromia.auditing.options import OPTIONS
from heteromia.cli.shared import Json, Out, Text, argument, given_flags, warn, with_flags
from heteromia.errors import OverLimit


@with_flags(OPTIONS)
def command(
    predictions: Annotated[
        Text, argument("[PREDICTIONS]", "A table with member (1 or 0), label, and each p_<class>.")
    ] = None,
    more_predictions: Annotated[
        Text, argument("[NON_MEMBERS]", "With their table, the first holds the members'.")
    ] = None,
    out: Out = None,
    json: Json = False,
    **options: Any,
) -> None:
    from heteromia.auditing.subjects.request import AuditRequest
    from heteromia.cli.progress import progress_bar
    from heteromia.report.audits import audit_report
    from heteromia.report.audits.audit_json import audit_json
    from heteromia.report.audits.audit_notes import tracebacks
    from heteromia.report.audits.audit_page import why_not_passed
    from heteromia.report.documents import terminal
    from heteromia.runtime.files import strict_json
    from heteromia.runtime.folders import optional_results
    from heteromia.voice import COMMAND

    files = [path for path in (predictions, more_predictions) if path]
    request = AuditRequest(**given_flags(OPTIONS, options), predictions=files)
    with optional_results(out) as results, progress_bar("Reading", when_piped=True):
        result = request.carry_out()
        if results:
            audit_report.write_audit(result, COMMAND, results.draft)
    warn(line for traceback in tracebacks(result) for line in traceback.splitlines())
    if json:
        print(strict_json(audit_json(result, COMMAND)))
    else:
        terminal.show(audit_report.summary(result, COMMAND))
    if why := why_not_passed(result):
        raise OverLimit(why)
