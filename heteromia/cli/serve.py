"""Start a Prefect server with its UI, offer the deployments, and run what is triggered."""

import signal
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Annotated

from heteromia.cli.shared import (
    Text,
    flag,
)
from heteromia.errors import InputError
from heteromia.runtime.files import user_path
from heteromia.runtime.home import keep_prefect_at_home


def command(
    port: Annotated[int, flag("N", "Where the UI listens.")] = 4200,
    host: Annotated[
        str, flag("NAME", "Beyond loopback, PREFECT_SERVER_API_AUTH_STRING must be set.")
    ] = "127.0.0.1",
    cron: Annotated[str, flag("FIELDS", "When scheduled-benchmark runs, in UTC.")] = "0 3 * * 1",
    study: Annotated[Text, flag("STUDY.yaml", "What it runs, if not the default preset.")] = None,
) -> None:
    keep_prefect_at_home()
    from heteromia.flows.server import configured, connected, without_password
    from heteromia.runtime.server_process import is_loopback

    if not is_loopback(host) and not configured().server.api.auth_string:
        raise InputError(
            f"Anyone who can reach {host or 'this machine'} could run code and read "
            "files here. Set PREFECT_SERVER_API_AUTH_STRING=user:password first."
        )
    from heteromia.study.definition import load_study

    study_file = str(user_path(study).resolve()) if study else ""
    load_study(study_file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    load = partial(import_module, "heteromia.flows.deployments")
    with (
        suppress(KeyboardInterrupt),
        connected(host, port, temporary=False, meanwhile=load) as api,
    ):
        from heteromia.flows.deployments import serve

        serve(
            cron,
            study_file,
            lambda: print(
                f"heteromia is ready at {without_password(api).removesuffix('/api')} (see "
                "Deployments). Ctrl-C stops it.",
                flush=True,
            ),
        )
    print("Stopped.")
