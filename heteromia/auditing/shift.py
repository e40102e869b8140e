"""Warnings that members and non-members differ in more than membership."""

import numpy as np
import pandas as pd
from scipy import stats

from heteromia import scoring
from heteromia.arrays import Floats, Mask, generator

_SURE = 0.001
_SAMPLE_ROWS = 5_000


def share_warnings(records: pd.DataFrame) -> list[str]:
    """For classes and sites whose shares differ between the two sides by 10 points or more."""
    found = []
    for column, noun, cure in (
        ("label", "classes", "Sample both in the same way."),
        ("site", "sites", "Read auc_membership, which compares within each site, and not auc."),
    ):
        if column in records and (gap := share_gap(records[column], records["member"].to_numpy())):
            found.append(
                f"Members and non-members differ in their {noun}, by {100 * gap:.0f}% of records. "
                f"An attack gains from that without any leak. {cure}"
            )
    return found


def share_gap(values: pd.Series, is_member: Mask) -> float:
    """The total variation between the two sides' values, or 0 if it is small or could be chance."""
    codes, names = pd.factorize(values, use_na_sentinel=False)
    counts = np.array(
        [np.bincount(codes[s], minlength=len(names)) for s in (is_member, ~is_member)]
    )
    shares = counts / counts.sum(axis=1, keepdims=True)
    gap = float(np.abs(shares[0] - shares[1]).sum() / 2)
    return gap if gap >= 0.1 and stats.chi2_contingency(counts).pvalue < _SURE else 0.0


def feature_warnings(features: pd.DataFrame, is_member: Mask) -> list[str]:
    """The blind control: a forest that tries to tell the two sides apart without the model."""
    from sklearn.ensemble import RandomForestClassifier

    rng = generator(0, "shift")
    rows = np.concatenate(
        [rng.permutation(np.flatnonzero(side))[:_SAMPLE_ROWS] for side in (is_member, ~is_member)]
    )
    values = np.column_stack([_ordinal(column.iloc[rows]) for _, column in features.items()])
    forest = RandomForestClassifier(100, min_samples_leaf=3, oob_score=True, random_state=0)
    votes = forest.fit(values, is_member[rows]).oob_decision_function_[:, 1]
    members, others = votes[is_member[rows]], votes[~is_member[rows]]
    blind = scoring.auc(members, others)
    if blind < 0.6 or stats.mannwhitneyu(members, others, alternative="greater").pvalue >= _SURE:
        return []
    return [
        "Members and non-members come from different distributions: their features alone "
        f"tell them apart with an AUC of {blind:.2f}, without the model. The attacks' results "
        "may be site recognition and not leakage. Use non-members from the members' own "
        "source, or give sites."
    ]


def _ordinal(column: pd.Series) -> Floats:
    comparable = column if column.dtype.kind in "iufb" else column.astype(str)
    return np.asarray(pd.factorize(comparable, sort=True)[0], np.float32)
