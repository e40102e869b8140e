"""A new equation, trained on the members with a proof."""

from collections.abc import Iterator

import pandas as pd

from heteromia.equations.terms import Equation
from heteromia.releasing.methods.protocol import Candidate, Draft
from heteromia.releasing.original import Original
from heteromia.releasing.proved import tables
from heteromia.releasing.proved.procedure import registered
from heteromia.releasing.recipes import LikeProved
from heteromia.releasing.writing import Writer
from heteromia.runtime.limits import VALUES


def proved(writer: Writer) -> Iterator[Candidate]:
    original = writer.original
    shape = original.members.features.shape
    if not original.sample.has_events and len(shape) == 2 and shape[0] * shape[1] <= VALUES:
        yield Candidate("proved", "proved", lambda: _draft(original))


def _draft(original: Original) -> Draft:
    members = original.members
    persons = members.records["person"].to_numpy() if "person" in members.records else None
    labels = pd.Series(members.records["label"].array, name=members.label_name)
    table = tables.in_memory(original.model.picked(members.features), labels, persons)
    assert original.settings.limit and original.model.task != "survival"
    _, entry, files, _ = registered(table, original.model.task, original.settings.limit)
    if not isinstance(equation := entry.outcome, Equation):
        raise ValueError("the members are too few for a proof at this limit")
    if original.classes and {*equation.classes} != {*labels}:
        raise ValueError("one of the classes has too few members for a proof at this limit")
    columns = () if table.is_by_position else [*table.records.columns]
    recipe = LikeProved(entry.mu * entry.people, original.model.task, columns)
    return Draft(recipe, files, is_proved=True)
