"""Small boosted models that are taught on made-up rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from heteromia.equations.terms import has_names
from heteromia.models.estimators import Train
from heteromia.releasing.methods.protocol import Candidate, Draft
from heteromia.releasing.methods.restrained import rungs
from heteromia.releasing.original import Original
from heteromia.releasing.recipes import Calibrated, Copy
from heteromia.releasing.writing import Writer

COPY = {"max_depth": 3, "max_iter": 100, "min_samples_leaf": 40}
PLAIN_COPY = {"max_depth": 1, "max_iter": 100, "learning_rate": 0.2, "min_samples_leaf": 40}
"""Each of its trees has one column, so it cannot learn their combinations."""


def copies(writer: Writer) -> Iterator[Candidate]:
    """A copy gives no hazards, so a survival model has none."""
    original = writer.original

    def make(rung: dict[str, Any], settings: dict[str, Any]) -> Draft:
        recipe = Calibrated(_copy(original, original.refit(rung), settings))
        return Draft(*writer.rebuilt(recipe, original.fitted_in_secret_order(recipe), None))

    if original.sample.has_events:
        return
    yield Candidate("copy", "copy", partial(make, {}, COPY))
    yield Candidate("plain copy", "copy", partial(make, {}, PLAIN_COPY))
    for name, rung in [*rungs(original).items()][-1:]:  # the last resort, which leaks least
        yield Candidate(f"copy of {name}", "copy", partial(make, rung, COPY))


def _copy(original: Original, teacher: Train, settings: dict[str, Any]) -> Copy:
    texts = original.model.categories(lambda _: set()).texts
    return Copy(
        teacher,
        settings,
        original.classes,
        original.fewest_rows,
        original.categorical,
        original.typed,
        [name for name in original.columns if name in texts],
        _left_out(original),
    )


def _left_out(original: Original) -> list[tuple[int, str, Any]]:
    """The name of a column that few members have, such as ward_ICU, is about them."""
    table = original.model.picked(original.members.features)
    lone = original.lone_columns if has_names(table) else ()
    return [(each.place, each.name, table.iloc[each.usual_row, each.place]) for each in lone]
