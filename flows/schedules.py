"""Schedules belong to the server. Only a flag given at this start changes one."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID
from zoneinfo import available_timezones

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule

from heteromia.errors import InputError, match_name

_WEEKLY = "0 3 * * 1"
_STILL_ON_TIME = timedelta(minutes=5)
"""A restart does not lose the run that fell due during it."""


@dataclass(frozen=True)
class When:
    """None for a flag that was not given."""

    cron: str | None
    timezone: str | None

    @classmethod
    def parse(cls, cron: str | None, timezone: str | None) -> "When":
        try:
            CronSchedule(cron=_WEEKLY if cron is None else cron)
        except ValueError:
            raise InputError(
                f"--cron takes five fields, such as '{_WEEKLY}', not {cron!r}."
            ) from None
        if timezone is not None:
            timezone = match_name("time zone", timezone, sorted(available_timezones()))
        return cls(cron, timezone)


def apply(
    client: SyncPrefectClient, deployment: UUID, when: When, study_file: str | None, is_new: bool
) -> None:
    """To the deployment's oldest schedule, which stays paused if it was."""
    known: list[Any] = client.read_deployment_schedules(deployment)
    if not known:
        if is_new or when.cron:
            first: Any = CronSchedule(cron=when.cron or _WEEKLY, timezone=when.timezone or "UTC")
            client.create_deployment_schedules(deployment, [(first, True)])
        elif when.timezone:
            raise InputError("--timezone needs --cron, as scheduled-benchmark has no schedule.")
        return
    oldest, changed = min(known, key=lambda schedule: schedule.created), {}
    if when.cron or when.timezone:
        rule = CronSchedule(cron=when.cron) if when.cron else oldest.schedule
        zone = {"timezone": when.timezone or oldest.schedule.timezone}
        changed["schedule"] = rule.model_dump(mode="json") | zone
    if study_file is not None and "study_file" in oldest.parameters:  # it overrides the deployment
        changed["parameters"] = oldest.parameters | {"study_file": study_file}
    if changed:
        path: Any = f"/deployments/{deployment}/schedules/{oldest.id}"
        client.request("PATCH", path, json=changed)


def skip_missed_runs(client: SyncPrefectClient, deployment: UUID) -> None:
    """Those that fell due while nothing served them would otherwise all run now."""
    missed = {
        "deployment_id": {"any_": [str(deployment)]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "tags": {"all_": ["auto-scheduled"]},
        "next_scheduled_start_time": {"before_": (datetime.now(UTC) - _STILL_ON_TIME).isoformat()},
    }
    while runs := client.request("POST", "/flow_runs/filter", json={"flow_runs": missed}).json():
        for run in runs:
            client.delete_flow_run(run["id"])


def describe(deployment: DeploymentResponse) -> str:
    times: dict[str, list[str]] = {}
    for schedule in deployment.schedules:
        rule: Any = schedule.schedule
        text = (
            getattr(rule, "cron", None) or getattr(rule, "rrule", None) or f"every {rule.interval}"
        )
        paused = ", paused" if deployment.paused or not schedule.active else ""
        study = (deployment.parameters | schedule.parameters).get("study_file")
        times.setdefault(study or "the bundled tables", []).append(
            f"{' '.join(text.split())} ({rule.timezone or 'UTC'}{paused})"
        )
    studies = (f"{study}, at {' and '.join(moments)}" for study, moments in times.items())
    return "; ".join(studies) or "no schedule"
