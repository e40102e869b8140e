"""What a person needs to be told when a scheduled run does not meet its limit."""

import logging
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from prefect.blocks import notifications
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import LogFilter
from prefect.events.actions import DoNothing
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.exceptions import ObjectNotFound

from heteromia.flows.endings import OVER_LIMIT, UNDECIDED
from heteromia.runtime.notifications import BODY, LOGGER

AUTOMATION = "A scheduled run does not meet its limit"
_EVENTS = {f"prefect.flow-run.{state}" for state in (OVER_LIMIT, UNDECIDED)}
"""Events are named after a state's name, so a trigger on Failed would miss these two."""
_BLOCKS: list[Any] = [
    notifications.CustomWebhookNotificationBlock,
    notifications.MattermostWebhook,
    notifications.MicrosoftTeamsWebhook,
    notifications.SendgridEmail,
    notifications.SlackWebhook,
    Webhook,
]


def offer_alerts(client: SyncPrefectClient) -> None:
    """Blocks to notify with, and an automation that lacks only its action. Nothing is sent yet."""
    for block in _BLOCKS:
        try:
            client.read_block_type_by_slug(block.get_block_type_slug())
        except ObjectNotFound:
            block.register_type_and_schema(_sync=True)
            kind = client.read_block_type_by_slug(block.get_block_type_slug())
            address: Any = f"/block_types/{kind.id}"
            client.request("PATCH", address, json={"logo_url": None})  # it is on another host
    if not any(map(_is_the_alert, client.read_automations())):
        client.create_automation(_automation())


def _is_the_alert(automation: AutomationCore) -> bool:
    """A person may have changed its name, or its trigger."""
    events: set[str] = getattr(automation.trigger, "expect", set())
    return automation.name == AUTOMATION or bool(events & _EVENTS)


def _automation() -> AutomationCore:
    trigger: dict[str, Any] = {
        "expect": _EVENTS,
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {
            "prefect.resource.role": "tag",
            "prefect.resource.id": ["prefect.tag.auto-scheduled"],
        },
        "for_each": {"prefect.resource.id"},
    }
    return AutomationCore(
        name=AUTOMATION,
        description=f"Edit it, and choose Send a notification as its action, with the body {BODY}",
        trigger=EventTrigger(**trigger),
        actions=[DoNothing()],
    )


def undelivered(client: SyncPrefectClient, since: datetime) -> Iterator[tuple[datetime, str]]:
    """When and why a message failed, as our server wrote it in the log."""
    errors = LogFilter.model_validate(
        {"level": {"ge_": logging.ERROR}, "timestamp": {"after_": since}}
    )
    offset = 0
    while lines := client.read_logs(errors, offset=offset):
        offset += len(lines)
        for line in lines:
            if line.name == LOGGER and line.timestamp > since:
                yield line.timestamp, line.message
