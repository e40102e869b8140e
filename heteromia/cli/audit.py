"""Audit any model from its saved predictions."""

from typing import Annotated

from heteromia.cli.shared import (
    Json,
    Out,
    Read,
    Site,
    Text,
    argument,
    read_settings,
)


def command(
    predictions: Annotated[
        str, argument("PREDICTIONS", "A table with member (1 or 0), label, and each p_<class>.")
    ],
    non_members: Annotated[
        Text, argument("[NON_MEMBERS]", "With their table, the first holds the members'.")
    ] = None,
    site: Site = None,
    out: Out = None,
    read: Read = None,
    json: Json = False,
) -> None:
    from heteromia.auditing.predictions import audit_predictions
    from heteromia.reading.options import Source
    from heteromia.report import audit_report, terminal
    from heteromia.runtime.files import strict_json
    from heteromia.runtime.folders import require_empty

    folder = require_empty(out) if out else None
    sources = [
        Source.parse({"path": path, "read": read_settings(read)})
        for path in filter(None, (predictions, non_members))
    ]
    result = audit_predictions(sources, site)
    if folder:
        audit_report.write_audit(result, folder)
    if json:
        print(strict_json(result.to_dict()))
    else:
        terminal.show(audit_report.summary(result))
