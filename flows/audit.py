"""The audit flow, for a user's own saved model or predictions."""

from typing import Annotated, Any

from prefect import flow

from heteromia.attacks.protocol import Sharing
from heteromia.auditing.options import MIN_COUNT, MODEL_FORMATS, SECRET, SHARING, TRAIN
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

# The release's form has these fields too.
ModelField = Annotated[
    str,
    form_field(
        "Model file",
        "Absolute path of a fitted model. With no file at all: a forest on Students, to try it "
        f"out. {MODEL_FORMATS}",
    ),
]
MembersField = Annotated[
    str, form_field("Members", "Absolute path of a table with all the rows it was fitted on.")
]
NonMembersField = Annotated[
    str, form_field("Non-members", "The same for rows like them that it never saw.")
]
LabelField = Annotated[str, form_field("Label column", "What the model predicts.")]
SiteField = Annotated[str, form_field("Site column", "Where each row comes from, if known.")]
DropField = Annotated[
    str, form_field("Columns to drop", f"Needed if the model names no columns. {SEVERAL_COLUMNS}")
]
AttacksField = Annotated[
    list[str],
    form_field("Attacks", "Empty: all that apply.", items={"type": "string", "enum": _BLACK_BOX}),
]
ReferencesField = Annotated[
    int, form_field("Reference models", "Copies of the model to train. 0: a weak first look.")
]
SeedField = Annotated[int, form_field("Seed", "Of the reference models.")]
TrustField = Annotated[
    str, form_field("Trusted types", "More types that a skops file may hold, with commas.")
]
NameField = Annotated[str, form_field("Name", "Of its folders and artifacts.")]
EventField = Annotated[
    str,
    form_field(
        "Event column", "For a survival model: 1 if the event was seen. The label is the time."
    ),
]
TrainField = Annotated[str, form_field("Recipe", f"As /absolute/path/FILE.py:FUNCTION. {TRAIN}")]
SharingField = Annotated[Sharing, form_field("Sharing", SHARING)]
MinCountField = Annotated[int, form_field("Least count", f"{MIN_COUNT} 0: no such rule.")]
SecretField = Annotated[str, form_field("Secret columns", f"{SECRET} {SEVERAL_COLUMNS}")]


def request_of(filled_in: dict[str, Any]) -> AuditRequest:
    """Its fields are named as the form's are. One that was left empty has its default."""
    given = {name: filled_in.get(name) for name in AuditRequest.__annotations__}
    given |= {name: parse_list(given[name]) for name in ("drop", "trust", "by", "secret")}
    given["read"] = read_settings(given["read"])
    given["predictions"] = given["predictions"] and [given["predictions"]]
    chosen: dict[str, Any] = {name: value for name, value in given.items() if value}
    if given["reference_models"] == 0:
        chosen["reference_models"] = 0
    return AuditRequest(**chosen)


@flow(name="heteromia-audit", validate_parameters=False, persist_result=False)
@form
def audit_flow(
    model: ModelField = "",
    members: MembersField = "",
    non_members: NonMembersField = "",
    label: LabelField = "",
    site: SiteField = "",
    person: PersonField = "",
    drop: DropField = "",
    attacks: AttacksField = [],  # noqa: B006
    reference_models: ReferencesField = 64,
    seed: SeedField = 0,
    trust: TrustField = "",
    predictions: Annotated[
        str, form_field("Saved predictions", "In place of a model: their table's absolute path.")
    ] = "",
    name: NameField = "audit",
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
    event: EventField = "",
    train: TrainField = "",
    sharing: SharingField = "file",
    min_count: MinCountField = 0,
    secret: SecretField = "",
) -> Ending:
    """What a model that you trained gives away about the people it was trained on."""
    request = request_of(locals())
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
    secret="min_count",
    note="secret",
    compare_with_previous="name",
)
