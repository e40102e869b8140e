"""A run's page while it goes on: progress in its title, and an ear for the Cancel button."""

import logging
import time
from collections import deque
from contextlib import suppress
from typing import Any

import httpx
from prefect import get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.context import FlowRunContext
from prefect.exceptions import CancelledRun

from heteromia.errors import InputError, RunCancelled, RunFailed
from heteromia.runtime.cache import kept_work
from heteromia.runtime.progress import Progress

SEPARATOR = " · "
_REFRESH_SECONDS = 2
_RECENT_REFRESHES = 90
"""Time left goes by the recent pace, since cached cells fly by at the start."""


def plain_name(title: str) -> str:
    return title.partition(SEPARATOR)[0]


def time_left(seconds: float) -> str:
    if seconds < 55:
        return f"about {10 * max(1, round(seconds / 10))} s left"
    if seconds < 90 * 60:
        return f"about {round(seconds / 60)} min left"
    return f"about {seconds / 3_600:.1f} h left"


class Page:
    """The title is the one thing that both the run's page and every list of runs show."""

    def __init__(self) -> None:
        context: Any = FlowRunContext.get()
        self._client, self._run = context.client, context.flow_run
        self._bar: Any = None
        self._stage, self._refreshed, self._tenths_logged = "", 0.0, 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_REFRESHES)

    def set_title(self, *words: str) -> None:
        name = SEPARATOR.join([plain_name(self._run.name), *words])
        self._client.set_flow_run_name(self._run.id, name)

    def stop_if_cancelled(self) -> None:
        """Prefect itself only stops the runs that a runner or a worker started."""
        state = self._client.read_flow_run(self._run.id).state
        if state.is_cancelling() or state.is_cancelled():
            raise RunCancelled(f"Cancelled in the Prefect UI.{kept_work()}")

    def show(self, now: Progress) -> None:
        moment, is_new = time.monotonic(), now.stage != self._stage
        if not is_new and moment < self._refreshed + _REFRESH_SECONDS:
            return
        self._stage, self._refreshed = now.stage, moment
        with suppress(httpx.HTTPError):  # a server that is briefly away must not cost the work
            self._refresh(now, is_new)

    def _refresh(self, now: Progress, is_new: bool) -> None:
        self.stop_if_cancelled()
        if is_new:
            self._recent.clear()
        percent = int(100 * now.done / now.total) if now.total else None
        words = now.stage if percent is None else f"{now.stage}, {percent}%{self._pace(now)}"
        self.set_title(words)
        if not is_new and (percent or 0) // 10 == self._tenths_logged:
            return
        self._tenths_logged = (percent or 0) // 10
        get_run_logger().info("%s", words)
        if percent is not None:
            self._bar = self._bar or create_progress_artifact(0.0, description="Progress")
            update_progress_artifact(self._bar, percent)

    def finish(self) -> None:
        self.stop_if_cancelled()
        if self._bar:
            update_progress_artifact(self._bar, 100)

    def _pace(self, now: Progress) -> str:
        self._recent.append((self._refreshed, now.done))
        since, done_then = self._recent[0]
        if now.done == done_then:
            return ""
        pace = (self._refreshed - since) / (now.done - done_then)
        return f", {time_left(pace * (now.total - now.done))}"


def _is_news(record: logging.LogRecord) -> bool:
    """Our flows say how they ended in one line. Prefect would repeat it, with a traceback."""
    if record.exc_info and isinstance(record.exc_info[1], InputError | RunFailed | CancelledRun):
        return False
    if not str(getattr(record, "flow_name", "")).startswith("heteromia-"):
        return True
    text = record.getMessage()
    is_fault = record.name == "prefect.task_runs" and "state Failed" in text
    return not text.startswith("Finished in state") or (is_fault and "InputError" not in text)


for _logger in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_logger).addFilter(_is_news)
