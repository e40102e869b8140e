"""The robust membership inference attack (Zarifzadeh et al. 2024).

RMIA divides the probability that the model gives to a record's label by the references' mean
probability for it. The score is the share of records whose ratio this record's exceeds by a factor
γ. We use γ = 1, at which RMIA ranks records as the BASE attack does (Lassila et al. 2025).
`rmia-offline` has no reference that trained on the record, and estimates what one would answer with
a linear correction, whose coefficient is a = 0.3.
"""

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.attacks.protocol import Attack, View
from heteromia.models.observed import for_each_model, of_label
from heteromia.statistics import placements

OFFLINE_A = 0.3


def scores(target: Floats, marginal: Floats) -> Floats:
    """The share of the population z with r(x) / r(z) > γ, for r = p / mean reference p and γ = 1.

    The population is every row to be scored: the attacker's and the candidates, without membership.
    """
    ratios = target - np.log(marginal)
    return placements(ratios, ratios)


def _probabilities(view: View) -> Floats:
    def read(logs: Floats, labels: Ints) -> Floats:
        return np.exp(np.maximum(of_label(logs, labels), -600))

    return for_each_model(read, view.references.log_probabilities, view.labels)


def online(view: View, rng: np.random.Generator) -> Floats:
    inside, probabilities = view.references.trained_on, _probabilities(view)
    sides = probabilities.mean(axis=0, where=inside) + probabilities.mean(axis=0, where=~inside)
    return scores(of_label(view.outputs, view.labels), sides / 2)


def offline(view: View, rng: np.random.Generator) -> Floats:
    """With no model that saw x, its marginal is ((1 + a) p_out + 1 − a) / 2."""
    outside = _probabilities(view).mean(axis=0, where=~view.references.trained_on)
    marginal = ((1 + OFFLINE_A) * outside + 1 - OFFLINE_A) / 2
    return scores(of_label(view.outputs, view.labels), marginal)


ATTACKS = [
    Attack(
        "rmia",
        "Sees probabilities, and trains reference models with and without each record.",
        frozenset({"outputs", "online"}),
        online,
    ),
    Attack(
        "rmia-offline",
        "Sees probabilities, and trains reference models on its own rows only.",
        frozenset({"outputs", "offline"}),
        offline,
    ),
]
