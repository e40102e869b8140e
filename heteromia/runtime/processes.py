"""What the processes that we start have in common."""

import atexit
import gc
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def when_orphaned(parent: int, action: Callable[[], object]) -> None:
    """Act once the parent is gone: after SIGKILL it cannot stop its children itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        action()

    threading.Thread(target=watch, daemon=True).start()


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
