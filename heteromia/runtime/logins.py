"""A link leads through the login to its page, and logging out closes the reports."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from heteromia.runtime.files import write_text
from heteromia.runtime.served_reports import PASS, UI

_SCRIPT = f"""<script id="heteromia">{{
  const key = "prefect-password", {{ setItem, removeItem }} = Storage.prototype;
  // Prefect's Logout tells the server nothing.
  Storage.prototype.removeItem = function (name) {{
    removeItem.call(this, name);
    if (name === key) fetch("{PASS}", {{ method: "DELETE", keepalive: true }});
  }};
  // Prefect's login doubles the query of the page that it returns to, which some pages refuse.
  Storage.prototype.setItem = function (name, value) {{
    setItem.call(this, name, value);
    const wanted = new URLSearchParams(location.search).get("redirectTo");
    if (name === key && wanted?.startsWith("/")) location.replace("{UI}" + wanted);
  }};
}}</script>"""


def add_script(page: Path) -> None:
    """To our copy of the UI's one page, which Prefect renews for each of its versions."""
    before, _, rest = page.read_text(encoding="utf-8").partition('<script id="heteromia">')
    plain = before + rest.partition("</script>")[2]
    write_text(page, plain.replace("</title>", f"</title>{_SCRIPT}", 1))


def leading_to_the_login(app: ASGIApp) -> ASGIApp:
    """Prefect makes its links for its older UI, which shows the signed-out "Page not found"."""
    from prefect.server.api.server import UI_VERSION_COOKIE_NAME
    from prefect.utilities.urls import UI_URL_FORMATS

    pages = tuple(f"/{form.partition('/')[0]}/" for form in UI_URL_FORMATS.values())

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        responder = app
        if scope.get("method") == "GET" and scope["path"].startswith((*pages, "/artifacts/")):
            request = Request(scope)
            if request.cookies.get(UI_VERSION_COOKIE_NAME) != "v1":
                query = f"?{request.url.query}" if request.url.query else ""
                responder = RedirectResponse(f"{UI}{scope['path']}{query}")
        await responder(scope, receive, send)

    return answer
