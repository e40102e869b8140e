"""Tasks that write reports and show them on the run's page."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from prefect import get_client, get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.runtime import flow_run

from heteromia.benchmark.decisions import with_decisions
from heteromia.benchmark.results import Results
from heteromia.names import slug
from heteromia.report.charts.plots import drawn_in
from heteromia.report.comparison_report import comparison_document, with_comparison
from heteromia.report.documents import markdown
from heteromia.report.documents.artifacts import Links, artifacts_of
from heteromia.report.documents.document import Document, Figure
from heteromia.report.documents.folder import DECISION, write_report
from heteromia.report.studies.study_report import study_document, write_study
from heteromia.report.wording.discretion import run_for_outsiders
from heteromia.runtime.files import replacing, write_text
from heteromia.runtime.folders import adding_to
from heteromia.runtime.pool import LocalPool, ThreadPool
from heteromia.runtime.served_reports import ARCHIVE, ROUTE, archive_of
from heteromia.store import audits, runs
from heteromia.store.comparison import Comparison, compare_runs
from heteromia.store.tables import to_tables
from heteromia.study.plan import nothing_to_run
from heteromia.tasks.stage import stage
from heteromia.voice import readers_voice

PUBLISH = "publish artifacts"


@stage("report")
def report(
    results: Results, checks: list[int], draft: Path, out: Path
) -> tuple[runs.Run, Document]:
    """Decide, write the tables and the report, and give the whole run its place.

    The document is the report as the server may have it.
    """
    tables = to_tables(results.rows)
    if tables["results"].empty and not results.failed:
        raise nothing_to_run(results.skipped)
    manifest = results.manifest(checks) | {"flow_run": str(flow_run.id)}
    run = runs.Run(out, with_decisions(manifest, tables), **tables)
    pool, voice = results.experiment.pool, readers_voice()
    # A cluster may be gone by now, and the report must still say so.
    with drawn_in(pool if isinstance(pool, LocalPool) else ThreadPool(1), results.experiment.cache):
        write_study(run, draft, voice)
        document = study_document(run_for_outsiders(run), voice)
        for figure in (block for block in document.blocks() if isinstance(block, Figure)):
            figure.images()  # from the cache, while it is still open
    runs.publish(run, draft)
    get_run_logger().info("The run folder is %s", out)
    return run, document


@stage("compare with the previous run")
def compare_with_previous(folder: Path, report: Document) -> Document:
    before = runs.previous_run(run := runs.load_run(folder))
    found = compare_runs(*map(run_for_outsiders, (before, run))) if before else None
    return _compared(before.folder if before else None, folder, found, report)


@stage("compare with the previous audit")
def compare_with_previous_audit(folder: Path, report: Document) -> Document:
    before = audits.previous_audit(folder)
    found = audits.compare_audits(before, audits.load_audit(folder)) if before else None
    return _compared(before.folder if before else None, folder, found, report)


def _compared(
    before: Path | None, folder: Path, found: Comparison | None, report: Document
) -> Document:
    comparison = comparison_document(before, folder, found)
    with adding_to(folder, runs.own_files(folder)) as draft:
        write_text(draft / "comparison.md", markdown.page(comparison))
    return with_comparison(report, comparison)


@stage(PUBLISH)
def publish_artifacts(
    document: Document, name: str, folder: Path, released: Sequence[str] = ()
) -> None:
    """`released` are files in the folder that may leave, and so are offered too."""
    shared = document.for_server()
    numbered = list(
        enumerate(artifacts_of(shared, folder, _offer_files(shared, folder, released)), 1)
    )
    # Our server lists the newest first. Another lists them at random, hence the numbers.
    for number, each in reversed(numbered):
        key, title = slug(f"{slug(name)}-{each.key}"), markdown.escape(f"{number}. {each.title}")
        if isinstance(each.content, str):
            create_markdown_artifact(each.content, key, title)
        else:
            create_table_artifact(each.content, key, title)


def _offer_files(document: Document, folder: Path, released: Sequence[str]) -> Links | None:
    """Leave a zip where our own server looks, and take it back if this server is another."""
    archive, address = archive_of(str(flow_run.id)), f"{ROUTE}/{flow_run.id}"
    with TemporaryDirectory() as scratch, replacing(archive) as draft:
        write_report(document, files := Path(scratch, "files"))
        for name in (DECISION, *released):
            if (folder / name).is_file():
                shutil.copy(folder / name, files)
        shutil.copyfile(shutil.make_archive(str(files), "zip", files), draft)
    try:
        with get_client(sync_client=True) as client:
            client.request("GET", f"{address}/report.md")  # type: ignore[arg-type]
    except httpx.HTTPError:
        archive.unlink()
        return None
    return Links(f"/api{address}", ARCHIVE, released)
