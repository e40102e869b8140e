"""Noise that a client adds to several rounds alike, and those rounds with it taken off.

If round t's update is its members' gradients plus aₜ z, a mixture of rounds whose weights are
orthogonal to a has no z in it. The same mixture of the candidates' gradients explains what is left.

An honest client's updates repeat too, since its members and its weights hardly change. So a part
that repeats counts as noise only if it is too large to be the members', hides the gradients, and
takes no notice of which coordinates have large gradients.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Self

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import connected_components

from heteromia.arrays import Floats, Ints
from heteromia.attacks.unmixing import ALIGNED, Step
from heteromia.models.network import Factors

_ALIKE = 0.7
"""The cosine from which two rounds may hold the same noise."""
_LARGER = 2.0
"""How many times larger the noise must be than what the choice of members adds to an update."""
_BETTER = 1.5
"""How many times better the updates must follow the gradients once it is taken off."""
_FLAT = 0.25
"""The slope of log |noise| on the log of a coordinate's gradient norm. Training's is near 1."""
_REFINEMENTS = 5
_VALUES_A_BLOCK = 10_000_000


@dataclass(frozen=True)
class _Rounds:
    """A row for each round, on the scale on which every coordinate's gradients have norm 1."""

    updates: Floats
    sent: Floats
    summed: Floats
    """The gradients of all the candidates."""
    spreads: Floats
    """(rounds,) how far a random list of members moves `summed`."""
    log_norms: Floats
    """(coordinates,) of the gradients, before they were scaled."""
    log_units: Floats
    """(coordinates,) of what the updates were divided by."""

    def mixed(self, weights: Floats) -> Self:
        by_round = "updates", "sent", "summed", "spreads"
        return replace(self, **{name: weights @ getattr(self, name) for name in by_round})

    def only(self, places: Ints) -> Self:
        return self.mixed(np.eye(len(self.updates))[places])

    def without(self, scales: Floats) -> Self:
        return self.mixed(np.eye(len(scales)) - np.outer(scales, scales))

    def undecayed(self) -> Floats:
        """The updates less any weight decay, which repeats and is no gradient either."""
        terms = np.column_stack([self.sent.ravel(), self.summed.ravel()])
        decay = max(0.0, linalg.lstsq(terms, self.updates.ravel())[0][0])
        return np.asarray(self.updates - decay * self.sent)

    def rate(self, updates: Floats) -> float:
        """The multiple of the summed gradients that fits best."""
        return float(np.vdot(updates, self.summed) / (np.vdot(self.summed, self.summed) or 1))

    def fit(self) -> float:
        """The cosine of the updates with the summed gradients."""
        return float(np.vdot(_unit(self.undecayed().ravel()), _unit(self.summed.ravel())))


@dataclass(frozen=True)
class _Repeat:
    """Rounds with a part in common, which may or may not be noise."""

    places: Ints
    scales: Floats
    """Of that part in each of them, as a unit vector."""
    fit: float
    """With that part taken off."""
    alignment: float
    """The same, in units of chance's."""


def without_repeated_noise(steps: Sequence[Step], count: int, member_share: float) -> list[Step]:
    """The steps to attack instead of these, or none if no noise repeats.

    All must have `sent`, and gradients written out on the same coordinates. Who is a member is not
    used, but only the members' share of the `count` candidates.
    """
    if len(steps) < 2 or not (readings := _as_sgd_and_adam(steps, count, member_share)):
        return []
    for rounds, repeats in _plausible(readings):
        if noisy := [repeat for repeat in repeats if _is_noise(rounds, repeat)]:
            return _taken_off(steps, rounds, noisy, count)
    return []


def less_their_mean(steps: Sequence[Step], count: int) -> list[Step]:
    """What all the rounds share is gone from these, even if it is too small to notice."""
    everything = _Repeat(np.arange(len(steps)), _unit(np.ones(len(steps))), 0.0, 0.0)
    return [
        *_cleaned(steps, everything, cache(partial(_shared_gradients, steps, everything, count)))
    ]


def _plausible(readings: list[_Rounds]) -> list[tuple[_Rounds, list[_Repeat]]]:
    """The best first. Adam's update looks like noise when read as SGD's, but fits far worse so."""
    repeats = [[*_repeats(rounds)] for rounds in readings]
    evidence = np.array([sum(max(0, one.alignment) ** 2 for one in some) for some in repeats])
    order = np.argsort(-evidence)
    return [(readings[n], repeats[n]) for n in order if evidence[n] >= evidence.max() / 2]


def _taken_off(
    steps: Sequence[Step], rounds: _Rounds, noisy: list[_Repeat], count: int
) -> list[Step]:
    # One at a time, since it is as large as a whole round's gradients.
    shared = lru_cache(1)(lambda number: _shared_gradients(steps, noisy[number], count))
    cleaned = [
        step
        for number, repeat in enumerate(noisy)
        for step in _cleaned(steps, repeat, partial(shared, number))
    ]
    # Of the other rounds, one with fresh noise would drown these, and one with none adds to them.
    others = np.setdiff1d(range(len(steps)), np.concatenate([repeat.places for repeat in noisy]))
    enough = min(repeat.fit for repeat in noisy) / _BETTER
    return cleaned + [steps[place] for place in others if _plain_fit(rounds, [place]) >= enough]


