"""In our server, a message about a run links to it, and one that is not delivered marks the run.

Prefect would drop a webhook's error, and counts a called webhook as a success whatever it answers.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from uuid import UUID

import httpx

BODY = "{{ flow_run.name }}: {{ flow_run.state.message }} {{ flow_run|ui_url }}"
LOGGER = "heteromia.notifications"
"""The name under which a failure stands in a run's log."""
TAG = "message-not-delivered"
_BARE_BODY = "{{flow_run.state.message}}"
_PAUSES_SECONDS = (0, 1, 3)
"""Before each attempt."""
Act = Callable[[Any, Any], Awaitable[None]]


def watch_deliveries() -> None:
    from prefect.server.events.actions import CallWebhook, SendNotification

    action: Any
    for action in (SendNotification, CallWebhook):
        action.act = _watched(action.act)


def _watched(act: Act) -> Act:
    async def deliver(action: Any, triggered: Any) -> None:
        from prefect.server.events.actions import ActionFailed

        if "".join(getattr(action, "body", "").split()) == _BARE_BODY:
            action.body = BODY  # alone, a state's message does not say whose it is
        cause = ""
        try:
            for pause in _PAUSES_SECONDS:
                await asyncio.sleep(pause)
                if not (cause := await _failure(act, action, triggered)):
                    return
        except asyncio.CancelledError:
            await _record(triggered, cause or "the server stopped before its address answered")
            raise
        await _record(triggered, cause)
        raise ActionFailed(cause)

    return deliver


async def _failure(act: Act, action: Any, triggered: Any) -> str:
    """Why this attempt failed, or nothing. An error's own text may hold the secret address."""
    from prefect.server.events.actions import ActionFailed

    action._resulting_related_resources.clear()
    action._result_details.clear()
    try:
        await act(action, triggered)
        status = action._result_details.get("status_code", HTTPStatus.OK)
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
    except Exception as error:
        cause = (error.__context__ if isinstance(error, ActionFailed) else None) or error
        if isinstance(cause, httpx.TimeoutException):
            return "its address did not answer in time"
        if isinstance(cause, httpx.TransportError):
            return "its address could not be reached"
        if isinstance(cause, ActionFailed):
            return str(cause.reason)
        return f"sending it failed ({type(cause).__name__})"
    return "" if httpx.codes.is_success(status) else f"its address answered {status}"


async def _record(triggered: Any, cause: str) -> None:
    from prefect.server import models
    from prefect.server.database import provide_database_interface
    from prefect.server.schemas.actions import LogCreate

    stored: Any = models  # its functions' types are lost in their decorator
    event = triggered.triggering_event
    kind, _, identity = (event.resource.id if event else "").rpartition(".")
    moment: Any = datetime.now(UTC)
    database = provide_database_interface()
    async with database.session_context(begin_transaction=True, with_for_update=True) as session:
        run = None
        if kind == "prefect.flow-run":
            run = await stored.flow_runs.read_flow_run(session, UUID(identity))
        if run:
            run.tags = [*dict.fromkeys([*run.tags, TAG])]
        about = f" about the run “{run.name}”" if run else ""
        line = LogCreate(
            name=LOGGER,
            level=logging.ERROR,
            message=f"The message of “{triggered.automation.name}”{about} was not delivered: "
            f"{cause}. Check its block, under Blocks.",
            timestamp=moment,
            flow_run_id=run.id if run else None,
            task_run_id=None,
            worker_id=None,
        )
        await stored.logs.create_logs(session, [line])
