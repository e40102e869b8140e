"""How often a column is taken for a target encoding: python benchmarks/label_columns.py FOLDER

FOLDER holds the stroke trial, Adult, Wine, Heart, Students and Parkinsons. False alarms are counted
on random rows of those, and detections on the encoded tables of decisions.py.
"""

import sys
import time
import tracemalloc
from functools import cache
from pathlib import Path

import decisions
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

from heteromia.arrays import generator, sklearn_seed
from heteromia.auditing.checks.label_columns import columns_made_from_labels
from heteromia.auditing.subjects.inputs import sample_of

MEMBERS, HONEST_SAMPLES, ENCODED_SAMPLES = (200, 500, 1_000, 2_000, 5_000), 100, 200
decisions.table = cache(decisions.table)


def is_flagged(X, y, members, others, persons=None):
    def sides(values):
        return (None, None) if values is None else (values[members], values[others])

    sample = sample_of(sides(X), sides(y), sites=(None, None), persons=sides(persons))
    return bool(columns_made_from_labels(sample))


def honest_tables(folder):
    """Each one's rows, its outcome and its persons. Text is coded, so that it is tested too."""

    def read(pattern, **options):
        paths = sorted(folder.glob(pattern))
        return pd.concat([pd.read_csv(path, **options) for path in paths], ignore_index=True)

    voices = read("uci-parkinsons/*.data", sep="\t")
    tables = {
        "stroke": (read("stroke-trial/ist.csv"), "FDEAD"),
        "adult": (read("uci-adult/adult.data", header=None), 14),
        "wine": (read("uci-wine/*.csv", sep=";"), "quality"),
        "heart": (read("uci-heart/*.data", header=None, na_values="?"), 13),
        "students": (read("uci-student/*.csv", sep=";"), "G3"),
        "parkinsons": (voices.drop(columns="subject#"), "total_UPDRS"),
    }
    for name, (rows, label) in tables.items():
        for text in rows.select_dtypes(exclude="number"):
            rows[text] = pd.factorize(rows[text], sort=True)[0]
        persons = voices["subject#"].to_numpy() if name == "parkinsons" else None
        yield name, rows.drop(columns=label).to_numpy(float), rows[label].to_numpy(), persons


def false_alarms(folder):
    """Every other sample has its outcome cut in two. A fifth of the people are kept out."""
    for name, X, y, persons in honest_tables(folder):
        whose, alarms = np.arange(len(y)) if persons is None else persons, 0
        for size in MEMBERS:
            for seed in range(HONEST_SAMPLES):
                rng = generator(seed, "honest", name, size)
                people, order = rng.permutation(np.unique(whose)), rng.permutation(len(y))
                is_in = np.isin(whose[order], people[len(people) // 5 :])
                members, others = order[is_in][:size], order[~is_in][: size // 4]
                labels = y > np.quantile(y, 0.5, method="lower") if seed % 2 else y
                alarms += is_flagged(X, labels, members, others, persons)
        print(f"{name}: {alarms} false alarms in {len(MEMBERS) * HONEST_SAMPLES} tables")


def encodings(codes, y, members, rng):
    """Each way to replace the codes, for all rows. It is fitted on the members, unless it says."""
    sizes, sums = (np.bincount(codes[members], w, 1_000)[codes] for w in (None, y[members]))
    prior, column = y[members].mean(), codes[:, None]
    means = np.where(sizes, sums / np.maximum(sizes, 1), prior)
    encoder = TargetEncoder(cv=KFold(shuffle=True, random_state=sklearn_seed(rng)))
    folds = encoder.fit_transform(column[members], y[members])[:, 0]
    shrunk = encoder.transform(column)[:, 0]
    crossed, left_out = shrunk.copy(), means.copy()
    crossed[members] = folds
    left_out[members] = np.where(sizes > 1, (sums - y) / np.maximum(sizes - 1, 1), prior)[members]
    return {
        "decisions.py's": decisions.MeanLabel(column[members], y[members])(column)[:, -1],
        "means, 3 decimals": means.round(3),
        "means of all rows": pd.Series(y).groupby(codes).transform("mean").to_numpy(),
        "m-estimate, m = 1": (sums + prior) / (sizes + 1),
        "m-estimate, m = 20": (sums + 20 * prior) / (sizes + 20),
        "the same, 4 decimals": ((sums + 20 * prior) / (sizes + 20)).round(4),
        "TargetEncoder": shrunk,
        "weight of evidence": np.log((sums + 0.5) / (sizes - sums + 0.5)),
        "cross-fitted": crossed,
        "leave-one-out": left_out,
    }


def detections(folder):
    flags = []
    for seed in range(ENCODED_SAMPLES):
        rng = generator(seed, "encoded")
        X, y, _ = decisions.drawn(folder, "encoded", rng)
        categories, rows = int(X[:, -1].max()) + 1, rng.permutation(len(y))[:1_000]
        codes, y, (members, others) = (
            X[rows, -1].astype(int),
            y[rows],
            np.split(np.arange(1_000), [800]),
        )
        for name, values in encodings(codes, y, members, rng).items():
            flags.append((name, categories, is_flagged(values[:, None], y, members, others)))
    table = pd.DataFrame(flags, columns=["encoding", "categories", "flagged"])
    print(
        table.pivot_table("flagged", "encoding", "categories", sort=False)
        .sort_index(axis=1)
        .round(2)
        .to_string()
    )


def cost():
    rng = generator(0, "cost")
    X = np.column_stack([rng.integers(2**power, size=400_000) / 7 for power in range(1, 21)])
    y = rng.integers(2, size=len(X))
    halves = (X[:320_000], X[320_000:]), (y[:320_000], y[320_000:])
    sample = sample_of(*halves, sites=(None, None), persons=(None, None))
    start = time.process_time()
    columns_made_from_labels(sample)
    seconds = time.process_time() - start
    tracemalloc.start()
    columns_made_from_labels(sample)
    print(f"400,000 by 20: {seconds:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    false_alarms(Path(sys.argv[1]))
    detections(Path(sys.argv[1]))
    cost()
