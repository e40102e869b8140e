"""FDI of a trial: the history is the target's training rows, binarised."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.benchmark.trial import split
from heteromia.datasets.encoding import Dataset
from heteromia.fdi import rates
from heteromia.fdi.bayes import Bayes
from heteromia.fdi.columns import Columns
from heteromia.fdi.noise import Redraw, Retain
from heteromia.fdi.overlap import holders
from heteromia.fdi.ranking import Ranker
from heteromia.fdi.settings import BenchmarkFdi
from heteromia.splits.partition import Group, Partition, partition
from heteromia.study.plan import Trial

SAMPLED_RECORDS = 500
"""Records of each group that are ranked, each against the whole history."""
_DISTINCT_VALUES, _BINS, _DRAWS = 32, 16, 3


@dataclass(frozen=True)
class TrialFdi:
    retains: list[float]
    measured: Floats
    """(retains, ks), as are the next two."""
    guaranteed: Floats
    paper_bound: Floats
    records: Ints
    """The table rows that were ranked, and the guarantee of each at the smallest K."""
    record_guarantees: Floats
    column_bits: dict[str, float]
    challenged: Partition
    closeness: Floats
    """For each challenged row."""
    redrawn: Floats | None
    """(ks, 2): Hamming's rate and the ceiling when cells are redrawn, if that was asked for."""


def binarise(dataset: Dataset) -> tuple[sparse.csr_array, Ints]:
    """A feature for each value or quantile bin of a column, and each feature's column."""
    codes, widths = [], [0]
    for column, values in zip(dataset.columns, dataset.values.T, strict=True):
        if not column.categories and len(np.unique(values)) > _DISTINCT_VALUES:
            edges = np.nanquantile(values, np.linspace(0, 1, _BINS + 1)[1:-1])
            values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
        distinct, code = np.unique(values, return_inverse=True)
        codes.append(code + sum(widths))
        widths.append(len(distinct))
    indices = np.column_stack(codes).ravel()
    matrix = sparse.csr_array(
        (np.ones(len(indices)), indices, np.arange(0, len(indices) + 1, len(codes)))
    )
    return matrix, np.repeat(np.arange(len(codes)), widths[1:])


def analyse(dataset: Dataset, trial: Trial, settings: BenchmarkFdi) -> TrialFdi:
    dataset, parties = split(dataset, trial)
    rows = partition(parties, dataset.repeated, trial.seed, dataset.persons)
    records, column_of = binarise(dataset)
    trained = rows.clients[0]
    history = records[trained]
    sample = np.arange(min(len(trained), SAMPLED_RECORDS))  # training rows are in random order
    retains, ks = sorted({settings.retain, *settings.retain_sweep}), settings.k
    measured, guaranteed, papers = [], [], []
    simulate = partial(rates.simulate, draws=_DRAWS, seed=trial.seed, threads=1)
    for retain in retains:
        ranker, noise = _under_retain(history, retain)
        measured.append(simulate(ranker, noise, sample, ks).chance)
        guaranteed.append(rates.guarantee(ranker, noise, sample, ks, threads=1))
        papers.append(rates.paper_rates(ranker, retain, sample, ks, threads=1).paper_bound)
    positions = np.sort(
        np.concatenate([rows.positions(Group(g))[:SAMPLED_RECORDS] for g in range(3)])
    )
    # A value's entropy adds up over a column's one-hot features as −Σ p log p.
    share = holders(history) / len(trained)
    bits = np.bincount(column_of, -share * np.log2(np.maximum(share, 1e-300)))
    redrawn = None
    if settings.redraw is not None:
        columns = Columns([column.name for column in dataset.columns], column_of)
        redraw = Redraw(settings.redraw, columns.entries(history))
        redrawn = np.column_stack(
            [
                simulate(matcher, redraw, sample, ks).chance.mean(axis=0)
                for matcher in (Ranker(history, "hamming"), Bayes(history, redraw))
            ]
        )
    return TrialFdi(
        retains,
        np.mean(measured, axis=1),
        np.mean(guaranteed, axis=1),
        np.array(papers),
        trained[sample],
        guaranteed[retains.index(settings.retain)][:, 0],
        dict(zip((column.name for column in dataset.columns), bits.tolist(), strict=True)),
        replace(rows.take(positions), clients=()),
        _closeness(history, records, rows.scored[positions], settings.retain, trial.seed),
        redrawn,
    )


def _under_retain(history: sparse.csr_array, p: float) -> tuple[Ranker, Retain]:
    return Ranker(history, "hamming", reverse=p < 0.5), Retain(p, np.ones(history.shape[1]))


def _closeness(
    history: sparse.csr_array, records: sparse.csr_array, rows: Ints, retain: float, seed: int
) -> Floats:
    """Higher for a noisy view that lies nearer to some training record."""
    ranker, noise = _under_retain(history, retain)
    found = rates.measure(
        ranker,
        lambda block: noise.view(records, block, seed, _DRAWS),
        rows,
        np.full(records.shape[0], -1),
        [1],
        entries_per_row=records.shape[1],
        threads=1,
    )
    return -found.nearest[:, 0]
