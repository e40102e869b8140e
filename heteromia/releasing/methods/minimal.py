"""The researcher's own model, written from what predicting needs."""

from collections.abc import Iterator

from heteromia.releasing.methods.protocol import Candidate, Draft
from heteromia.releasing.writing import Writer


def own_model(writer: Writer) -> Iterator[Candidate]:
    yield Candidate("own model", "own", lambda: Draft(*writer.own_model()), is_stand_in=False)


def simplified(writer: Writer) -> Iterator[Candidate]:
    """Its own recipe, where taking out what is about a few people changes it too much."""
    recipe = writer.original.refit({})
    yield Candidate("simplified", "simplified", lambda: Draft(*writer.stand_in(recipe)))
