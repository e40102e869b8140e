"""Start a Prefect server with its UI, offer the deployments, and run what is triggered."""

import signal
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Annotated, TextIO

from heteromia.cli.shared import Text, flag
from heteromia.errors import InputError
from heteromia.names import printable
from heteromia.runtime.files import user_path
from heteromia.runtime.home import keep_prefect_at_home
from heteromia.runtime.processes import on_stop_signals

_USUAL_HOST, _USUAL_PORT = "127.0.0.1", 4200


def command(
    port: Annotated[int, flag("N", "Where the UI listens.")] = _USUAL_PORT,
    host: Annotated[
        str, flag("NAME", "Beyond loopback, PREFECT_SERVER_API_AUTH_STRING must be set.")
    ] = _USUAL_HOST,
    cron: Annotated[
        Text, flag("FIELDS", "When scheduled-benchmark runs; at first, '0 3 * * 1'.")
    ] = None,
    timezone: Annotated[Text, flag("ZONE", "Such as Europe/Amsterdam; at first, UTC.")] = None,
    study: Annotated[Text, flag("STUDY.yaml", "What it runs; at first, the default.")] = None,
    keep_days: Annotated[
        float | None, flag("DAYS", "How long history and unused cache stay; at first, 30.")
    ] = None,
) -> None:
    keep_prefect_at_home()
    from heteromia.flows.server import configured, connected, without_password
    from heteromia.runtime.server_process import is_loopback

    if not is_loopback(host) and not configured().server.api.auth_string:
        raise InputError(
            f"Anyone who can reach {host or 'this machine'} could run code and read "
            "files here. Set PREFECT_SERVER_API_AUTH_STRING=user:password first."
        )
    from heteromia.flows.schedules import When
    from heteromia.runtime.keep_days import as_days
    from heteromia.study.definition import load_study

    when = When.parse(cron, timezone)
    days = None if keep_days is None else as_days(keep_days, "--keep-days")
    study_file = study and str(user_path(study).resolve())
    load_study(study_file)
    on_stop_signals(signal.default_int_handler)
    load = partial(import_module, "heteromia.flows.deployments")
    with (
        suppress(KeyboardInterrupt),
        connected((host, port), meanwhile=load) as server,
    ):
        from heteromia.flows.deployments import serve

        address = without_password(server.api).removesuffix("/api")
        if not server.is_own and (host, port) != (_USUAL_HOST, _USUAL_PORT):
            _warn("--host and --port do nothing, as PREFECT_API_URL names the server.")
        ready = f"heteromia is ready at {address} (see Deployments). Ctrl-C stops it."
        serve(server, when, study_file, days, lambda settings: _say(f"{settings}\n{ready}"), _warn)
    _say("Stopped.")


def _warn(text: str) -> None:
    _say(f"warning: {printable(text)}", sys.stderr)


def _say(text: str, stream: TextIO | None = None) -> None:
    with suppress(OSError):  # the terminal may have been closed
        print(text, file=stream, flush=True)
