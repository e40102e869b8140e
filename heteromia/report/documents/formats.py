"""Numbers as reports show them. A value that does not exist is a dash."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import pandas as pd

from heteromia.runtime.limits import SMALLEST_GROUP


class Shown(str):
    """A figure as a page shows it. A CSV file gives each of its `numbers` a column."""

    numbers: Mapping[str, str]
    """By what their column adds to the heading, such as " low". Empty text is a missing number."""

    def __new__(cls, text: str, numbers: Mapping[str, str] | None = None) -> Self:
        shown = super().__new__(cls, text)
        shown.numbers = {"": text} if numbers is None else numbers
        return shown


DASH = Shown("–", {"": ""})


def number(value: Any, digits: int = 2) -> Shown:
    if pd.isna(value):
        return DASH
    return Shown(f"{value:.2e}" if abs(value) >= 10_000 else f"{value:z.{digits}f}")


def percent(value: Any) -> Shown:
    return number(None if pd.isna(value) else 100 * value, 1)


def share(ratio: float) -> Shown:
    return Shown(f"{100 * ratio:g}%", {"": f"{ratio:g}"})


def p_value(value: Any) -> Shown:
    if pd.isna(value) or value >= 0.0005:
        return number(value, 3)
    return Shown("<0.001", {"": f"{value:.1e}"})


def interval(row: Any, name: str, show: Callable[[Any], Shown] = number) -> Shown:
    """The row's `name`, followed by its `name_low` and `name_high` if it has them."""
    return with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"], show)


def percent_interval(row: Any, name: str) -> Shown:
    return interval(row, name, percent)


def with_interval(
    mean: float, low: float, high: float, show: Callable[[Any], Shown] = number
) -> Shown:
    parts = {"": show(mean), " low": show(low), " high": show(high)}
    numbers = {suffix: part.numbers[""] for suffix, part in parts.items()}
    if pd.isna(low) or show(low) == show(high):
        return Shown(show(mean), numbers)
    return Shown("{} [{}, {}]".format(*parts.values()), numbers)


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


def count(value: Any) -> Shown:
    if pd.isna(value):
        return Shown("withheld", DASH.numbers)
    return Shown(f"{int(value):,}", {"": str(int(value))})
