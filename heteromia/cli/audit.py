"""Audit a saved model, or any model from its saved predictions."""

from typing import Annotated

from heteromia.auditing.formats import MIN_COUNT, MODEL_FORMATS, SHARING, TRAIN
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


def command(
    predictions: Annotated[
        Text, argument("[PREDICTIONS]", "A table with member (1 or 0), label, and each p_<class>.")
    ] = None,
    more_predictions: Annotated[
        Text, argument("[NON_MEMBERS]", "With their table, the first holds the members'.")
    ] = None,
    model: Annotated[
        Text,
        flag(
            "FILE",
            f"A fitted model. {MODEL_FORMATS}",
        ),
    ] = None,
    members: Annotated[Text, flag("FILE", "All the rows that the model was fitted on.")] = None,
    non_members: Annotated[
        Text, flag("FILE", "Rows like them that it never saw, if there are any.")
    ] = None,
    label: Label = None,
    event: Annotated[
        Text, flag("COL", "For a survival model: 1 if the event was seen. The label is the time.")
    ] = None,
    train: Annotated[Text, flag("FILE.py:FUNCTION", TRAIN)] = None,
    site: Site = None,
    person: Person = None,
    drop: Drop = None,
    by: By = None,
    limit: Annotated[
        float | None, flag("AUC", "Decide against this, and exit 1 unless the model passes.")
    ] = None,
    sharing: Annotated[str, flag("file|answers", SHARING)] = "file",
    min_count: Annotated[int | None, flag("N", MIN_COUNT)] = None,
    attacks: Annotated[Text, flag("A,B", "Such as loss,lira; by default all that apply.")] = None,
    reference_models: Annotated[int, flag("N", "Copies of the model to train.")] = 64,
    seed: Annotated[int, flag("N", "Of the reference models.")] = 0,
    workers: Annotated[int, flag("N", "Processes; 0 means one for each core.")] = 0,
    trust: Annotated[
        Repeated, flag("TYPE", "One more type that a skops file may hold. May be repeated.")
    ] = None,
    note: Note = None,
    out: Out = None,
    read: Read = None,
    json: Json = False,
) -> None:
    from heteromia.auditing.request import AuditRequest
    from heteromia.cli.progress import progress_bar
    from heteromia.report import audit_report, terminal
    from heteromia.report.audit_json import audit_json
    from heteromia.report.audit_notes import tracebacks
    from heteromia.report.audit_page import why_not_passed
    from heteromia.report.voice import COMMAND
    from heteromia.runtime.files import strict_json
    from heteromia.runtime.folders import optional_results
    from heteromia.settings import parse_list

    request = AuditRequest(
        predictions=[path for path in (predictions, more_predictions) if path],
        model=model,
        members=members,
        non_members=non_members,
        label=label,
        site=site,
        person=person,
        drop=drop,
        trust=trust,
        attacks=parse_list(attacks),
        reference_models=reference_models,
        seed=seed,
        workers=workers,
        read=read_settings(read),
        by=by,
        limit=limit,
        note=note,
        event=event,
        train=train,
        sharing=sharing,
        min_count=min_count,
    )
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
