"""The same recipe, with settings that make it remember less about each person."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from heteromia.releasing.methods.protocol import Candidate, Draft
from heteromia.releasing.original import Original
from heteromia.releasing.writing import Writer


def rungs(original: Original) -> dict[str, dict[str, Any]]:
    """By their names. A user's own function has no settings that we know."""
    rows = len(original.members.records)
    found = [] if original.settings.train else original.model.restraints(rows)
    return {f"restrained {number}": rung for number, rung in enumerate(found, 1)}


def ladder(writer: Writer) -> Iterator[Candidate]:
    def make(rung: dict[str, Any]) -> Draft:
        return Draft(*writer.stand_in(writer.original.refit(rung)))

    for name, rung in rungs(writer.original).items():
        yield Candidate(name, "restrained", partial(make, rung), settings=rung)
