"""Numbers in a file that are the model's answer for one or two members.

A cut-off from a ROC curve is one, and so is a quantile of the residuals. Every nudge moves them,
as it moves the model, yet whoever has the file can work them out for a record and compare.
"""

import numpy as np
from scipy.special import logit

from heteromia.arrays import Floats, Ints
from heteromia.inspection.notes import is_round
from heteromia.inspection.remakes import Remakes
from heteromia.models.estimators import take
from heteromia.models.outputs import Classes, Regression
from heteromia.runtime.limits import FEW_PEOPLE

_SAME = 1e-11
"""Of a number. At this, even a large file meets no answer of a large table by chance."""


class OwnAnswers:
    def __init__(self, remakes: Remakes) -> None:
        # An intercept is the answer for a row of zeros, whether or not anyone has that row.
        filled = np.asarray((take(remakes.sample.features, remakes.members) != 0).sum(axis=1))
        rows = remakes.members[filled.ravel() > 0]
        sizes = np.abs(_forms_of_answers(remakes, rows))
        whose = np.repeat(remakes.sample.whose[rows], sizes.shape[1])
        order = np.argsort(sizes, axis=None)
        self._sizes, self._whose = sizes.ravel()[order], whose[order]

    def among(self, numbers: Floats) -> int:
        sizes = np.abs(numbers[~is_round(numbers)])
        firsts, ends = (np.searchsorted(self._sizes, sizes * (1 + by)) for by in (-_SAME, _SAME))
        spans = zip(firsts[ends > firsts], ends[ends > firsts], strict=True)
        return sum(len(np.unique(self._whose[first:end])) <= FEW_PEOPLE for first, end in spans)


def _forms_of_answers(remakes: Remakes, rows: Ints) -> Floats:
    """For each row: probabilities, their logs and logits; or a prediction and its error."""
    outputs = remakes.refits.outputs
    answers = remakes.answers(remakes.model, rows)
    if isinstance(outputs, Classes):
        return np.hstack([answers, np.log(answers), logit(answers)])
    if isinstance(outputs, Regression):
        predicted = answers * outputs.scale + outputs.centre
        outcomes = np.asarray(take(remakes.refits.labels, rows), float)
        return np.hstack([predicted, outcomes.reshape(-1, 1) - predicted])
    return answers
