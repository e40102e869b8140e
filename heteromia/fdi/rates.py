"""Measured and guaranteed Top-K rates, for each user."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from heteromia.arrays import Floats, Ints
from heteromia.fdi import bounds, paper
from heteromia.fdi.newcomers import nearest
from heteromia.fdi.noise import Noise
from heteromia.fdi.overlap import holders
from heteromia.fdi.projection import SampleChances
from heteromia.fdi.ranking import Matcher, over_blocks, standing, top_k_chance
from heteromia.runtime.progress import announce


@dataclass(frozen=True)
class Measured:
    chance: Floats
    """(targets, ks), ties broken at random. Meaningless for a target that is in no history."""
    ties_lose: Floats
    nearest: Floats
    in_samples: Floats
    """(targets, sizes): the Top-1 chance among fewer users, at `projection.sample_sizes`."""


@dataclass(frozen=True)
class PaperRates:
    """For each K, what the paper's bound gives and whom its conditions certify."""

    paper_bound: Floats
    paper_pairs_certified: Floats
    paper_users_certified: Floats
    paper_delta: Floats
    paper_gap_needed: Floats


def measure(
    ranker: Matcher,
    views: Callable[[Ints], sparse.csr_array],
    rows: Ints,
    truth: Ints,
    ks: list[int],
    *,
    entries_per_row: float,
    threads: int = 0,
) -> Measured:
    """Rank `views(rows)`, block by block. `truth[row]` is the row's user, or −1 for a newcomer."""

    in_samples = SampleChances(ranker.history.shape[0])

    def rank(block_rows: Ints) -> tuple[Floats, ...]:
        block, own = views(block_rows), truth[block_rows]
        distances = ranker.distances(block)
        closer, tied = standing(distances, own, ranker.rounding(block, own))
        ties_lose = top_k_chance(closer + tied, 0 * tied, ks)
        return (
            top_k_chance(closer, tied, ks),
            ties_lose,
            nearest(distances, own),
            in_samples(closer, tied),
        )

    parts = over_blocks(rank, rows, max(ranker.history.shape[0], entries_per_row), threads)
    return Measured(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def simulate(
    ranker: Matcher,
    noise: Noise,
    rows: Ints,
    ks: list[int],
    *,
    draws: int,
    seed: int,
    threads: int = 0,
) -> Measured:
    """Mean rates over several noisy views of the history's own rows; `nearest` is the first's."""
    history = ranker.history

    def once(draw: int) -> Measured:
        announce("Ranking", draw, draws)
        return measure(
            ranker,
            lambda block: noise.view(history, block, seed, draw),
            rows,
            np.arange(history.shape[0]),
            ks,
            entries_per_row=noise.entries_per_row(history),
            threads=threads,
        )

    first = once(0)
    sums = [first.chance, first.ties_lose, first.in_samples]
    for each in map(once, range(1, draws)):
        sums = [sums[0] + each.chance, sums[1] + each.ties_lose, sums[2] + each.in_samples]
    return Measured(sums[0] / draws, sums[1] / draws, first.nearest, sums[2] / draws)


def guarantee(ranker: Matcher, noise: Noise, rows: Ints, ks: list[int], threads: int = 0) -> Floats:
    """(rows, ks) lower bounds, with ties counted as losses. NaN where no bound is derived."""
    chances = bounds.rival_chances(ranker, noise)
    if chances is None:
        return np.full((len(rows), len(ks)), np.nan)
    is_monotone = bounds.is_monotone(ranker, noise)
    parts = over_blocks(
        lambda b: bounds.top_k_guarantee(chances(b), b, ks, is_monotone),
        rows,
        ranker.history.shape[0],
        threads,
    )
    return np.concatenate(parts)


def paper_rates(
    ranker: Matcher, retain: float, rows: Ints, ks: list[int], threads: int = 0
) -> PaperRates:
    users, features = ranker.history.shape

    def work(block: Ints) -> tuple[Floats, Floats, Floats]:
        gaps = np.abs(ranker.distances(ranker.history[block]))
        rivals = gaps[np.arange(users) != block[:, None]].reshape(len(block), users - 1)
        return *paper.top_k_bounds(rivals, retain, ks), (
            rivals >= paper.pair_gap(features, retain)
        ).sum(axis=1)

    parts = over_blocks(work, rows, users, threads)
    bound, gaps, pairs = (np.concatenate(part) for part in zip(*parts, strict=True))
    needed = np.array([paper.top_k_gap(features, retain, users, k) for k in ks])
    shares = [
        paper.certified_share(gaps[:, i], features, retain, users, k) for i, k in enumerate(ks)
    ]
    of_pairs = np.full(len(ks), pairs.mean() / max(users - 1, 1))
    return PaperRates(bound.mean(0), of_pairs, (gaps >= needed).mean(0), np.array(shares), needed)


def rate_interval(rate: float, trials: int, level: float = 0.95) -> tuple[float, float]:
    """Clopper and Pearson's interval; cautious here, as users' own chances differ."""
    hits, tail = rate * trials, (1 - level) / 2
    low = stats.beta.ppf(tail, hits, trials - hits + 1) if hits > 0 else 0.0
    high = stats.beta.ppf(1 - tail, hits + 1, trials - hits) if hits < trials else 1.0
    return float(low), float(high)


def identifying_bits(history: sparse.csr_array) -> Floats:
    """Each feature's entropy: how many bits its presence gives about a user, on average."""
    share = holders(history) / history.shape[0]
    return np.asarray(stats.entropy([share, 1 - share], base=2))
