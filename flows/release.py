"""The release flow: from a user's saved model to one that passes."""

from dataclasses import replace
from typing import Any

from prefect import flow

from heteromia.auditing.options import RELEASE_OPTIONS, allowed_loss
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.errors import OverLimit
from heteromia.flows.audit import AUDIT_FIELDS
from heteromia.flows.endings import Ending
from heteromia.flows.fields import form, runs_parent
from heteromia.options import NAME, RUNS_FOLDER
from heteromia.store.runs import new_folder
from heteromia.tasks.publishing import publish_artifacts
from heteromia.tasks.release import release, release_with_a_proof

_FIELDS = AUDIT_FIELDS | {"limit": replace(AUDIT_FIELDS["limit"], default=0.65, in_form="")}


@flow(name="heteromia-release", validate_parameters=False, persist_result=False)
@form(
    {name: _FIELDS[name] for name in ("model", "members", "non_members", "label", "limit")}
    | RELEASE_OPTIONS
    | _FIELDS
    | {"name": replace(NAME, default="release"), "runs_folder": RUNS_FOLDER}
)
def release_flow(
    proof: bool = False,
    task: str | None = None,
    max_loss: float | None = None,
    name: str = "release",
    runs_folder: str = "",
    **options: Any,
) -> Ending:
    """Write your model as a file that can leave, find a stand-in, or train one with a proof."""
    request, max_loss = AuditRequest(**options), allowed_loss(max_loss, proof)
    folder = new_folder(runs_parent(runs_folder), name)
    if proof:
        document, files, unmet = release_with_a_proof(request, task, folder)
    else:
        document, files, unmet = release(request, task, max_loss, folder)
    publish_artifacts(document, name, folder, files)
    error = OverLimit(f"{unmet} See the report in {folder}.", folder) if unmet else None
    return Ending(folder, document.status, error)
