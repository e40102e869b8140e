"""A client's recorded rounds and a user's gradient function, as the steps that `unmix` reads."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

import numpy as np

from heteromia.arrays import Floats, Ints, SharedRound, generator
from heteromia.attacks.returned_fit import ReturnedFit, most_coordinates
from heteromia.attacks.unmixing import Step, probe
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Replies
from heteromia.models.estimators import take
from heteromia.models.network import Factors
from heteromia.models.observed import FIRST_ROUNDS

Arrays = Sequence[Any]
Gradients = Callable[[Arrays, Any, Any], Arrays]
"""From weights, rows and their labels to each row's gradient, as (rows, *weights[i].shape)."""
COORDINATES = 20_000
"""Of a larger model, each round uses this many parameters, drawn at random."""
_VALUES_A_CALL = 10_000_000
_HELD_VALUES = 125_000_000
"""Taking noise off holds one gradient for every candidate, on fewer coordinates if need be."""


def first_rounds(rounds: Iterable[Any]) -> list[tuple[Arrays, Arrays]]:
    if isinstance(rounds, dict):
        raise InputError("rounds must be one client's: load_rounds(folder)[client].")
    try:
        given = [*islice(rounds, FIRST_ROUNDS)]
        pairs = [([*map(np.asarray, sent)], [*map(np.asarray, back)]) for sent, back in given]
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
    return [
        SharedRound(pair) if isinstance(original, SharedRound) else pair
        for pair, original in zip(pairs, given, strict=True)
    ]


def possible_replies(rounds: Sequence[tuple[Arrays, Arrays]]) -> list[Replies]:
    """Trained weights lie near those that were sent. What does not may be something else."""
    pairs = [(s, r) for each in rounds for s, r in zip(*each, strict=True) if r.dtype.kind == "f"]
    moved = sum(np.square(s - r, dtype=float).sum() for s, r in pairs)
    size = sum(np.square(r, dtype=float).sum() for _, r in pairs)
    return ["weights"] if moved <= size / 4 else ["weights", "gradients", "changes"]


def _trained_at(sent: Any, returned: Any, replies: Replies) -> tuple[Any, Floats]:
    """Where to take one array's gradients, in the client's own type, and its sent − trained."""
    if returned.dtype.kind != "f":  # whole numbers, such as a count of batches, are not trained
        return sent.astype(returned.dtype), np.zeros(sent.size)
    if replies == "gradients":
        return sent.astype(returned.dtype), np.ravel(returned).astype(float)
    trained = returned if replies == "weights" else sent + returned
    return probe(sent, trained).astype(returned.dtype), np.ravel(sent - trained.astype(float))


def steps_of(
    rounds: Sequence[tuple[Arrays, Arrays]],
    gradients: Gradients,
    X: Any,
    y: Any,
    seed: int,
    replies: Replies = "weights",
) -> list[Step]:
    steps, rng = [], generator(seed, "coordinates")
    for sent, returned in rounds:
        parts = [_trained_at(s, r, replies) for s, r in zip(sent, returned, strict=True)]
        weights, update = [at for at, _ in parts], np.concatenate([step for _, step in parts])
        if len(moved := np.flatnonzero(update)):  # a frozen layer has a gradient, and no update
            kept = np.sort(rng.permutation(moved)[:COORDINATES])
            steps.append(_step(sent, update, kept, partial(_written_out, gradients, weights, X, y)))
    if not steps:
        raise InputError("In every round the client returned what it was sent.")
    return steps


def comparable_steps(
    rounds: Sequence[tuple[Arrays, Arrays]],
    gradients: Gradients,
    X: Any,
    y: Any,
    seed: int,
    replies: Replies,
) -> list[Step]:
    """Steps that can be subtracted from one another, since all have the same coordinates.

    Gradients are taken at the weights sent. Noise moves those returned, where no training was done.
    """
    most = min(COORDINATES, _HELD_VALUES // len(y))
    kept, steps = _some_that_moved(rounds, replies, most, seed), []
    for sent, returned in rounds:
        weights = [s.astype(r.dtype, copy=False) for s, r in zip(sent, returned, strict=True)]
        of_rows = partial(_written_out, gradients, weights, X, y)
        steps.append(_step(sent, _update(sent, returned, replies), kept, of_rows))
    return steps


def last_fit(
    rounds: Sequence[tuple[Arrays, Arrays]],
    gradients: Gradients,
    X: Any,
    y: Any,
    seed: int,
    replies: Replies,
) -> ReturnedFit:
    """The weights that the client ended its last round with. `replies` are weights or changes."""
    weights = [
        (s + r).astype(r.dtype) if replies == "changes" else r
        for s, r in zip(*rounds[-1], strict=True)
    ]
    kept = _some_that_moved(rounds, replies, most_coordinates(len(y)), seed)
    (written_out,) = _written_out(gradients, weights, X, y, kept, np.arange(len(y)))
    arrays = np.searchsorted(np.cumsum([each.size for each in weights]), kept, side="right")
    return ReturnedFit.of(
        written_out.inputs, np.concatenate([*map(np.ravel, weights)])[kept], arrays
    )


def _update(sent: Arrays, returned: Arrays, replies: Replies) -> Floats:
    pairs = zip(sent, returned, strict=True)
    return np.concatenate([_trained_at(s, r, replies)[1] for s, r in pairs])


def _some_that_moved(
    rounds: Sequence[tuple[Arrays, Arrays]], replies: Replies, most: int, seed: int
) -> Ints:
    """Coordinates that the client changed in some round."""
    moved = np.flatnonzero(reduce(np.logical_or, (_update(*pair, replies) != 0 for pair in rounds)))
    return np.sort(generator(seed, "common coordinates").permutation(moved)[:most])


def _step(
    sent: Arrays, update: Floats, kept: Ints, of_rows: Callable[[Ints, Ints], list[Factors]]
) -> Step:
    weights = np.concatenate([*map(np.ravel, sent)])
    return Step([update[kept, None]], partial(of_rows, kept), [weights[kept, None]])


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
