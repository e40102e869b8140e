"""The supervised white-box attack of Nasr, Shokri and Houmansadr (2019).

Each layer's activations, each layer's gradient, the output, the loss and the label have an encoder
of their own, for each watched round; a joint encoder reads them all. A gradient is the outer
product a δᵀ, so its encoder's unit uᵀ(a δᵀ)v is computed as (a·u)(δ·v), without ever building it.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from heteromia.arrays import Floats, Ints, Mask
from heteromia.attacks.protocol import Attack, View
from heteromia.models.observed import margins

Component = tuple[Floats, ...]
"""One (rows, width) matrix, or the two factors of a gradient."""

ENCODER_WIDTH, JOINT_WIDTH = 8, 16
_FOLDS, _STEPS, _LEARNING_RATE, _WEIGHT_DECAY = 3, 25, 0.005, 0.1
_BATCH_ROWS, _SCORING_ROWS = 256, 2_000


def components(view: View, rows: Ints) -> Iterator[Component]:
    network, rounds = view.white_box
    features, labels = view.features[rows], view.labels[rows]
    yield (np.eye(network.sizes[-1])[labels],)
    for seen in rounds:
        factors = network.gradient_factors(seen.parameters, features, labels)
        outputs = network.log_probabilities(seen.parameters, features)
        yield (np.exp(outputs),)
        # Losses and gradient norms span many orders of magnitude, so they enter on a log scale.
        yield (np.arcsinh(margins(outputs, labels))[:, None],)
        yield (np.arcsinh(np.log(np.column_stack([f.squared_norms for f in factors]) + 1e-60)),)
        for depth, layer in enumerate(factors):
            lengths = np.linalg.norm(layer.deltas, axis=1, keepdims=True)
            yield layer.inputs[:, :-1], layer.deltas / np.maximum(lengths, 1e-300)
            if depth:
                yield (layer.inputs[:, :-1],)


class Scaling:
    """Centres and scales components as in a sample, and stacks them as the network reads them."""

    def __init__(self, sample: list[Component]) -> None:
        matrices = [matrix for component in sample for matrix in component]
        self.arity = [len(component) for component in sample]
        self.widths = [matrix.shape[1] for matrix in matrices]
        self._centres = [matrix.mean(axis=0) for matrix in matrices]
        self._scales = [np.sqrt(matrix.var(axis=0).mean()) + 1e-6 for matrix in matrices]

    def __call__(self, given: list[Component], dtype: DTypeLike = np.float32) -> Floats:
        """(inputs, rows): each matrix transposed, with a row of ones under it."""
        matrices = [matrix for component in given for matrix in component]
        inputs = np.ones((sum(self.widths) + len(matrices), len(matrices[0])), dtype)
        start = 0
        for matrix, centre, scale in zip(matrices, self._centres, self._scales, strict=True):
            inputs[start : start + len(centre)] = ((matrix - centre) / scale).T
            start += len(centre) + 1
        return inputs


class AttackNetwork:
    """Rows run along the last axis, so that each of the many small encoders writes in one piece."""

    def __init__(
        self, scaling: Scaling, rng: np.random.Generator, dtype: DTypeLike = np.float32
    ) -> None:
        arity, ends = np.array(scaling.arity), np.cumsum(np.add(scaling.widths, 1))
        self._inputs = [*map(slice, [0, *ends], ends)]
        self._firsts, self._pairs = np.cumsum(arity) - arity, np.flatnonzero(arity == 2)
        shapes = [(width + 1, ENCODER_WIDTH) for width in scaling.widths]
        shapes += [(len(arity) * ENCODER_WIDTH + 1, JOINT_WIDTH), (JOINT_WIDTH + 1, 1)]
        cuts = np.cumsum(np.prod(shapes, axis=1))
        self.parameters, self._slope = np.zeros((2, cuts[-1]), dtype)
        self._layers, self._slopes = (
            [*map(np.reshape, np.split(whole, cuts[:-1]), shapes)]
            for whole in (self.parameters, self._slope)
        )
        for layer in self._layers:
            layer[:-1] = rng.normal(0, 0.5 / np.sqrt(len(layer) - 1), layer[:-1].shape)
            # Units start active, and products near-linear.
            layer[-1] = 0.5 if layer.shape[1] > 1 else 0

    def _forward(self, inputs: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        terms = np.empty((len(self._inputs), ENCODER_WIDTH, inputs.shape[1]), inputs.dtype)
        for own, layer, term in zip(self._inputs, self._layers, terms, strict=False):
            np.dot(layer.T, inputs[own], term)
        codes = terms[self._firsts]
        codes[self._pairs] *= terms[self._firsts[self._pairs] + 1]
        encoded = np.maximum(codes, 0, out=codes).reshape(-1, inputs.shape[1])
        hidden, last = self._layers[-2:]
        joint = np.maximum(hidden[:-1].T @ encoded + hidden[-1:].T, 0)
        return terms, encoded, joint, last[:-1, 0] @ joint + last[-1]

    def logits(self, inputs: Floats) -> Floats:
        return self._forward(inputs)[3]

    def gradient(self, inputs: Floats, is_member: Mask, weights: Floats) -> Floats:
        """Of the weighted cross-entropy, in the layout of `parameters`."""
        terms, encoded, joint, logits = self._forward(inputs)
        at_output = (weights * ((1 + np.tanh(logits / 2)) / 2 - is_member)).astype(logits.dtype)
        at_joint = self._layers[-1][:-1] * at_output * (joint > 0)
        at_codes = self._layers[-2][:-1] @ at_joint
        at_codes *= encoded > 0
        at_codes = at_codes.reshape(-1, *terms.shape[1:])
        at_pairs, lefts = at_codes[self._pairs], self._firsts[self._pairs]
        deltas = np.empty_like(terms)
        deltas[self._firsts] = at_codes
        deltas[lefts], deltas[lefts + 1] = at_pairs * terms[lefts + 1], at_pairs * terms[lefts]
        for own, delta, slope in zip(self._inputs, deltas, self._slopes, strict=False):
            np.dot(inputs[own], delta.T, slope)
        hidden, last = self._slopes[-2:]
        hidden[:-1], hidden[-1] = encoded @ at_joint.T, at_joint.sum(axis=1)
        last[:-1, 0], last[-1] = joint @ at_output, at_output.sum()
        return np.array(self._slope)

    def fit(self, inputs: Floats, is_member: Mask, rng: np.random.Generator) -> None:
        weights = 0.5 / np.where(is_member, is_member.mean(), 1 - is_member.mean())
        first, second = np.zeros_like(self.parameters), np.zeros_like(self.parameters)
        for number in range(1, _STEPS + 1):
            batch = inputs, is_member, weights / len(weights)
            if len(weights) > _BATCH_ROWS:
                rows = rng.permutation(len(weights))[:_BATCH_ROWS]
                batch = inputs.take(rows, axis=1), is_member[rows], weights[rows] / len(rows)
            slope = self.gradient(*batch)
            slope += _WEIGHT_DECAY * self.parameters
            first += 0.1 * (slope - first)
            second += 0.001 * (slope * slope - second)
            rate = _LEARNING_RATE * math.sqrt(1 - 0.999**number) / (1 - 0.9**number)
            self.parameters -= rate * first / (np.sqrt(second) + 1e-8)


def score(view: View, rng: np.random.Generator) -> Floats:
    """The mean of one network for each fold. A known row is scored by the one that left it out."""
    chosen = np.lexsort((rng.random(len(view.known)), view.known_is_member))
    known, is_member = view.known[chosen], view.known_is_member[chosen]
    folds, scaling = view.folds(_FOLDS, chosen), Scaling(sample := list(components(view, known)))
    networks, inputs = [AttackNetwork(scaling, rng) for _ in range(_FOLDS)], scaling(sample)
    scores = np.empty(len(view.labels))
    for fold, network in enumerate(networks):
        network.fit(inputs.compress(folds != fold, axis=1), is_member[folds != fold], rng)
        scores[known[folds == fold]] = network.logits(inputs)[folds == fold]
    unknown = np.setdiff1d(np.arange(len(scores)), known)
    for start in range(0, len(unknown), _SCORING_ROWS):
        rows = unknown[start : start + _SCORING_ROWS]
        block = scaling(list(components(view, rows)))
        scores[rows] = np.mean([each.logits(block) for each in networks], axis=0, dtype=float)
    return scores


ATTACKS = [
    Attack(
        "nasr",
        "Is a client, sees the shared weights in each watched round, and learns from its own rows.",
        frozenset({"known", "weights"}),
        score,
    )
]
