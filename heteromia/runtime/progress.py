"""How far the work has come. Work announces it, and a terminal or a run's page listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float = 0
    total: int = 0
    """0 for a stage whose steps are not counted."""


Listener = Callable[[Progress], object]
_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


def announce(stage: str, done: float = 0, total: int = 0) -> None:
    """A listener may raise, to stop the work here."""
    for listener in _listeners.get():
        listener(Progress(stage, done, total))


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)
