"""What an encoder must give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from heteromia.arrays import Floats


@dataclass(frozen=True)
class Encoder:
    name: str
    sha256: str | None
    """Of a pretrained model's files."""
    encode: Callable[[Sequence[Any]], Floats]
    """From some texts, or some RGB images, to (rows, numbers)."""
