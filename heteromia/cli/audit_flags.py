"""The flags that `audit` and `release` share, made from the one list of an audit's options."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from heteromia.auditing.options import OPTIONS, REPEATED, AuditOptions, Kind, Option
from heteromia.cli.shared import Repeated, Text, flag, read_settings, switch

if TYPE_CHECKING:
    from heteromia.auditing.subjects.request import AuditRequest

_NUMBERS: dict[Kind, Any] = {"whole": int | None, "auc": float | None}


def with_audit_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer then offers them before the command's own, which gets them as its `**options`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(AuditOptions, name),
            annotation=_annotation(name, option),
        )
        for name, option in OPTIONS.items()
    ]
    every = [*shared, *(each.replace(kind=each.KEYWORD_ONLY) for each in own)]
    vars(command)["__signature__"] = inspect.Signature(every)
    return command


def _annotation(name: str, option: Option) -> Any:
    if option.kind == "switch":
        return Annotated[bool, switch(f"--{name.replace('_', '-')}", option.meaning)]
    if option.kind in REPEATED:
        return Annotated[Repeated, flag(option.metavar, f"{option.meaning} May be repeated.")]
    return Annotated[_NUMBERS.get(option.kind, Text), flag(option.metavar, option.meaning)]


def request_of(options: dict[str, Any]) -> "AuditRequest":
    from heteromia.auditing.subjects.request import AuditRequest
    from heteromia.settings import parse_list

    parsed = {"attacks": parse_list(options["attacks"]), "read": read_settings(options["read"])}
    return AuditRequest(**(options | parsed))
