"""The deployments that `heteromia serve` offers. prefect.yaml lists the same ones."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType

from heteromia.flows import alerts, cut_short, retention, schedules
from heteromia.flows.audit import audit_flow
from heteromia.flows.fdi import fdi_flow
from heteromia.flows.forms import OF_OWN_TABLE, benchmark_flow, own_dataset_flow
from heteromia.flows.release import release_flow
from heteromia.flows.runner import AttendedRunner
from heteromia.flows.schedules import When
from heteromia.flows.server import Connection, quiet_console
from heteromia.options import AUTO
from heteromia.runtime.taken_runs import taking_runs

_SCHEDULED = "scheduled-benchmark"
_FLOWS: dict[str, Flow[..., Any]] = {
    "benchmark": benchmark_flow,
    "own-dataset": own_dataset_flow,
    "audit": audit_flow,
    "release": release_flow,
    "fdi": fdi_flow,
    _SCHEDULED: benchmark_flow,
}
_MARK = "heteromia "
"""Starts the version of a deployment that only a person can have paused."""
_SET_IN_THE_UI = {
    "description",
    "schedules",
    "tags",
    "concurrency_limit",
    "concurrency_options",
    "job_variables",
}


def _known(client: SyncPrefectClient, name: str) -> DeploymentResponse | None:
    try:
        return client.read_deployment_by_name(f"{_FLOWS[name].name}/{name}")
    except ObjectNotFound:
        return None


def _upgraded(parameters: dict[str, Any], known: DeploymentResponse) -> dict[str, Any]:
    """Keep what stored parameters meant in the older form that they were given to."""
    fields = (known.parameter_openapi_schema or {}).get("properties", {})
    upgraded = dict(parameters)
    # Where a form had no such choice, its preset "default" meant that of the study file.
    if upgraded.get("preset") == "default" and AUTO not in fields.get("preset", {}).get("enum", ()):
        del upgraded["preset"]
    was_of_heart = (
        fields.get("data", {}).get("default") == "heart" and "data" not in known.parameters
    )
    if was_of_heart and upgraded.keys() & OF_OWN_TABLE:
        upgraded.setdefault("data", "heart")
    return upgraded


def _upgrade_schedules(client: SyncPrefectClient, known: DeploymentResponse) -> None:
    for schedule in known.schedules:
        if (parameters := _upgraded(schedule.parameters, known)) != schedule.parameters:
            address: Any = f"/deployments/{known.id}/schedules/{schedule.id}"
            client.request("PATCH", address, json={"parameters": parameters})


def _deployment(
    name: str, known: DeploymentResponse | None, study_file: str | None
) -> RunnerDeployment:
    """This version's flow and form, with all that a person has set on the server."""
    parameters: dict[str, Any] = {"compare_with_previous": True} if name == _SCHEDULED else {}
    parameters = _upgraded(known.parameters, known) if known else parameters
    if name == _SCHEDULED and study_file is not None:
        parameters["study_file"] = study_file
    deployment = RunnerDeployment.from_flow(
        _FLOWS[name],
        name,
        parameters=parameters,
        # Releases without the mark paused every deployment on their way out.
        paused=bool(known and known.paused and str(known.version).startswith(_MARK)),
        version=_MARK + version("heteromia"),
        entrypoint_type=EntrypointType.MODULE_PATH,
        enforce_parameter_schema=False,  # Study checks them, with clearer messages
    )
    if known:  # an update leaves alone the fields that are not set
        deployment.model_fields_set.difference_update(_SET_IN_THE_UI)
    return deployment


def serve(
    server: Connection,
    when: When,
    study_file: str | None,
    keep_days: float | None,
    on_ready: Callable[[str], None],
    warn: Callable[[str], None],
) -> None:
    """Register the deployments and run what is triggered until a signal says to stop.

    None means that no flag was given, so what the server has stands.
    """
    known_as = "" if server.is_own else server.api  # our own is the same one on any port
    with taking_runs(known_as) as taken:
        runner = AttendedRunner(taken, warn)
        with get_client(sync_client=True) as client:
            cut_short.end_abandoned_runs(client, known_as, server.is_own)
            for name in _FLOWS:
                if known := _known(client, name):
                    _upgrade_schedules(client, known)
                identity: Any = runner.add_deployment(_deployment(name, known, study_file))
                schedules.skip_missed_runs(client, identity)
                if name == _SCHEDULED:
                    schedules.apply(client, identity, when, study_file, is_new=not known)
                    scheduled = schedules.describe(client.read_deployment(identity))
            alerts.offer_alerts(client)
            settings = f"{_SCHEDULED}: {scheduled}.\n{retention.offer_setting(client, keep_days)}"
        with quiet_console():
            asyncio.run(runner.run_until_stopped(lambda: on_ready(settings)))
