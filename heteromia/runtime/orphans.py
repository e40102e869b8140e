"""Keeping child processes from outliving their parent."""

import os
import threading
import time
from collections.abc import Callable


def when_orphaned(parent: int, action: Callable[[], object]) -> None:
    """Act once the parent is gone: after SIGKILL it cannot stop its children itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        action()

    threading.Thread(target=watch, daemon=True).start()
