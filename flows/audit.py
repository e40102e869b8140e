"""The audit flow, for a user's own saved model or predictions."""

from typing import Annotated

from prefect import flow

from heteromia.attacks.protocol import Sharing
from heteromia.auditing.formats import MIN_COUNT, MODEL_FORMATS, SHARING, TRAIN
from heteromia.auditing.request import AuditRequest
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import OverLimit
from heteromia.flows.endings import Ending
from heteromia.flows.fields import (
    SEVERAL_COLUMNS,
    ByField,
    CompareField,
    NoteField,
    PersonField,
    ReadField,
    Reading,
    RunsFolder,
    WorkersField,
    form,
    form_field,
    is_scheduled,
    read_settings,
    runs_parent,
    show_after,
)
from heteromia.settings import parse_list
from heteromia.store.runs import new_folder
from heteromia.tasks.audit import audit
from heteromia.tasks.publishing import compare_with_previous_audit, publish_artifacts

_BLACK_BOX = [attack.name for attack in AuditSettings().chosen_attacks(False, has_totals=True)]


@flow(name="heteromia-audit", validate_parameters=False, persist_result=False)
@form
def audit_flow(
    model: Annotated[
        str,
        form_field(
            "Model file",
            "Absolute path of a fitted model. With no file at all: a forest on Students, to try "
            f"it out. {MODEL_FORMATS}",
        ),
    ] = "",
    members: Annotated[
        str, form_field("Members", "Absolute path of a table with all the rows it was fitted on.")
    ] = "",
    non_members: Annotated[
        str, form_field("Non-members", "The same for rows like them that it never saw, if any.")
    ] = "",
    label: Annotated[str, form_field("Label column", "What the model predicts.")] = "",
    site: Annotated[str, form_field("Site column", "Where each row comes from, if known.")] = "",
    person: PersonField = "",
    drop: Annotated[
        str,
        form_field("Columns to drop", f"Needed if the model names no columns. {SEVERAL_COLUMNS}"),
    ] = "",
    attacks: Annotated[
        list[str],
        form_field(
            "Attacks", "Empty: all that apply.", items={"type": "string", "enum": _BLACK_BOX}
        ),
    ] = [],  # noqa: B006
    reference_models: Annotated[
        int, form_field("Reference models", "Copies of the model to train. 0: a weak first look.")
    ] = 64,
    seed: Annotated[int, form_field("Seed", "Of the reference models.")] = 0,
    trust: Annotated[
        str, form_field("Trusted types", "More types that a skops file may hold, with commas.")
    ] = "",
    predictions: Annotated[
        str, form_field("Saved predictions", "In place of a model: their table's absolute path.")
    ] = "",
    name: Annotated[str, form_field("Name", "Of its folders and artifacts.")] = "audit",
    read: ReadField = Reading(),  # noqa: B008
    runs_folder: RunsFolder = "",
    workers: WorkersField = 0,
    by: ByField = "",
    limit: Annotated[
        float,
        form_field("Limit", "An AUC, such as 0.6. The run fails unless the model passes. 0: none."),
    ] = 0.0,
    compare_with_previous: CompareField = False,
    note: NoteField = "",
    event: Annotated[
        str,
        form_field(
            "Event column", "For a survival model: 1 if the event was seen. The label is the time."
        ),
    ] = "",
    train: Annotated[
        str, form_field("Recipe", f"As /absolute/path/FILE.py:FUNCTION. {TRAIN}")
    ] = "",
    sharing: Annotated[Sharing, form_field("Sharing", SHARING)] = "file",
    min_count: Annotated[int, form_field("Least count", f"{MIN_COUNT} 0: no such rule.")] = 0,
) -> Ending:
    """What a model that you trained gives away about the people it was trained on."""
    request = AuditRequest(
        predictions=[predictions] if predictions else [],
        model=model,
        members=members,
        non_members=non_members,
        label=label,
        site=site,
        person=person,
        drop=parse_list(drop),
        trust=parse_list(trust),
        attacks=attacks,
        reference_models=64 if reference_models is None else reference_models,
        seed=seed or 0,
        workers=workers or 0,
        read=read_settings(read),
        by=parse_list(by),
        limit=limit or None,
        note=note or None,
        event=event,
        train=train,
        sharing=sharing or "file",
        min_count=min_count or None,
    )
    folder = new_folder(runs_parent(runs_folder), name := name or "audit")
    document, unmet = audit(request, folder)
    if compare_with_previous or is_scheduled():
        document = compare_with_previous_audit(folder, document)
    publish_artifacts(document, name, folder)
    error = OverLimit(f"{unmet} See the report in {folder}.", folder) if unmet else None
    return Ending(folder, document.status, error)


show_after(
    audit_flow,
    event="label",
    train="event",
    by="drop",
    limit="by",
    sharing="limit",
    min_count="sharing",
    note="min_count",
    compare_with_previous="name",
)
