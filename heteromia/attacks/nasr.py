"""The supervised white-box attack of Nasr, Shokri and Houmansadr (2019).

Each layer's activations, each layer's gradient, the output, the loss and the label have an encoder
of their own, for each watched round; a joint encoder reads them all. A gradient is the outer
product a δᵀ, so its encoder's unit uᵀ(a δᵀ)v is computed as (a·u)(δ·v), without ever building it.
"""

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


class AttackNetwork:
    def __init__(
        self, sample: list[Component], rng: np.random.Generator, dtype: DTypeLike = np.float32
    ) -> None:
        matrices = [matrix for component in sample for matrix in component]
        self._arity = [len(component) for component in sample]
        self._centres = [matrix.mean(axis=0) for matrix in matrices]
        self._scales = [np.sqrt(matrix.var(axis=0).mean()) + 1e-6 for matrix in matrices]
        shapes = [(matrix.shape[1], ENCODER_WIDTH) for matrix in matrices]
        shapes += [(len(sample) * ENCODER_WIDTH, JOINT_WIDTH), (JOINT_WIDTH, 1)]
        ends = np.cumsum([(fan_in + 1) * fan_out for fan_in, fan_out in shapes])
        self.parameters = np.zeros(ends[-1], dtype)
        parts = np.split(self.parameters, ends[:-1])
        self._layers = [
            part.reshape(-1, shape[1]) for part, shape in zip(parts, shapes, strict=True)
        ]
        for layer in self._layers:
            layer[:-1] = rng.normal(0, 0.5 / np.sqrt(len(layer) - 1), layer[:-1].shape)
            # Units start active, and products near-linear.
            layer[-1] = 0.5 if layer.shape[1] > 1 else 0

    def prepare(self, given: list[Component]) -> list[Floats]:
        matrices = (matrix for component in given for matrix in component)
        return [
            _with_ones(((matrix - centre) / scale).astype(self.parameters.dtype))
            for matrix, centre, scale in zip(matrices, self._centres, self._scales, strict=True)
        ]

    def _forward(self, inputs: list[Floats]) -> tuple[list[list[Floats]], Floats, Floats, Floats]:
        projected = (matrix @ layer for matrix, layer in zip(inputs, self._layers, strict=False))
        terms = [[next(projected) for _ in range(arity)] for arity in self._arity]
        codes = np.hstack([term[0] * term[1] if len(term) > 1 else term[0] for term in terms])
        encoded = _with_ones(np.maximum(codes, 0))
        joint = _with_ones(np.maximum(encoded @ self._layers[-2], 0))
        return terms, encoded, joint, (joint @ self._layers[-1])[:, 0]

    def logits(self, inputs: list[Floats]) -> Floats:
        return self._forward(inputs)[3]

    def gradient(self, inputs: list[Floats], is_member: Mask, weights: Floats) -> Floats:
        """Of the weighted cross-entropy, in the layout of `parameters`."""
        terms, encoded, joint, logits = self._forward(inputs)
        at_output = (weights * ((1 + np.tanh(logits / 2)) / 2 - is_member))[:, None].astype(
            logits.dtype
        )
        at_joint = (at_output @ self._layers[-1][:-1].T) * (joint[:, :-1] > 0)
        at_codes = (at_joint @ self._layers[-2][:-1].T) * (encoded[:, :-1] > 0)
        deltas = []
        for term, delta in zip(terms, np.hsplit(at_codes, len(terms)), strict=True):
            deltas += [delta * term[1], delta * term[0]] if len(term) > 1 else [delta]
        pairs = zip([*inputs, encoded, joint], [*deltas, at_joint, at_output], strict=True)
        return np.concatenate([(below.T @ delta).ravel() for below, delta in pairs])

    def fit(self, inputs: list[Floats], is_member: Mask, rng: np.random.Generator) -> None:
        weights = 0.5 / np.where(is_member, is_member.mean(), 1 - is_member.mean())
        first, second = np.zeros_like(self.parameters), np.zeros_like(self.parameters)
        for number in range(1, _STEPS + 1):
            batch = rng.permutation(len(weights))[:_BATCH_ROWS]
            slope = self.gradient(
                [m[batch] for m in inputs], is_member[batch], weights[batch] / len(batch)
            )
            slope += _WEIGHT_DECAY * self.parameters
            first += 0.1 * (slope - first)
            second += 0.001 * (slope * slope - second)
            rate = _LEARNING_RATE * np.sqrt(1 - 0.999**number) / (1 - 0.9**number)
            self.parameters -= rate * first / (np.sqrt(second) + 1e-8)


def _with_ones(matrix: Floats) -> Floats:
    return np.hstack([matrix, np.ones((len(matrix), 1), matrix.dtype)])


def score(view: View, rng: np.random.Generator) -> Floats:
    """The mean of one network for each fold. A known row is scored by the one that left it out."""
    chosen = np.lexsort((rng.random(len(view.known)), view.known_is_member))
    known, is_member = view.known[chosen], view.known_is_member[chosen]
    folds = view.folds(_FOLDS, chosen)
    sample = list(components(view, known))
    networks = [AttackNetwork(sample, rng) for _ in range(_FOLDS)]
    prepare = networks[0].prepare  # the same for all, as it depends on the sample alone
    inputs = prepare(sample)
    for fold, network in enumerate(networks):
        network.fit([matrix[folds != fold] for matrix in inputs], is_member[folds != fold], rng)
    logits = np.empty((_FOLDS, len(view.labels)))
    for rows in np.array_split(np.arange(len(view.labels)), 1 + len(view.labels) // _SCORING_ROWS):
        block = prepare(list(components(view, rows)))
        logits[:, rows] = [network.logits(block) for network in networks]
    scores: Floats = logits.mean(axis=0)
    scores[known] = logits[folds, known]
    return scores


ATTACKS = [
    Attack(
        "nasr",
        "Is a client, sees the shared weights in each watched round, and learns from its own rows.",
        frozenset({"known", "weights"}),
        score,
    )
]
