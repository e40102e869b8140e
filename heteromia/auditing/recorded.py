"""A client's recorded rounds and a user's gradient function, as the steps that `unmix` reads."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from heteromia.arrays import Floats, Ints, generator
from heteromia.attacks.unmixing import Step, probe
from heteromia.errors import InputError
from heteromia.models.estimators import take
from heteromia.models.network import Factors
from heteromia.models.observed import OPENING_ROUNDS

Arrays = Sequence[Any]
Gradients = Callable[[Arrays, Any, Any], Arrays]
"""From weights, rows and their labels to each row's gradient, as (rows, *weights[i].shape)."""
COORDINATES = 20_000
"""Of a larger model, each round uses this many parameters, drawn at random."""
_VALUES_A_CALL = 10_000_000


def first_rounds(rounds: Iterable[Any]) -> list[tuple[Arrays, Arrays]]:
    if isinstance(rounds, dict):
        raise InputError("rounds must be one client's: load_rounds(folder)[client].")
    try:
        pairs = [
            ([*map(np.asarray, sent)], [*map(np.asarray, returned)])
            for sent, returned in islice(rounds, OPENING_ROUNDS)
        ]
    except (TypeError, ValueError):
        raise InputError("rounds must be (sent, returned) pairs, each a list of arrays.") from None
    if not pairs or not pairs[0][0]:
        raise InputError("rounds is empty.")
    shapes = [array.shape for array in pairs[0][0]]
    for number, pair in enumerate(pairs, 1):
        if any([array.shape for array in side] != shapes for side in pair):
            raise InputError(
                f"In round {number}, the arrays differ in shape from those first sent."
            )
        if not all(np.isfinite(array).all() for side in pair for array in side):
            raise InputError(f"Round {number} has weights that are not finite.")
    return list(pairs)


def steps_of(
    rounds: Sequence[tuple[Arrays, Arrays]], gradients: Gradients, X: Any, y: Any, seed: int
) -> list[Step]:
    steps, rng = [], generator(seed, "coordinates")
    for sent, returned in rounds:
        pairs = list(zip(sent, returned, strict=True))
        # Whole numbers, such as a count of batches, are not trained.
        weights = [probe(s, r).astype(s.dtype) if s.dtype.kind == "f" else s for s, r in pairs]
        update = np.concatenate(
            [np.ravel(s - r.astype(float)) * (s.dtype.kind == "f") for s, r in pairs]
        )
        if len(moved := np.flatnonzero(update)):  # a frozen layer has a gradient, and no update
            kept = np.sort(rng.permutation(moved)[:COORDINATES])
            of_rows = partial(_written_out, gradients, weights, X, y, kept)
            steps.append(
                Step(
                    [update[kept, None]],
                    of_rows,
                    [np.concatenate([*map(np.ravel, sent)])[kept, None]],
                )
            )
    if not steps:
        raise InputError("In every round the client returned what it was sent.")
    return steps


def _written_out(
    gradients: Gradients, weights: Arrays, X: Any, y: Any, kept: Ints, rows: Ints
) -> list[Factors]:
    """A few rows at a time, so that a large model's gradients fit in memory."""
    found, size = np.empty((len(rows), len(kept)), np.float32), sum(w.size for w in weights)
    step = max(1, _VALUES_A_CALL // size)
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        flat = _checked(
            gradients([w.copy() for w in weights], take(X, some), take(y, some)), weights, len(some)
        )
        found[start : start + step] = flat if len(kept) == size else flat[:, kept]
    if not np.isfinite(found).all():
        raise InputError("gradients returned values that are not finite.")
    return [Factors(found, np.ones((len(rows), 1), np.float32))]


def _checked(given: Any, weights: Arrays, rows: int) -> Floats:
    arrays = [*map(np.asarray, given)] if isinstance(given, Iterable) else []
    wanted = [(rows, *each.shape) for each in weights]
    if (shapes := [each.shape for each in arrays]) != wanted:
        raise InputError(
            "gradients must return an array for each of the weights, with a gradient for each row "
            f"and not their mean: shapes {str(wanted)[:200]}, and not {str(shapes)[:200]}."
        )
    return np.concatenate([each.reshape(rows, -1) for each in arrays], axis=1, dtype=np.float32)
