"""Find a model that passes: this one cleaned, a restrained one, or a copy."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from heteromia.auditing.options import MAX_LOSS
from heteromia.cli import audit
from heteromia.cli.shared import By, Drop, Json, Label, Note, Person, Read, Site, Text, flag
from heteromia.errors import InputError, OverLimit


def command(
    context: typer.Context,
    model: audit.Model = None,
    members: audit.Members = None,
    non_members: audit.NonMembers = None,
    label: Label = None,
    limit: Annotated[float | None, flag("AUC", "The highest membership AUC to accept.")] = None,
    out: Annotated[Text, flag("DIR", "For the model, its recipe and the page to sign.")] = None,
    max_loss: Annotated[float, flag("LOSS", MAX_LOSS)] = 0.02,
    event: audit.Event = None,
    train: audit.Train = None,
    site: Site = None,
    person: Person = None,
    drop: Drop = None,
    by: By = None,
    sharing: audit.Sharing = "file",
    min_count: audit.MinCount = None,
    secret: audit.Secret = None,
    attacks: audit.Attacks = None,
    reference_models: audit.ReferenceModels = 64,
    seed: audit.Seed = 0,
    workers: audit.Workers = 0,
    trust: audit.Trust = None,
    note: Note = None,
    read: Read = None,
    json: Json = False,
) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.releasing.procedure import find_release
    from heteromia.releasing.saved_model import original_of
    from heteromia.report.audits import release_page, release_report
    from heteromia.report.documents import terminal
    from heteromia.report.wording.voice import COMMAND
    from heteromia.runtime.files import strict_json, user_path
    from heteromia.runtime.folders import new_results

    if not out:
        raise InputError("Give --out, a new folder for the model that is released.")
    with new_results(out) as results, progress_bar("Reading"):
        original = original_of(audit.request_of(context.params))
        found = find_release(original, max_loss, user_path(out), _with_a_line)
        release_report.write_release(found.search, found.files, COMMAND, results.draft)
    if json:
        print(strict_json(release_report.release_json(found.search, COMMAND)))
    else:
        terminal.show(release_report.summary(found.search, COMMAND))
    if not found.search.released:
        raise OverLimit(release_page.summary(release_page.for_outsiders(found.search), COMMAND))


def _with_a_line(name: str, work: Callable[[], Any]) -> Any:
    """It takes minutes, so a log shows progress too, where there is no bar."""
    print(f"heteromia: {name}", file=sys.stderr, flush=True)
    return work()
