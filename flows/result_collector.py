"""Taking in tasks' results as they finish, so that memory stays flat."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import wait
from fractions import Fraction
from typing import Any, Self

from prefect.futures import PrefectFuture
from prefect.task_runners import ThreadPoolTaskRunner

from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Results
from heteromia.runtime.progress import announce
from heteromia.study.plan import Trial
from heteromia.tasks.stage import Incomplete

THREADS: Any = ThreadPoolTaskRunner(max_workers=1_024)
"""They only wait, and `paced` keeps them few. The pool's processes do the work."""
_TASKS_AHEAD = 16


class ResultCollector:
    def __init__(self, experiment: Experiment, warnings: list[str]) -> None:
        self.results = Results(experiment, warnings, experiment.plan.skipped)
        self._pool, plan = experiment.pool, experiment.plan
        # Progress counts trials: one costs about the same however many cells share its models.
        self._trials, self._gathered = len(plan.attacks) * len(plan.seeds), Fraction()
        self._pending: deque[tuple[Any, Fraction]] = deque()
        self._is_aggregating = False

    def __enter__(self) -> Self:
        self._announce()
        return self

    def __exit__(self, error: object, *details: object) -> None:
        try:
            if not error:
                self._gather(0)
        finally:
            if error or self._pending:
                self._pool.close()  # which frees any task that waits on it
            for future, _ in self._pending:
                future.wait()

    def add(self, *futures: PrefectFuture[Any]) -> None:
        self._pending += ((future, Fraction()) for future in futures)

    def add_cells(self, futures: Sequence[PrefectFuture[Any]]) -> None:
        self._pending += ((future, Fraction(1, len(futures))) for future in futures)

    def paced(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """The trials, no further ahead than keeps the pool busy. It ends when all are finished."""
        for trial in trials:
            yield trial
            self._gather(_TASKS_AHEAD * self._pool.workers)
        self._gather(0)
        self._is_aggregating = True

    def _gather(self, leave: int) -> None:
        while len(self._pending) > leave:
            future, share = self._pending[0]
            # Announcing is also how a cancel is heard, so a long task must not hold it up.
            while wait([future.wrapped_future], timeout=1).not_done:
                self._announce()
            try:
                self.results.add(future.result())
            except Incomplete as error:
                self.results.add(error.found)
            self._pending.popleft()
            self._gathered += share
            self._announce()

    def _announce(self) -> None:
        if self._is_aggregating:
            announce("Aggregating")
        else:
            ahead = sum(share for each, share in self._pending if each.wrapped_future.done())
            announce("Training and attacking", float(self._gathered + ahead), self._trials)
