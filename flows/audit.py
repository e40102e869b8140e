"""The audit flow, for a user's own saved model or predictions."""

from dataclasses import replace
from typing import Any

from prefect import flow

from heteromia.auditing.options import OPTIONS
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.errors import OverLimit
from heteromia.flows.endings import Ending
from heteromia.flows.fields import form, is_scheduled, runs_parent
from heteromia.options import COMPARE, NAME, RUNS_FOLDER, Option
from heteromia.store.runs import new_folder
from heteromia.tasks.audit import audit
from heteromia.tasks.publishing import compare_with_previous_audit, publish_artifacts

_ATTACKS = tuple(attack.name for attack in AuditSettings().chosen_attacks(False, has_totals=True))
AUDIT_FIELDS = OPTIONS | {"attacks": replace(OPTIONS["attacks"], choices=_ATTACKS)}


@flow(name="heteromia-audit", validate_parameters=False, persist_result=False)
@form(
    {
        "model": OPTIONS["model"],
        "predictions": Option("path", "Saved predictions", "", "A table, in place of a model."),
        **AUDIT_FIELDS,
        "name": replace(NAME, default="audit"),
        "compare_with_previous": COMPARE,
        "runs_folder": RUNS_FOLDER,
    }
)
def audit_flow(
    predictions: str = "",
    name: str = "audit",
    compare_with_previous: bool = False,
    runs_folder: str = "",
    **options: Any,
) -> Ending:
    """What a model that you trained gives away about the people it was trained on."""
    folder = new_folder(runs_parent(runs_folder), name)
    request = AuditRequest(**options, predictions=[predictions] if predictions else ())
    document, unmet = audit(request, folder)
    if compare_with_previous or is_scheduled():
        document = compare_with_previous_audit(folder, document)
    publish_artifacts(document, name, folder)
    error = OverLimit(f"{unmet} See the report in {folder}.", folder) if unmet else None
    return Ending(folder, document.status, error)
