"""Flags and output that several commands have."""

import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import typer

from heteromia.errors import InputError
from heteromia.names import printable
from heteromia.options import REPEATED, Kind, Option
from heteromia.study.options import TABLE
from heteromia.voice import flag_of


def flag(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def switch(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


def argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning)


def flag_for(name: str, option: Option) -> Any:
    meaning = option.meaning + (" May be repeated." if option.kind in REPEATED else "")
    return typer.Option(option.flag or flag_of(name), metavar=option.metavar or None, help=meaning)


Text = str | None
Repeated = list[str] | None
Label = Annotated[Text, flag_for("label", TABLE["label"])]
AtLeast = Annotated[float | None, flag_for("at_least", TABLE["at_least"])]
Site = Annotated[Text, flag_for("site", TABLE["site"])]
Person = Annotated[Text, flag_for("person", TABLE["person"])]
Drop = Annotated[Repeated, flag_for("drop", TABLE["drop"])]
TextColumns = Annotated[Repeated, flag_for("text", TABLE["text"])]
ImageColumns = Annotated[Repeated, flag_for("image", TABLE["image"])]
EncoderName = Annotated[Text, flag_for("encoder", TABLE["encoder"])]
Read = Annotated[Repeated, flag_for("read", TABLE["read"])]
Out = Annotated[Text, flag("DIR", "Write a report here.")]
Json = Annotated[bool, switch("--json", "Print strict JSON and nothing else.")]
Command = Callable[..., None]
_TYPES: dict[Kind, Any] = {
    **dict.fromkeys(REPEATED, Repeated),
    "whole": int | None,
    "count": int | None,
    "real": float | None,
    "number": float | None,
    "switch": bool,
}


def with_flags(options: Mapping[str, Option]) -> Callable[[Command], Command]:
    """Offer these options before a command's own parameters. It gets them as its `**options`."""

    def decorate(command: Command) -> Command:
        *declared, _ = inspect.signature(command).parameters.values()
        parameters = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=False if option.kind == "switch" else option.default,
                annotation=Annotated[_TYPES.get(option.kind, Text), flag_for(name, option)],
            )
            for name, option in options.items()
            if option.has_flag
        ]
        parameters += [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in declared]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return decorate


def given_flags(options: Mapping[str, Option], typed: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of the flags that were given, with their lists taken apart."""
    from heteromia.settings import parse_list

    parsers: dict[Kind, Callable[[Any], Any]] = {"names": parse_list, "read": read_settings}
    return {
        name: parse(value) if (parse := parsers.get(options[name].kind)) else value
        for name, value in typed.items()
        if value is not None and value is not False and value != []
    }


def read_settings(given: Repeated) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for pair in given or []:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(
                f"--read takes KEY=VALUE, such as decimal=, or sheet=Data, not {pair!r}."
            )
        is_list = key in ("names", "missing")
        settings[key] = [item.strip() for item in value.split(",")] if is_list else value
    return settings


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
