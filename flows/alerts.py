"""What a person needs to be told when a scheduled run does not meet its limit."""

from typing import Any

from prefect.blocks import notifications
from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.events.actions import DoNothing
from prefect.events.schemas.automations import AutomationCore, EventTrigger
from prefect.exceptions import ObjectNotFound

from heteromia.flows.endings import OVER_LIMIT, UNDECIDED

AUTOMATION = "A scheduled run does not meet its limit"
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
    if not client.read_automations_by_name(AUTOMATION):
        client.create_automation(_automation())


def _automation() -> AutomationCore:
    """Events are named after a state's name, so a trigger on Failed would miss these two."""
    trigger: dict[str, Any] = {
        "expect": {f"prefect.flow-run.{state}" for state in (OVER_LIMIT, UNDECIDED)},
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {
            "prefect.resource.role": "tag",
            "prefect.resource.id": ["prefect.tag.auto-scheduled"],
        },
        "for_each": {"prefect.resource.id"},
    }
    return AutomationCore(
        name=AUTOMATION,
        description="Edit it, and choose Send a notification as its action.",
        trigger=EventTrigger(**trigger),
        actions=[DoNothing()],
    )
