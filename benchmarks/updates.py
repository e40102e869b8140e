"""`audit_updates` on many candidates: python benchmarks/updates.py

A client trains a 30-32-2 network on half of the candidates, for 20 rounds. At 3,000 the blocked
method, with as many blocks as 20,000 get, is held against the exact solve.
"""

import resource
import time
import warnings

import numpy as np

import heteromia
from heteromia import statistics
from heteromia.attacks.unmixing import unmix
from heteromia.auditing.subjects.recorded import steps_of
from heteromia.models.network import Network

NETWORK = Network((30, 32, 2))


def records(count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 30)).astype("float32")
    return X, (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=count) > 0).astype(int)


def gradients(weights, X, y):
    layers = NETWORK.gradient_factors(np.concatenate([w.ravel() for w in weights]), X, y)
    return [f.inputs[:, :, None] * f.deltas[:, None, :].astype("float32") for f in layers]


def trained(weights, X, y, optimiser, rng):
    """One epoch of SGD or Adam."""
    weights, moments = [w.copy() for w in weights], [[0, 0] for _ in weights]
    for t, batch in enumerate(np.array_split(rng.permutation(len(y)), len(y) // 64 + 1), 1):
        for w, each, moment in zip(
            weights, gradients(weights, X[batch], y[batch]), moments, strict=True
        ):
            g = each.mean(axis=0)
            moment[:] = 0.9 * moment[0] + 0.1 * g, 0.999 * moment[1] + 0.001 * g * g
            adam = moment[0] / (1 - 0.9**t) / (np.sqrt(moment[1] / (1 - 0.999**t)) + 1e-8)
            w -= 0.05 * g if optimiser == "sgd" else 0.001 * adam
    return weights


def rounds_of(X, y, optimiser, rounds=20):
    rng, found = np.random.default_rng(1), []
    shared = NETWORK.layers(NETWORK.initialise(rng))
    for _ in range(rounds):
        found.append((shared, returned := trained(shared, X, y, optimiser, rng)))
        shared = [(a + b) / 2 for a, b in zip(shared, returned, strict=True)]
    return found


def exact_and_blocked(count, optimiser, rounds=20):
    (X, y), is_member = records(count), np.arange(count) % 2 == 0
    steps = steps_of(rounds_of(X[is_member], y[is_member], optimiser, rounds), gradients, X, y, 0)
    found = (unmix(steps, count, rows).scores for rows in (count, count // 14 + 1))
    return [statistics.auc(scores[is_member], scores[~is_member]) for scores in found]


if __name__ == "__main__":
    for optimiser in ("sgd", "adam"):
        print(
            optimiser,
            "at 3,000: exact {:.3f}, blocked {:.3f}".format(*exact_and_blocked(3_000, optimiser)),
        )
    X, y = records(20_000)
    rounds, start = rounds_of(X[::2], y[::2], "adam"), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        audit = heteromia.audit_updates(rounds, gradients, X[::2], y[::2], X[1::2], y[1::2])
    print(
        f"20,000: {audit.records['insider'].nunique():,} different scores, AUC "
        f"{audit.verdict.auc:.3f}, {time.perf_counter() - start:.0f} s, peak memory "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2:.2f} GB"
    )