def _as_sgd_and_adam(steps: Sequence[Step], count: int, member_share: float) -> list[_Rounds]:
    """SGD's update must be scaled as the gradients are, and Adam's is on that scale already."""
    updates, sent = _stacked(steps)
    summed, squares = np.zeros((2, *updates.shape))
    blocks = np.array_split(np.arange(count), 1 + count * updates.shape[1] // _VALUES_A_BLOCK)
    for place, step in enumerate(steps):
        for (layer,) in map(step.gradients, blocks):
            summed[place] += layer.inputs.sum(axis=0, dtype=float)
            squares[place] += np.square(layer.inputs, dtype=float).sum(axis=0)
    norms = np.sqrt(squares.mean(axis=0))
    if (is_trained := norms > 1e-18).sum() < 3:
        return []
    updates, sent, summed, squares, norms = (
        values[..., is_trained] for values in (updates, sent, summed, squares, norms)
    )
    spreads = np.sqrt((squares / norms**2).sum(axis=1) * max(1, 1 / member_share - 1))
    return [
        _Rounds(updates / unit, sent / unit, summed / norms, spreads, np.log(norms), np.log(unit))
        for unit in (norms, np.ones_like(norms))
    ]


def _repeats(rounds: _Rounds) -> Iterator[_Repeat]:
    """Rounds go together if what their summed gradients leave unexplained points the same way."""
    along = _unit(rounds.summed)
    explained = np.maximum(0, (rounds.updates * along).sum(axis=1, keepdims=True)) * along
    left = _unit(rounds.updates - explained)
    count, sets = connected_components(left @ left.T >= _ALIKE)
    for places in (np.flatnonzero(sets == number) for number in range(count)):
        if len(places) > 1:
            alike = rounds.only(places)
            scales = max(_possible_scales(alike), key=lambda scales: alike.without(scales).fit())
            fit, values = alike.without(scales).fit(), (len(places) - 1) * left.shape[1]
            yield _Repeat(places, scales, fit, fit * np.sqrt(values))


def _possible_scales(rounds: _Rounds) -> Iterator[Floats]:
    """The same in every round, and then those of what is left once the gradients are taken off."""
    yield _unit(np.ones(len(rounds.updates)))
    left = rounds.updates
    for _ in range(_REFINEMENTS):
        yield (scales := linalg.eigh(left @ left.T)[1][:, -1])
        cleaned = rounds.without(scales)
        left = rounds.updates - cleaned.rate(cleaned.updates) * rounds.summed


def _is_noise(rounds: _Rounds, repeat: _Repeat) -> bool:
    if repeat.alignment < ALIGNED or repeat.fit < _BETTER * _plain_fit(rounds, repeat.places):
        return False
    alike = rounds.only(repeat.places)
    cleaned = alike.without(repeat.scales)
    # A client that trains to convergence looks as if it only decayed, and had no rate at all.
    rate = max(map(cleaned.rate, (cleaned.updates, cleaned.undecayed())))
    part = repeat.scales @ (alike.undecayed() - rate * alike.summed)
    is_large = linalg.norm(part) > _LARGER * rate * linalg.norm(alike.spreads)
    return bool(is_large) and not _grows_with_gradients(part, rounds)


def _grows_with_gradients(part: Floats, rounds: _Rounds) -> bool:
    """Whether the slope is over `_FLAT` by two standard errors."""
    sizes = np.log(np.maximum(np.abs(part), 1e-300)) + rounds.log_units
    norms = rounds.log_norms - rounds.log_norms.mean()
    return bool(norms @ (sizes - _FLAT * norms) > 2 * sizes.std() * linalg.norm(norms))


def _plain_fit(rounds: _Rounds, places: Ints | list[int]) -> float:
    return float(np.mean([rounds.only(np.array([place])).fit() for place in places]))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(linalg.norm(vectors, axis=-1, keepdims=True), 1e-300))


def _shared_gradients(steps: Sequence[Step], repeat: _Repeat, count: int) -> Floats:
    shared = np.zeros((count, len(steps[0].update[0])), np.float32)
    for place, scale in zip(repeat.places, repeat.scales.tolist(), strict=True):
        shared += scale * steps[place].gradients(np.arange(count))[0].inputs
    return shared


def _cleaned(
    steps: Sequence[Step], repeat: _Repeat, shared: Callable[[], Floats]
) -> Iterator[Step]:
    def gradients(step: Step, scale: float, rows: Ints) -> list[Factors]:
        (layer,) = step.gradients(rows)
        return [Factors(layer.inputs - scale * shared()[rows], layer.deltas)]

    alike, scales = [steps[place] for place in repeat.places], repeat.scales
    mixture = np.eye(len(scales)) - np.outer(scales, scales)
    updates, sent = (mixture @ values for values in _stacked(alike))
    for step, scale, update, weights in zip(alike, scales.tolist(), updates, sent, strict=True):
        yield Step([update[:, None]], partial(gradients, step, scale), [weights[:, None]])


def _stacked(steps: Sequence[Step]) -> tuple[Floats, Floats]:
    """The updates and the weights sent, as (rounds, coordinates)."""
    updates = np.array([step.update[0][:, 0] for step in steps])
    return updates, np.array([step.sent[0][:, 0] for step in steps if step.sent], float)
