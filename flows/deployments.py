"""The deployments that `heteromia serve` offers. prefect.yaml lists the same ones."""

import asyncio
from collections.abc import Callable
from typing import Any

from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from heteromia.errors import InputError
from heteromia.flows.fdi import fdi_flow
from heteromia.flows.forms import benchmark_flow, own_dataset_flow
from heteromia.flows.server import quiet_console


def deployments(cron: str, study_file: str = "") -> list[RunnerDeployment]:
    scheduled: dict[str, Any] = {"compare_with_previous": True} | (
        {"study_file": study_file} if study_file else {}
    )
    return [
        RunnerDeployment.from_flow(
            flow,
            name=name,
            entrypoint_type=EntrypointType.MODULE_PATH,
            enforce_parameter_schema=False,  # Study checks them, with the command line's messages
            **more,
        )
        for name, flow, more in (
            ("benchmark", benchmark_flow, dict[str, Any]()),
            ("own-dataset", own_dataset_flow, {}),
            ("fdi", fdi_flow, {}),
            ("scheduled-benchmark", benchmark_flow, {"cron": cron, "parameters": scheduled}),
        )
    ]


def serve(cron: str, study_file: str, on_ready: Callable[[], None]) -> None:
    """Register the deployments and run what is triggered, one run at a time, until interrupted."""
    try:
        offered = deployments(cron, study_file)
    except ValueError:
        raise InputError(f"--cron takes five fields, such as '0 3 * * 1', not {cron!r}.") from None
    # One run uses every core. Schedules are paused on the way out, so that none piles up meanwhile.
    runner = Runner("heteromia", query_seconds=2, limit=1, pause_on_shutdown=True)
    for deployment in offered:
        runner.add_deployment(deployment)
    on_ready()
    with quiet_console():
        asyncio.run(runner.start())
