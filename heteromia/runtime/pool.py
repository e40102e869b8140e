"""Where pure functions run: threads or local processes. cluster.py has Dask."""

import os
import signal
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from functools import cache
from typing import Any, Self, TypeVar

from heteromia.runtime.processes import when_orphaned

Result = TypeVar("Result")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# glibc would hand each large temporary array back to the system, and fault its pages in again.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
# Or a `random.py` in the working folder would be run in place of Python's own.
_SAFE_IMPORTS = {"PYTHONSAFEPATH": "1"}
_WARMED_UP = 4  # a small study would never use more

# loky replaces a worker that has grown, as a late import makes it. No work is lost by that.
warnings.filterwarnings("ignore", "A worker was restarted", module="loky")


class WorkerDied(RuntimeError):
    """The next call gets a new worker."""


class Pool(ABC):
    workers: int
    is_closed = False

    @abstractmethod
    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Compute, and wait for it. Safe to call from many threads."""

    @abstractmethod
    def close(self) -> None:
        """Stop at once, abandoning work in progress."""

    def warm_up(self, function: Callable[[], object]) -> None:  # noqa: B027
        """Start workers that are yet to start, and have them call this. It does not wait."""

    def meanwhile(self, function: Callable[[], object]) -> None:  # noqa: B027
        """Have idle workers call this, while the caller is busy itself. It does not wait."""

    def raise_if_lost(self) -> None:  # noqa: B027
        """For a pool that can be gone for good, which is no fault of any one call."""

    def map(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        threads = ThreadPoolExecutor(2 * self.workers)
        try:
            yield from threads.map(lambda arguments: self.call(function, *arguments), calls)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class ThreadPool(Pool):
    """For our own compiled code, which frees the interpreter and so needs no process started."""

    def __init__(self, workers: int) -> None:
        self.workers, self._turns = workers, threading.Semaphore(workers)

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with self._turns:
            return function(*arguments)

    def close(self) -> None:
        self.is_closed = True


class LocalPool(Pool):
    """loky's executors, which unlike the standard ones need no `__main__` guard in scripts.

    Each has one worker, so that a call which kills its worker takes no other call with it.
    """

    def __init__(self, workers: int = 0, idle_seconds: float | None = None) -> None:
        """A worker that has been idle for `idle_seconds` ends, and is started again if needed."""
        import loky

        self.workers, self._idle_seconds = workers or loky.cpu_count(), idle_seconds
        self._lock = threading.Lock()
        self._executors: dict[int, Any] = {}
        self._queue = ThreadPoolExecutor(self.workers)

    def _executor(self) -> Executor:
        import loky

        with self._lock:
            if self.is_closed:
                raise RuntimeError("the run was stopped")
            if (thread := threading.get_ident()) not in self._executors:
                _start_trackers()
                self._executors[thread] = loky.ProcessPoolExecutor(
                    1,
                    timeout=self._idle_seconds,
                    initializer=_start_worker,
                    initargs=(os.getpid(),),
                    env=_ONE_THREAD | _KEEP_MEMORY | _SAFE_IMPORTS,
                )
            executor: Executor = self._executors[thread]
            return executor

    def _call_own_worker(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return self._executor().submit(function, *arguments).result()
        except BrokenExecutor:
            with self._lock:
                del self._executors[threading.get_ident()]
            raise WorkerDied("its worker died, by a crash or for lack of memory") from None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return self._queue.submit(self._call_own_worker, function, *arguments).result()

    def warm_up(self, function: Callable[[], object]) -> None:
        if not self._executors:
            self.meanwhile(function)

    def meanwhile(self, function: Callable[[], object]) -> None:
        for _ in range(min(self.workers, _WARMED_UP)):
            self._queue.submit(self._call_own_worker, function)

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
            for executor in self._executors.values():
                executor.shutdown(kill_workers=True)
        self._queue.shutdown(wait=False)


@cache
def _start_trackers() -> None:
    """loky's helper processes take our own environment, and not the one given for workers."""
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as lokys_tracker

    added = {name: value for name, value in _SAFE_IMPORTS.items() if name not in os.environ}
    for name, value in added.items():
        os.putenv(name, value)  # not in os.environ, which another thread may be copying
    try:
        lokys_tracker.ensure_running()
        if os.name == "posix":
            resource_tracker.ensure_running()
    finally:
        for name in added:
            os.unsetenv(name)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    when_orphaned(parent, lambda: os._exit(1))
