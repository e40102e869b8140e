"""Classes, sites and groups as a sentence names them."""

from collections.abc import Collection
from typing import Any

from heteromia.evaluation.groups import (
    CENSORED,
    EVENT,
    HIGHEST,
    LABEL,
    LOWEST,
    MIDDLE,
    POOLED,
    SITE,
    VERY_HIGHEST,
    VERY_LOWEST,
)
from heteromia.names import listed, quoted

UNNAMED = "(under five people each)"
"""The `value` of the row that stands for all groups that are too small to name to outsiders."""
_PHRASES = {
    EVENT: "those who had the event",
    CENSORED: "those who were censored",
    POOLED: "the small sites together",
    LOWEST: "those with the lowest outcomes",
    MIDDLE: "those with middling outcomes",
    HIGHEST: "those with the highest outcomes",
    VERY_LOWEST: "those with the lowest 2% of outcomes",
    VERY_HIGHEST: "those with the highest 2% of outcomes",
}


def group_name(group: Any) -> str:
    by, value = group["by"], str(group["value"])
    if by is None:
        return "all members together"
    if value == UNNAMED:
        kind = {LABEL: "class", SITE: "site"}.get(by, f"group by {by}")
        return f"a {kind} too small to name"
    return _PHRASES.get(value) or f"{'class' if by == LABEL else by} {quoted(value)}"


def sites_named(sites: Collection[object]) -> str:
    named = [quoted(str(site)) for site in sites if site != UNNAMED]
    parts = [f"site{'s' if len(named) > 1 else ''} {listed(named, 3)}"] if named else []
    if len(named) < len(sites):
        parts.append(group_name({"by": SITE, "value": UNNAMED}))
    return " and ".join(parts)
