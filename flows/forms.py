"""The studies that people start from the Prefect UI or a schedule.

Their fields mirror the command line's flags, and like those are checked by `Study`.
"""

from inspect import unwrap
from typing import Annotated, Any, Literal

from prefect import flow

from heteromia.datasets.card import Kind, card_for, own_roles
from heteromia.errors import InputError
from heteromia.flows.endings import Ending
from heteromia.flows.fields import (
    AUTO,
    PRESETS,
    SEVERAL_COLUMNS,
    AttacksField,
    ByField,
    CompareField,
    DaskField,
    DropField,
    EachTargetField,
    LargestField,
    LimitField,
    ModelsField,
    NotChosen,
    NoteField,
    PersonField,
    PresetField,
    RatiosField,
    ReadField,
    Reading,
    RunsFolder,
    SeedsField,
    SharingField,
    StrictLimitField,
    WorkersField,
    form,
    form_field,
    is_scheduled,
    read_settings,
    runs_parent,
    show_after,
)
from heteromia.flows.options import Options
from heteromia.flows.pipeline import study_flow
from heteromia.flows.result_collector import THREADS
from heteromia.settings import parse_calls, parse_list
from heteromia.store.runs import new_folder
from heteromia.study.definition import load_study
from heteromia.study.presets import Preset

_NO_PRESET: Any = NotChosen("default")


def _run(
    study_file: str, runs_folder: str, workers: int, dask: str, compare: bool, **fields: Any
) -> Ending:
    """The pipeline's tasks join this flow run, so that its page has them and their artifacts."""
    given = {key: value or None for key, value in fields.items()} | {
        "ratios": parse_list(fields["ratios"]),
        "models": parse_calls(fields["models"]),
        "by": parse_list(fields["by"]),
    }
    if given["preset"] == AUTO or isinstance(given["preset"], NotChosen):
        del given["preset"]
    if given["sharing"] == AUTO:
        del given["sharing"]
    study = load_study(study_file, **given)
    how = {
        "workers": workers or 0,
        "dask": dask or "",
        "compare": compare or is_scheduled(),
    }
    options = Options.parse({"out": new_folder(runs_parent(runs_folder), study.name), **how})
    ending: Ending = unwrap(study_flow.fn)(study, options)
    return ending


@flow(
    name="heteromia-benchmark", task_runner=THREADS, validate_parameters=False, persist_result=False
)
@form
def benchmark_flow(
    preset: Annotated[
        Literal["auto", Preset],
        form_field(
            "Preset",
            f"auto: the study file's, or else default. {PRESETS} What a study file sets "
            "differently from its own preset stays.",
        ),
    ] = _NO_PRESET,
    datasets: Annotated[
        list[Literal["students", "heart"]], form_field("Datasets", "Empty: both.")
    ] = [],  # noqa: B006  (the form shows defaults, and nothing changes them)
    seeds: SeedsField = 0,
    attacks: AttacksField = [],  # noqa: B006
    ratios: RatiosField = "",
    leakage_limit: LimitField = 0.0,
    study_file: Annotated[
        str,
        form_field(
            "Study file", "Absolute path of a study's YAML. Fields filled in here go first."
        ),
    ] = "",
    compare_with_previous: CompareField = False,
    runs_folder: RunsFolder = "",
    workers: WorkersField = 0,
    dask: DaskField = "",
    models: ModelsField = "",
    strict_limit: StrictLimitField = 0.0,
    by: ByField = "",
    each_target: EachTargetField = False,
    largest: LargestField = 0,
    note: NoteField = "",
    sharing: SharingField = "auto",
) -> Ending:
    """Membership inference across sites on the bundled tables, or any study file."""
    keys: dict[str, Any] = {"preset": preset, "seeds": seeds, "leakage_limit": leakage_limit}
    keys |= {"models": models, "strict_limit": strict_limit, "by": by}
    keys |= {"each_target": each_target, "largest": largest, "note": note, "sharing": sharing}
    how = runs_folder, workers, dask, compare_with_previous
    return _run(study_file, *how, datasets=datasets, attacks=attacks, ratios=ratios, **keys)


