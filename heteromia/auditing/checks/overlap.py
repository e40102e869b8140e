"""An audit's corrected AUCs. They inform, and have no part in its decision."""

from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from heteromia.arrays import Floats, Ints, first_rows, generator, sklearn_seed
from heteromia.evaluation.correction import Overlap, correction_for
from heteromia.evaluation.evidence import CORRECTED, Evidence, one_row_each

_MOST_PEOPLE = 5_000
"""Of each side."""
_MOST_CODES = 12


def corrected(
    evidence: Evidence, records: pd.DataFrame, features: Floats, labels: Ints, seed: int
) -> Evidence:
    """`records` has each attack's scores, in the order of the `features` and `labels`."""
    if not features.shape[1]:
        return replace(evidence, overlap=Overlap(np.nan, "no-features"))
    attacks, rng = [*evidence.table["attack"]], generator(seed, "correction")
    people = one_row_each(records, attacks)
    is_member, order = people["member"].to_numpy(bool), rng.permutation(len(people))
    chosen = np.concatenate([order[is_member[order] == s][:_MOST_PEOPLE] for s in (True, False)])
    chosen = rng.permutation(chosen)  # so that ties between neighbours favour neither side
    rows = first_rows(pd.factorize(records["person"])[0])[chosen] if "person" in records else chosen
    with threadpool_limits(1):
        sides = _with_codes_apart(features[rows]), labels[rows], is_member[chosen]
        correction = correction_for(*sides, None, sklearn_seed(rng))
    figures = [correction.auc(people[name].to_numpy()[chosen]) for name in attacks]
    table = evidence.table.assign(**pd.DataFrame(figures, evidence.table.index, CORRECTED))
    return replace(evidence, table=table, overlap=correction.overlap)


def _with_codes_apart(features: Floats) -> Floats:
    """An audit has a category as one number, in which a linear learner sees only a trend."""
    apart = [
        column[:, None] == values
        for column in features.T
        if 2 < len(values := np.unique(column)) <= _MOST_CODES
    ]
    return np.column_stack([features, *apart])
