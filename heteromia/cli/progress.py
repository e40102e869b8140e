"""The progress bar of commands that take a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress

from heteromia.report.documents.terminal import console
from heteromia.runtime.progress import Progress, listening

FIRST_LINE_SECONDS, NEXT_LINE_SECONDS = 2, 10


class _Lines:
    """Only work that is done gets one, so that bad input still ends in a single line."""

    def __init__(self) -> None:
        self._due = time.monotonic() + FIRST_LINE_SECONDS

    def show(self, now: Progress) -> None:
        if now.done >= 1 and time.monotonic() >= self._due:
            self._due = time.monotonic() + NEXT_LINE_SECONDS
            print(f"progress: {now.stage}, {now.done / now.total:.0%}", file=sys.stderr, flush=True)


@contextmanager
def progress_bar(first_stage: str, when_piped: bool = False) -> Iterator[None]:
    """On stderr. Outside a terminal there is no bar, but `when_piped` gives a line now and then."""
    screen = console(stderr=True)
    if when_piped and not screen.is_terminal:
        with listening(_Lines().show):
            yield
        return
    with progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=screen,
        disable=not screen.is_terminal,
        transient=True,
        refresh_per_second=4,
    ) as bar:
        stage, line = first_stage, bar.add_task(first_stage, total=None)

        def show(now: Progress) -> None:
            nonlocal stage, line
            if now.stage != stage:
                bar.remove_task(line)
                stage, line = now.stage, bar.add_task(now.stage, total=now.total or None)
            bar.update(line, completed=now.done)

        with listening(show):
            yield