@flow(
    name="heteromia-own-dataset",
    task_runner=THREADS,
    validate_parameters=False,
    persist_result=False,
)
@form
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
    drop: DropField = "",
    preset: PresetField = "default",
    seeds: SeedsField = 0,
    attacks: AttacksField = [],  # noqa: B006
    ratios: RatiosField = "",
    leakage_limit: LimitField = 0.0,
    runs_folder: RunsFolder = "",
    workers: WorkersField = 0,
    dask: DaskField = "",
    at_least: Annotated[
        str,
        form_field(
            "Cut the label at",
            "A number, for a numeric label: the classes are below it, and at least it.",
        ),
    ] = "",
    person: PersonField = "",
    models: ModelsField = "",
    compare_with_previous: CompareField = False,
    name: Annotated[
        str,
        form_field("Name", "Of its run folders and artifacts. Empty: the file's."),
    ] = "",
    numeric: Annotated[
        str, form_field("Numeric columns", "To keep or read as numbers, with commas.")
    ] = "",
    categorical: Annotated[
        str, form_field("Categorical columns", "To keep or read as categories, with commas.")
    ] = "",
    read: ReadField = Reading(),  # noqa: B008
    sha256: Annotated[
        str, form_field("SHA-256", "Of the table. Needed if it is given as an http(s) address.")
    ] = "",
    strict_limit: StrictLimitField = 0.0,
    by: ByField = "",
    each_target: EachTargetField = False,
    largest: LargestField = 0,
    note: NoteField = "",
    sharing: SharingField = "auto",
    text: Annotated[str, form_field("Text columns", SEVERAL_COLUMNS)] = "",
    image: Annotated[str, form_field("Image columns", f"Of paths. {SEVERAL_COLUMNS}")] = "",
    encoder: Annotated[
        str,
        form_field(
            "Encoder",
            "For those: an ONNX model's folder, or its Hugging Face name, to download. Empty: "
            "hashed words, and thumbnails.",
        ),
    ] = "",
    all_roles: Annotated[
        bool,
        form_field("All roles", "Every order of the sites as target, attacker and third party."),
    ] = False,
) -> Ending:
    """The same tables and report for a table of your own. Add a schedule to watch it over time."""
    if not data:
        raise InputError("Give a table in --data.")
    kinds: dict[str, Kind] = dict.fromkeys(parse_list(numeric) or [], "numeric")
    kinds |= dict.fromkeys(parse_list(categorical) or [], "categorical")
    roles = {"target": target, "attacker": attacker, "third_party": third_party}
    card = card_for(
        data,
        label=label,
        at_least=None if at_least == "" else at_least,
        site=site,
        person=person,
        roles=roles,
        drop=parse_list(drop),
        read=read_settings(read),
        kinds=kinds,
        sha256=sha256,
        text=parse_list(text),
        image=parse_list(image),
        encoder=encoder or None,
    )
    keys: dict[str, Any] = {"preset": preset, "seeds": seeds, "leakage_limit": leakage_limit}
    keys |= {"name": name or card.name, "datasets": [card], "attacks": attacks, "ratios": ratios}
    keys |= {"models": models, "strict_limit": strict_limit, "by": by, "all_roles": all_roles}
    keys |= {"each_target": each_target, "largest": largest, "note": note, "sharing": sharing}
    return _run(
        "", runs_folder, workers, dask, compare_with_previous, roles=own_roles(data, roles), **keys
    )


show_after(
    own_dataset_flow,
    at_least="label",
    each_target="site",
    all_roles="each_target",
    largest="all_roles",
    person="drop",
    text="person",
    image="text",
    encoder="image",
    models="encoder",
    strict_limit="leakage_limit",
    sharing="strict_limit",
    by="sharing",
    note="by",
    compare_with_previous="note",
    name="compare_with_previous",
    numeric="name",
    categorical="numeric",
    read="categorical",
    sha256="read",
)
show_after(
    benchmark_flow,
    models="datasets",
    each_target="models",
    largest="each_target",
    strict_limit="leakage_limit",
    sharing="strict_limit",
    by="sharing",
    note="by",
)
