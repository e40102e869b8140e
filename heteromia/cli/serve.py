"""Start a Prefect server with its UI, offer the deployments, and run what is triggered."""

import signal
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import partial
from importlib import import_module

from heteromia.errors import InputError
from heteromia.files import user_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=4200, metavar="N", help="default: 4200")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="beyond loopback, PREFECT_SERVER_API_AUTH_STRING must be set",
    )
    parser.add_argument(
        "--cron",
        default="0 3 * * 1",
        help="when scheduled-benchmark runs, in UTC (default: Mondays at 03:00)",
    )
    parser.add_argument(
        "--study",
        metavar="STUDY.yaml",
        help="what scheduled-benchmark runs (default: the default preset)",
    )


def execute(arguments: Namespace) -> None:
    from heteromia.flows.server import configured, connected, without_password
    from heteromia.flows.server_process import is_loopback

    if not is_loopback(arguments.host) and not configured().server.api.auth_string:
        raise InputError(
            f"Anyone who can reach {arguments.host or 'this machine'} could run code and read "
            "files here. Set PREFECT_SERVER_API_AUTH_STRING=user:password first."
        )
    from heteromia.study import load_study

    study_file = str(user_path(arguments.study).resolve()) if arguments.study else ""
    load_study(study_file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    load = partial(import_module, "heteromia.flows.deployments")
    with (
        suppress(KeyboardInterrupt),
        connected(arguments.host, arguments.port, temporary=False, meanwhile=load) as api,
    ):
        from heteromia.flows.deployments import serve

        serve(
            arguments.cron,
            study_file,
            lambda: print(
                f"heteromia is ready at {without_password(api).removesuffix('/api')} (see "
                "Deployments). Ctrl-C stops it.",
                flush=True,
            ),
        )
    print("Stopped.")
