"""The deployments that `heteromia serve` offers. prefect.yaml lists the same ones."""

import asyncio
from collections.abc import Callable
from functools import partial

from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from heteromia.errors import InputError
from heteromia.flows.fdi import fdi_flow
from heteromia.flows.forms import benchmark_flow, own_dataset_flow
from heteromia.flows.server import quiet_console


def deployments(cron: str, study_file: str = "") -> list[RunnerDeployment]:
    parameters = {"compare_with_previous": True} | (
        {"study_file": study_file} if study_file else {}
    )
    # Study checks the parameters, with the command line's messages.
    deploy = partial(
        RunnerDeployment.from_flow,
        entrypoint_type=EntrypointType.MODULE_PATH,
        enforce_parameter_schema=False,
    )
    return [
        deploy(benchmark_flow, "benchmark"),
        deploy(own_dataset_flow, "own-dataset"),
        deploy(fdi_flow, "fdi"),
        deploy(benchmark_flow, "scheduled-benchmark", cron=cron, parameters=parameters),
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
