"""Do intervals hold, and is the worst group the right one? python benchmarks/groups.py

Scores are drawn, so that the truth is known. Each case is repeated 2,000 times (500 for groups).
"""

import numpy as np
import pandas as pd
from scipy import stats

from heteromia import statistics
from heteromia.auditing.records import against_non_members
from heteromia.evaluation.groups import is_exposed, worst_group
from heteromia.runtime.pool import LocalPool


def shifted(auc, size, rng):
    """Every member's score is higher by the same amount."""
    return rng.normal(np.sqrt(2) * stats.norm.ppf(auc), 1, size)


def mixed(auc, size, rng):
    """Most members are plain to see, and the rest are like non-members: the hard case."""
    return rng.normal(size=size) + 20 * (rng.random(size) < 2 * auc - 1)


def coverage(members_of, auc, size, repeats):
    """How often our interval, and DeLong's, holds the true AUC."""
    rng, covered = np.random.default_rng([size, round(1_000 * auc)]), []
    for _ in range(repeats):
        sides = members_of(auc, size, rng), rng.normal(size=size)
        low, high = statistics.auc_interval(*sides)
        delong = stats.norm.isf(0.025) * np.sqrt(statistics.auc_variance(*sides))
        covered.append([low <= auc <= high, abs(statistics.auc(*sides) - auc) <= delong])
    return dict(zip(["ours", "DeLong"], np.mean(covered, axis=0), strict=True))


def search(seed, planted_auc, size=1_000, wards=20):
    """Three related attacks on two classes, three sites and 20 wards. Ward 0 may be exposed."""
    rng, is_member = np.random.default_rng(seed), np.arange(2 * size) < size
    named = pd.DataFrame({"ward": rng.integers(wards, size=2 * size)})
    lift = np.sqrt(2) * stats.norm.ppf(planted_auc) * (is_member & (named["ward"] == 0))
    shared = rng.normal(size=2 * size)
    scores = {name: (shared + rng.normal(size=2 * size)) / np.sqrt(2) + lift for name in "abc"}
    records = pd.DataFrame(
        {"member": is_member, "label": rng.random(2 * size) < 0.2, **scores}
        | {"site": rng.choice(3, 2 * size, p=[0.8, 0.17, 0.03])}
    )
    groups = against_non_members(records, [*scores], named).groups
    worst, others = worst_group(groups), groups.query("by == 'ward' and value != 0")
    return {
        "alarm": is_exposed(worst),
        "names ward 0": is_exposed(worst) and (worst["by"], worst["value"]) == ("ward", 0),
        "other wards cover 0.5": ((others["auc_low"] <= 0.5) & (others["auc_high"] >= 0.5)).mean(),
    }


if __name__ == "__main__":
    cases = [
        (kind, auc, size, 2_000)
        for kind in (shifted, mixed)
        for size in (30, 100, 1_000)
        for auc in (0.5, 0.7, 0.9, 0.97, 0.99)
    ]
    with LocalPool() as pool:
        covered = pd.DataFrame(pool.map(coverage, cases))
        searches = {
            f"ward 0 at {auc}": pd.DataFrame(
                pool.map(search, [(s, auc) for s in range(500)])
            ).mean()
            for auc in (0.5, 0.8, 0.9)
        }
    covered.index = pd.MultiIndex.from_tuples(
        [(k.__name__, size, auc) for k, auc, size, _ in cases]
    )
    print("Coverage of 95% intervals, by kind of scores, records a side, and true AUC")
    print(covered.unstack().round(3).to_string())
    print("\nThe worst of 25 groups, of which ward 0 holds 5% of the records")
    print(pd.DataFrame(searches).round(3))
