"""The release flow: from a user's saved model to one that passes."""

from typing import Annotated

from prefect import flow

from heteromia.auditing.options import MAX_LOSS
from heteromia.errors import OverLimit
from heteromia.flows import audit
from heteromia.flows.endings import Ending
from heteromia.flows.fields import (
    ByField,
    NoteField,
    PersonField,
    ReadField,
    Reading,
    RunsFolder,
    WorkersField,
    form,
    form_field,
    runs_parent,
    show_after,
)
from heteromia.store.runs import new_folder
from heteromia.tasks.publishing import publish_artifacts
from heteromia.tasks.release import release


@flow(name="heteromia-release", validate_parameters=False, persist_result=False)
@form
def release_flow(
    model: audit.ModelField = "",
    members: audit.MembersField = "",
    non_members: audit.NonMembersField = "",
    label: audit.LabelField = "",
    limit: Annotated[
        float, form_field("Limit", "The highest membership AUC that you accept.")
    ] = 0.65,
    max_loss: Annotated[float, form_field("Most loss", MAX_LOSS)] = 0.02,
    event: audit.EventField = "",
    train: audit.TrainField = "",
    site: audit.SiteField = "",
    person: PersonField = "",
    drop: audit.DropField = "",
    by: ByField = "",
    sharing: audit.SharingField = "file",
    min_count: audit.MinCountField = 0,
    secret: audit.SecretField = "",
    note: NoteField = "",
    attacks: audit.AttacksField = [],  # noqa: B006
    reference_models: audit.ReferencesField = 64,
    seed: audit.SeedField = 0,
    trust: audit.TrustField = "",
    name: audit.NameField = "release",
    read: ReadField = Reading(),  # noqa: B008
    runs_folder: RunsFolder = "",
    workers: WorkersField = 0,
) -> Ending:
    """Find a model that can leave: yours cleaned, a restrained one, or a copy."""
    request = audit.request_of(locals())
    folder = new_folder(runs_parent(runs_folder), name := name or "release")
    document, unmet = release(request, 0.02 if max_loss is None else max_loss, folder)
    publish_artifacts(document, name, folder)
    error = OverLimit(f"{unmet} See the report in {folder}.", folder) if unmet else None
    return Ending(folder, document.status, error)


show_after(release_flow)
