"""Run a study: the bundled benchmark, a study file, or a table of your own."""

import signal
from typing import TYPE_CHECKING, Annotated, Any

import click

from heteromia.cli.shared import (
    AtLeast,
    By,
    Drop,
    EncoderName,
    ImageColumns,
    Label,
    Note,
    Person,
    Read,
    Repeated,
    Site,
    Text,
    TextColumns,
    argument,
    flag,
    read_settings,
    switch,
    warn,
)
from heteromia.errors import InputError, RunFailed
from heteromia.names import counted
from heteromia.runtime.home import keep_prefect_at_home
from heteromia.runtime.processes import loading

if TYPE_CHECKING:
    from heteromia.store.runs import Run
    from heteromia.study.plan import Plan


def command(
    study_file: Annotated[Text, argument("[STUDY.yaml]", "Flags go before its keys.")] = None,
    preset: Annotated[Text, flag("NAME", "quick, default, paper or full.")] = None,
    seeds: Annotated[int | None, flag("N", "How often each cell is repeated.")] = None,
    attacks: Annotated[Text, flag("A,B", "Such as nasr,loss,lira,rmia,insider.")] = None,
    model: Annotated[
        Repeated,
        flag(
            "KIND|pkg.module:Name",
            "Such as forest, or 'xgboost:XGBClassifier(max_depth=3)'. An import path runs its "
            "code. May be repeated.",
        ),
    ] = None,
    ratios: Annotated[Text, flag("0,0.5,1", "Shares of third-party non-members.")] = None,
    leakage_limit: Annotated[
        float | None, flag("AUC", "Exit 1 if any attack's membership AUC is above this.")
    ] = None,
    strict_limit: Annotated[
        float | None, flag("AUC", "Exit 1 unless each class and attacked site is surely under it.")
    ] = None,
    sharing: Annotated[
        Text, flag("file|answers", "What leaves the building; by default the file.")
    ] = None,
    by: By = None,
    note: Note = None,
    data: Annotated[Text, flag("FILE", "Your own table, or its .yaml card.")] = None,
    label: Label = None,
    at_least: AtLeast = None,
    site: Site = None,
    person: Person = None,
    drop: Drop = None,
    text: TextColumns = None,
    image: ImageColumns = None,
    encoder: EncoderName = None,
    read: Read = None,
    target: Annotated[Text, flag("SITE", "The site under attack, if not the largest.")] = None,
    attacker: Annotated[Repeated, flag("SITE", "The attacker's site. May be repeated.")] = None,
    third_party: Annotated[Repeated, flag("SITE", "Of other non-members. May be repeated.")] = None,
    each_target: Annotated[
        bool, switch("--each-target", "One federation of all sites, each attacked in turn.")
    ] = False,
    all_roles: Annotated[
        bool, switch("--all-roles", "Every order of the sites as target, attacker and third party.")
    ] = False,
    largest: Annotated[int | None, flag("N", "Keep only the N largest sites.")] = None,
    out: Annotated[Text, flag("DIR", "The run folder, if not a new one under runs/.")] = None,
    overwrite: Annotated[bool, switch("--overwrite", "Replace an earlier run in --out.")] = False,
    workers: Annotated[int, flag("N", "Processes; 0 means one for each core.")] = 0,
    dask: Annotated[Text, flag("ADDRESS", "Compute on this Dask scheduler.")] = None,
    no_cache: Annotated[bool, switch("--no-cache", "Neither read nor keep the cache.")] = False,
    dry_run: Annotated[bool, switch("--dry-run", "List what would be computed, and stop.")] = False,
) -> None:
    keep_prefect_at_home()
    from heteromia.runtime.local_server import standing_by

    standby = None if dry_run else click.get_current_context().with_resource(standing_by())
    with loading():
        from heteromia.cli.progress import progress_bar
        from heteromia.datasets.card import card_for, own_roles
        from heteromia.flows.launch import launch, options_for, preview
        from heteromia.flows.server import configured, without_password
        from heteromia.settings import parse_list
        from heteromia.store.runs import load_run
        from heteromia.study.definition import load_study

    settings: dict[str, Any] = {"attacks": parse_list(attacks), "ratios": parse_list(ratios)}
    table: dict[str, Any] = {"label": label, "at_least": at_least, "site": site, "drop": drop}
    table |= {"text": text, "image": image, "encoder": encoder}
    table["person"], settings["models"] = person, model or None
    roles = {"target": target, "attacker": attacker, "third_party": third_party}
    if data:
        card = card_for(data, **table, roles=roles, read=read_settings(read))
        settings |= {"datasets": [card], "name": None if study_file else card.name}
    elif given := [key for key, value in (table | roles | {"read": read}).items() if value]:
        raise InputError(
            f"--{given[0].replace('_', '-')} describes a table, so it needs --data (a file, a "
            "card, heart or students)."
        )
    settings |= {"leakage_limit": leakage_limit, "strict_limit": strict_limit, "by": by or None}
    settings |= {
        "each_target": each_target or None,
        "all_roles": all_roles or None,
        "largest": largest,
        "note": note,
        "sharing": sharing,
    }
    study = load_study(study_file, preset=preset, seeds=seeds, **settings)
    if data and not study.roles and (typed := own_roles(data, roles)):
        study = study.with_settings({"roles": typed})
    how = {"overwrite": overwrite, "workers": workers, "dask": dask or "", "cache": not no_cache}
    options = options_for(study, None if dry_run else out, **how)
    ingested, plan = preview(study, options.cache)
    # The bundled tables' warnings are known, and stand in the report.
    warn(
        note
        for each in ingested
        if each.card.name not in study.datasets
        for note in each.table.notes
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
