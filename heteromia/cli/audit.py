"""Audit any model from its saved predictions."""

from argparse import ArgumentParser, Namespace

from heteromia.cli.shared import add_json_flag, add_read_flag, read_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "predictions",
        metavar="PREDICTIONS",
        help="a table with member (1 or 0), label, and one p_<class> for each class",
    )
    parser.add_argument(
        "non_members",
        nargs="?",
        metavar="NON_MEMBER_PREDICTIONS",
        help="with this, the first table holds the members, and neither needs a member column",
    )
    parser.add_argument("--site", metavar="COL", help="the column that says where a row comes from")
    parser.add_argument("--out", metavar="DIR", help="write a report here")
    add_read_flag(parser)
    add_json_flag(parser)


def execute(arguments: Namespace) -> None:
    from heteromia.auditing.predictions import audit_predictions
    from heteromia.files import strict_json
    from heteromia.reading.options import Source
    from heteromia.report import audit_report, terminal
    from heteromia.store.folders import require_empty

    folder = require_empty(arguments.out) if arguments.out else None
    sources = [
        Source.parse({"path": path, "read": read_settings(arguments)})
        for path in filter(None, (arguments.predictions, arguments.non_members))
    ]
    result = audit_predictions(sources, arguments.site)
    if folder:
        audit_report.write_audit(result, folder)
    if arguments.json:
        print(strict_json(result.to_dict()))
    else:
        terminal.show(audit_report.summary(result))
