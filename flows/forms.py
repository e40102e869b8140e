"""The flows that people start from the Prefect UI or a schedule.

Their fields mirror the command line's flags, and like those are checked by `Study`, so a bad value
gets the same message either way.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from heteromia.flows.options import Options
from heteromia.flows.pipeline import conclude, execute, failing_plainly
from heteromia.tasks import publishing
from prefect import flow
from pydantic import Field

from heteromia.attacks.registry import all_attacks
from heteromia.comparison import compare
from heteromia.datasets.card import card_for
from heteromia.files import user_path, write_text
from heteromia.home import private_folder
from heteromia.names import slug
from heteromia.presets import Preset
from heteromia.report import markdown
from heteromia.report.comparison_report import comparison_document
from heteromia.settings import parse_list
from heteromia.store.folders import adding_to
from heteromia.store.runs import Run, new_folder, own_files, previous_run
from heteromia.study import load_study


def form_field(title: str, description: str, **schema: Any) -> Any:
    # Prefect replaces a field's own title with the parameter's name.
    return Field(description=description, json_schema_extra={"title": title} | schema)


PresetField = Annotated[
    Preset,
    form_field(
        "Preset",
        "quick: a first look. default: ten seeds, five attacks. paper: the authors' network. "
        "full: every open question. A study file brings its own.",
    ),
]
DatasetsField = Annotated[
    list[Literal["students", "heart"]], form_field("Datasets", "Empty: both.")
]
SeedsField = Annotated[
    int, form_field("Seeds", "How often each cell is repeated. 0: as the preset says.")
]
AttacksField = Annotated[
    list[str],
    form_field(
        "Attacks",
        "Empty: as the preset says.",
        items={"type": "string", "enum": list(all_attacks())},
    ),
]
RatiosField = Annotated[
    str, form_field("Third-party shares", "From 0 to 1, with commas. Empty: as the preset says.")
]
LimitField = Annotated[
    float,
    form_field("Leakage limit", "The run fails if a membership AUC is above this. 0: no limit."),
]
StudyField = Annotated[
    str,
    form_field("Study file", "Absolute path of a study's YAML. Fields filled in here go first."),
]
RunsFolder = Annotated[
    str,
    form_field("Runs folder", "Each run gets a folder in here. Empty: runs in heteromia's home."),
]
WorkersField = Annotated[int, form_field("Workers", "0: one for each core.")]
DaskField = Annotated[
    str, form_field("Dask scheduler", "Its address. Empty: compute on this machine.")
]


def runs_parent(folder: str) -> Path:
    return user_path(folder).resolve() if folder else private_folder("runs")


def _run(study_file: str, runs_folder: str, workers: int, dask: str, **fields: Any) -> Run:
    given = {key: value or None for key, value in fields.items()} | {
        "ratios": parse_list(fields["ratios"])
    }
    if study_file and given["preset"] == "default":
        del given["preset"]
    study = load_study(study_file, **given)
    out = new_folder(runs_parent(runs_folder), study.name)
    return execute(study, Options.parse({"out": out, "workers": workers, "dask": dask}))


@flow(name="heteromia-benchmark", validate_parameters=False, persist_result=False)
@failing_plainly
def benchmark_flow(
    preset: PresetField = "default",
    datasets: DatasetsField = [],  # noqa: B006  (the form shows defaults, and nothing changes them)
    seeds: SeedsField = 0,
    attacks: AttacksField = [],  # noqa: B006
    ratios: RatiosField = "",
    leakage_limit: LimitField = 0.0,
    study_file: StudyField = "",
    compare_with_previous: Annotated[
        bool,
        form_field("Compare with the previous run", "Of the same study, in the same runs folder."),
    ] = False,
    runs_folder: RunsFolder = "",
    workers: WorkersField = 0,
    dask: DaskField = "",
) -> str:
    """Membership inference across sites on the bundled tables, or any study file."""
    run = _run(
        study_file,
        runs_folder,
        workers,
        dask,
        preset=preset,
        datasets=datasets,
        seeds=seeds,
        attacks=attacks,
        ratios=ratios,
        leakage_limit=leakage_limit,
    )
    if compare_with_previous:
        before = previous_run(run)
        document = comparison_document(before, run, compare(before, run) if before else None)
        with adding_to(run.folder, own_files(run.folder)) as draft:
            write_text(draft / "comparison.md", markdown.page(document))
        publishing.show(document, slug(run.manifest["study"]["name"]))
    return conclude(run)


@flow(name="heteromia-own-dataset", validate_parameters=False, persist_result=False)
@failing_plainly
def own_dataset_flow(
    data: Annotated[
        str,
        form_field(
            "Table or card",
            "Absolute path of a table or of a .yaml card; or heart or students, to try it out.",
        ),
    ] = "heart",
    label: Annotated[
        str, form_field("Label column", "What the model predicts. A card names its own.")
    ] = "",
    site: Annotated[
        str, form_field("Site column", "Where each row comes from. Empty: the uniform split only.")
    ] = "",
    target: Annotated[str, form_field("Target site", "Empty: the largest.")] = "",
    attacker: Annotated[str, form_field("Attacker's site", "Empty: the next largest.")] = "",
    third_party: Annotated[
        str, form_field("Third party's site", "Empty: the next after that.")
    ] = "",
    drop: Annotated[str, form_field("Columns to drop", "With commas.")] = "",
    preset: PresetField = "quick",
    seeds: SeedsField = 0,
    attacks: AttacksField = [],  # noqa: B006
    ratios: RatiosField = "",
    leakage_limit: LimitField = 0.0,
    runs_folder: RunsFolder = "",
    workers: WorkersField = 0,
    dask: DaskField = "",
) -> str:
    """The same tables and report for a table of your own."""
    roles = {"target": target, "attacker": attacker, "third_party": third_party}
    card = card_for(data, label=label, site=site, roles=roles, drop=parse_list(drop))
    run = _run(
        "",
        runs_folder,
        workers,
        dask,
        name=card.name,
        datasets=[card],
        preset=preset,
        seeds=seeds,
        attacks=attacks,
        ratios=ratios,
        leakage_limit=leakage_limit,
    )
    return conclude(run)
