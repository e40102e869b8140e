"""Tasks that write reports and show them as Prefect artifacts."""

from pathlib import Path

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.runtime import flow_run

from heteromia.benchmark.results import Results
from heteromia.names import slug
from heteromia.report import markdown
from heteromia.report.benchmark import write_benchmark
from heteromia.report.comparison_report import comparison_document
from heteromia.report.document import Document, Figure, Table
from heteromia.runtime.files import write_text
from heteromia.runtime.folders import adding_to
from heteromia.store import runs
from heteromia.store.comparison import compare
from heteromia.store.tables import to_tables
from heteromia.study.plan import nothing_to_run
from heteromia.tasks.stage import stage

PUBLISH = "publish artifacts"
_ARTIFACT_CHARACTERS = 900_000


@stage("report")
def report(
    results: Results, checks: list[int], draft: Path, out: Path
) -> tuple[runs.Run, Document]:
    """Write the tables and the report, and give the whole run its place."""
    tables = to_tables(results.rows)
    if tables["results"].empty and not results.failed:
        raise nothing_to_run(results.skipped)
    run = runs.Run(out, results.manifest(checks) | {"flow_run": str(flow_run.id)}, **tables)
    document = write_benchmark(run, draft)
    runs.publish(run, draft)
    get_run_logger().info("The run folder is %s", out)
    return run, document


@stage("compare with the previous run")
def compare_with_previous(folder: Path) -> Document:
    before = runs.previous_run(run := runs.load_run(folder))
    document = comparison_document(before, run, compare(before, run) if before else None)
    with adding_to(folder, runs.own_files(folder)) as draft:
        write_text(draft / "comparison.md", markdown.page(document))
    return document


@stage(PUBLISH)
def publish_artifacts(document: Document, name: str, folder: Path | None = None) -> None:
    """One artifact for each section, and one for each main table. Private tables stay on disk."""
    key = slug(name)
    for position, section in reversed(list(enumerate(document.sections))):
        blocks = [b for b in section.blocks if not (isinstance(b, Table) and b.is_private)]
        if position == 0 and folder:
            blocks.append(f"The report and all results are in {folder}")
        text = markdown.section(section.title, blocks, embed_figures=True)
        if len(text) > _ARTIFACT_CHARACTERS:
            text = markdown.section(section.title, [b for b in blocks if not isinstance(b, Figure)])
        create_markdown_artifact(text, slug(f"{key}-{section.key}"), markdown.escape(section.title))
        for table in blocks:
            if isinstance(table, Table) and table.is_main:
                rows = [dict(zip(table.header, row, strict=True)) for row in table.rows]
                create_table_artifact(
                    rows, slug(f"{key}-{table.key}"), markdown.escape(table.title)
                )
