"""Rebuild the report, tables and figures of a run folder."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")


def execute(arguments: Namespace) -> None:
    from heteromia.report.benchmark import benchmark_document, write_run_files
    from heteromia.report.folder import write_report
    from heteromia.store.folders import adding_to
    from heteromia.store.runs import load_run, own_files

    run = load_run(arguments.run)
    with adding_to(run.folder, own_files(run.folder)) as draft:
        write_run_files(run, draft)
        write_report(benchmark_document(run), draft)
    print(f"Report: {run.folder / 'report.html'}")
