"""The insider: a client's update is nearly a sum of its records' gradients, and can be unmixed.

It needs no reference model, and no record of known membership.
"""

from functools import partial

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.attacks.protocol import Attack, View
from heteromia.attacks.unmixing import Step, probe, unmix
from heteromia.models.network import Factors


def score(view: View, rng: np.random.Generator) -> Floats:
    network, exchanges = view.exchanges
    scores = np.zeros(len(view.labels))

    def gradients(candidates: Ints, parameters: Floats, rows: Ints) -> list[Factors]:
        chosen = candidates[rows]
        return network.gradient_factors(parameters, view.features[chosen], view.labels[chosen])

    for seen in exchanges:
        steps = [
            Step(network.layers(sent - back), partial(gradients, seen.rows, probe(sent, back)))
            for sent, back in zip(seen.sent, seen.returned, strict=True)
        ]
        scores[seen.rows] = unmix(steps, len(seen.rows)).scores
    return scores


ATTACKS = [
    Attack(
        "insider",
        "Sees the target's updates in the first rounds: the server, or the other client of two.",
        frozenset({"first_updates"}),
        score,
    ),
    Attack(
        "insider-shared",
        "Sees only the shared models of the first rounds, as under secure aggregation.",
        frozenset({"first_models"}),
        score,
    ),
]
