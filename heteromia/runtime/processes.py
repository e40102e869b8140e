"""What the processes that we start have in common."""

import atexit
import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


def when_orphaned(parent: int, action: Callable[[], object]) -> None:
    """Act once the parent is gone: after SIGKILL it cannot stop its children itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        action()

    threading.Thread(target=watch, daemon=True).start()


def on_stop_signals(handler: Callable[[int, FrameType | None], object]) -> None:
    """Ctrl-C, SIGTERM and a closed terminal. One that is ignored, as under nohup, stays so."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)


@contextmanager
def loading() -> Iterator[None]:
    """Around imports. They make a million lasting objects, which Python would search for garbage
    again and again, and once more at exit. Not for a user's own process.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)
