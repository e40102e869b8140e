"""How a list of options becomes a form, and what every form does with what was typed."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from prefect.context import FlowRunContext
from pydantic import BaseModel, Field

from heteromia.errors import InputError
from heteromia.flows.endings import Ending, ending_plainly
from heteromia.names import quoted
from heteromia.options import AUTO, Kind, Option
from heteromia.runtime.files import user_path
from heteromia.runtime.home import private_folder
from heteromia.settings import parse_calls, parse_list
from heteromia.voice import of_form, speaking

Body = Callable[..., Ending]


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


def _read_settings(given: Reading | dict[str, Any] | None) -> dict[str, Any]:
    settings = {}
    for key, value in dict(given or {}).items():
        if isinstance(value, str):
            is_blank_separator = key == "separator" and value in (" ", "\t")
            value = value if is_blank_separator else value.strip()
            value = parse_list(value) if key in ("names", "missing") else value
        if value:
            settings[key] = value
    return settings


def is_scheduled() -> bool:
    context: Any = FlowRunContext.get()
    return bool(context.flow_run.auto_scheduled)


def runs_parent(folder: str) -> Path:
    return user_path(folder).resolve() if folder else private_folder("runs")


# A form has no good way to show None, so an empty field or a 0 stands for it.
_EMPTY: dict[Kind, Any] = {"whole": 0, "real": 0.0, "switch": False, "read": Reading()}
_HINTS: dict[Kind, str] = {
    "path": "Give its absolute path.",
    "columns": 'With commas. Put a name that holds a comma in quotes: "weight, kg".',
    "types": "With commas.",
    "calls": "With commas.",
}


def form(fields: Mapping[str, Option]) -> Callable[[Body], Callable[..., Any]]:
    """Give a flow these fields, in this order. Its messages then name them.

    The flow's body gets those that were filled in, as keywords.
    """
    signature = inspect.Signature([_parameter(name, option) for name, option in fields.items()])
    titles = {name: option.title for name, option in fields.items()}
    if "read" in fields:
        titles |= {name: str(setting.title) for name, setting in Reading.model_fields.items()}

    def decorate(body: Body) -> Callable[..., Any]:
        @ending_plainly
        def attended(typed: Mapping[str, Any]) -> Ending:
            values = {name: _value(fields[name], entry) for name, entry in typed.items()}
            return body(**{name: value for name, value in values.items() if value is not None})

        @wraps(body)
        def filled_in(**entries: Any) -> Any:
            typed = signature.bind(**entries)
            typed.apply_defaults()
            with speaking(of_form(titles)):
                return attended(typed.arguments)

        del vars(filled_in)["__wrapped__"]  # Prefect would call it by the body's signature
        vars(filled_in)["__signature__"] = signature
        filled_in.__annotations__ = {n: p.annotation for n, p in signature.parameters.items()}
        return filled_in

    return decorate


def _parameter(name: str, option: Option) -> inspect.Parameter:
    # Prefect replaces a field's own title with the parameter's name.
    schema: dict[str, Any] = {"title": option.title}
    default: Any = option.default or _EMPTY.get(option.kind, "")
    shown_as: Any = type(default)
    if option.choices and option.kind == "names":
        default, shown_as = [], list[str]
        schema["items"] = {"type": "string", "enum": [*option.choices]}
    elif option.choices:
        default, shown_as = default or option.choices[0], Literal[option.choices]
    text = " ".join(filter(None, [option.meaning, _HINTS.get(option.kind), option.in_form]))
    text = "Each is detected when left empty." if option.kind == "read" else text
    annotation = Annotated[shown_as, Field(description=text, json_schema_extra=schema)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _value(option: Option, entry: Any) -> Any:
    """Return what an entry stands for, or None for no choice.

    Text loses the spaces and quotes that pasting adds.
    """
    if isinstance(entry, str):
        entry = entry.strip().strip('"') if option.kind == "path" else entry.strip()
    if entry in (None, "") or (entry == AUTO and AUTO in option.choices):
        return None
    match option.kind:
        case "count" | "number":
            return _number(option, entry)
        case "columns" | "types" | "names" if isinstance(entry, str):
            return parse_list(entry)
        case "calls":
            return parse_calls(entry)
        case "read":
            return _read_settings(entry) or None
    return entry if entry or option.default else None


def _number(option: Option, entry: Any) -> float:
    is_whole = option.kind == "count"
    try:
        return int(str(entry)) if is_whole else float(str(entry))
    except ValueError:
        wanted = "a whole number" if is_whole else "a number"
        raise InputError(f"{option.title}: Give {wanted}, not {quoted(str(entry))}.") from None
