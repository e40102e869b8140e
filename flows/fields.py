"""The fields that several forms have, and what every form does with what was typed."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, ParamSpec, get_args

from prefect import Flow
from prefect.context import FlowRunContext
from pydantic import BaseModel, Field

from heteromia.attacks.registry import all_attacks
from heteromia.flows.endings import Ending, ending_plainly
from heteromia.runtime.files import user_path
from heteromia.runtime.home import private_folder
from heteromia.settings import parse_list
from heteromia.study.presets import Preset
from heteromia.tasks.wording import field_titles

Arguments = ParamSpec("Arguments")
_OTHER_NAMES = {"out": "runs_folder", "model": "models"}
_PATHS = {"data", "history", "target", "study_file", "runs_folder"}
_PATHS |= {"model", "members", "non_members", "predictions", "train"}


def form_field(title: str, description: str, **schema: Any) -> Any:
    # Prefect replaces a field's own title with the parameter's name.
    return Field(description=description, json_schema_extra={"title": title} | schema)


PRESETS = (
    "default: ten seeds and six attacks, fit to quote. quick: a first look, which can understate "
    "leakage. paper: the authors' network. full: every open question."
)
SEVERAL_COLUMNS = 'With commas. Put a name that holds a comma in quotes: "weight, kg".'
PresetField = Annotated[Preset, form_field("Preset", PRESETS)]
AUTO = "auto"


class NotChosen(str):
    """A parameter's default that a flow can tell from the same word, given. A form shows `AUTO`."""


DropField = Annotated[str, form_field("Columns to drop", SEVERAL_COLUMNS)]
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
ModelsField = Annotated[
    str,
    form_field(
        "Models",
        "With commas: federated, central, logistic, forest, boosting, or an import path such as "
        "xgboost:XGBClassifier(max_depth=3), whose code is then run. Empty: as the preset says.",
    ),
]
PersonField = Annotated[
    str,
    form_field("Person column", "Whose row it is, if one person can have several. Empty: none."),
]
RatiosField = Annotated[
    str, form_field("Third-party shares", "From 0 to 1, with commas. Empty: as the preset says.")
]
LimitField = Annotated[
    float,
    form_field(
        "Leakage limit", "The run fails if any attack's membership AUC is above this. 0: no limit."
    ),
]
StrictLimitField = Annotated[
    float,
    form_field(
        "Strict limit",
        "An AUC, such as 0.6. The run passes only if each class and attacked site is surely under "
        "it. 0: no decision.",
    ),
]
SharingField = Annotated[
    Literal["auto", "file", "answers"],
    form_field(
        "Sharing",
        "What leaves the building. file: a tree model's file is attacked too. answers: the model "
        "stays behind a service. auto: as a study file says, or else the file.",
    ),
]
EachTargetField = Annotated[
    bool,
    form_field(
        "Each site as target", "One federation of all the sites, with each attacked in turn."
    ),
]
LargestField = Annotated[int, form_field("Largest sites", "Keep only this many sites. 0: all.")]
ByField = Annotated[
    str,
    form_field(
        "Group by", f"Columns to break leakage down by, besides class and site. {SEVERAL_COLUMNS}"
    ),
]
NoteField = Annotated[
    str, form_field("Note", "Free text for the page to sign, such as the project and who asked.")
]
CompareField = Annotated[
    bool,
    form_field(
        "Compare with the previous run",
        "Of the same name (and preset), in the same runs folder. Scheduled runs always are.",
    ),
]
RunsFolder = Annotated[
    str,
    form_field("Runs folder", "Each run gets a folder in here. Empty: runs in heteromia's home."),
]
WorkersField = Annotated[int, form_field("Workers", "0: one for each core.")]
DaskField = Annotated[
    str, form_field("Dask scheduler", "Its address. Empty: compute on this machine.")
]


class Reading(BaseModel):
    """Each is detected when left empty."""

    separator: str = Field(
        default="", title="Separator", description="One character, tab or space."
    )
    decimal: str = Field(default="", title="Decimal mark", description="A point or a comma.")
    encoding: str = Field(default="", title="Encoding", description="Such as utf-8 or cp1252.")
    sheet: str = Field(default="", title="Worksheet", description="Its name, in a workbook.")
    member: str = Field(default="", title="File in the archive", description="Its name, in a zip.")
    header_row: int = Field(default=0, title="Header row", description="From 1. 0: detected.")
    names: str = Field(
        default="", title="Column names", description="If there is no header. With commas."
    )
    missing: str = Field(default="", title="Missing values", description="Such as -9. With commas.")
    quotes: str = Field(
        default="", title="Quotes", description="marks, if they enclose cells; or text."
    )


ReadField = Annotated[Reading, form_field("Read settings", "Each is detected when left empty.")]


def read_settings(given: Reading | dict[str, Any] | None) -> dict[str, Any]:
    settings = {}
    for key, value in dict(given or {}).items():
        if isinstance(value, str):
            is_blank_separator = key == "separator" and value in (" ", "\t")
            value = value if is_blank_separator else value.strip()
            value = parse_list(value) if key in ("names", "missing") else value
        if value:
            settings[key] = value
    return settings


def show_after(flow: Flow[..., Any], others: Iterable[str] = (), /, **field_before: str) -> None:
    """Place later fields in the form. In the signature they come last, as callers rely on it.

    The `others` stand in the order given, or else in the signature's.
    """
    signature = inspect.signature(flow.fn)
    order = [name for name in others or signature.parameters if name not in field_before]
    for name, before in field_before.items():
        order.insert(order.index(before) + 1, name)
    # A deployment makes its form from the flow's signature, and takes a position only from a
    # default that is a Field. Calls go by the function's own signature, which stays as it is.
    placed = [
        each.replace(
            default=Field(
                AUTO if isinstance(each.default, NotChosen) else each.default,
                json_schema_extra={"position": order.index(name)},
            )
        )
        for name, each in signature.parameters.items()
    ]
    vars(flow)["__signature__"] = signature.replace(parameters=placed)


def is_scheduled() -> bool:
    context: Any = FlowRunContext.get()
    return bool(context.flow_run.auto_scheduled)


def runs_parent(folder: str) -> Path:
    return user_path(folder).resolve() if folder else private_folder("runs")


def form(body: Callable[Arguments, Ending]) -> Callable[Arguments, Any]:
    """Text loses the spaces and quotes that pasting adds, and messages name the fields."""
    signature = inspect.signature(body)
    attended: Callable[..., Any] = ending_plainly(body)
    titles = {
        name: get_args(each.annotation)[1].json_schema_extra["title"]
        for name, each in signature.parameters.items()
    }
    if "read" in titles:
        titles |= {name: each.title for name, each in Reading.model_fields.items()}
    titles |= {name: titles[field] for name, field in _OTHER_NAMES.items() if field in titles}

    @wraps(body)
    def filled_in(*arguments: Arguments.args, **options: Arguments.kwargs) -> Any:
        typed = signature.bind(*arguments, **options)
        typed.apply_defaults()
        for name, value in typed.arguments.items():
            if isinstance(value, str) and not isinstance(value, NotChosen):
                text = value.strip()
                typed.arguments[name] = text.strip('"') if name in _PATHS else text
        token = field_titles.set(titles)
        try:
            return attended(**typed.arguments)
        finally:
            field_titles.reset(token)

    return filled_in
