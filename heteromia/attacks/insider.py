"""The insider: a client's update is nearly a sum of its records' gradients, and can be unmixed.

It needs no reference model, and no record of known membership.

1. Each candidate's gradient is computed at the weights that lie a third of the way from the model
   sent to the model returned, since the client's weights move as it trains.
2. Each coordinate of the gradients is divided by its norm over all the candidates, so that all
   coordinates have one scale. For heteromia's own networks the norms come from a rank-one estimate
   for each layer, which avoids ever storing a full gradient.
3. The update must be on the same scale. An update made by Adam already is, and is left alone. An
   update made by plain stochastic gradient descent (SGD) is divided by the same norms. The attack
   tells the two apart from the update itself: under SGD, coordinates with a larger gradient norm
   move further, and under Adam they hardly do.
4. The coefficients c solve the ridge regression (GGᵀ + λI) c = Gu + λc₀. Here G has a row of
   gradients for each candidate, and u holds the updates. The penalty λ is a tenth of the mean of
   GGᵀ's diagonal. It pulls every coefficient toward c₀, the value that fits best if all candidates
   must share one coefficient. These two choices were made on synthetic data, and on seeds of the
   bundled tables that no figure in the manual uses.

Up to 3,000 candidates the system is solved exactly. Beyond that it is solved approximately, by 12
steps of conjugate gradients with a block preconditioner.
"""

from functools import partial

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.attacks.protocol import Attack, View
from heteromia.attacks.returned_fit import ReturnedFit, most_coordinates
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


def score_by_fit(view: View, rng: np.random.Generator) -> Floats:
    """It does not know how many of a client's candidates are members, and takes half."""
    network, exchanges = view.exchanges
    scores = np.zeros(len(view.labels))
    for seen in exchanges:
        weights, rows = seen.returned[-1], seen.rows
        is_kept = rng.permutation(len(weights)) < most_coordinates(len(rows))
        layers = network.gradient_factors(weights, view.features[rows], view.labels[rows])
        gradients, arrays = [], []
        kept_by_layer = network.layers(is_kept.astype(float))
        for number, (layer, kept) in enumerate(zip(layers, kept_by_layer, strict=True)):
            inputs, outputs = np.nonzero(kept)
            gradients.append(layer.inputs[:, inputs] * layer.deltas[:, outputs])
            arrays.append(2 * number + (inputs == len(kept) - 1))  # a bias has no weight decay
        fit = ReturnedFit.of(np.hstack(gradients), weights[is_kept], np.concatenate(arrays))
        scores[rows] = fit.scores(len(rows) // 2)
    return scores


ATTACKS = [
    Attack(
        "insider",
        "Sees the target's updates in the first rounds: the server, or the other client of two.",
        frozenset({"first_updates"}),
        score,
    ),
    Attack(
        "insider-fit",
        "Sees what the insider sees, and attacks the last weights that the target returned.",
        frozenset({"first_updates"}),
        score_by_fit,
    ),
    Attack(
        "insider-shared",
        "Sees only the shared models of the first rounds, as under secure aggregation.",
        frozenset({"first_models"}),
        score,
    ),
]
