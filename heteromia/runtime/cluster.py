"""A Dask cluster as a pool. It may lose its scheduler or its workers, and get them back."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from heteromia.errors import InputError, RunFailed
from heteromia.runtime.cache import kept_work
from heteromia.runtime.pool import LocalPool, Pool, Result
from heteromia.runtime.provenance import code_digest

PATIENCE_SECONDS = 60
"""How long a run waits for a cluster that has gone."""
_ANSWER_SECONDS = 15


def open_pool(workers: int, dask: str | None, log: Callable[[str], object] | None = None) -> Pool:
    """The cluster at the address `dask`, or else processes on this machine."""

    def warn(text: str) -> None:
        print(f"warning: {text}", file=sys.stderr, flush=True)
        if log:
            log(text)

    return DaskPool(dask, warn) if dask else LocalPool(workers)


class DaskPool(Pool):
    """Arguments and results travel with each call, so the cluster needs no shared file system."""

    def __init__(self, address: str, warn: Callable[[str], None]) -> None:
        self._address, self._warn = address, warn
        try:
            self._client = self._connect(_ANSWER_SECONDS)
            self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except (OSError, ValueError, TimeoutError) as error:
            raise InputError(f"No Dask scheduler with workers at {address}: {error}") from None
        self.workers = sum(self._client.nthreads().values())
        self._ending: str | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def _connect(self, seconds: float) -> Any:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A cluster needs the dask extra: pip install '.[dask]'.") from None
        # We say it ourselves when the cluster has gone, and without a traceback.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        return Client(self._address, set_as_default=False, timeout=seconds)

    def _what_is_lost(self) -> str | None:
        try:
            if self._client.status == "closed":
                self._client = self._connect(seconds=2)
            ask = self._client.scheduler.ncores
            has_workers = self._client.sync(ask, callback_timeout=_ANSWER_SECONDS)
        except Exception:  # Dask has no one error for a connection that has gone
            return "its scheduler"
        return None if has_workers else "all its workers"

    def _watch(self) -> None:
        cluster, deadline = f"The Dask cluster at {self._address}", None
        while not (self.is_closed or self._ending):
            lost = self._what_is_lost()
            if self.is_closed:
                return
            if lost and deadline is None:
                deadline = time.monotonic() + PATIENCE_SECONDS
                self._warn(f"{cluster} has lost {lost}. Waiting up to {PATIENCE_SECONDS} seconds.")
            elif lost and deadline and time.monotonic() > deadline:
                self._ending = (
                    f"{cluster} lost {lost}, and was not back within {PATIENCE_SECONDS} seconds."
                    f"{kept_work()}"
                )
            elif deadline and not lost:
                deadline = None
                self._warn(f"{cluster} is back.")
            time.sleep(1)

    def raise_if_lost(self) -> None:
        if self._ending:
            raise RunFailed(self._ending)

    def _check_still_wanted(self) -> None:
        self.raise_if_lost()
        if self.is_closed:
            raise RuntimeError("the run was stopped")

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        # One closure, because Dask would look inside dataclasses and tuples for its own keys.
        work = _OnCluster(code_digest(), lambda: function(*arguments))
        while (finished := self._attempt(work)) is None:
            time.sleep(1)
        result: Result = finished.result()
        return result

    def _attempt(self, work: "_OnCluster") -> Any:
        """Its finished future, or None if the scheduler went away with it."""
        from distributed.client import ClosedClientError

        self._check_still_wanted()
        client, done = self._client, threading.Event()
        if client.status != "running":
            return None
        with suppress(ClosedClientError):
            future = client.submit(work, pure=False)
            future.add_done_callback(lambda _: done.set())
            while not done.wait(1) and client.status == "running":
                self._check_still_wanted()
            if future.status in ("finished", "error") and client.status == "running":
                return future
        return None

    def close(self) -> None:
        self.is_closed = True
        with suppress(OSError, TimeoutError):
            self._client.close(timeout=5)


class _OnCluster:
    def __init__(self, expected: str, work: Callable[[], Any]) -> None:
        self._expected, self._work = expected, work

    def __call__(self) -> Any:
        import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit covers it)
        from threadpoolctl import threadpool_limits

        if code_digest() != self._expected:
            raise RuntimeError("a Dask worker has other versions of heteromia or its libraries")
        threadpool_limits(1)
        return self._work()
