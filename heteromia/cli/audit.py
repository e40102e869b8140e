"""Audit a saved model, or any model from its saved predictions."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from heteromia.auditing.options import MIN_COUNT, MODEL_FORMATS, SECRET, SHARING, TRAIN
from heteromia.cli.shared import (
    By,
    Drop,
    Json,
    Label,
    Note,
    Out,
    Person,
    Read,
    Repeated,
    Site,
    Text,
    argument,
    flag,
    read_settings,
    warn,
)
from heteromia.errors import OverLimit

if TYPE_CHECKING:
    from heteromia.auditing.request import AuditRequest

# `release` has these flags too.
Model = Annotated[Text, flag("FILE", f"A fitted model. {MODEL_FORMATS}")]
Members = Annotated[Text, flag("FILE", "All the rows that the model was fitted on.")]
NonMembers = Annotated[Text, flag("FILE", "Rows like them that it never saw.")]
Event = Annotated[
    Text, flag("COL", "For a survival model: 1 if the event was seen. The label is the time.")
]
Train = Annotated[Text, flag("FILE.py:FUNCTION", TRAIN)]
Sharing = Annotated[str, flag("file|answers", SHARING)]
MinCount = Annotated[int | None, flag("N", MIN_COUNT)]
Secret = Annotated[Repeated, flag("COL", f"{SECRET} May be repeated.")]
Attacks = Annotated[Text, flag("A,B", "Such as loss,lira; by default all that apply.")]
ReferenceModels = Annotated[int, flag("N", "Copies of the model to train.")]
Seed = Annotated[int, flag("N", "Of the reference models.")]
Workers = Annotated[int, flag("N", "Processes; 0 means one for each core.")]
Trust = Annotated[
    Repeated, flag("TYPE", "One more type that a skops file may hold. May be repeated.")
]


def request_of(flags: dict[str, Any]) -> "AuditRequest":
    """Its fields are named as the flags are."""
    from heteromia.auditing.request import AuditRequest
    from heteromia.settings import parse_list

    flags = flags | {"attacks": parse_list(flags["attacks"]), "read": read_settings(flags["read"])}
    return AuditRequest(**{k: v for k, v in flags.items() if k in AuditRequest.__annotations__})


def command(
    context: typer.Context,
    predictions: Annotated[
        Text, argument("[PREDICTIONS]", "A table with member (1 or 0), label, and each p_<class>.")
    ] = None,
    more_predictions: Annotated[
        Text, argument("[NON_MEMBERS]", "With their table, the first holds the members'.")
    ] = None,
    model: Model = None,
    members: Members = None,
    non_members: NonMembers = None,
    label: Label = None,
    event: Event = None,
    train: Train = None,
    site: Site = None,
    person: Person = None,
    drop: Drop = None,
    by: By = None,
    limit: Annotated[
        float | None, flag("AUC", "Decide against this, and exit 1 unless the model passes.")
    ] = None,
    sharing: Sharing = "file",
    min_count: MinCount = None,
    secret: Secret = None,
    attacks: Attacks = None,
    reference_models: ReferenceModels = 64,
    seed: Seed = 0,
    workers: Workers = 0,
    trust: Trust = None,
    note: Note = None,
    out: Out = None,
    read: Read = None,
    json: Json = False,
) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.report.audits import audit_report
    from heteromia.report.audits.audit_json import audit_json
    from heteromia.report.audits.audit_notes import tracebacks
    from heteromia.report.audits.audit_page import why_not_passed
    from heteromia.report.documents import terminal
    from heteromia.report.wording.voice import COMMAND
    from heteromia.runtime.files import strict_json
    from heteromia.runtime.folders import optional_results

    files = [path for path in (predictions, more_predictions) if path]
    request = request_of(context.params | {"predictions": files})
    with optional_results(out) as results, progress_bar("Reading"):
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
