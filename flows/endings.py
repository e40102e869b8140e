"""How a flow run ends: in one line, with its state in its title, and never a traceback."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from prefect import get_run_logger
from prefect.states import Cancelled, Completed, Failed

from heteromia.errors import InputError, OverLimit, RunCancelled, RunFailed
from heteromia.flows.page import Page
from heteromia.flows.retention import clear_out
from heteromia.report.documents.document import Document
from heteromia.report.documents.status import Status
from heteromia.report.studies.as_shown import as_shown
from heteromia.report.studies.limits import limit_check, strict_check
from heteromia.report.wording.discretion import run_for_outsiders
from heteromia.runtime.cache import kept_work
from heteromia.runtime.progress import listening
from heteromia.store.runs import Run

Arguments = ParamSpec("Arguments")
INTERRUPTED = "Stopped from its terminal."
OVER_LIMIT, UNDECIDED = "OverLimit", "Undecided"
"""The names of two failed states."""


@dataclass(frozen=True)
class Ending:
    """Of a run that got as far as its report."""

    folder: Path
    status: list[Status]
    error: RunFailed | None = None


def conclude(whole: Run, document: Document) -> Ending:
    run, error = as_shown(run_for_outsiders(whole)), None  # the server keeps logs and messages
    if failed := run.manifest["failed"]:
        first = failed[0]
        error = RunFailed(
            f"Some tasks failed, first {first['where']}, {first['what']} ({first['reason']}). The "
            f"report in {run.folder} lists what is missing.{kept_work()}",
            run.folder,
        )
        for what, traceback in run.manifest["tracebacks"].items():
            get_run_logger().error("%s", note := f"The {what} failed:\n{traceback}")
            error.add_note(note)
    else:
        checks = [*filter(None, (strict_check(run), limit_check(run)))]
        if unmet := [why for how, why in checks if how not in (Status.PASS, Status.WITHIN_LIMIT)]:
            error = OverLimit(f"{' '.join(unmet)} See the report in {run.folder}.", run.folder)
    return Ending(run.folder, document.status, error)


def _state_name(error: Exception, status: list[Status]) -> str:
    if not isinstance(error, OverLimit):
        return "Failed"
    is_undecided = Status.UNDECIDED in status and Status.OVER_LIMIT not in status
    return UNDECIDED if is_undecided else OVER_LIMIT


def ending_plainly(body: Callable[Arguments, Ending]) -> Callable[Arguments, Any]:
    """The flow's result is its folder."""

    @wraps(body)
    def attended(*arguments: Arguments.args, **options: Arguments.kwargs) -> Any:
        page, log = Page(), get_run_logger()
        status: list[Status] = []
        try:
            with listening(page.show):
                ending = body(*arguments, **options)
            page.finish()
            status = ending.status
            clear_out()
            if ending.error:
                raise ending.error
        except (RunCancelled, KeyboardInterrupt) as stop:
            log.info("%s", message := str(stop) or INTERRUPTED)
            return Cancelled(message=message)
        except (InputError, RunFailed) as error:
            log.error("%s", message := str(error))
            return Failed(message=message, data=error, name=_state_name(error, status))
        finally:
            page.set_title(*status)
        done = f"Done: {', '.join(status)}" if status else "Done"
        message = f"{done}. The results are under Artifacts."
        log.info("%s", message)
        return Completed(message=message, data=str(ending.folder))

    return attended
