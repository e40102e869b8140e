"""Runs whose process is gone get a final state, and so do their tasks."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.states import Cancelled, Crashed

from heteromia.flows.page import SEPARATOR, plain_name
from heteromia.flows.retention import FLOW_NAMES
from heteromia.runtime.claims import clear_dead_runs
from heteromia.runtime.taken_runs import runs_of_others

_BEGUN = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_CUT_SHORT = {"type": {"any_": ["CANCELLED", "CRASHED"]}}
_OURS = {"name": {"any_": FLOW_NAMES}}
_OF_FORMS = {"name": {"any_": [name for name in FLOW_NAMES if name != "heteromia-study"]}}


def _matching(client: SyncPrefectClient, kind: str, **filters: Any) -> list[Any]:
    path: Any = f"/{kind}/filter"
    matches: list[Any] = []
    while page := client.request("POST", path, json=filters | {"offset": len(matches)}).json():
        matches += page
    return matches


def unfinished(client: SyncPrefectClient, ids: Collection[str]) -> list[FlowRun]:
    wanted = {"id": {"any_": [*ids]}, "state": _BEGUN}
    runs = _matching(client, "flow_runs", flow_runs=wanted) if ids else []
    return [FlowRun.model_validate(run) for run in runs]


def end(client: SyncPrefectClient, run: FlowRun, state: State[Any]) -> None:
    """A run that someone had asked to cancel ends as cancelled, whatever stopped it."""
    if run.state and run.state.is_cancelling():
        state = Cancelled(message=run.state.message)
    with suppress(ObjectNotFound):
        # First, since an automation's message names the run.
        client.set_flow_run_name(run.id, plain_name(run.name))
        client.set_flow_run_state(run.id, state, force=True)


def end_abandoned_runs(client: SyncPrefectClient, server: str, is_own_server: bool) -> None:
    """As `serve` starts. On a team's server, a run that this home never took may be alive."""
    with runs_of_others(server) as others:
        abandoned = others.abandoned
        if is_own_server:
            begun = _matching(client, "flow_runs", flows=_OF_FORMS, flow_runs={"state": _BEGUN})
            # A worker may have those of a work pool, and a program those without a deployment.
            served = {
                run["id"] for run in begun if run["deployment_id"] and not run["work_pool_id"]
            }
            abandoned = abandoned | served
        for run in unfinished(client, abandoned - others.attended):
            end(client, run, Crashed(message="heteromia serve ended while this run went on."))
    end_killed_studies(client)
    tidy(client)


def end_killed_studies(client: SyncPrefectClient) -> None:
    clear_dead_runs(partial(_end_killed_study, client))


def _end_killed_study(client: SyncPrefectClient, run_id: str) -> None:
    with suppress(PrefectException):  # it may be another server's, and so match nothing
        for run in unfinished(client, [run_id]):
            end(client, run, Crashed(message="Its process was killed."))
            tidy(client)


def tidy(client: SyncPrefectClient) -> None:
    """A run that was cut short keeps no task going, and no progress in its title."""
    for kind, ending in (("CANCELLED", Cancelled), ("CRASHED", Crashed)):
        ended = {"state": {"type": {"any_": [kind]}}}
        going = {"state": _BEGUN}
        for task in _matching(client, "task_runs", flows=_OURS, flow_runs=ended, task_runs=going):
            with suppress(PrefectException):  # someone may be deleting the run
                state: State[Any] = ending(message="Its run was cut short.")
                client.set_task_run_state(UUID(task["id"]), state, force=True)
    titled = {"state": _CUT_SHORT, "name": {"like_": SEPARATOR}}
    for run in _matching(client, "flow_runs", flows=_OURS, flow_runs=titled):
        with suppress(PrefectException):
            client.set_flow_run_name(UUID(run["id"]), plain_name(run["name"]))
