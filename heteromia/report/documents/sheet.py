"""The page to sign, as plain text and figures. Each format draws it for itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import isnan, nan
from typing import Literal

Stamp = Literal["pass", "proved", "fail", "undecided"]
STAMPS = {"pass": "✓ PASS", "proved": "■ PROVED", "fail": "✕ FAIL", "undecided": "? UNDECIDED"}
MARKS = "✓ in order   ✕ not in order   ? not settled, or not tested"
_TEXT_WIDTH = 25


class Mark(StrEnum):
    YES = "✓"
    NO = "✕"
    OPEN = "?"


@dataclass(frozen=True)
class Check:
    mark: Mark
    text: str


@dataclass(frozen=True)
class Bar:
    attacker: str
    figure: str
    """The AUC as it is printed, or the words that stand in its place."""
    auc: float = nan
    """NaN where a bar would mislead."""
    low: float = nan
    high: float = nan


@dataclass(frozen=True, kw_only=True)
class Sheet:
    stamp: Stamp | None
    ruling: str
    """What the stamp allows, which is what a signature confirms."""
    headline: str
    remarks: Mapping[str, str]
    """By heading, such as the user's note. An empty one is not shown."""
    bars: Sequence[Bar]
    limit: float | None
    scale: str
    """What the bars measure."""
    checks: Mapping[str, Check]
    next_step: str
    small_print: Mapping[str, str]

    @property
    def opening(self) -> str:
        """For a format that has no stamp to draw."""
        stamp = f"{STAMPS[self.stamp]}. " if self.stamp else ""
        return f"{stamp}{self.ruling} {self.headline}"

    def drawn_as_text(self) -> Iterator[str]:
        """The bars in characters of one width, each under its attacker's name."""
        for bar in self.bars:
            filled = 0 if isnan(bar.auc) else round(_TEXT_WIDTH * share_of_scale(bar.auc))
            cells = ["█"] * filled + ["·"] * (_TEXT_WIDTH - filled)
            if self.limit:
                cells.insert(round(_TEXT_WIDTH * share_of_scale(self.limit)), "|")
            yield bar.attacker
            yield f"  {''.join(cells)} {bar.figure}"
        if self.bars:
            yield "  From 0.50 to 1.00" + (
                f"; | is the limit, {self.limit:g}" if self.limit else ""
            )


def share_of_scale(auc: float) -> float:
    """The scale runs from a guess, 0.5, to certainty."""
    return min(max(2 * auc - 1, 0), 1)
