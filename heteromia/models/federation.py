"""The target's federation: Flower's own strategies and ClientApps, in one process."""

import logging
from collections.abc import Iterable, Sequence
from typing import NoReturn, cast

import numpy as np
from flwr.app import Array, ArrayRecord, Context, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAdam, FedAvg, FedProx

from heteromia.arrays import Floats
from heteromia.models.kernel import Step
from heteromia.models.observed import Round
from heteromia.models.recipe import Model
from heteromia.models.stacked import SERVER_BETAS, SERVER_TAU
from heteromia.models.trainer import Client, Trainer

logging.getLogger("flwr").setLevel(logging.ERROR)


def federate(
    trainer: Trainer, start: Floats, clients: Sequence[Client], model: Model, watched: Sequence[int]
) -> list[Round]:
    """Train up to the last watched round. Clients 0 and 1 are stored as target and attacker."""
    grid, rounds = _LocalGrid([_client_app(trainer, client, model) for client in clients]), []

    def watch(number: int, arrays: ArrayRecord) -> None:
        if number in watched:
            sent = _vector(grid.sent[0].content["arrays"])
            updates = np.stack([_vector(reply.content["arrays"]) - sent for reply in grid.replies])
            rounds.append(Round(_vector(arrays), sent, updates[0], updates[1], updates[2:]))

    _strategy(model, len(clients)).start(grid, _record(start), max(watched), evaluate_fn=watch)
    return rounds


def _strategy(model: Model, clients: int) -> FedAvg:
    if model.strategy == "fedprox":
        return FedProx(
            fraction_evaluate=0.0, min_available_nodes=clients, proximal_mu=model.proximal_mu
        )
    if model.strategy == "fedadam":
        return FedAdam(
            fraction_evaluate=0.0,
            min_available_nodes=clients,
            eta=model.server_learning_rate,
            beta_1=SERVER_BETAS[0],
            beta_2=SERVER_BETAS[1],
            tau=SERVER_TAU,
        )
    return FedAvg(fraction_evaluate=0.0, min_available_nodes=clients)


def _client_app(trainer: Trainer, client: Client, model: Model) -> ClientApp:
    app = ClientApp()

    @app.train()
    def train(message: Message, context: Context) -> Message:
        stack = _vector(message.content["arrays"])[None]
        # FedProx only announces its mu; adding the term is the client's job.
        mu = message.content.config_records["config"].get("proximal-mu", 0.0)
        step = Step(model.learning_rate, model.weight_decay, proximal_mu=cast(float, mu))
        trainer.train(stack, [client], model.local_epochs, step)
        metrics = MetricRecord({"num-examples": len(client.rows)})
        return Message(
            RecordDict({"arrays": _record(stack[0]), "metrics": metrics}), reply_to=message
        )

    return app


def _record(parameters: Floats) -> ArrayRecord:
    return ArrayRecord({"parameters": Array(parameters)})


def _vector(record: object) -> Floats:
    assert isinstance(record, ArrayRecord)
    return record["parameters"].numpy().astype(np.float32)  # FedAdam returns float64


class _LocalGrid(Grid):
    """Delivers messages by calling the clients. A client's error is raised, not swallowed."""

    def __init__(self, clients: Sequence[ClientApp]) -> None:
        self._clients = dict(enumerate(clients, 1))
        self.sent: list[Message] = []
        self.replies: list[Message] = []

    def get_node_ids(self) -> Iterable[int]:
        return list(self._clients)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        # Flower samples nodes in random order, and the order of a float sum shows in its last bits.
        ordered = sorted(messages, key=lambda message: message.metadata.dst_node_id)
        if not ordered:
            return []
        self.sent, self.replies = ordered, [self._deliver(message) for message in ordered]
        return self.replies

    def _deliver(self, message: Message) -> Message:
        node = message.metadata.dst_node_id
        context = Context(run_id=0, node_id=node, node_config={}, state=RecordDict(), run_config={})
        return self._clients[node](message, context)

    def _unused(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError("strategies only call get_node_ids and send_and_receive")

    set_run = create_message = push_messages = pull_messages = _unused
    run = property(_unused)
