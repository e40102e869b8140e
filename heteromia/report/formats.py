"""Numbers as reports show them. A value that does not exist is a dash."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from heteromia.runtime.limits import SMALLEST_GROUP

DASH = "–"


def number(value: Any, digits: int = 2) -> str:
    if pd.isna(value):
        return DASH
    return f"{value:.2e}" if abs(value) >= 10_000 else f"{value:z.{digits}f}"


def percent(value: Any) -> str:
    return DASH if pd.isna(value) else f"{100 * value:z.1f}"


def share(ratio: float) -> str:
    return f"{100 * ratio:g}%"


def p_value(value: Any) -> str:
    return DASH if pd.isna(value) else f"{value:.3f}" if value >= 0.0005 else "<0.001"


def interval(row: Any, name: str, show: Callable[[Any], str] = number) -> str:
    """The row's `name`, followed by its `name_low` and `name_high` if it has them."""
    return with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"], show)


def percent_interval(row: Any, name: str) -> str:
    return interval(row, name, percent)


def with_interval(mean: float, low: float, high: float, show: Callable[[Any], str] = number) -> str:
    if pd.isna(low) or show(low) == show(high):
        return show(mean)
    return f"{show(mean)} [{show(low)}, {show(high)}]"


def rate(mean: float, low: float, high: float) -> str:
    """For a sentence, as in 48.1% [41.1, 51.8]."""
    first, *rest = with_interval(mean, low, high, percent).split(" ", 1)
    return " ".join([f"{first}%", *rest])


def moment(stored: str) -> str:
    return f"{stored[:16].replace('T', ' ')} UTC"


def text(value: Any) -> str:
    return DASH if pd.isna(value) else str(value)


def people(count: int) -> str:
    """For a sentence that may go to outsiders."""
    return f"{count:,}" if count >= SMALLEST_GROUP else f"fewer than {SMALLEST_GROUP}"


def count(value: Any) -> str:
    return "withheld" if pd.isna(value) else f"{int(value):,}"
