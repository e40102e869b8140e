"""All the totals in a model's file, held against the rows that are said to have trained it."""

from dataclasses import dataclass

import numpy as np

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.trees import Ensemble
from heteromia.arrays import Floats, Ints
from heteromia.inspection.totals import statistics, trees
from heteromia.models.estimators import Refits, take
from heteromia.models.outputs import Survival
from heteromia.models.totals import Totals


@dataclass(frozen=True)
class FileTotals:
    totals: Totals | None
    """What the attacks on the file get."""
    trees: list[trees.Checked]
    statistics: list[statistics.Checked]
    leverages: Floats
    """(rows,) how far the statistics' equations rest on each."""

    @property
    def ensembles(self) -> list[Ensemble]:
        return [checked.ensemble for checked in self.trees]

    @property
    def trees_misfit(self) -> float:
        """NaN without trees."""
        counts = [checked.equations for checked in self.trees]
        misfits = [checked.misfit for checked in self.trees]
        return float(np.average(misfits, weights=counts)) if sum(counts) else np.nan


def read_totals(
    model: Adapter,
    refits: Refits,
    trained: Ints,
    scored: Ints | None = None,
    like: Ensemble | None = None,
) -> FileTotals:
    """Of a model that the `trained` rows of `refits` made, as equations in the `scored` ones.

    The totals can be checked only if all the trained rows are scored. So any that are not are read
    too, and dropped afterwards.
    """
    scored = np.arange(len(refits.outcomes)) if scored is None else scored
    rows = np.append(scored, np.setdiff1d(trained, scored))
    X, outcomes = take(refits.features, rows), take(refits.outcomes, rows)
    about = outcomes, take(refits.outcomes, trained)
    is_trained = np.isin(rows, trained)
    has_losses = not isinstance(refits.outputs, Survival)
    ensembles = trees.ensembles_of(model, X, like) if has_losses else []
    systems, of_trees = trees.equations_of(ensembles, *about, is_trained)
    dense, leverages, of_statistics = statistics.equations_of(
        statistics.statistics_of(model, X, *about), is_trained, len(trained)
    )
    if dense:
        is_of_the_same_rows = len(systems) == 1 and round(systems[0].trained) == len(trained)
        systems = [systems[0].beside(dense)] if is_of_the_same_rows else [*systems, dense]
    totals = Totals(systems, int(is_trained[: len(scored)].sum())) if systems else None
    if totals and len(rows) > len(scored):
        totals = totals.take(np.arange(len(scored)))
    return FileTotals(totals, of_trees, of_statistics, leverages[: len(scored)])


def fit_and_read(
    refits: Refits, rows: Ints, scored: Ints, rng: np.random.Generator
) -> Totals | None:
    """The totals of the model that `fit_and_predict` makes from the same rows and stream."""
    with refits.as_the_caller():
        return read_totals(refits.fitted(rows, rng)[0], refits, rows, scored).totals
