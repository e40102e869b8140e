"""A client's update points down the gradients of the records that it trained on.

The observer is the server, which sees each client's update. With two clients and FedAvg the
attacking client sees as much, by taking its own update out of the new shared model.
"""

import numpy as np

from heteromia.arrays import Floats
from heteromia.attacks.protocol import Attack, View
from heteromia.models.network import Factors, Network


def cosines(network: Network, factors: list[Factors], update: Floats) -> Floats:
    """(rows,) −g·u / ‖g‖‖u‖, for each record's gradient g = a δᵀ and the flat update u."""
    products = sum(
        ((layer.inputs @ change) * layer.deltas).sum(axis=1)
        for layer, change in zip(factors, network.layers(update), strict=True)
    )
    norms = np.sqrt(sum(layer.squared_norms for layer in factors)) * np.linalg.norm(update)
    return np.asarray(-products / np.maximum(norms, 1e-300))


def score(view: View, rng: np.random.Generator) -> Floats:
    network, rounds = view.white_box
    total = np.zeros(len(view.labels))
    for seen in rounds:
        assert seen.sent is not None
        factors = network.gradient_factors(seen.sent, view.features, view.labels)
        # The attacker's own rows are held against its own update, to set the threshold.
        for rows, update in ((view.own, seen.attacker_update), (~view.own, seen.target_update)):
            assert update is not None
            total[rows] += cosines(network, factors, update)[rows]
    return total / len(rounds)


ATTACKS = [
    Attack(
        "trajectory",
        "Is the federation's server, and sees the target's update in each watched round.",
        frozenset({"updates"}),
        score,
    )
]
