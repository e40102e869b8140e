"""Connecting to the Prefect server that the user has configured, or else to one of our own."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import httpx

from heteromia.errors import InputError
from heteromia.runtime.local_server import FLUSH_SECONDS, LocalServer, is_up
from heteromia.runtime.proxies import usable_proxies
from heteromia.runtime.server_process import is_loopback

if TYPE_CHECKING:
    from prefect.settings import Settings


def configured() -> "Settings":
    """What the environment, `.env`, `prefect.toml` and the active profile say now."""
    try:
        from prefect.settings import Settings

        return Settings()
    except ValueError as error:
        raise InputError(f"Prefect's settings cannot be read: {error}") from None


def without_password(api: str) -> str:
    return re.sub("//[^/]*@", "//", api)


@dataclass(frozen=True)
class Connection:
    api: str
    is_own: bool
    """We started this server, and its database is in our home."""


def _server_at(host: str, port: int, given: "Settings") -> LocalServer:
    """It reads none of the user's files of settings, so it is handed those that concern it."""
    api = given.server.api
    return LocalServer(
        host,
        port,
        temporary=False,
        password=api.auth_string.get_secret_value() if api.auth_string else "",
        origins=api.cors_allowed_origins,
        ui=given.ui_url if "ui_url" in given.model_fields_set else None,
    )


@contextmanager
def connected(
    at: tuple[str, int] | None = None,
    *,
    meanwhile: Callable[[], object],
    standby: LocalServer | None = None,
) -> Iterator[Connection]:
    """Point Prefect at the configured server, or else at our own: for one run, or `at` a port."""
    given = configured()
    from prefect import settings

    api, password = given.api.url or "", given.server.api.auth_string
    updates: dict[Any, Any] = {
        settings.PREFECT_API_KEY: given.api.key,
        settings.PREFECT_API_AUTH_STRING: given.api.auth_string or password,
    }
    with ExitStack() as stack:
        is_own = not api or bool(at and _awaits_us(api, at[1]))
        if not is_own:
            if standby:
                standby.close()
            meanwhile()
        else:
            server = _server_at(*at, given) if at else standby
            server = stack.enter_context(closing(server or LocalServer.for_one_run()))
            updates = {settings.PREFECT_API_AUTH_STRING: server.password} if server.password else {}
            updates |= {settings.PREFECT_UI_URL: server.ui} if at else {}
            api = server.open(meanwhile)
            # A proxy must not be asked for our own server.
            direct = os.environ.get("no_proxy", os.environ.get("NO_PROXY", "")).split(",")
            os.environ["no_proxy"] = ",".join(
                dict.fromkeys(filter(None, [*direct, httpx.URL(api).host]))
            )
        stack.enter_context(usable_proxies())
        stack.enter_context(settings.temporary_settings(updates | {settings.PREFECT_API_URL: api}))
        _check_access(api)
        yield Connection(api, is_own)


def _awaits_us(api: str, port: int) -> bool:
    """Profiles often name 127.0.0.1:4200, which is where `heteromia serve` is about to listen."""
    found = re.fullmatch(rf"http://\[?([^/]*?)]?:{port}/api/?", api)
    return bool(found and is_loopback(found[1]) and not is_up(api))


def _check_access(api: str) -> None:
    from prefect import get_client

    where = f"PREFECT_API_URL={without_password(api)}"
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/flows/count", json={})  # unlike /health, it needs the password
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError) as error:
        answers = (getattr(each, "response", None) for each in (error, error.__cause__))
        status = next((answer.status_code for answer in answers if answer is not None), None)
        if status in (401, 403):
            raise InputError(
                f"The Prefect server at {where} refused access ({status}). Set "
                "PREFECT_API_AUTH_STRING, or PREFECT_API_KEY for Prefect Cloud."
            ) from None
        raise InputError(
            f"No Prefect server answers at {where} ({status or type(error).__name__}). It is set "
            "in the environment, .env, prefect.toml or a profile; an empty PREFECT_API_URL "
            "overrides those."
        ) from None


@contextmanager
def quiet_console() -> Iterator[None]:
    """Keep Prefect's log off the terminal. It still reaches the server, and so the UI."""
    from prefect.logging.configuration import ensure_logging_setup
    from prefect.logging.handlers import PrefectConsoleHandler

    ensure_logging_setup()
    levels = {
        h: h.level for h in logging.getLogger().handlers if isinstance(h, PrefectConsoleHandler)
    }
    for handler in levels:
        handler.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for handler, level in levels.items():
            handler.setLevel(level)


def wait_for_history(flow_run: str | None, seconds: float = 120) -> None:
    """Task states reach the server as events, late. Stopping it at once would lose them."""
    from prefect import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from heteromia.tasks.publishing import PUBLISH

    # In a thread, since under a notebook's event loop these return without waiting.
    with ThreadPoolExecutor(1) as thread:
        for worker in (EventsWorker, APILogWorker):
            thread.submit(worker.drain_all).result()
    if flow_run is None:
        return
    of_run = {"flow_run_id": {"any_": [flow_run]}}
    unfinished = of_run | {"state": {"name": {"any_": ["Pending", "Running", "Retrying"]}}}
    last_task = of_run | {"name": {"any_": [PUBLISH]}}
    started = time.monotonic()
    with get_client(sync_client=True) as client:
        while (waited := time.monotonic() - started) < seconds:
            has_last, waiting = (
                client.request("POST", "/task_runs/count", json={"task_runs": each}).json()
                for each in (last_task, unfinished)
            )
            # States arrive in order. A run that failed early has no last task to wait for.
            if not waiting and (has_last or waited > FLUSH_SECONDS + 3):
                return
            time.sleep(0.1)
