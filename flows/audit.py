"""The audit flow, for a user's own saved model or predictions."""

from typing import Annotated, Any

from prefect import flow

from heteromia.auditing.options import OPTIONS
from heteromia.errors import OverLimit
from heteromia.flows.audit_fields import NameField, request_of, with_audit_fields
from heteromia.flows.endings import Ending
from heteromia.flows.fields import (
    CompareField,
    RunsFolder,
    form,
    form_field,
    is_scheduled,
    runs_parent,
    show_after,
)
from heteromia.store.runs import new_folder
from heteromia.tasks.audit import audit
from heteromia.tasks.publishing import compare_with_previous_audit, publish_artifacts

_BY_POSITION = (
    *("model", "members", "non_members", "label", "site", "person", "drop", "attacks"),
    *("reference_models", "seed", "trust", "predictions", "name", "read", "runs_folder"),
    *("workers", "by", "limit", "compare_with_previous"),
)


@flow(name="heteromia-audit", validate_parameters=False, persist_result=False)
@form
@with_audit_fields(first=_BY_POSITION)
def audit_flow(
    predictions: Annotated[
        str, form_field("Saved predictions", "In place of a model: their table's absolute path.")
    ] = "",
    name: NameField = "audit",
    compare_with_previous: CompareField = False,
    runs_folder: RunsFolder = "",
    **options: Any,
) -> Ending:
    """What a model that you trained gives away about the people it was trained on."""
    folder = new_folder(runs_parent(runs_folder), name := name or "audit")
    document, unmet = audit(request_of(options, predictions), folder)
    if compare_with_previous or is_scheduled():
        document = compare_with_previous_audit(folder, document)
    publish_artifacts(document, name, folder)
    error = OverLimit(f"{unmet} See the report in {folder}.", folder) if unmet else None
    return Ending(folder, document.status, error)


show_after(
    audit_flow,
    OPTIONS,
    predictions="trust",
    name="predictions",
    compare_with_previous="name",
    runs_folder="read",
)
