"""The reports that our server offers, read-only: one zip a run, in a folder of its own.

A zip holds a copy without any record's score. The server never opens a run folder, and a name in
an address is only ever looked up in one zip's index, so no address leads to another file.
"""

import base64
import hmac
import mimetypes
import secrets
import zipfile
from pathlib import Path
from uuid import UUID

from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heteromia.runtime.home import private_folder

ROUTE = "/reports"
"""Under the API's address, where any other Prefect server answers 404."""
PASS = f"/api{ROUTE}/pass"
"""Deleting it closes the reports."""
UI = "/v2"
"""Where the UI is that leads the signed-out to its login."""
ARCHIVE = "tables-and-figures.zip"
_HEADERS = {
    # The sandbox gives a page an origin of its own, away from the UI's stored password.
    "Content-Security-Policy": "sandbox allow-downloads; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_COOKIE = "heteromia-reports"
_SHOWN_IN_BROWSER = (".html", ".png")


def archive_of(flow_run: UUID | str, state: Path | None = None) -> Path:
    return (state or private_folder("prefect")) / "reports" / f"{flow_run}.zip"


class Gate:
    """The UI keeps the password in its page, so a plain link to a report comes without it.

    Each request that does have the password therefore earns a cookie, which opens reports and
    nothing else.
    """

    def __init__(self, password: str) -> None:
        self._password, self._pass = password, secrets.token_hex()

    def _has_password(self, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        # A browser's prompt adds a colon to a password that has no user name.
        forms = self._password, f"{self._password}:", f":{self._password}"
        return scheme == "Basic" and any(
            hmac.compare_digest(given.encode(), base64.b64encode(form.encode())) for form in forms
        )

    def admits(self, request: Request) -> bool:
        shown = request.cookies.get(_COOKIE, "").encode()
        has_pass = hmac.compare_digest(shown, self._pass.encode())
        return not self._password or has_pass or self._has_password(request.headers)

    def take_back(self, request: Request) -> Response:
        """Every pass lapses. Those who are still logged in earn a new one at their next request."""
        if self.admits(request):
            self._pass = secrets.token_hex()
        return Response(status_code=204)

    def handing_out_passes(self, app: ASGIApp) -> ASGIApp:
        # Lax, since a sandboxed report counts as another site when it links to its own tables.
        terms = f"Path=/api{ROUTE}/; Max-Age=3600; HttpOnly; SameSite=Lax"

        async def answer(scope: Scope, receive: Receive, send: Send) -> None:
            cookie = f"{_COOKIE}={self._pass}; {terms}"  # now, as a logout may come meanwhile

            async def with_pass(message: Message) -> None:
                if message["type"] == "http.response.start":
                    MutableHeaders(scope=message).append("Set-Cookie", cookie)
                await send(message)

            is_locked = self._password and scope["type"] == "http"
            has_earned = is_locked and self._has_password(Headers(scope=scope))
            await app(scope, receive, with_pass if has_earned else send)

        return answer


def reports_app(state: Path, gate: Gate) -> Starlette:
    def answer(request: Request) -> Response:
        if not gate.admits(request):
            # A browser's own prompt would keep the password beyond a logout.
            if "text/html" in request.headers.get("accept", ""):
                page = f"{UI}/runs/flow-run/{request.path_params['run']}?tab=Artifacts"
                return RedirectResponse(page)
            ask = {"WWW-Authenticate": 'Basic realm="heteromia", charset="UTF-8"'}
            return PlainTextResponse("Sign in as for the Prefect UI.", 401, ask)
        path, name = archive_of(request.path_params["run"], state), request.path_params["name"]
        try:
            with zipfile.ZipFile(path) as archive:
                content = path.read_bytes() if name == ARCHIVE else archive.read(name)
        except (OSError, KeyError, zipfile.BadZipFile):
            return PlainTextResponse("No such file is kept here. See the run's folder.", 404)
        how = "inline" if name.endswith(_SHOWN_IN_BROWSER) else "attachment"
        kind = mimetypes.guess_type(name)[0] or "text/plain"
        return Response(content, 200, _HEADERS | {"Content-Disposition": how}, kind)

    files = Route(f"/api{ROUTE}/{{run:uuid}}/{{name:path}}", answer)
    return Starlette(routes=[files, Route(PASS, gate.take_back, methods=["DELETE"])])
