"""A user's model file is first opened in another process, which a damaged file may crash."""

import os
from functools import cache

from heteromia.adapters.files import is_opened_by_python, open_model
from heteromia.errors import InputError
from heteromia.runtime.pool import LocalPool, WorkerDied

_IDLE_SECONDS = 60


def check_opens(name: str, content: bytes) -> None:
    """A refusal there is final too: what read past a file's end once may crash the next time."""
    if is_opened_by_python(name, content):
        return
    try:
        _opener().call(_open_silently, name, content)
    except WorkerDied:
        raise InputError(
            "its library crashed while opening it, so it is damaged or cut short. Copy or save it "
            "again."
        ) from None


@cache
def _opener() -> LocalPool:
    """One serves all the files of a script, since importing a library takes seconds."""
    return LocalPool(1, _IDLE_SECONDS)


def _open_silently(name: str, content: bytes) -> None:
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        for stream in (1, 2):
            os.dup2(nowhere.fileno(), stream)
    open_model(name, content)
