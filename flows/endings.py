"""How a flow run ends: with the command line's own message, and never a traceback."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from prefect import get_run_logger
from prefect.states import Failed

from heteromia.errors import InputError, OverLimit, RunFailed
from heteromia.report.findings import over_limit
from heteromia.store.runs import Run

Arguments = ParamSpec("Arguments")


def failing_plainly(body: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    @wraps(body)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Any:
        try:
            return body(*arguments, **options)
        except (InputError, RunFailed) as error:
            get_run_logger().error("%s", error)
            return Failed(
                message=str(error),
                data=error,
                name="OverLimit" if isinstance(error, OverLimit) else "Failed",
            )

    return guarded


def conclude(run: Run) -> str:
    """The folder of a run that is whole and within its limit."""
    if failed := run.manifest["failed"]:
        first = failed[0]
        raise RunFailed(
            f"Some tasks failed, first {first['where']}, {first['what']} ({first['reason']}). The "
            f"report in {run.folder} lists what is missing; the same command computes only that.",
            run.folder,
        )
    if excess := over_limit(run):
        raise OverLimit(f"{excess} See the report in {run.folder}.", run.folder)
    return str(run.folder)
