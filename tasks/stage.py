"""What every task shares: no Prefect cache, and retries for faults that may pass."""

import errno
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled

from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Failure, TaskRows
from heteromia.errors import Skip
from heteromia.runtime.pool import WorkerDied
from heteromia.store.tables import Row
from heteromia.study.plan import Scenario

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Incomplete(RuntimeError):
    """Marks a task as failed, and still carries the rows that it has."""

    def __init__(self, found: TaskRows) -> None:
        super().__init__("; ".join(f"{each.what}: {each.error}" for each in found.failures))
        self.found = found


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _may_pass(task: Any, task_run: Any, state: Any) -> bool:
    error = state.data
    failures = error.found.failures if isinstance(error, Incomplete) else []
    causes = [error, *(cause for each in failures for cause in (each.error, each.error.__cause__))]
    return any(
        isinstance(c, WorkerDied | OSError | MemoryError) and not is_full_disk(c) for c in causes
    )


def stage(run_name: str) -> Callable[[Callable[Arguments, Result]], Task[Arguments, Result]]:
    return task(
        task_run_name=run_name,
        retries=2,
        retry_condition_fn=_may_pass,
        cache_policy=NO_CACHE,
        persist_result=False,
    )


def task_rows(
    experiment: Experiment,
    scenario: Scenario,
    seed: int | None,
    what: str,
    rows: Iterable[Row | Failure],
) -> TaskRows:
    with experiment.turns:
        found = TaskRows(scenario, seed, what, rows)
    if found.failures and not experiment.pool.is_closed:
        experiment.pool.raise_if_lost()  # every other task would fail in the same way
    if experiment.pool.is_closed:  # the run is stopping, which is no fault of this task's
        return cast(TaskRows, Cancelled())
    for error in (each.error for each in found.failures if not isinstance(each.error, Skip)):
        if is_full_disk(error):  # every other task would fail in the same way
            raise error
        raise Incomplete(found) from error
    return found
