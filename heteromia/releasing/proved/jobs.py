"""What a proved release is asked for: in Python, or by the command line and the form.

Of a model that is given, only its columns and its task are used. It is not private, so it must not
teach the new one.
"""

from collections.abc import Mapping
from typing import Any

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.fitted_columns import names_and_columns
from heteromia.auditing.subjects.own_model import model_or_file
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.auditing.subjects.saved_model import open_source
from heteromia.datasets.joined import Joined
from heteromia.equations.terms import has_names
from heteromia.errors import InputError
from heteromia.reading.sheets import read_sheet
from heteromia.releasing.proved import tables
from heteromia.releasing.proved.procedure import Job, check
from heteromia.runtime.progress import announce
from heteromia.voice import read_setting, setting


def job_in_memory(arguments: Mapping[str, Any], task: str | None) -> Job:
    """From all the arguments of `audit`, by name."""
    settings, X, y = AuditSettings.of(arguments), arguments["X_members"], arguments["y_members"]
    persons = arguments["persons_members"]
    if persons is None and has_names(X) and (column := tables.person_among([*X])):
        persons = X[column]
    model = None
    if arguments["estimator"] is not None:
        model = adapter_for(model_or_file(arguments["estimator"])[0])
    task = task or _task_of(model)
    has_fields = bool(getattr(getattr(y, "dtype", None), "names", None))
    check(settings, task, has_events=has_fields or arguments["events_members"] is not None)
    members = tables.in_memory(model.picked(X) if model else X, y, persons)
    if (others := arguments["X_non_members"]) is None:
        return Job(members, None, task, settings)
    non_members = tables.in_memory(others, arguments["y_non_members"])
    if not {*members.records.columns} <= {*non_members.records.columns}:
        raise InputError("Members and non-members must have the same columns.")
    return Job(members, non_members, task, settings)


def job_of(request: AuditRequest, task: str | None) -> Job:
    if lacking := request.lacking("members", "label", "limit"):
        raise InputError(f"For a release with a proof, give {lacking}.")
    assert request.members and request.label
    model = None
    if request.model:
        model = open_source(request.source(request.model), request.trust or ())[0].adapter
    settings, task = request.settings(), task or _task_of(model)
    check(settings, task, has_events=bool(request.event))
    announce("Reading the table")
    table = _read(request, request.members)
    try:
        label, person, columns = _columns(request, table, model)
        members = tables.in_file(table, columns, label, person)
        if not request.non_members:
            return Job(members, None, task, settings)
        table = _read(request, request.non_members)
        return Job(members, tables.in_file(table, columns, label, None), task, settings)
    except InputError as error:
        raise InputError(table.discreet(f"{table.files[0]}: {error}")) from None


def _task_of(model: Adapter | None) -> str | None:
    return model.task if model and not model.needs_members else None


def _read(request: AuditRequest, path: str) -> Joined:
    source = request.source(path)
    return Joined([source], [read_sheet(source, [request.label or ""], always_labels=True)])


def _columns(
    request: AuditRequest, table: Joined, model: Adapter | None
) -> tuple[str, str | None, list[str]]:
    """The label, the person, and the features."""
    label = table.find("label column", request.label or "")
    if not table.sheets[0].has_sure_header:
        raise InputError(
            "its first row may be a record, and a proof takes the columns' names as public. Give "
            f"{read_setting('header_row')}, or {setting('names')}."
        )
    site = request.site and table.find("site column", request.site)
    if not request.person:
        person = tables.person_among([name for name in table.names if name not in (label, site)])
    elif request.person == tables.NOBODY and tables.NOBODY not in table.names:
        person = None
    else:
        person = table.find("person column", request.person)
    dropped = [table.find("column to drop", name) for name in request.drop or ()]
    others = [name for name in (label, site, person, *dropped) if name]
    # A column without a name is there only if someone has a value in it.
    columns = [name for name in table.names if not name.startswith("Unnamed: ")]
    if model and model.columns:
        columns = names_and_columns(model, table, others, ())[1]
        others = [name for name in others if name != site]
    return label, person, [name for name in columns if name not in others]
