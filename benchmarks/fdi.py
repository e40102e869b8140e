"""FDI at the paper's sizes, on features with Zipf popularity: python benchmarks/fdi.py [CASE]

speed   Top-10 beside scikit-learn's brute-force neighbours, in CPU seconds
bayes   the best matcher beside cosine: CPU seconds and peak memory, for three kinds of value
wide    peak memory with 1.7 million features
tall    peak memory with ten times the users
"""

import resource
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from heteromia import inferability
from heteromia.fdi.bayes import Bayes
from heteromia.fdi.noise import Keep
from heteromia.fdi.overlap import with_values
from heteromia.fdi.ranking import Ranker, candidates

CASES = {
    "speed": (5_888, 290_000, 4_000_000),
    "bayes": (5_888, 290_000, 4_000_000),
    "wide": (5_888, 1_700_000, 17_000_000),
    "tall": (58_880, 290_000, 40_000_000),
}
SKLEARN_L1_TARGETS = 100


def zipf_history(users: int, features: int, pairs: int) -> sparse.csr_array:
    rng = np.random.default_rng(0)
    cumulative = np.cumsum(1 / np.arange(1, features + 1))
    rows = []
    for _ in range(users):
        drawn = np.searchsorted(cumulative, rng.random(3 * pairs // users) * cumulative[-1])
        first_seen = np.sort(np.unique(drawn, return_index=True)[1])
        rows.append(np.sort(drawn[first_seen[: pairs // users]]).astype(np.int32))
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    values = rng.uniform(0.5, 5, starts[-1])
    return sparse.csr_array((values, np.concatenate(rows), starts), shape=(users, features))


def speed(history: sparse.csr_array) -> None:
    users = history.shape[0]
    targets = Keep(0.8).view(history, np.arange(users), seed=0, draw=0)
    candidates(Ranker(history[:9], "cosine"), targets[:9], 1)  # compile
    for metric, count in (("cosine", users), ("l1", SKLEARN_L1_TARGETS)):
        start = time.process_time()
        ours = candidates(Ranker(history, metric), targets, 10)
        middle = time.process_time()
        neighbours = NearestNeighbors(n_neighbors=10, metric=metric, algorithm="brute")
        theirs = neighbours.fit(history).kneighbors(targets[:count], return_distance=False)
        their_seconds = (time.process_time() - middle) * users / count
        print(
            f"{metric}: {middle - start:.1f} s against {their_seconds:.1f} "
            f"s{' (extrapolated)' if count < users else ''}, "
            f"{their_seconds / (middle - start):.1f}x; {np.mean(ours[:count] == theirs):.1%} of "
            "neighbours agree"
        )


def bayes(history: sparse.csr_array) -> None:
    counts = np.random.default_rng(1).geometric(0.5, history.nnz).astype(float)
    for kind, values in (("real", history.data), ("counts", counts), ("binary", counts**0)):
        matrix = with_values(history, values)
        targets = Keep(0.8).view(matrix, np.arange(matrix.shape[0]), seed=0, draw=0)
        makers = partial(Ranker, metric="cosine"), partial(Bayes, noise=Keep(0.8))
        found = []
        for make in makers:
            candidates(make(matrix[:9]), targets[:9], 1)  # compile
            start = time.process_time()
            candidates(make(matrix), targets, 10)
            seconds = time.process_time() - start
            tracemalloc.start()
            candidates(make(matrix), targets, 10)
            found.append((seconds, tracemalloc.get_traced_memory()[1] / 1e6))
            tracemalloc.stop()
        (seconds, peak), (own_seconds, own_peak) = found
        print(
            f"{kind}: {own_seconds:.1f} s against {seconds:.1f} s, {own_seconds / seconds:.2f}x; "
            f"{own_peak:.0f} MB against {peak:.0f} MB"
        )


def memory(history: sparse.csr_array) -> None:
    start = time.perf_counter()
    found = inferability(history, keep=0.8, k=10, draws=1).top_k.iloc[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{time.perf_counter() - start:.0f} s, peak {peak:.2f} GB; "
        f"Top-10 measured {found['measured']:.3f}, guaranteed {found['guaranteed']:.3f}"
    )


if __name__ == "__main__":
    case = sys.argv[1] if len(sys.argv) > 1 else "speed"
    generated = zipf_history(*CASES[case])
    print(f"{generated.shape[0]:,} users, {generated.shape[1]:,} features, {generated.nnz:,} pairs")
    {"speed": speed, "bayes": bayes}.get(case, memory)(generated)
