"""Where heteromia keeps its own state, and the defaults that stop libraries from calling out."""

import os
import stat
from pathlib import Path

from heteromia.errors import InputError
from heteromia.runtime.files import make_private, user_path

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "FLWR_TELEMETRY_ENABLED": "0",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
_FOLDERS = ("cache", "compiled", "prefect", "proofs", "running", "runs")


def switch_off_telemetry() -> None:
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


def home() -> Path:
    """HETEROMIA_HOME, or ~/.heteromia."""
    return user_path(os.environ.get("HETEROMIA_HOME") or "~/.heteromia").resolve()


def keep_prefect_at_home() -> None:
    """Prefect's client keeps its files with ours, and still reads the user's own profiles."""
    theirs = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    if os.access(theirs / "profiles.toml", os.R_OK):
        os.environ.setdefault("PREFECT_PROFILES_PATH", str(theirs / "profiles.toml"))
    os.environ["PREFECT_HOME"] = str(private_folder("prefect"))


def private_folder(name: str) -> Path:
    """One of the home's folders. They hold copies of records, so only their owner may enter."""
    root = home()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        (root / name).mkdir(mode=0o700, exist_ok=True)
        own = [path for path in root.iterdir() if path.name in _FOLDERS]
        # A home that holds other things too, such as /tmp, is not ours to close.
        is_ours = len(own) == len([*root.iterdir()]) and not root.stat().st_mode & stat.S_ISVTX
        for folder in [root, *own] if is_ours else own:
            make_private(folder)
        cause = None if os.access(root / name, os.W_OK | os.X_OK) else "it is read-only"
    except OSError as error:
        cause = error.strerror
    if cause:
        raise InputError(f"Cannot use {root}: {cause}. Set HETEROMIA_HOME to a writable folder.")
    return root / name
