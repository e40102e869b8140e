"""The flows that people start from the Prefect UI or a schedule.

Their fields mirror the command line's flags, and like those are checked by `Study`, so a bad value
gets the same message either way.
"""

from inspect import unwrap
from pathlib import Path
from typing import Annotated, Any, Literal

from prefect import flow
from pydantic import Field

from heteromia.attacks.registry import all_attacks
from heteromia.datasets.card import card_for
from heteromia.flows.endings import failing_plainly
from heteromia.flows.gathering import THREADS
from heteromia.flows.options import Options
from heteromia.flows.pipeline import study_flow
from heteromia.runtime.files import user_path
from heteromia.runtime.home import private_folder
from heteromia.settings import parse_list
from heteromia.store.runs import new_folder
from heteromia.study.definition import load_study
from heteromia.study.presets import Preset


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


def _run(
    study_file: str, runs_folder: str, workers: int, dask: str, compare: bool = False, **fields: Any
) -> str:
    """The pipeline's tasks join this flow run, so that its page has them and their artifacts."""
    given = {key: value or None for key, value in fields.items()} | {
        "ratios": parse_list(fields["ratios"])
    }
    if study_file and given["preset"] == "default":
        del given["preset"]
    study = load_study(study_file, **given)
    out = new_folder(runs_parent(runs_folder), study.name)
    options = Options.parse({"out": out, "workers": workers, "dask": dask, "compare": compare})
    return str(unwrap(study_flow.fn)(study, options))


@flow(
    name="heteromia-benchmark", task_runner=THREADS, validate_parameters=False, persist_result=False
)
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
    keys: dict[str, Any] = {"preset": preset, "seeds": seeds, "leakage_limit": leakage_limit}
    how = runs_folder, workers, dask, compare_with_previous
    return _run(study_file, *how, datasets=datasets, attacks=attacks, ratios=ratios, **keys)


@flow(
    name="heteromia-own-dataset",
    task_runner=THREADS,
    validate_parameters=False,
    persist_result=False,
)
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
    return _run(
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
