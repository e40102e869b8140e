"""What a way to release a model must give."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from heteromia.evaluation.release import Kind
from heteromia.models.estimators import Train
from heteromia.releasing.writing import Writer


@dataclass(frozen=True)
class Draft:
    recipe: Train
    """Repeats every step that made it, for the references of its audit."""
    files: Mapping[str, bytes]
    """All that would leave, by name. The model's comes first."""
    is_proved: bool = False
    """Its files are one draw of noise, which its recipe cannot repeat."""


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: Kind
    make: Callable[[], Draft]
    """Whatever it raises rules out this candidate alone."""
    is_stand_in: bool = True
    """A stand-in must be fit to use. Any other must answer as the original does."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that it changes, for the report."""


Method = Callable[[Writer], Iterable[Candidate]]
