"""Write a model as a file that passes, find a stand-in, or train a new one with a proof."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from heteromia.auditing.options import OPTIONS, RELEASE_OPTIONS, allowed_loss
from heteromia.cli.shared import Json, Text, flag, given_flags, with_flags
from heteromia.errors import InputError, OverLimit

if TYPE_CHECKING:
    from heteromia.auditing.subjects.request import AuditRequest


@with_flags(OPTIONS | RELEASE_OPTIONS)
def command(
    out: Annotated[Text, flag("DIR", "For the model, its recipe and the page to sign.")] = None,
    json: Json = False,
    **options: Any,
) -> None:
    from heteromia.auditing.subjects.request import AuditRequest

    if not out:
        raise InputError("Give --out, a new folder for the model that is released.")
    proof, task = options.pop("proof"), options.pop("task")
    max_loss = allowed_loss(options.pop("max_loss"), proof)
    request = AuditRequest(**given_flags(OPTIONS, options))
    if proof:
        _with_a_proof(request, task, out, json)
    else:
        _by_search(request, task, max_loss, out, json)


def _with_a_proof(request: "AuditRequest", task: str | None, out: str, json: bool) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.releasing.proved.jobs import job_of
    from heteromia.releasing.proved.procedure import prove
    from heteromia.report.audits import proof_report
    from heteromia.report.documents import terminal
    from heteromia.runtime.files import strict_json
    from heteromia.runtime.folders import new_results
    from heteromia.voice import COMMAND

    with new_results(out) as results, progress_bar("Reading"):
        found, files = prove(job_of(request, task))
        proof_report.write(found, files, COMMAND, results.draft)
    if json:
        print(strict_json(proof_report.as_json(found, COMMAND)))
    else:
        terminal.show(proof_report.terminal_summary(found, COMMAND))
    if not found.file:
        raise OverLimit(proof_report.summary(found, COMMAND))


def _by_search(
    request: "AuditRequest", task: str | None, max_loss: float, out: str, json: bool
) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.releasing.procedure import find_release
    from heteromia.releasing.saved_model import original_of
    from heteromia.report.audits import release_page, release_report
    from heteromia.report.documents import terminal
    from heteromia.runtime.files import strict_json, user_path
    from heteromia.runtime.folders import new_results
    from heteromia.voice import COMMAND

    with new_results(out) as results, progress_bar("Reading"):
        original = original_of(request, task)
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
