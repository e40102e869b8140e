"""Reference models: trained as the target was, on rows chosen without knowing who is a member."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np

from heteromia.arrays import Floats, Ints, generator, rows_of_persons
from heteromia.attacks.protocol import ReferenceStyle
from heteromia.models.learner import Learner
from heteromia.models.observed import References
from heteromia.runtime.pool import Pool
from heteromia.runtime.progress import announce

_MODELS_A_CALL = 5


def subsets(rows: Ints, count: int, share: float, rng: np.random.Generator) -> list[Ints]:
    """`count` sets of about this share of the rows. Each row is in equally many of them: about a
    quarter to three quarters. At a half they are complementary pairs (Carlini et al. 2022).
    """
    least = max(1, count // 4)
    inside = min(max(round(count * share), least), count - least)
    if 2 * inside == count:
        return [half for _ in range(inside) for half in np.array_split(rng.permutation(rows), 2)]
    chosen = rng.permuted(np.tile(np.arange(count)[:, None] < inside, len(rows)), axis=0)
    return [rows[each] for each in chosen]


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
) -> References:
    """Each model's client c trains on a share of `candidates[c]`, which are persons if those are
    given, and otherwise rows. A pool changes no result.
    """
    of_clients = (
        [
            rows_of_persons(chosen, persons)
            for chosen in subsets(whole, count, share, generator(seed, style, c))
        ]
        for c, whole in enumerate(candidates)
    )
    training = list(zip(*of_clients, strict=True))
    rngs = [generator(seed, style, "model", number) for number in range(count)]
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
    parts: list[Floats] = []
    for part in (pool.map if pool else starmap)(learner.fit_and_predict, calls):
        parts.append(part)
        announce(stage, len(parts), len(calls))
    trained_on = np.array([np.isin(scored, np.concatenate(clients)) for clients in training])
    return References(np.concatenate(parts, dtype=np.float32), trained_on)
