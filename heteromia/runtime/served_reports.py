"""The reports that our server offers, read-only: one zip a run, in a folder of its own.

A zip holds a copy without any record's score. The server never opens a run folder, and a name in
an address is only ever looked up in one zip's index, so no address leads to another file.
"""

import base64
import hmac
import mimetypes
import zipfile
from pathlib import Path
from uuid import UUID

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from heteromia.runtime.home import private_folder

ROUTE = "/reports"
"""Under the API's address, where any other Prefect server answers 404."""
ARCHIVE = "tables-and-figures.zip"
_HEADERS = {
    # The sandbox gives a page an origin of its own, away from the UI's stored password.
    "Content-Security-Policy": "sandbox allow-downloads; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_SHOWN_IN_BROWSER = (".html", ".png")


def archive_of(flow_run: UUID | str, state: Path | None = None) -> Path:
    return (state or private_folder("prefect")) / "reports" / f"{flow_run}.zip"


def _knows(password: str, request: Request) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    # A browser's prompt adds a colon to a password that has no user name.
    forms = (base64.b64encode(each.encode()) for each in (password, f"{password}:", f":{password}"))
    return scheme == "Basic" and any(hmac.compare_digest(given.encode(), form) for form in forms)


def reports_app(state: Path, password: str) -> Starlette:
    def answer(request: Request) -> Response:
        if password and not _knows(password, request):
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

    return Starlette(routes=[Route(f"/api{ROUTE}/{{run:uuid}}/{{name:path}}", answer)])
