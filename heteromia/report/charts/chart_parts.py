"""What a line chart is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

LONGEST_LEGEND = 34
"""Characters of a series' label that fit."""


@dataclass(frozen=True)
class Series:
    label: str
    x: Any
    y: Any
    low: Any = None
    high: Any = None
    line: str = "-"
    """A Matplotlib line style; "" draws points, with error bars."""
    is_guide: bool = False
    """A grey line without markers, such as chance or a bound."""
    x_range: tuple[float, float] | None = None
    """A single point's interval."""

    @classmethod
    def of(cls, label: str, x: Any, means: Any, name: str, line: str = "-") -> Self:
        """A frame's column, with its interval."""
        return cls(label, x, means[name], means[f"{name}_low"], means[f"{name}_high"], line)


@dataclass(frozen=True)
class Axis:
    label: str
    is_log: bool = False
    is_percent: bool = False
    limits: tuple[float, float] | None = None
    ticks: Sequence[float] = field(default=())
    names: Sequence[str] = ()
    """In place of the ticks' numbers."""
    is_whole: bool = False
