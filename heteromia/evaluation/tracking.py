"""Whether something that is measured for pairs of sites rises with their distance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from heteromia.statistics import ALPHA, t_above

FEWEST_SITES = 4
_NEARLY_ONE = 0.999


@dataclass(frozen=True)
class RankCorrelation:
    value: float
    low: float
    high: float
    sites: int


def rank_correlation(pairs: pd.DataFrame) -> RankCorrelation:
    """Spearman's, of the columns `distance` and `gain`, for the sites `first` and `second`.

    Pairs that share a site are not independent. So the 95% interval is a jackknife's that leaves
    out each site with all its pairs (Snijders and Borgatti 1999), on Fisher's scale. It is never
    narrower than that of as many independent pairs.
    """

    def fishers(rows: pd.DataFrame) -> float:
        ranks = rows[["distance", "gain"]].rank()
        if len(rows) < 3 or ranks.nunique().min() < 2:
            return np.nan
        return float(np.arctanh(np.clip(ranks.corr().iloc[0, 1], -_NEARLY_ONE, _NEARLY_ONE)))

    sites, whole = {*pairs["first"], *pairs["second"]}, fishers(pairs)
    others = (pairs[(pairs["first"] != s) & (pairs["second"] != s)] for s in sorted(sites))
    without, count = np.array([*map(fishers, others)]), len(sites)
    distinct = len({*map(frozenset, zip(pairs["first"], pairs["second"], strict=True))})
    margin = np.nan
    if count >= FEWEST_SITES and distinct > 3:
        variance = np.maximum((count - 1) * without.var(), 1.06 / (distinct - 3))
        margin = t_above(ALPHA / 2, count - 1) * np.sqrt(variance)
    value, low, high = np.tanh([whole, whole - margin, whole + margin]).tolist()
    return RankCorrelation(value, low, high, count)
