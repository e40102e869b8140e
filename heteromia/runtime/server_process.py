"""Prefect's server with our reports. It answers no other site's pages, and ends with its parent."""

import ipaddress
import os
import signal
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from heteromia.errors import InputError
from heteromia.runtime.keep_days import check_edit
from heteromia.runtime.logins import add_script, leading_to_the_login
from heteromia.runtime.notifications import watch_deliveries
from heteromia.runtime.processes import loading, when_orphaned
from heteromia.runtime.served_reports import ROUTE, UI, Gate, reports_app


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class OwnPagesOnly:
    """CORS only hides answers. A foreign page can still post, use a socket or rebind its name."""

    def __init__(self, app: ASGIApp, origins: list[str], has_password: bool) -> None:
        self._app, self._origins, self._has_password = app, origins, has_password

    def _allows(self, headers: Headers) -> bool:
        host, origin = headers.get("host", ""), headers.get("origin")
        is_named = any(host == each.partition("://")[2] for each in self._origins)
        try:
            is_ours = (
                is_named or self._has_password or is_loopback(urlsplit(f"//{host}").hostname or "")
            )
        except ValueError:
            return False
        return is_ours and (
            origin is None
            or origin in self._origins
            or origin.partition("://")[2] == host
            or headers.get("sec-fetch-site") == "same-origin"  # behind a proxy that renames us
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] != "lifespan" and not self._allows(Headers(scope=scope)):
            refusal = "Unknown origin. List it in PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS."
            answer = (
                PlainTextResponse(refusal, 403) if scope["type"] == "http" else WebSocketClose()
            )
        await answer(scope, receive, send)


def _newest_artifacts_first(receive: Receive) -> Receive:
    """A run's page asks for its artifacts by id, which is random. Give them by age instead."""

    async def altered() -> Message:
        message = await receive()
        if "body" in message:
            message["body"] = message["body"].replace(b'"ID_DESC"', b'"CREATED_DESC"')
        return message

    return altered


def _do_not_wait_for_unsent_events() -> None:
    """A run's events are held until the one before has come, and the scheduler sends none.

    So an automation would hear of a run on a new schedule a quarter of an hour late. Our events all
    pass through one process, in which they are never far out of order.
    """
    from prefect.server.events.ordering import memory

    vars(memory)["PRECEDING_EVENT_LOOKBACK"] = timedelta(seconds=10)


def _checking_variables(app: ASGIApp, gate: Gate) -> ASGIApp:
    """A value that no run could use is refused while the person who typed it is still there."""
    from heteromia.runtime.busy_database import replaying

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        responder = app
        is_edit = scope.get("method") in ("POST", "PATCH")
        if is_edit and scope["path"].startswith("/api/variables/") and gate.admits(Request(scope)):
            body = await Request(scope, receive).body()
            receive = replaying(body, receive)
            try:
                check_edit(scope["path"], body)
            except InputError as error:
                responder = JSONResponse({"detail": str(error)}, 422)
        await responder(scope, receive, send)

    return answer


def _app() -> ASGIApp:
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    from heteromia.runtime.busy_database import use_waiting_database, waiting_for_the_lock

    api = get_current_settings().server.api
    password = api.auth_string.get_secret_value() if api.auth_string else ""
    use_waiting_database()
    _do_not_wait_for_unsent_events()
    watch_deliveries()
    gate = Gate(password)
    prefect = gate.handing_out_passes(_checking_variables(waiting_for_the_lock(create_app()), gate))
    if (page := Path(f"ui{UI}/index.html")).exists() and get_current_settings().server.ui.enabled:
        add_script(page)
        prefect = leading_to_the_login(prefect)
    reports = reports_app(Path.cwd(), gate)

    async def both(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path == "/api/artifacts/filter":
            receive = _newest_artifacts_first(receive)
        await (reports if path.startswith(f"/api{ROUTE}/") else prefect)(scope, receive, send)

    return OwnPagesOnly(both, api.cors_allowed_origins.split(","), bool(password))


if __name__ == "__main__":
    import uvicorn

    address, port, parent = sys.argv[1:]
    when_orphaned(
        int(parent),
        lambda: os.kill(os.getpid(), signal.SIGKILL if os.name == "posix" else signal.SIGTERM),
    )
    with loading():
        app = _app()
    if sys.stdin.readline():  # the parent's word to open the database and the port
        uvicorn.run(
            app, host=address, port=int(port), log_level="warning", timeout_graceful_shutdown=2
        )
