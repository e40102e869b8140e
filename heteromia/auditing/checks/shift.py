"""Signs that members and non-members differ in more than membership."""

import numpy as np
import pandas as pd
from scipy import stats

from heteromia import statistics
from heteromia.arrays import Floats, Ints, Mask, first_rows
from heteromia.attacks.protocol import View
from heteromia.attacks.registry import built_in
from heteromia.evaluation.concerns import (
    Concern,
    CopiedNonMembers,
    DifferentFeatures,
    DifferentShares,
    Twins,
)
from heteromia.evaluation.evidence import one_row_each
from heteromia.evaluation.views import TrainedTarget, run_attack
from heteromia.runtime.limits import SMALLEST_SITE

_SURE = 0.001
_SAMPLE_ROWS = 5_000


def differences(rows: TrainedTarget, records: pd.DataFrame) -> list[Concern]:
    is_member = records["member"].to_numpy()
    persons = pd.factorize(records["person"])[0] if "person" in records else None
    one_each = np.arange(len(is_member)) if persons is None else first_rows(persons)
    found = different_shares(records.sort_index(), rows.is_regression)
    if blind := _blind_auc(rows.features[one_each], is_member[one_each]):
        found.append(DifferentFeatures(blind))
    return [*found, *_twins(rows, is_member)]


def different_shares(records: pd.DataFrame, is_regression: bool = False) -> list[Concern]:
    """For classes and sites whose shares differ between the two sides by 10 points or more."""
    people = one_row_each(records)
    is_member, labels = people["member"].to_numpy(), people["label"]
    if is_regression and labels.dtype.kind in "iuf":
        labels = (5 * labels.rank(pct=True)).clip(upper=4.5) // 1
    found: list[Concern] = []
    if gap := share_gap(labels, is_member):
        found.append(DifferentShares("outcomes" if is_regression else "classes", gap))
    if "site" in people and (gap := share_gap(people["site"], is_member)):
        found.append(DifferentShares("sites", gap))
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


def _twins(target: TrainedTarget, is_member: Mask) -> list[Concern]:
    records = _record_codes(target)
    if (twins := np.isin(records[~is_member], records[is_member])).mean() <= 0.01:
        return []
    usual = pd.Series(records[is_member]).duplicated(keep=False).mean()
    if (count := int(twins.sum())) > stats.binom.isf(_SURE, len(twins), usual + 0.01):
        return [Twins(count), CopiedNonMembers()]
    return [Twins(count)]


def copied_members(target: TrainedTarget, is_member: Mask) -> Ints | None:
    """A code that a row's copies share, if members repeat, as after oversampling.

    None if they repeat about as often as non-members equal one, for then they are different people.
    """
    records = _record_codes(target)
    members, others = records[is_member], records[~is_member]
    by_chance = np.isin(others, members).mean() if len(others) else 0
    if pd.Series(members).duplicated(keep=False).mean() <= 2 * by_chance + 0.01:
        return None
    return 2 * records + is_member if len(np.unique(members)) >= SMALLEST_SITE else None


def _record_codes(target: TrainedTarget) -> Ints:
    hashes = pd.util.hash_pandas_object(pd.DataFrame(target.features), index=False).to_numpy()
    return np.asarray(pd.factorize(hashes + pd.util.hash_array(target.labels))[0])


def _blind_auc(features: Floats, is_member: Mask) -> float:
    """Of the control attack when it knows every row, or 0 if that is small or could be chance."""
    rows = np.concatenate([np.flatnonzero(s)[:_SAMPLE_ROWS] for s in (is_member, ~is_member)])
    ranks, truth = stats.rankdata(features[rows], axis=0), is_member[rows]
    everyone = np.arange(len(rows))
    view = View(ranks, 0 * everyone, everyone >= 0, everyone, truth)
    votes = run_attack(built_in()["blind"], view, 0)
    auc, test = (
        statistics.auc(votes[truth], votes[~truth]),
        stats.mannwhitneyu(votes[truth], votes[~truth], alternative="greater"),
    )
    return auc if auc >= 0.6 and test.pvalue < _SURE else 0.0
