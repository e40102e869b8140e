"""The release flow: from a user's saved model to one that passes."""

from typing import Annotated, Any, Literal

from prefect import flow

from heteromia.auditing.options import MAX_LOSS, PROOF, TASK
from heteromia.errors import InputError, OverLimit
from heteromia.flows.audit_fields import NameField, request_of, with_audit_fields
from heteromia.flows.endings import Ending
from heteromia.flows.fields import RunsFolder, form, form_field, runs_parent, show_after
from heteromia.store.runs import new_folder
from heteromia.tasks.publishing import publish_artifacts
from heteromia.tasks.release import release, release_with_a_proof

_USUAL_LOSS = 0.02


@flow(name="heteromia-release", validate_parameters=False, persist_result=False)
@form
@with_audit_fields(limit=0.65)
def release_flow(
    max_loss: Annotated[float, form_field("Most loss", MAX_LOSS)] = _USUAL_LOSS,
    name: NameField = "release",
    runs_folder: RunsFolder = "",
    proof: Annotated[bool, form_field("With a proof", PROOF)] = False,
    task: Annotated[Literal["auto", "classes", "number"], form_field("Task", TASK)] = "auto",
    **options: Any,
) -> Ending:
    """Write your model as a file that can leave, find a stand-in, or train one with a proof."""
    request = request_of(options)
    folder = new_folder(runs_parent(runs_folder), name := name or "release")
    given = None if task == "auto" else task
    max_loss = _USUAL_LOSS if max_loss is None else max_loss
    if proof and max_loss != _USUAL_LOSS:
        raise InputError("A release with a proof tries no stand-ins, so --max-loss does not apply.")
    if proof:
        document, files, unmet = release_with_a_proof(request, given, folder)
    else:
        document, files, unmet = release(request, given, max_loss, folder)
    publish_artifacts(document, name, folder, files)
    error = OverLimit(f"{unmet} See the report in {folder}.", folder) if unmet else None
    return Ending(folder, document.status, error)


show_after(
    release_flow, proof="limit", task="proof", max_loss="task", name="trust", runs_folder="read"
)
