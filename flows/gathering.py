"""Taking in tasks' results as they finish, so that memory stays flat, and showing progress."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.futures import PrefectFuture
from prefect.task_runners import ThreadPoolTaskRunner

from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Results
from heteromia.flows.options import on_progress
from heteromia.study.plan import Trial
from heteromia.tasks.stage import Incomplete

THREADS: Any = ThreadPoolTaskRunner(max_workers=1_024)
"""They only wait, and `paced` keeps them few. The pool's processes do the work."""
_TASKS_AHEAD = 16


def _is_news(record: logging.LogRecord) -> bool:
    """The UI shows each task's state already; a log line for each only costs time."""
    return record.levelno > logging.INFO


class Gathering:
    def __init__(self, experiment: Experiment) -> None:
        self.results = Results(experiment)
        self._pool, self._cells = experiment.pool, experiment.plan.cell_count
        self._pending: deque[tuple[PrefectFuture[Any], bool]] = deque()
        self._done = self._percent_shown = 0

    def __enter__(self) -> Self:
        self._bar: Any = create_progress_artifact(0.0, description="Cells finished")
        logging.getLogger("prefect.task_runs").addFilter(_is_news)
        return self

    def __exit__(self, error: object, *details: object) -> None:
        try:
            if not error:
                self._gather(0)
        finally:
            self._pool.close()  # which frees any task that waits on it
            for future, _ in self._pending:
                future.wait()
            logging.getLogger("prefect.task_runs").removeFilter(_is_news)

    def add(self, *futures: PrefectFuture[Any]) -> None:
        self._pending += ((future, False) for future in futures)

    def add_cells(self, futures: Iterable[PrefectFuture[Any]]) -> None:
        self._pending += ((future, True) for future in futures)

    def paced(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """The trials, no further ahead than keeps the pool busy. It ends when all are finished."""
        for trial in trials:
            yield trial
            self._gather(_TASKS_AHEAD * self._pool.workers)
        self._gather(0)

    def _gather(self, leave: int) -> None:
        while len(self._pending) > leave:
            future, is_cell = self._pending[0]
            try:
                self.results.add(future.result())
            except Incomplete as error:
                self.results.add(error.outcome)
            self._pending.popleft()
            self._done += is_cell
            on_progress.get()(self._done, self._cells)
            if (percent := 2 * (50 * self._done // self._cells)) > self._percent_shown:
                self._percent_shown = percent
                update_progress_artifact(self._bar, percent)
