"""A Prefect server of our own, with its database in heteromia's home."""

import os
import re
import secrets
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

import httpx
from filelock import FileLock

from heteromia.errors import InputError, RunFailed
from heteromia.runtime.home import private_folder
from heteromia.runtime.served_reports import UI

_STARTUP_SECONDS = 600
FLUSH_SECONDS = 1
_ORIGINS = "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS"
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}
"""The hosts that stand for every address of this machine, and their loopback addresses."""
_SERVER_DEFAULTS = {
    # `serve` adds those that notify. The rest are of no use here, and have logos on other hosts.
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


def _address(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_up(api: str) -> bool:
    try:  # plain HTTP, for which loading the certificates would be most of the cost
        return httpx.get(f"{api}/health", timeout=10, trust_env=False, verify=False).is_success
    except httpx.HTTPError:
        return False


def _environment(
    state: Path, api: str, ui: str, password: str, origins: str | None
) -> dict[str, str]:
    theirs = re.compile("PREFECT_(.*DATABASE.*|PROFILE)", re.IGNORECASE)
    given = {name: value for name, value in os.environ.items() if not theirs.fullmatch(name)}
    origins = origins or given.get(_ORIGINS) or "*"
    own = {
        "PREFECT_HOME": str(state),
        "PREFECT_PROFILES_PATH": str(state / "profiles.toml"),
        "PREFECT_UI_STATIC_DIRECTORY": str(state / "ui"),
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_URL": ui,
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


class LocalServer:
    """It loads Prefect at once, which takes seconds. Its database and port wait for `open`."""

    def __init__(
        self,
        host: str,
        port: int,
        *,
        temporary: bool,
        password: str = "",
        origins: str | None = None,
        ui: str | None = None,
    ) -> None:
        """`ui` is the address for links, if people reach the server under another name."""
        self.password, self._state = password, private_folder("prefect")
        (self._state / "ui").mkdir(exist_ok=True)
        self.is_new = not (self._state / "prefect.db").exists()
        port = _free_port(host, port)
        self.api = f"{_address(_EVERYWHERE.get(host, host), port)}/api"
        # A link is opened on other machines too, if they can reach us.
        self.ui = ui or _address(socket.gethostname() if host in _EVERYWHERE else host, port) + UI
        command = [sys.executable, "-Pm", f"{__package__}.server_process", host, str(port)]
        with (self._state / "server.log").open("ab") as log:
            self._process = subprocess.Popen(
                [*command, str(os.getpid())],
                cwd=self._state,  # away from the user's .env and prefect.toml
                env=_environment(self._state, self.api, self.ui, password, origins)
                | (_TEMPORARY if temporary else {}),
                stdout=log,
                stderr=log,
                stdin=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )

    @classmethod
    def for_one_run(cls) -> Self:
        """Any user of this machine can reach a port, so a server that no person opens is locked."""
        return cls("127.0.0.1", 0, temporary=True, password=f"heteromia:{secrets.token_hex()}")

    def open(self, meanwhile: Callable[[], object] = lambda: None) -> str:
        """The API's address, once it answers. `meanwhile` runs in the seconds until then."""
        assert self._process.stdin
        with FileLock(self._state / "starting.lock"):  # two must not create the database at once
            _set_aside_if_damaged(self._state / "prefect.db")
            with suppress(BrokenPipeError):
                self._process.stdin.write(b"\n")
            meanwhile()
            deadline = time.monotonic() + _STARTUP_SECONDS
            while not is_up(self.api):
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise RunFailed(
                        f"The Prefect server did not start; see {self._state / 'server.log'}."
                    )
                time.sleep(0.05)
        return self.api

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.terminate()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


@contextmanager
def standing_by() -> Iterator[LocalServer | None]:
    """A server for one run, to load while the input is read. None if the user names their own."""
    if os.environ.get("PREFECT_API_URL"):
        yield None
        return
    with closing(LocalServer.for_one_run()) as server:
        yield server
