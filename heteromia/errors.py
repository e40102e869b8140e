"""The ways in which work stops on purpose."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path

from heteromia.names import fold, listed, quoted


class InputError(ValueError):
    """Bad input. The message names the cause and the cure, and is shown without a traceback."""


class RunFailed(RuntimeError):
    """A run did not end well. `folder` holds its report, if it got that far."""

    def __init__(self, message: str, folder: Path | None = None) -> None:
        super().__init__(message)
        self.folder = folder


class OverLimit(RunFailed):
    """A run is whole, and found more leakage than its study allows."""


class RunCancelled(RunFailed):
    """Someone cancelled the run in the Prefect UI."""


class Skip(Exception):
    """A cell that cannot exist. The message is the reason, and reaches the report."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest valid ones."""
    by_fold = {fold(option): option for option in valid}
    nearest = [quoted(by_fold[key]) for key in get_close_matches(fold(name), by_fold)]
    hint = f" Did you mean {' or '.join(nearest)}?" if nearest else ""
    choices = listed(map(quoted, by_fold.values()), most=20) or "none"
    return InputError(f"Unknown {kind} {quoted(name)}.{hint} Valid: {choices}.")


def match_name(kind: str, name: str, valid: Collection[str]) -> str:
    """The one valid name that equals `name`, ignoring case, spaces and underscores if need be."""
    if name in valid:
        return name
    options = list(valid)
    for key in (fold, lambda text: fold(text).replace("_", "")):
        matches = [option for option in options if key(option) == key(name)]
        if len(matches) == 1:
            return matches[0]
    raise unknown_name(kind, name, options)
