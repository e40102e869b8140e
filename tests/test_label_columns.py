"""A target encoding that was fitted outside the model shows in the tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

import heteromia
from heteromia.arrays import generator
from heteromia.auditing.checks.label_columns import columns_made_from_labels
from heteromia.auditing.subjects.inputs import sample_of

ROWS, MEMBERS = 1_000, 800
RNG = generator(0, "label columns")
WARDS, AGES = RNG.integers(20, size=ROWS), RNG.integers(20, 90, size=ROWS)
OUTCOMES = (AGES - 70) / 20 + RNG.logistic(size=ROWS)
DIED, GRADES = (
    (OUTCOMES > 0).astype(int),
    np.array(["low", "mid", "top"])[RNG.integers(3, size=ROWS)],
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def sample(X, y, persons=None, events=None, has_non_members=True):
    def sides(values):
        if values is None:
            return None, None
        return values[:MEMBERS], values[MEMBERS:] if has_non_members else None

    return sample_of(
        sides(X), sides(y), sites=(None, None), persons=sides(persons), events=sides(events)
    )


def flagged(column, y=DIED, form=np.asarray, **more):
    table = form(np.column_stack([AGES, WARDS, column]))
    return [concern.column for concern in columns_made_from_labels(sample(table, y, **more))]


def totals(y=DIED, codes=WARDS):
    """For each row, the sum of the members' labels in its category, and their number."""
    return [np.bincount(codes[:MEMBERS], w, ROWS)[codes] for w in (y[:MEMBERS], None)]


def means(y=DIED):
    return np.divide(*totals(y))


def left_out(y):
    sums, sizes = totals(y)
    return np.where(np.arange(ROWS) < MEMBERS, (sums - y) / (sizes - 1), sums / sizes)


def by_scikit_learn(is_cross_fitted):
    encoder, codes = TargetEncoder(cv=KFold()), WARDS[:, None]
    crossed = encoder.fit_transform(codes[:MEMBERS], DIED[:MEMBERS])
    whole = encoder.transform(codes)
    return np.vstack([crossed, whole[MEMBERS:]]) if is_cross_fitted else whole


SUMS, SIZES = totals()
ENCODINGS = {
    "means": means(),
    "rescaled": 3 - 40 * means(),
    "rounded": means().round(3),
    "with gaps": np.where(WARDS, means(), np.nan),
    "m-estimate": (SUMS + 30 * 0.3) / (SIZES + 30),
    "weight of evidence": np.log((SUMS + 0.5) / (SIZES - SUMS + 0.5)).round(4),
    "TargetEncoder": by_scikit_learn(is_cross_fitted=False),
    "leave-one-out": left_out(DIED),
}


@pytest.mark.parametrize("has_non_members", [True, False])
@pytest.mark.parametrize("name", ENCODINGS)
def test_an_encoding_is_noticed(name, has_non_members):
    assert flagged(ENCODINGS[name], has_non_members=has_non_members) == ["column 3"]


def test_cross_fitting_and_an_encoder_fitted_before_the_split_are_noticed():
    assert flagged(by_scikit_learn(is_cross_fitted=True)) == ["column 3"]
    assert flagged(pd.Series(DIED).groupby(WARDS).transform("mean")) == ["column 3"]


def test_small_categories_that_merge_under_heavy_smoothing_are_noticed():
    sums, sizes = totals(codes=generator(0, "towns").geometric(0.02, ROWS))
    assert flagged((sums + 50 * 0.3) / (sizes + 50)) == ["column 3"]


def test_every_kind_of_label_is_covered():
    times = np.exp(OUTCOMES / 3)
    assert flagged(means(OUTCOMES), OUTCOMES) == ["column 3"]
    assert flagged(left_out(OUTCOMES), OUTCOMES) == ["column 3"]
    assert flagged(means(GRADES == "mid"), GRADES) == ["column 3"]
    assert flagged(means(), times, events=DIED) == ["column 3"]
    assert flagged(means(times), times, events=DIED) == ["column 3"]


def test_every_kind_of_table_is_read():
    def frame(values):
        columns = pd.DataFrame(values, columns=["age", "ward", "ward rate"]).convert_dtypes()
        return columns.assign(grade=GRADES, day=pd.Timestamp(0), empty=np.nan, far=np.inf)

    assert flagged(means(), form=sparse.csr_matrix) == ["column 3"]
    assert flagged(means(), form=frame) == ["'ward rate'"]
    assert flagged(means(), form=lambda values: frame(values).to_numpy()) == ["column 3"]
    from_file = replace(sample(means()[:, None], DIED), feature_names=["rate"])
    assert [concern.column for concern in columns_made_from_labels(from_file)] == ["'rate'"]
    assert not columns_made_from_labels(sample(GRADES, DIED))


def test_honest_columns_are_left_alone():
    pairs, rng = np.arange(ROWS) // 2, generator(0, "honest")
    assert not flagged(OUTCOMES.round(1))  # it predicts the label perfectly
    assert not flagged(DIED)
    assert not flagged(WARDS, 2.5 * WARDS)
    assert not flagged(pairs, np.arange(ROWS) % 2)  # a case and its matched control
    assert not flagged(pairs, rng.random(ROWS) < 0.02)
    assert not flagged(means(rng.permutation(DIED)))  # rates from another year
    grades = rng.integers(20, size=ROWS)  # the same sum as an earlier, narrower set of grades
    earlier = grades.clip(3, 16)
    gap = (grades - earlier)[:MEMBERS].sum()
    earlier[: abs(gap)] += np.sign(gap)
    assert not flagged(earlier, grades)


def test_visits_of_the_same_people_are_no_encoding():
    persons, visits = np.divmod(np.arange(ROWS), 10)
    rng = generator(0, "visits")
    weights = rng.normal(70, 10, 100)[persons] + visits + rng.normal(0, 0.5, ROWS)
    table = np.column_stack([visits, means(weights)])
    concerns = columns_made_from_labels(sample(table, weights, persons))
    assert [concern.column for concern in concerns] == ["column 2"]


def test_it_rules_out_a_pass():
    def audited(X):
        model = LogisticRegression().fit(X[:MEMBERS], DIED[:MEMBERS])
        sides = X[:MEMBERS], DIED[:MEMBERS], X[MEMBERS:], DIED[MEMBERS:]
        return heteromia.audit(model, *sides, limit=0.9, reference_models=8, workers=1)

    honest = pd.DataFrame({"age": AGES / 20})
    assert audited(honest).verdict.decision == "pass"
    audit = audited(honest.assign(ward=means()))
    assert audit.verdict.decision == "undecided"
    assert "label-in-column" in [blocker.code for blocker in audit.blockers]
    assert "The values of 'ward' look made from" in " ".join(audit.warnings)
