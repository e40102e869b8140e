"""Flags and output that several commands have."""

import sys
from collections.abc import Iterable
from typing import Annotated, Any

import typer

from heteromia.auditing.options import READ
from heteromia.errors import InputError
from heteromia.names import printable


def flag(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def switch(name: str, meaning: str) -> Any:
    return typer.Option(name, help=meaning)


def argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning)


Text = str | None
Repeated = list[str] | None
Label = Annotated[Text, flag("COL", "The column that the model predicts.")]
AtLeast = Annotated[float | None, flag("N", "Cut a numeric label in two: below N, and N or more.")]
Site = Annotated[Text, flag("COL", "The column that says where a row comes from.")]
Person = Annotated[Text, flag("COL", "The column that says whose row it is, if one has several.")]
Drop = Annotated[Repeated, flag("COL", "Leave a column out. May be repeated.")]
TextColumns = Annotated[Repeated, flag("COL", "A column of text. May be repeated.")]
ImageColumns = Annotated[Repeated, flag("COL", "A column of images' paths. May be repeated.")]
EncoderName = Annotated[
    Text, flag("NAME", "For those: an ONNX model's folder, or its Hugging Face name, to download.")
]
By = Annotated[Repeated, flag("COL", "Break leakage down by this column too. May be repeated.")]
Out = Annotated[Text, flag("DIR", "Write a report here.")]
Note = Annotated[Text, flag("TEXT", "For the page to sign, such as the project and who asked.")]
Json = Annotated[bool, switch("--json", "Print strict JSON and nothing else.")]
Read = Annotated[Repeated, flag("KEY=VALUE", READ)]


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
