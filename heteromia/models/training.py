"""The learner for networks: one that is watched as it trains, or many at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.models.kernel import Step
from heteromia.models.network import Network
from heteromia.models.observed import FIRST_ROUNDS, FirstRounds, Round
from heteromia.models.privacy import Privacy
from heteromia.models.recipe import Model
from heteromia.models.stacked import federate_stack
from heteromia.models.trainer import Client, Trainer


@dataclass(frozen=True)
class Networks:
    features: Floats
    labels: Ints
    network: Network
    model: Model
    step: Step
    """Of central training. A federation's clients make theirs from `model`."""

    @classmethod
    def of(cls, model: Model, features: Floats, labels: Ints, classes: int) -> Self:
        network = Network((features.shape[1], *model.hidden, classes))
        return cls(features, labels, network, model, Step(model.learning_rate, model.weight_decay))

    @classmethod
    def like(cls, mlp: Any, features: Any, labels: Ints, classes: int) -> Self:
        """As a fitted MLPClassifier trained, for as many epochs."""
        dense = np.asarray(features.toarray() if sparse.issparse(features) else features, "float32")
        network = Network((*map(len, mlp.coefs_), 1 if classes == 2 else classes))
        batch = 200 if mlp.batch_size == "auto" else mlp.batch_size
        model = Model.model_construct(kind="central", rounds=len(mlp.loss_curve_), batch_size=batch)
        adam = (mlp.learning_rate_init, 0, mlp.alpha, 0, mlp.beta_1, mlp.beta_2, mlp.epsilon)
        return cls(dense, labels, network, model, Step(*map(float, adam)))

    def fit_and_watch(
        self, training: Sequence[Ints], scored: Ints, rng: np.random.Generator
    ) -> tuple[Floats, list[Round]]:
        """One of `fit_and_predict`'s models, federated by Flower itself, and its watched rounds."""
        trainer, parameters = self._trainer(), self.network.initialise(rng)
        clients = self._clients(training, rng)
        if self.model.kind == "federated":
            from heteromia.models.federation import federate

            rounds = federate(trainer, parameters, clients, self.model, self.model.watched)
        else:
            rounds, done = [], 0
            for epoch in self.model.watched:
                trainer.train(parameters[None], clients, epoch - done, self.step, done)
                rounds.append(Round(parameters.copy()))
                done = epoch
        return self._predict(rounds[-1].parameters, scored), rounds

    def first_rounds(self, training: Sequence[Ints], rng: np.random.Generator) -> FirstRounds:
        """The first rounds of `fit_and_watch`'s federation, given the same stream."""
        from heteromia.models.federation import federate

        start, first = (
            self.network.initialise(rng),
            range(1, min(FIRST_ROUNDS, self.model.rounds) + 1),
        )
        rounds = federate(self._trainer(), start, self._clients(training, rng), self.model, first)
        shared = np.stack([start, *(each.parameters for each in rounds)])
        return FirstRounds(
            shared, shared[:-1] + np.stack([each.updates for each in rounds], axis=1)
        )

    def fit_and_predict(
        self, training: Sequence[Sequence[Ints]], scored: Ints, rngs: Sequence[np.random.Generator]
    ) -> Floats:
        trainer, stack = self._trainer(), np.stack([self.network.initialise(rng) for rng in rngs])
        by_client = list(zip(*map(self._clients, training, rngs), strict=True))
        if self.model.kind == "federated":
            stack = federate_stack(trainer, stack, by_client, self.model)
        else:
            trainer.train(stack, by_client[0], self.model.rounds, self.step)
        return np.stack([self._predict(parameters, scored) for parameters in stack])

    def _trainer(self) -> Trainer:
        model, privacy = self.model, None
        if model.epsilon:
            epochs = model.rounds * model.local_epochs
            privacy = Privacy(model.epsilon, model.delta, model.clip_norm, epochs)
        return Trainer(
            self.network, self.features, self.labels, batch_size=model.batch_size, privacy=privacy
        )

    def _clients(self, training: Sequence[Ints], rng: np.random.Generator) -> list[Client]:
        groups = training if self.model.kind == "federated" else [np.concatenate(training)]
        return list(map(Client, groups, rng.spawn(len(groups))))

    def _predict(self, parameters: Floats, scored: Ints) -> Floats:
        with np.errstate(all="ignore"):
            log_probabilities = self.network.log_probabilities(parameters, self.features[scored])
        if not np.isfinite(log_probabilities).all():
            raise FloatingPointError(
                "training diverged; lower the learning rate or standardise features"
            )
        return log_probabilities
