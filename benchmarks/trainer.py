"""The stacked trainer beside scikit-learn's MLPClassifier: python benchmarks/trainer.py

100 networks (54-64-32-2) on halves of Students, 200 epochs of Adam in batches of 200.
"""

import time
import warnings

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from heteromia.arrays import Floats, Ints, generator
from heteromia.datasets.card import load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table
from heteromia.models.kernel import Step
from heteromia.models.network import Network
from heteromia.models.trainer import Client, Trainer
from heteromia.runtime.pool import LocalPool

NETWORKS, ROWS, EPOCHS, BATCH = 100, 324, 200, 200
NETWORK = Network((54, 64, 32, 2))


def ours(features: Floats, labels: Ints, halves: Ints) -> Floats:
    rngs = [generator(int(half[0]), "benchmark", int(half[1])) for half in halves]
    stack = np.stack([NETWORK.initialise(rng) for rng in rngs])
    clients = [Client(half, rng) for half, rng in zip(halves, rngs, strict=True)]
    trainer = Trainer(NETWORK, features, labels, batch_size=BATCH)
    trainer.train(stack, clients, EPOCHS, Step(batch_penalty=1e-4))
    return NETWORK.log_probabilities(stack, features).argmax(axis=2) == labels


def theirs(features: Floats, labels: Ints, halves: Ints) -> Floats:
    def fitted(seed: int, rows: Ints) -> MLPClassifier:
        model = MLPClassifier((64, 32), max_iter=EPOCHS, n_iter_no_change=EPOCHS, random_state=seed)
        return model.fit(features[rows], labels[rows])

    with warnings.catch_warnings(action="ignore"):
        return np.array([fitted(*each).predict(features) == labels for each in enumerate(halves)])


def sgemm_rate() -> float:
    square = np.ones((1024, 1024), np.float32)
    return max(2 * 1024**3 / timed(np.matmul, square, square)[0] for _ in range(10))


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main() -> None:
    dataset = to_dataset(read_table(load_card("students")))
    features, labels = dataset.encode("standardised"), dataset.labels
    rng = np.random.default_rng(0)
    halves = np.array([rng.permutation(len(labels))[:ROWS] for _ in range(NETWORKS)])
    unseen = np.array([~np.isin(np.arange(len(labels)), half) for half in halves])
    weights = [a * b for a, b in zip(NETWORK.sizes, NETWORK.sizes[1:], strict=False)]
    flops = NETWORKS * EPOCHS * ROWS * (6 * sum(weights) - 2 * weights[0])

    ours(features, labels, halves[:1])  # compiles, and loads the BLAS that the limit must cover
    with threadpool_limits(1), LocalPool(2) as pool:

        def on_two_cores(halves: Ints) -> Floats:
            parts = [(features, labels, part) for part in np.array_split(halves, 4)]
            return np.concatenate([*pool.map(ours, parts)])

        on_two_cores(halves)  # starting workers is a one-off cost
        peak = sgemm_rate()
        runs = {
            "sklearn, float64": timed(theirs, features.astype(float), labels, halves),
            "sklearn, float32": timed(theirs, features, labels, halves),
            "stacked, one core": timed(ours, features, labels, halves),
            "stacked, two cores": timed(on_two_cores, halves),
        }
    print(f"sgemm on one core: {peak / 1e9:.0f} GFLOP/s")
    for name, (seconds, correct) in runs.items():
        ratios = [runs[f"sklearn, float{bits}"][0] / seconds for bits in (64, 32)]
        print(
            f"{name:19} {seconds:6.2f} s  {ratios[0]:4.1f}x float64  {ratios[1]:4.1f}x float32  "
            f"{flops / seconds / peak / (2 if 'two' in name else 1):4.0%} of sgemm  "
            f"accuracy {correct[~unseen].mean():.3f} seen, {correct[unseen].mean():.3f} unseen"
        )


if __name__ == "__main__":
    main()
