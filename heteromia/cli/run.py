"""Run a study: the bundled benchmark, a study file, or a table of your own."""

import signal
from typing import TYPE_CHECKING, Annotated, Any

import click

from heteromia.cli.shared import Text, argument, flag, given_flags, switch, warn, with_flags
from heteromia.errors import RunFailed
from heteromia.names import counted
from heteromia.runtime.home import keep_prefect_at_home
from heteromia.runtime.processes import loading
from heteromia.study.options import RUNNING, STUDY, TABLE

if TYPE_CHECKING:
    from heteromia.store.runs import Run
    from heteromia.study.plan import Plan

_OPTIONS = STUDY | TABLE | RUNNING


@with_flags(_OPTIONS)
def command(
    study_file: Annotated[Text, argument("[STUDY.yaml]", "Flags go before its keys.")] = None,
    out: Annotated[Text, flag("DIR", "The run folder, if not a new one under runs/.")] = None,
    overwrite: Annotated[bool, switch("--overwrite", "Replace an earlier run in --out.")] = False,
    no_cache: Annotated[bool, switch("--no-cache", "Neither read nor keep the cache.")] = False,
    dry_run: Annotated[bool, switch("--dry-run", "List what would be computed, and stop.")] = False,
    **typed: Any,
) -> None:
    keep_prefect_at_home()
    from heteromia.runtime.local_server import standing_by

    standby = None if dry_run else click.get_current_context().with_resource(standing_by())
    with loading():
        from heteromia.cli.progress import progress_bar
        from heteromia.flows.launch import launch, options_for, preview
        from heteromia.flows.server import configured, without_password
        from heteromia.store.runs import load_run
        from heteromia.study.request import study_of

    given = given_flags(_OPTIONS, typed)
    how = {name: given.pop(name) for name in RUNNING if name in given}
    how |= {"overwrite": overwrite, "cache": not no_cache}
    study = study_of(study_file, given)
    options = options_for(study, None if dry_run else out, **how)
    ingested, plan = preview(study, options.cache)
    # The bundled tables' warnings are known, and stand in the report.
    warn(
        note
        for dataset in ingested
        if dataset.card.name not in study.datasets
        for note in dataset.table.notes
    )
    del ingested
    if dry_run:
        _show_plan(plan)
        return
    if api := configured().api.url:
        print(f"Logs and artifacts go to the Prefect server at {without_password(api)}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar("Starting Prefect"):
            run = launch(study, options, standby)
    except RunFailed as error:
        if error.folder:
            _show_results(load_run(error.folder))
        raise
    _show_results(run)


def _show_plan(plan: "Plan") -> None:
    from heteromia.names import printable
    from heteromia.report.documents.formats import share

    for scenario, by_ratio in plan.attacks.items():
        roles = scenario.roles.columns()
        print(
            printable(
                f"{scenario.name}: target {roles['target']}, attacker {roles['attacker']}, "
                f"third party {roles['third_party'] or 'none'}; shares "
                f"{', '.join(map(share, by_ratio))}; {', '.join(plan.attacks_of(scenario))}; "
                f"heterogeneity{', FDI' if scenario in plan.with_fdi else ''}"
            )
        )
    for gap in plan.skipped:
        print(printable(f"skipped: {gap.where}, {gap.what}: {gap.reason}"))
    seeds = len(plan.seeds)
    models = seeds * sum(not scenario.roles.place for scenario in plan.attacks)
    print(
        f"{counted(len(plan.attacks), 'setting')} × {counted(seeds, 'seed')}: "
        f"{counted(models, 'target model')}, {counted(plan.cell_count, 'cell')}."
    )


def _show_results(run: "Run") -> None:
    from heteromia.report.documents import terminal
    from heteromia.report.documents.document import Bullets
    from heteromia.report.studies import consortium_section, tables_section
    from heteromia.report.studies.findings import findings
    from heteromia.report.studies.selection import Selection
    from heteromia.report.studies.study_page import study_page

    selection, tables = Selection(run), []
    if len(run.results) and selection.is_consortium:
        tables = [
            *tables_section.third_party_blocks(selection),
            *consortium_section.by_site(selection),
        ]
    elif len(run.results):
        tables = [*tables_section.tables(selection), tables_section.set_up(selection)]
    terminal.show([*tables, Bullets(list(findings(selection))), study_page(selection)])
    print(f"\nReport: {run.folder / 'report.html'}")
