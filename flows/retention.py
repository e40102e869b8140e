"""Clearing out what repeated runs pile up. Run folders are the user's, and are never touched."""

from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
from prefect import get_client, get_run_logger
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import VariableCreate, VariableUpdate
from prefect.exceptions import PrefectException
from prefect.runtime import flow_run

from heteromia.errors import InputError
from heteromia.runtime import cache
from heteromia.runtime.keep_days import DEFAULT_DAYS, VARIABLE, as_days
from heteromia.runtime.served_reports import archive_of

_KINDS = ("study", "benchmark", "own-dataset", "audit", "release", "fdi")
FLOW_NAMES = [f"heteromia-{kind}" for kind in _KINDS]
"""The flows whose history is ours to delete."""
_RUNS_AT_ONCE = 20
"""A long backlog goes over several runs, and so delays none of them."""


def offer_setting(client: SyncPrefectClient, days: float | None) -> str:
    """Set the retention if one is given, make sure that the UI shows it, and say what holds."""
    known = client.read_variable_by_name(VARIABLE)
    value: Any = DEFAULT_DAYS if days is None else int(days) if days.is_integer() else days
    if not known:
        client.create_variable(VariableCreate(name=VARIABLE, value=value))
    elif days is None:
        value = known.value
    else:
        client.update_variable(VariableUpdate(name=VARIABLE, value=value))
    try:
        return f"History and unused cache entries go after {as_days(value):g} days."
    except InputError as error:
        return f"warning: {error} Nothing is cleared out until Variables or --keep-days gives one."


def clear_out() -> None:
    """After a run has published. A fault here is no reason to fail it."""
    try:
        with get_client(sync_client=True) as client:
            known = client.read_variable_by_name(VARIABLE)
            days = as_days(known.value if known else DEFAULT_DAYS)
            cache.prune(cache.shared_folder(), days)
            if archive_of(str(flow_run.id)).exists():  # a team's server has a policy of its own
                _forget_runs(client, datetime.now(UTC) - timedelta(days))
    except (InputError, OSError, httpx.HTTPError, PrefectException) as error:
        get_run_logger().warning("Clearing out old history and cache failed: %s", error)


def _forget_runs(client: SyncPrefectClient, cutoff: datetime) -> None:
    def ask(path: Any, **wanted: Any) -> Any:
        return client.request("POST", path, json=wanted).json()

    ended = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
    old = {"state": ended, "end_time": {"before_": cutoff.isoformat()}}
    ours = {"name": {"any_": FLOW_NAMES}}
    for run in ask("/flow_runs/filter", flows=ours, flow_runs=old, limit=_RUNS_AT_ONCE):
        # Its task runs and logs go with it, but not its artifacts.
        for artifact in ask("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}}):
            client.delete_artifact(artifact["id"])
        client.delete_flow_run(run["id"])
    for archive in archive_of(str(flow_run.id)).parent.glob("*.zip"):
        if archive.stem != flow_run.id and archive.stat().st_mtime < cutoff.timestamp():
            archive.unlink()
