"""What can be seen of a trained model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from heteromia.arrays import Floats, Ints, Mask, row_blocks

LOG_OF_ZERO = float(np.log(1e-30))
FIRST_ROUNDS = 20


@dataclass(frozen=True)
class Round:
    """A checkpoint. Only a federation has more than the first field."""

    parameters: Floats
    """The shared model after the round."""
    sent: Floats | None = None
    """The shared model before it."""
    target_update: Floats | None = None
    attacker_update: Floats | None = None
    other_updates: Floats | None = None
    """(further clients, parameters)"""

    @property
    def updates(self) -> Floats:
        """(clients, parameters)"""
        parts = self.target_update, self.attacker_update, self.other_updates
        return np.vstack([part for part in parts if part is not None])

    def attacking(self, client: int) -> "Round":
        """With that client as the target, and the mean of the others as the attacker."""
        if self.sent is None:
            return self
        others = np.delete(self.updates, client, axis=0).mean(axis=0)
        return Round(self.parameters, self.sent, self.updates[client], others)


@dataclass(frozen=True)
class FirstRounds:
    """A federation's first rounds, as its server sees them."""

    shared: Floats
    """(rounds + 1, parameters), from the initial model on."""
    returned: Floats
    """(clients, rounds, parameters)"""


@dataclass(frozen=True)
class Exchange:
    """Models before and after each round of training, and the rows that it may have been on."""

    rows: Ints
    sent: Floats
    returned: Floats
    """Both are (rounds, parameters)."""


@dataclass(frozen=True)
class References:
    """Models that the attacker trained as the target was trained, on rows of its own choosing."""

    log_probabilities: Floats
    """(models, rows, classes). For regressors, one column of predictions."""
    trained_on: Mask
    """(models, rows)"""

    def take(self, rows: Ints) -> "References":
        return References(self.log_probabilities[:, rows], self.trained_on[:, rows])


def for_each_model(read: Callable[[Floats, Any], Floats], outputs: Floats, labels: Any) -> Floats:
    """(models, rows) of such as `margins`, from a stack's outputs, in little memory."""
    found = np.empty(outputs.shape[:2])
    for block in row_blocks(len(labels)):
        found[:, block] = read(outputs[:, block], labels[block])
    return found


def of_label(log_probabilities: Floats, labels: Ints) -> Floats:
    """The entry of each row's own class, for one model or a stack."""
    return log_probabilities[..., np.arange(len(labels)), labels].astype(np.float64)


def margins(log_probabilities: Floats, labels: Ints) -> Floats:
    """log p − log(1 − p) of each row's own class. It keeps its precision as p nears 1."""
    if log_probabilities.shape[-1] == 2:  # the same values, several times faster
        return of_label(log_probabilities, labels) - of_label(log_probabilities, 1 - labels)
    others = log_probabilities.astype(np.float64)
    others[..., np.arange(len(labels)), labels] = -np.inf
    return np.asarray(of_label(log_probabilities, labels) - logsumexp(others, axis=-1))


def residuals(predictions: Floats, outcomes: Floats | Ints) -> Floats:
    """Signed, for one regressor or a stack."""
    return np.asarray(outcomes - predictions[..., 0].astype(np.float64))


def safe_log(probabilities: Floats) -> Floats:
    """Finite logarithms of probabilities that may be exactly 0, as those of trees are."""
    return np.log(np.maximum(np.asarray(probabilities, np.float64), np.exp(LOG_OF_ZERO)))
