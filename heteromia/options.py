"""How an option is declared, so that its flag and its field in a form are made from one text.

This imports nothing heavy, so that --help is quick.
"""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    "text",
    "path",
    "switch",
    "whole",  # In a form, 0 is no choice.
    "real",  # In a form, 0 is no choice.
    "count",  # A form takes it as text, since 0 is a choice.
    "number",  # A form takes it as text, since 0 is a choice.
    "names",  # One flag takes them all, with commas.
    "columns",
    "types",
    "calls",  # Each may have arguments in brackets.
    "sites",  # A form takes only one.
    "read",
]
REPEATED: tuple[Kind, ...] = ("columns", "types", "calls", "sites", "read")
"""The flag of these kinds is given once for each value."""
AUTO = "auto"
"""Among a field's choices, this one stands for no choice."""


@dataclass(frozen=True)
class Option:
    kind: Kind
    title: str
    """This heads its field in a form."""
    metavar: str
    """This stands for its value in --help."""
    meaning: str
    in_form: str = ""
    """A form says this besides."""
    default: Any = None
    choices: tuple[str, ...] = ()
    """A form offers these. Without a default, it starts at the first."""
    flag: str = ""
    """This is given only if the flag is not named after the option."""
    has_flag: bool = True
    needs_model: bool = False
    """An audit's option may mean nothing for saved predictions."""
    changes_results: bool = True


def field_only(kind: Kind, title: str, meaning: str, **more: Any) -> Option:
    return Option(kind, title, "", meaning, has_flag=False, **more)


READ = Option(
    "read",
    "Read settings",
    "KEY=VALUE",
    "A read setting, if detection fails: separator, decimal, encoding, sheet, member, header_row, "
    "names, missing or quotes.",
)
NAME = field_only("text", "Name", "Of its folders and artifacts.")
COMPARE = field_only(
    "switch",
    "Compare with the previous run",
    "Of the same name (and preset), in the same runs folder. Scheduled runs always are.",
)
RUNS_FOLDER = field_only(
    "path",
    "Runs folder",
    "Each run gets a folder in here.",
    in_form="Empty: runs in heteromia's home.",
)
