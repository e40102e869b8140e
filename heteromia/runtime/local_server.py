"""A Prefect server of our own, with its database in heteromia's home."""

import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
from filelock import FileLock

from heteromia.errors import InputError, RunFailed
from heteromia.runtime.home import private_folder

_STARTUP_SECONDS = 600
FLUSH_SECONDS = 3
_ORIGINS = "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"
_SERVER_DEFAULTS = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    # One task run a transaction, the default, costs more than many of our tasks do.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "50",
    # Never below 1: Prefect rounds this down, and at 0 it spins on a whole core.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": str(FLUSH_SECONDS),
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}
_TEMPORARY = {
    "PREFECT__SERVER_EPHEMERAL": "1",
    "PREFECT__SERVER_FINAL": "1",
    "PREFECT_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
}


def _free_port(host: str, port: int) -> int:
    try:
        with socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error}). Try another --port."
        ) from None


def is_up(api: str) -> bool:
    try:
        return httpx.get(f"{api}/health", timeout=10, trust_env=False).status_code == 200
    except httpx.HTTPError:
        return False


def _environment(state: Path, api: str, password: str) -> dict[str, str]:
    theirs = re.compile("PREFECT_(.*DATABASE.*|PROFILE)", re.IGNORECASE)
    given = {name: value for name, value in os.environ.items() if not theirs.fullmatch(name)}
    origins = given.get(_ORIGINS) or given.get("PREFECT_SERVER_CORS_ALLOWED_ORIGINS") or "*"
    own = {
        "PREFECT_HOME": str(state),
        "PREFECT_PROFILES_PATH": str(state / "profiles.toml"),
        "PREFECT_UI_STATIC_DIRECTORY": str(state / "ui"),
        "PREFECT_UI_API_URL": "/api",
        _ORIGINS: api.removesuffix("/api") if origins == "*" else origins,
    }
    locked = {"PREFECT_SERVER_API_AUTH_STRING": password} if password else {}
    return _SERVER_DEFAULTS | given | own | locked


def _set_aside_if_damaged(database: Path) -> None:
    """The history is lost then, but no result: those are in the run folders."""
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            if connection.execute("pragma quick_check(1)").fetchone() == ("ok",):
                return
    except sqlite3.OperationalError:  # busy or unreachable, which is no damage
        return
    except sqlite3.DatabaseError:
        pass
    kept = database.with_name(f"damaged-{time.time_ns()}.db")
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            Path(f"{database}{suffix}").rename(f"{kept}{suffix}")
    print(f"warning: Prefect's history was damaged, and is now in {kept}.", file=sys.stderr)


@contextmanager
def local_server(
    host: str, port: int, *, temporary: bool, meanwhile: Callable[[], object], password: str = ""
) -> Iterator[str]:
    """Yield the API's address. `meanwhile` runs in the seconds that the server takes to start."""
    state = private_folder("prefect")
    (state / "ui").mkdir(exist_ok=True)
    port = _free_port(host, port)
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    api = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}/api"
    environment = _environment(state, api, password) | (_TEMPORARY if temporary else {})
    command = [sys.executable, "-Pm", f"{__package__}.server_process", host, str(port)]
    process = None
    try:
        # Two servers must not create the database at once.
        with FileLock(state / "starting.lock"), (state / "server.log").open("ab") as log:
            _set_aside_if_damaged(state / "prefect.db")
            process = subprocess.Popen(
                [*command, str(os.getpid())],
                cwd=state,  # away from the user's .env and prefect.toml
                env=environment,
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
            meanwhile()
            deadline = time.monotonic() + _STARTUP_SECONDS
            while not is_up(api):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RunFailed(
                        f"The Prefect server did not start; see {state / 'server.log'}."
                    )
                time.sleep(0.2)
        yield api
    finally:
        if process:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
