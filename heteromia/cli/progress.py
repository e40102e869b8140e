"""The progress bar of commands that take a while."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress

from heteromia.report.documents.terminal import console
from heteromia.runtime.progress import Progress, listening


@contextmanager
def progress_bar(first_stage: str) -> Iterator[None]:
    """On stderr and only in a terminal, so that piped output stays clean."""
    screen = console(stderr=True)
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
