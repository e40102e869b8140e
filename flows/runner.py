"""Prefect's runner, made to leave no run without a final state, however it is stopped."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import PrefectException
from prefect.runner import Runner
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings
from prefect.states import Cancelled
from prefect.utilities.processutils import command_to_string

from heteromia.flows import alerts, cut_short
from heteromia.runtime.local_server import FLUSH_SECONDS
from heteromia.runtime.processes import on_stop_signals
from heteromia.runtime.taken_runs import TakenRuns

_STOPPED = "heteromia serve was stopped."
_ROUND_SECONDS = 3
_GRACE_SECONDS = 15
"""For a run to clear up after itself. A second signal cuts it short."""


class AttendedRunner(Runner):
    def __init__(self, taken: TakenRuns, warn: Callable[[str], None]) -> None:
        # One run at a time, since it uses every core.
        super().__init__("heteromia", query_seconds=2, limit=1, pause_on_shutdown=False)
        self._taken, self._warn, self._heard_until = taken, warn, datetime.now(UTC)
        self._stop_asked, self._haste_asked = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> Self:
        """Prefect has no hook for the moment at which a run becomes this runner's."""
        await super().__aenter__()
        poller: Any = self._scheduled_run_poller
        starter_for = poller._resolve_starter
        command = [sys.executable, "-Pm", f"{__package__}.run_process", str(os.getpid())]

        def take(run: FlowRun) -> Any:
            self._taken.keep(self._taken.ids | {str(run.id)})
            starter = starter_for(run)
            starter._command = command_to_string(command)
            return starter

        poller._resolve_starter = take
        return self

    def handle_sigterm(self, *arguments: Any, **options: Any) -> None:
        """`Runner.start` gives SIGTERM to this method, so the other signals come here too."""
        asked = self._haste_asked if self._stop_asked.is_set() else self._stop_asked
        with suppress(RuntimeError):  # the loop has closed, so all is done
            self._main_loop.call_soon_threadsafe(asked.set)

    async def run_until_stopped(self, on_ready: Callable[[], None]) -> None:
        self._main_loop = asyncio.get_running_loop()
        on_stop_signals(self.handle_sigterm)
        on_ready()
        running = asyncio.create_task(self.start())
        while not await _is_over(running, self._stop_asked, _ROUND_SECONDS):
            await _on_the_server(self._do_the_rounds)
        if not running.done():
            await self._stop_in_order(running)
        await _on_the_server(self._cancel_taken_runs)
        await _on_the_server(self._do_the_rounds)
        if not running.cancelled():
            running.result()

    async def _stop_in_order(self, running: "asyncio.Task[None]") -> None:
        if self.started:
            poller: Any = self._scheduled_run_poller
            poller.stopping = True
            await _on_the_server(self._cancel_pending_runs)
            stopping = asyncio.create_task(self.astop())
            await _is_over(running, self._haste_asked, _GRACE_SECONDS)
            stopping.cancel()
        running.cancel()  # which kills a run's process
        await asyncio.wait([running])

    def _cancel_pending_runs(self, client: SyncPrefectClient) -> None:
        """A process that is still loading cannot hear a cancel, so it would count as crashed."""
        for run in cut_short.unfinished(client, self._taken.ids):
            if run.state and run.state.is_pending():
                cut_short.end(client, run, Cancelled(message=_STOPPED))

    def _cancel_taken_runs(self, client: SyncPrefectClient) -> None:
        for run in cut_short.unfinished(client, self._taken.ids):
            cut_short.end(client, run, Cancelled(message=_STOPPED))
        cut_short.end_killed_studies(client)

    def _do_the_rounds(self, client: SyncPrefectClient) -> None:
        asked = self._taken.ids
        if ended := asked - {str(run.id) for run in cut_short.unfinished(client, asked)}:
            time.sleep(FLUSH_SECONDS + 0.5)  # tasks' states reach the database late
            cut_short.tidy(client)
            # The loop's thread adds to the record, so it is the one to take from it.
            self._main_loop.call_soon_threadsafe(lambda: self._taken.keep(self._taken.ids - ended))
        for moment, failure in alerts.undelivered(client, self._heard_until):
            self._heard_until = moment
            self._warn(failure)


async def _is_over(task: "asyncio.Task[None]", asked: asyncio.Event, seconds: float) -> bool:
    """Wait so long, at most, for the task to end or the event to be set."""
    asking: asyncio.Task[Any] = asyncio.create_task(asked.wait())
    done, _ = await asyncio.wait([task, asking], timeout=seconds, return_when="FIRST_COMPLETED")
    asking.cancel()
    return bool(done)


async def _on_the_server(work: Callable[[SyncPrefectClient], None]) -> None:
    """If the server is away, the next round or the next start does it."""

    def attempt() -> None:
        with (
            suppress(httpx.HTTPError, PrefectException, RuntimeError),
            temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
            get_client(sync_client=True) as client,
        ):
            work(client)

    await asyncio.to_thread(attempt)
