"""Clearing up that waits until the outermost piece of work is finished.

An audit's refits are needed again until the release that asked for it has ended, and until the
folder of results is whole.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from heteromia.errors import InputError

_waiting: ContextVar[list[Callable[[], None]]] = ContextVar("waiting")


def once_finished(clear_up: Callable[[], None]) -> None:
    _waiting.get().append(clear_up)


@contextmanager
def until_finished() -> Iterator[None]:
    """Bad input finishes the work too. Any other fault leaves it to be started again."""
    if _waiting.get(None) is not None:
        yield
        return
    waiting: list[Callable[[], None]] = []
    token = _waiting.set(waiting)
    try:
        yield
    except BaseException as error:
        if not isinstance(error, InputError):
            waiting.clear()
        raise
    finally:
        _waiting.reset(token)
        for clear_up in waiting:
            clear_up()
