"""Local training of a stack of networks, plainly or with DP-SGD."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from heteromia.arrays import Floats, Ints
from heteromia.models import kernel
from heteromia.models.kernel import Step, Workspace
from heteromia.models.network import Network
from heteromia.models.privacy import Privacy, poisson_batch

_ORDER_ENTRIES = 4_000_000


@dataclass(frozen=True)
class Client:
    """The rows that one network trains on in one place, and its own random stream."""

    rows: Ints
    rng: np.random.Generator


def workspace(network: Network, batch_size: int) -> Workspace:
    sizes = network.sizes
    starts = [0, *accumulate((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(sizes))]
    buffers = [_aligned(len(sizes), batch_size * max(sizes)) for _ in range(2)]
    return Workspace(
        np.array(sizes), np.array(starts), buffers[0], buffers[1], _aligned(4, starts[-1])
    )


def _aligned(rows: int, columns: int) -> Floats:
    """Rows that start on cache lines, at offsets that do not share cache sets."""
    columns = (columns + 1023) // 1024 * 1024 + 208
    raw = np.zeros(rows * columns + 16, np.float32)
    skip = -raw.ctypes.data % 64 // 4
    return raw[skip : skip + rows * columns].reshape(rows, columns)


class Trainer:
    def __init__(
        self,
        network: Network,
        features: Floats,
        labels: Ints,
        *,
        batch_size: int,
        privacy: Privacy | None = None,
    ) -> None:
        self.network = network
        self._features = np.require(features, np.float32, ["C", "W"])
        self._labels = np.require(labels, np.int64, ["C", "W"])
        self._batch_size = min(batch_size, len(labels))
        self._privacy = privacy
        self._capacity = self._batch_size
        self._space = workspace(network, self._capacity)

    def train(
        self,
        stack: Floats,
        clients: Sequence[Client],
        epochs: int,
        step: Step,
        epochs_done: int = 0,
    ) -> None:
        """Update a (networks, parameters) stack in place.

        Adam starts afresh, unless `epochs_done` carries on the previous call's stack of one.
        """
        if self._privacy:
            for parameters, client in zip(stack, clients, strict=True):
                self._train_privately(parameters, client, epochs, step, epochs_done, self._privacy)
            return
        counts = np.array([len(client.rows) for client in clients])
        if len(stack) * epochs * counts.max() > _ORDER_ENTRIES and len(stack) * epochs > 1:
            for i, client in enumerate(clients):  # the same steps, with less shuffled at once
                for epoch in range(epochs):
                    self.train(stack[i : i + 1], [client], 1, step, epochs_done + epoch)
            return
        orders = np.empty((len(stack), epochs, counts.max()), np.int64)
        for order, client, count in zip(orders, clients, counts, strict=True):
            order[:, :count] = client.rows
            client.rng.permuted(order[:, :count], axis=1, out=order[:, :count])
        steps_done = epochs_done * math.ceil(counts[0] / self._batch_size)
        kernel.train_stack(
            stack,
            self._features,
            self._labels,
            orders,
            counts,
            self._batch_size,
            steps_done,
            step,
            self._space,
        )

    def _train_privately(
        self,
        parameters: Floats,
        client: Client,
        epochs: int,
        step: Step,
        done: int,
        privacy: Privacy,
    ) -> None:
        schedule = privacy.schedule(len(client.rows), self._batch_size)
        deviation = np.float32(schedule.noise_multiplier * privacy.clip_norm)
        expected = schedule.sampling_rate * len(client.rows)
        noise = np.empty(len(parameters), np.float32)
        for number in range(
            done * schedule.steps_per_epoch, (done + epochs) * schedule.steps_per_epoch
        ):
            batch = poisson_batch(client.rows, schedule.sampling_rate, client.rng)
            if len(batch) > self._capacity:  # never truncate: that would break the accounting
                self._capacity = 2 * len(batch)
                self._space = workspace(self.network, self._capacity)._replace(
                    state=self._space.state
                )
            client.rng.standard_normal(dtype=np.float32, out=noise)
            noise *= deviation
            kernel.private_step(
                parameters,
                self._features,
                self._labels,
                batch,
                noise,
                privacy.clip_norm,
                expected,
                number,
                step,
                self._space,
            )
