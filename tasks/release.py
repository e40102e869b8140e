"""The tasks of the release flow: one for each candidate, and one for each audit."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import get_run_logger

from heteromia.auditing.subjects.example import or_the_example
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.releasing.procedure import find_release
from heteromia.releasing.proved.jobs import job_of
from heteromia.releasing.proved.procedure import prove
from heteromia.releasing.saved_model import original_of
from heteromia.report.audits import proof_report, release_page
from heteromia.report.audits.release_report import release_document, write_release
from heteromia.report.documents.document import Document
from heteromia.runtime.folders import new_results
from heteromia.runtime.home import private_folder
from heteromia.tasks.stage import stage
from heteromia.voice import readers_voice


@stage("{name}")
def release_step(name: str, work: Callable[[], object]) -> None:
    work()


def _as_task(name: str, work: Callable[[], Any]) -> Any:
    """Its result goes round Prefect, which would look through every record in it."""
    results = []
    release_step(name, lambda: results.append(work()))
    return results[-1]


Released = tuple[Document, list[str], str | None]
"""The report as the server may have it, the files that may leave, and why none, if so."""


def _or_the_example(request: AuditRequest) -> AuditRequest:
    # The files are kept, as the report's command needs them.
    return or_the_example(request, lambda: private_folder("example"))


def release_with_a_proof(request: AuditRequest, task: str | None, folder: Path) -> Released:
    voice, request = readers_voice(), _or_the_example(request)
    with new_results(folder) as results:
        job = _as_task("read", lambda: job_of(request, task))
        found, files = _as_task("train with a proof", lambda: prove(job))
        _as_task("report", lambda: proof_report.write(found, files, voice, results.draft))
    document, summary = proof_report.document(found, voice), proof_report.summary(found, voice)
    if found.file:
        get_run_logger().info("%s It is in %s.", summary, folder)
    return document, [*files] if request.sharing == "file" else [], None if files else summary


def release(request: AuditRequest, task: str | None, max_loss: float, folder: Path) -> Released:
    voice, request = readers_voice(), _or_the_example(request)
    with new_results(folder) as results:
        original = _as_task("read", lambda: original_of(request, task))
        found = find_release(original, max_loss, folder, _as_task)
        _as_task("report", lambda: write_release(found.search, found.files, voice, results.draft))
    outgoing = release_page.for_outsiders(found.search)
    summary = release_page.summary(outgoing, voice)
    if outgoing.released:
        get_run_logger().info("%s It is in %s.", summary, folder)
    may_leave = (
        [*outgoing.released.hashes] if outgoing.released and request.sharing == "file" else []
    )
    return release_document(outgoing, voice), may_leave, None if outgoing.released else summary
