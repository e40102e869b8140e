"""Run a study: the bundled benchmark, a study file, or a table of your own."""

import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from heteromia.cli.shared import add_table_flags, card_from, warn
from heteromia.errors import InputError, RunFailed
from heteromia.names import counted

if TYPE_CHECKING:
    from heteromia.plan import Plan
    from heteromia.store.runs import Run
    from heteromia.study import Study

_ROLES = ("target", "attacker", "third_party")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "study", nargs="?", metavar="STUDY.yaml", help="a study file; flags go before its keys"
    )
    parser.add_argument("--preset", metavar="NAME", help="quick, default, paper or full")
    parser.add_argument("--seeds", type=int, metavar="N", help="how often each cell is repeated")
    parser.add_argument(
        "--attacks", metavar="A,B", help="such as nasr,loss,blind,lira,rmia,shadow,trajectory"
    )
    parser.add_argument("--ratios", metavar="0,0.5,1", help="shares of third-party non-members")
    parser.add_argument(
        "--leakage-limit",
        type=float,
        metavar="AUC",
        help="exit 1 if a membership AUC is above this",
    )
    parser.add_argument("--data", metavar="FILE", help="your own table, or its .yaml card")
    add_table_flags(parser)
    parser.add_argument(
        "--target", metavar="SITE", help="the site under attack (default: the largest)"
    )
    parser.add_argument(
        "--attacker", action="append", metavar="SITE", help="the attacker's site; may be repeated"
    )
    parser.add_argument(
        "--third-party",
        action="append",
        metavar="SITE",
        help="where other non-members come from; may be repeated",
    )
    parser.add_argument(
        "--out", metavar="DIR", help="the run folder (default: a new one under runs/)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier run in --out")
    parser.add_argument(
        "--workers", type=int, default=0, metavar="N", help="processes (default: one for each core)"
    )
    parser.add_argument(
        "--dask", default="", metavar="ADDRESS", help="compute on this Dask scheduler"
    )
    parser.add_argument(
        "--no-cache", action="store_true", help="neither read nor keep cached results"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="list what would be computed, and stop"
    )


def execute(arguments: Namespace) -> None:
    from heteromia.flows.launch import launch, options_for, preview
    from heteromia.flows.server import configured, without_password
    from heteromia.store.runs import load_run

    study, use_cache = _study(arguments), not arguments.no_cache
    options = options_for(
        study,
        None if arguments.dry_run else arguments.out,
        overwrite=arguments.overwrite,
        workers=arguments.workers,
        dask=arguments.dask,
        cache=use_cache,
    )
    ingested, plan = preview(study, use_cache)
    # The bundled tables' warnings are known, and stand in the report.
    warn(
        note
        for each in ingested
        if each.card.name not in study.datasets
        for note in each.table.notes
    )
    del ingested
    if arguments.dry_run:
        _show_plan(plan)
        return
    if api := configured().api.url:
        print(f"Logs and artifacts go to the Prefect server at {without_password(api)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _progress_bar(plan.cells):
            run = launch(study, options)
    except RunFailed as error:
        if error.folder:
            _show_results(load_run(error.folder))
        raise
    _show_results(run)


def _study(arguments: Namespace) -> "Study":
    from heteromia.settings import parse_list
    from heteromia.study import load_study

    settings = {key: getattr(arguments, key) for key in ("preset", "seeds", "leakage_limit")}
    settings |= {key: parse_list(getattr(arguments, key)) for key in ("attacks", "ratios")}
    if arguments.data:
        card = card_from(
            arguments.data, arguments, {role: getattr(arguments, role) for role in _ROLES}
        )
        settings |= {"datasets": [card], "name": None if arguments.study else card.name}
    elif given := [
        key
        for key in ("label", "at_least", "site", "drop", "read", *_ROLES)
        if getattr(arguments, key)
    ]:
        raise InputError(
            f"--{given[0].replace('_', '-')} describes a table, so it needs --data (a file, a "
            "card, heart or students)."
        )
    return load_study(arguments.study, **settings)


@contextmanager
def _progress_bar(cells: int) -> Iterator[None]:
    from rich import progress

    from heteromia.flows.options import on_progress
    from heteromia.report.terminal import console

    columns = [
        progress.SpinnerColumn(),
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    ]
    with progress.Progress(*columns, console=console(), refresh_per_second=4) as bar:  # type: ignore[arg-type]
        line = bar.add_task("Starting Prefect, validating", total=cells)
        token = on_progress.set(
            lambda done, total: bar.update(line, completed=done, description="Cells")
        )
        try:
            yield
        finally:
            on_progress.reset(token)


def _show_plan(plan: "Plan") -> None:
    from heteromia.names import printable
    from heteromia.report.formats import share

    for setting, by_ratio in plan.attacks.items():
        roles = setting.roles.columns()
        print(
            printable(
                f"{plan.name(setting)}: target {roles['target']}, attacker {roles['attacker']}, "
                f"third party {roles['third_party'] or 'none'}; shares "
                f"{', '.join(map(share, by_ratio))}; {', '.join(plan.attacks_of(setting))}; "
                f"heterogeneity{', FDI' if setting in plan.with_fdi else ''}"
            )
        )
    for gap in plan.skipped:
        print(printable(f"skipped: {gap.where}, {gap.what}: {gap.reason}"))
    seeds = len(plan.seeds)
    print(
        f"{counted(len(plan.attacks), 'setting')} × {counted(seeds, 'seed')}: "
        f"{counted(len(plan.attacks) * seeds, 'target model')}, {counted(plan.cells, 'cell')}."
    )


def _show_results(run: "Run") -> None:
    from heteromia.report import tables_section, terminal
    from heteromia.report.document import Bullets
    from heteromia.report.findings import findings
    from heteromia.report.selection import Selection

    selection = Selection(run)
    terminal.show(
        [
            *(tables_section.tables(selection) if len(run.results) else []),
            Bullets(list(findings(selection))),
        ]
    )
    print(f"\nReport: {run.folder / 'report.html'}")
