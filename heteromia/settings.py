"""The base of every model that users write by hand."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from heteromia.errors import InputError, unknown_name
from heteromia.names import quoted
from heteromia.voice import readers_voice


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )
    shorthand: ClassVar[str | None] = None
    """The key that a bare value stands for, as in `label: outcome`."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if cls.shorthand and isinstance(given, str | int | Path):
            return {cls.shorthand: str(given)}
        if isinstance(given, Mapping):
            for key in given:
                if key not in cls.model_fields:
                    raise unknown_name("key", str(key), cls.model_fields)
        return given

    @classmethod
    def parse(cls, given: Mapping[str, Any], origin: str = "") -> Self:
        """Validate, and report every problem at once as an `InputError`."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = dict.fromkeys(_describe(problem) for problem in error.errors())
            shown = " ".join(list(problems)[:20])
            raise InputError((f"{origin}: " if origin else "") + shown) from None


def _describe(problem: Any) -> str:
    place = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    keys = [part for part in place.split(".") if not part.isdigit()]
    place = readers_voice().titles.get(keys[-1], place) if keys else place
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
        message += f", not {quoted(str(problem['input']))}"
    return f"{place}: {message}." if place else f"{message}."


def as_list(given: Any) -> Any:
    """Let a single value stand for a list of one."""
    if given is None:
        return []
    return given if isinstance(given, list | tuple) else [given]


def parse_calls(text: str | None) -> list[str] | None:
    """The items of "a, b(x=1, y=2)": a comma within brackets belongs to its item."""
    items: list[str] = []
    for part in str(text or "").split(","):
        if items and items[-1].count("(") > items[-1].count(")"):
            items[-1] += f",{part}"
        elif part.strip():
            items.append(part.lstrip())
    return [item.rstrip() for item in items] or None


def parse_list(text: str | None) -> list[Any] | None:
    """The items of `a, b, "c, d"`, for a model to check. None if there are none."""
    lines = csv.reader(str(text or "").splitlines(), skipinitialspace=True)
    return [item.strip() for line in lines for item in line if item.strip()] or None
