"""Many federations at once, for reference models: Flower's arithmetic without its messages."""

from collections.abc import Sequence

import numpy as np

from heteromia.arrays import Floats
from heteromia.models.kernel import Step
from heteromia.models.recipe import Model
from heteromia.models.trainer import Client, Trainer

SERVER_BETAS = (0.9, 0.99)
SERVER_TAU = 1e-3
_CACHED_PARAMETERS = 65_000


def federate_stack(
    trainer: Trainer, stack: Floats, clients: Sequence[Sequence[Client]], model: Model
) -> Floats:
    """`clients[c][n]` is client c of network n. The result equals Flower's, network by network."""
    depth = max(1, _CACHED_PARAMETERS // stack.shape[1])
    return np.concatenate(
        [
            _federate(
                trainer, stack[i : i + depth], [each[i : i + depth] for each in clients], model
            )
            for i in range(0, len(stack), depth)
        ]
    )


def _federate(
    trainer: Trainer, stack: Floats, clients: Sequence[Sequence[Client]], model: Model
) -> Floats:
    sizes = np.array([[len(client.rows) for client in of_client] for of_client in clients])
    weights = (sizes / sizes.sum(axis=0)).astype(np.float32)[:, :, None]
    mu = model.proximal_mu if model.strategy == "fedprox" else 0.0
    step = Step(model.learning_rate, model.weight_decay, proximal_mu=mu)
    server = _ServerAdam(model.server_learning_rate) if model.strategy == "fedadam" else None
    shared, local, mean = stack.copy(), np.empty_like(stack), np.empty_like(stack)
    for number in range(1, model.rounds + 1):
        mean.fill(0)
        for of_client, weight in zip(clients, weights, strict=True):
            np.copyto(local, shared)
            trainer.train(local, of_client, model.local_epochs, step)
            local *= weight
            mean += local
        np.copyto(shared, server.step(mean, shared, number) if server else mean)
    return shared


class _ServerAdam:
    """Flower's FedAdam, whose bias correction counts rounds from 2 and whose model is float64."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._first: Floats = np.zeros(1, np.float32)
        self._second: Floats = np.zeros(1, np.float32)
        self._exact: Floats | None = None

    def step(self, mean: Floats, shared: Floats, number: int) -> Floats:
        beta_1, beta_2 = SERVER_BETAS
        current = shared if self._exact is None else self._exact
        change = mean - current
        self._first = beta_1 * self._first + (1 - beta_1) * change
        self._second = beta_2 * self._second + (1 - beta_2) * change**2
        rate = self._rate * np.sqrt(1 - beta_2 ** (number + 1.0)) / (1 - beta_1 ** (number + 1.0))
        self._exact = current + rate * self._first / (np.sqrt(self._second) + SERVER_TAU)
        return np.asarray(self._exact)
