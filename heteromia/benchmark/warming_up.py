"""What a study's workers load and compile before their first trial."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import numpy as np
from filelock import FileLock, Timeout

from heteromia.arrays import generator
from heteromia.runtime.home import private_folder
from heteromia.runtime.pool import LocalPool, Pool
from heteromia.runtime.processes import loading

_PATIENCE_SECONDS = 60
started_early: ContextVar[Pool | None] = ContextVar("started_early", default=None)


@contextmanager
def workers_starting(workers: int) -> Iterator[None]:
    """For a run that will have all to compute: its workers load and compile while Prefect does."""
    with LocalPool(workers) as pool:
        pool.warm_up(warm_up)
        token = started_early.set(pool)
        try:
            yield
        finally:
            started_early.reset(token)


def warm_up() -> None:
    """Numba keeps what it compiles on disk, so one worker compiles each part for all of them.

    The others meanwhile take the next part, and come back for this one when it is ready.
    """
    with loading():
        taken = [
            part
            for part in (compile_training, compile_matching, _load_others)
            if not _in_turn(part, wait=0)
        ]
        for part in taken:
            _in_turn(part, wait=_PATIENCE_SECONDS)


def _in_turn(part: Callable[[], None], wait: float) -> bool:
    with suppress(Timeout), FileLock(private_folder("compiled") / f"{part.__name__}.lock", wait):
        part()
        return True
    return False


def compile_training() -> None:
    from heteromia.models.learner import learner_for
    from heteromia.models.recipe import Model

    rows = np.arange(4)
    learner = learner_for(Model(rounds=1), np.eye(4, dtype=np.float32), rows % 2, 2)
    learner.fit_and_predict([[rows]], rows, [generator(0, "target")])


def compile_matching() -> None:
    from heteromia.fdi.analysis import inferability

    inferability(np.eye(4), keep=0.5)


def _load_others() -> None:
    import sklearn.ensemble  # noqa: F401

    import heteromia.benchmark.trial
    import heteromia.models.federation  # noqa: F401
