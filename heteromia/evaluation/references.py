"""Reference models: trained as the target was, on rows chosen without knowing who is a member."""

from collections.abc import Sequence
from itertools import pairwise, starmap

import numpy as np

from heteromia.arrays import Ints, generator, rows_of_persons
from heteromia.attacks.protocol import ReferenceStyle
from heteromia.models.learner import Learner
from heteromia.models.observed import References
from heteromia.runtime.pool import Pool
from heteromia.runtime.progress import announce

_MODELS_A_CALL = 4


def subsets(
    rows: Ints, count: int, share: float, rng: np.random.Generator, blocks: Sequence[int] = ()
) -> list[Ints]:
    """`count` sets of about this share of the rows. Each row is in equally many of them: about a
    quarter to three quarters. At a half they are complementary pairs (Carlini et al. 2022).

    Each row is also in equally many of the first n sets, for each even n in `blocks`.
    """
    if 2 * _sets_with_a_row(count, share) == count:
        return [
            half for _ in range(count // 2) for half in np.array_split(rng.permutation(rows), 2)
        ]
    found = []
    for start, end in pairwise([0, *blocks, count]):
        inside = _sets_with_a_row(end, share) - (_sets_with_a_row(start, share) if start else 0)
        unshuffled = np.tile(np.arange(end - start)[:, None] < inside, len(rows))
        found += [rows[is_in] for is_in in rng.permuted(unshuffled, axis=0)]
    return found


def _sets_with_a_row(count: int, share: float) -> int:
    least = max(1, count // 4)
    return min(max(round(count * share), least), count - least)


def train_references(
    learner: Learner,
    candidates: Sequence[Ints],
    scored: Ints,
    *,
    count: int,
    seed: int,
    style: ReferenceStyle = "online",
    share: float = 0.5,
    persons: Ints | None = None,
    pool: Pool | None = None,
    blocks: Sequence[int] = (),
    first: int | None = None,
) -> References:
    """Each model's client c trains on a share of `candidates[c]`, which are persons if those are
    given, and otherwise rows. A pool changes no result.

    With `first`, which is one of the `blocks` of `subsets`, only so many of them are trained.
    """
    of_clients = (
        [
            rows_of_persons(chosen, persons)
            for chosen in subsets(whole, count, share, generator(seed, style, c), blocks)[:first]
        ]
        for c, whole in enumerate(candidates)
    )
    training = list(zip(*of_clients, strict=True))
    rngs = [generator(seed, style, "model", number) for number in range(len(training))]
    return train_on(learner, training, scored, rngs, pool)


def train_on(
    learner: Learner,
    training: Sequence[Sequence[Ints]],
    scored: Ints,
    rngs: Sequence[np.random.Generator],
    pool: Pool | None,
    stage: str = "Training reference models",
) -> References:
    """A model for each set of clients' rows."""
    count = len(training)
    step = _MODELS_A_CALL if pool else count
    calls = [(training[i : i + step], scored, rngs[i : i + step]) for i in range(0, count, step)]
    outputs = np.empty(0, np.float32)
    for done, part in enumerate((pool.map if pool else starmap)(learner.fit_and_predict, calls)):
        if not done:  # only now is the number of classes known
            outputs = np.empty((count, *part.shape[1:]), np.float32)
        outputs[done * step : (done + 1) * step] = part
        announce(stage, done + 1, len(calls))
    trained_on = np.array([np.isin(scored, np.concatenate(clients)) for clients in training])
    return References(outputs, trained_on)
