"""Whether recorded rounds show these members as a whole. Another client's rounds do not.

A low AUC cannot tell a client that leaks little from the wrong client, so a pass needs this trace.

Either of two findings is a trace: the members' mean score is higher than the non-members', or their
summed gradient fits the updates better than those of random lists of candidates do. Heavy noise in
training can hide it.

If the members and non-members come from one distribution, another client's rounds show a false
trace in about 1 audit in 100. If they do not, any client whose records resemble the members would
seem to show one. So a faint trace counts only if a test finds no difference between the members'
and the non-members' gradients. That test refuses 1 honest audit in 10, and can miss a slight
difference.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from heteromia.arrays import Floats, generator
from heteromia.attacks.unmixing import Step
from heteromia.evaluation.evidence import one_row_each
from heteromia.evaluation.sample import Sample

_LEVEL = 0.005
"""Of each of the two tests: how often another client's rounds seem to hold these members."""
_UNLIKE = 0.1
"""The level at which the two sides' gradients differ. It is loose, since a miss can pass a leak."""
_SHUFFLES = 399
_COORDINATES = 500
_ROWS_A_CALL = 1_000


def shows_members(steps: Sequence[Step], sample: Sample, scores: Floats, seed: int) -> bool:
    """A large model shows in its members' `scores`, and a small one in their summed gradient.

    Both tests hold members against non-members. If those are unlike, any client that resembles the
    members seems to show them, so then neither counts.
    """
    rng = generator(seed, "traces")
    lists = _shuffled_lists(sample, rng)
    misfits, gaps = np.sum([_of_round(step, lists, rng) for step in steps], axis=0)
    if np.mean(gaps >= gaps[0]) <= _UNLIKE:
        return False
    people = one_row_each(sample.records.assign(score=scores), ["score"])
    members, others = (people.loc[people["member"] == side, "score"] for side in (True, False))
    higher = scipy.stats.ttest_ind(members, others, alternative="greater")
    return bool(min(higher.pvalue, np.mean(misfits <= misfits[0])) <= _LEVEL)


def _shuffled_lists(sample: Sample, rng: np.random.Generator) -> Floats:
    """(1 + shuffles, rows): the list of members given, and then random ones of the same size."""
    persons = np.arange(len(sample.records)) if sample.persons is None else sample.persons
    given = pd.Series(sample.is_member).groupby(persons).first().to_numpy()
    lists = np.array([given, *(rng.permutation(given) for _ in range(_SHUFFLES))], np.float32)
    return lists[:, persons]


def _of_round(step: Step, lists: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """For each list's summed gradient: the log of the part of the update that it leaves over, and
    its squared distance from the usual list's, in standard deviations.
    """
    update, rows = step.update[0][:, 0], np.arange(lists.shape[1])
    kept = rng.permutation(len(update))[:_COORDINATES]
    sums = np.zeros((len(lists), len(kept)))
    for some in np.array_split(rows, 1 + len(rows) // _ROWS_A_CALL):
        sums += lists[:, some] @ step.gradients(some)[0].inputs[:, kept]
    is_trained = sums.std(axis=0) > 0
    sums, update = sums[:, is_trained], update[kept][is_trained]
    lengths = np.linalg.norm(sums, axis=1) * np.linalg.norm(update)
    cosines = np.divide(sums @ update, lengths, out=np.zeros(len(lists)), where=lengths > 0)
    misfits = np.log(np.maximum(1 - np.maximum(cosines, 0) ** 2, 1e-12))
    return misfits, np.square((sums - sums.mean(axis=0)) / sums.std(axis=0)).sum(axis=1)
