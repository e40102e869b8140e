"""The totals of a refit's trees."""

from contextlib import suppress

import numpy as np

from heteromia.adapters.trees import Ensemble, UnreadTrees
from heteromia.arrays import Ints
from heteromia.inspection.totals.trees import ensembles_of, totals_of
from heteromia.models.estimators import Refits, take
from heteromia.models.totals import Totals


def fit_and_read(
    refits: Refits, rows: Ints, scored: Ints, rng: np.random.Generator
) -> Totals | None:
    """The totals of the model that `fit_and_predict` makes from the same rows and stream."""
    with refits.as_the_caller(), suppress(UnreadTrees):
        model = refits.fitted(rows, rng)[0]
        if ensembles := ensembles_of(model, take(refits.features, scored)):
            return totals_in(refits, ensembles, rows, scored)
    return None


def totals_in(
    refits: Refits, ensembles: list[Ensemble], trained: Ints, scored: Ints | None = None
) -> Totals:
    """Of trees that the `trained` rows made, and that were asked about the `scored` ones."""
    outcomes = refits.outcomes
    scored = np.arange(len(outcomes)) if scored is None else scored
    listed = int(np.isin(scored, trained).sum())
    return totals_of(ensembles, outcomes[scored], outcomes[trained], listed)
