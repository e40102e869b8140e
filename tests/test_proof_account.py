"""The argument in docs/method.md, held against other libraries and against worst cases."""

import ast
from contextlib import contextmanager
from decimal import Decimal
from unittest import mock

import dp_accounting
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from releasing import patients
from scipy import stats
from sklearn.metrics import roc_auc_score
from support import ROOT

from heteromia.privacy import account
from heteromia.privacy.account import Account
from heteromia.privacy.guarantee import NAMING_RISK, Proof, mu_for
from heteromia.privacy.members import Members
from heteromia.privacy.training import Trained, train
from heteromia.releasing.proved.tables import in_memory

pytestmark = pytest.mark.filterwarnings("error")
X, Y = patients(500)
X = X.assign(
    year=2000 + X["age"] // 5,
    stage=np.array(["1", "2", "3a"], object)[X["age"] % 3],
    town=np.array([f"t{n}" for n in range(9)], object)[X["age"] % 9],
    street=np.array([f"s{n}" for n in range(7)], object)[X["age"] % 7],
    bill=np.where(X["age"] % 4 == 0, X["dose mg"] * 100, 0),
)
IDS = np.array([f"p{row % 400}" for row in range(len(X))], object)


@contextmanager
def seeded_noise(seed=0):
    with mock.patch.object(account, "urandom", np.random.default_rng(seed).bytes):
        yield


def trained(X, y, persons=None, limit=0.8, task=None):
    return train(Members(in_memory(X, y, persons).records, Account(mu_for(limit))), task)


@pytest.mark.parametrize("limit", [0.55, 0.65, 0.9])
def test_the_account_agrees_with_dp_accounting(limit, monkeypatch):
    """The other library gets the noise that was really added, measured from the answers."""
    multipliers, noisy = [], Account.noisy

    def measured(self, exact, sensitivity, share):
        with mock.patch.object(account, "_gaussians", lambda count: np.full(count, 1e6)):
            multipliers.append(noisy(Account(self.mu), np.zeros(1), sensitivity, share)[0] / 1e6)
        multipliers[-1] /= sensitivity
        return noisy(self, exact, sensitivity, share)

    monkeypatch.setattr(Account, "noisy", measured)
    with seeded_noise():
        assert isinstance(trained(X, Y["ill"], limit=limit), Trained)
    theirs = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    for multiplier, times in pd.Series(multipliers).round(6).value_counts().items():
        theirs.compose(dp_accounting.GaussianDpEvent(multiplier), times)
    proof = Proof.of(mu_for(limit))
    assert proof.epsilon == pytest.approx(theirs.get_epsilon(proof.delta - NAMING_RISK), rel=1e-3)
    assert limit - 1e-6 < proof.auc <= limit


def test_two_releases_add_up_as_dp_accounting_has_it():
    theirs = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    theirs.compose(dp_accounting.GaussianDpEvent(1 / 0.5))
    theirs.compose(dp_accounting.GaussianDpEvent(1 / 0.3))
    assert Proof.of(0.5, 0.3).epsilon == pytest.approx(theirs.get_epsilon(1e-5), rel=1e-3)


def test_the_best_test_of_one_answer_reaches_the_limit_and_its_digits_tell_nothing():
    with seeded_noise():
        without, within = (
            Account(mu_for(0.65)).noisy(np.full(100_000, 0.1 + more), 3, 1) for more in (0, 3)
        )
    sides = np.repeat([0, 1], 100_000)
    assert roc_auc_score(sides, np.append(without, within)) == pytest.approx(0.65, abs=0.004)
    values, counts = np.unique(within, return_counts=True)
    assert np.isin(values[counts > 100], without).all()


def test_the_noise_is_gaussian_and_no_seed_repeats_it():
    draws = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(account._gaussians(20_000))
    assert not np.isin(*draws).any() and stats.kstest(draws[0], "norm").pvalue > 1e-6


def test_the_account_cannot_be_overdrawn():
    budget = Account(1.0)
    budget.noisy(np.zeros(1), 1, 0.7)
    budget.naming_threshold(1.0, 1, 0.7)
    with pytest.raises(RuntimeError):
        budget.noisy(np.zeros(1), 1, 0.31)
    with pytest.raises(RuntimeError):
        budget.naming_threshold(1.0, 1, 0.31)


def test_a_lone_word_is_named_as_rarely_as_stated(monkeypatch):
    monkeypatch.setattr(account, "NAMING_RISK", 0.06)
    budget = Account(0.3)
    threshold = budget.naming_threshold(budget.deviation(2, 1), 3, 0.5)
    with seeded_noise():
        is_named = budget.noisy(np.ones((100_000, 3)), 2, 1) > threshold
    assert 0.02 < is_named.any(axis=1).mean() <= 0.03


def test_only_one_file_of_the_proof_holds_the_records():
    for path in (ROOT / "heteromia/privacy").glob("*.py"):
        names = {
            getattr(node, "attr", None) or getattr(node, "id", None)
            for node in ast.walk(ast.parse(path.read_text()))
        }
        private = names & {"Records", "Cells", "_records", "_features", "_targets", "_weights"}
        assert bool(private) == (path.name == "members.py") or path.name == "records.py", path
        assert not names & {"random", "default_rng"}, path


def questions(table, y, persons, replayed=None):
    """Each exact answer of a training by its keys, with its sensitivity; and the noisy answers.

    With `replayed`, it gets those answers, so that it asks what the other training asked.
    """
    asked, answers, keys = [], [], []
    noisy, histograms, replies = Account.noisy, Members._noisy, iter(replayed or ())

    def counting(self, exact, *how):
        for column, (fixed, names) in enumerate(exact):
            keys.extend((column, key) for key in (*map(range, range(len(fixed))), *names))
        return histograms(self, exact, *how)

    def noting(self, exact, sensitivity, share):
        own = dict(zip(keys or range(exact.size), exact.ravel(), strict=True))
        asked.append((own, sensitivity))
        given = noisy(self, exact, sensitivity, share)
        if replayed:  # a word that only the new person has stays under the threshold
            reply = next(replies)
            given = np.reshape([reply.get(key, 0.0) for key in own], exact.shape)
        answers.append(dict(zip(own, given.ravel(), strict=True)))
        keys.clear()
        return given

    with (
        mock.patch.object(Account, "noisy", noting),
        mock.patch.object(Members, "_noisy", counting),
        seeded_noise(),
    ):
        found = trained(table, y, persons)
    return asked, answers, found


CELLS = st.one_of(
    st.floats(),
    st.integers(-(10**400), 10**400),
    st.text(max_size=3),
    st.sampled_from(
        [
            None,
            pd.NA,
            pd.NaT,
            True,
            -0.0,
            0,
            1,
            30,
            89,
            1e6,
            "a",
            "c",
            "M",
            "3a",
            "t1",
            "s2",
            b"x",
            np.timedelta64(1, "D"),
            np.float32(1),
            "\ud800",
            Decimal("NaN"),
        ]
    ),
)
PERSON = st.tuples(
    st.lists(
        st.lists(CELLS, min_size=X.shape[1] + 1, max_size=X.shape[1] + 1), min_size=1, max_size=3
    ),
    st.sampled_from([1, 1, 300]),
    st.integers(0, len(X)),
)


@pytest.mark.parametrize("label", ["ill", "grade", "cost"])
@pytest.mark.parametrize("has_persons", [False, True])
def test_one_more_person_moves_nothing_by_more_than_its_sensitivity(label, has_persons):
    before, answers, model = questions(X, Y[label], IDS if has_persons else None)
    table, largest = X.assign(label=Y[label], id=IDS).to_numpy(object), [0.0]

    @settings(max_examples=12)
    @given(PERSON)
    def check(person):
        rows, times, place = person
        rows = [[*row, "new"] for row in (rows * times if has_persons else rows[:1])]
        more = np.insert(table, place, np.array(rows, object), axis=0)
        more = np.random.default_rng(place).permutation(more)
        features = pd.DataFrame(more[:, :-2], columns=X.columns, dtype=object)
        after, _, other = questions(
            features, more[:, -2], more[:, -1] if has_persons else None, answers
        )
        for (first, sensitivity), (second, its_own) in zip(before, after, strict=True):
            moves = [second[key] - first.get(key, 0) for key in second]
            assert {*first} <= {*second} and its_own == sensitivity
            assert all(second[key] <= 1 for key in {*second} - {*first})
            assert np.linalg.norm(moves) <= sensitivity * (1 + 1e-9)
            largest[0] = max(largest[0], np.linalg.norm(moves) / sensitivity * (len(first) > 1))
        # So nothing of the members reaches the equation but through those answers.
        assert other.equation.terms == model.equation.terms
        np.testing.assert_array_equal(other.equation.coefficients, model.equation.coefficients)

    check()
    assert largest[0] > 0.999


def test_a_gap_in_a_category_column_respells_nobody_else():
    bands = pd.cut(pd.Series([30, 50, None]), [0, 40, 60])
    ids = pd.Series(pd.Categorical.from_codes([0, 1, -1], [2**60 + 1, 2**60 + 2]))
    without, within = (
        in_memory(pd.DataFrame({"age": bands[:rows]}), bands[:rows], ids[:rows]).records
        for rows in (2, 3)
    )
    assert [*without.row_hashes(True)] == [*within.row_hashes(True)[:2]]


def planted_auc(runs):
    """One patient is ill, and has the largest value of eight columns that tell nothing else."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(1.0 * (rng.random((1500, 9)) < 0.25)).add_prefix("finding")
    ill = 1 * (rng.random(1500) < 0.15 + table["finding0"] / 2)
    planted = pd.DataFrame([dict.fromkeys(table, 1.0) | {"finding0": 0.0}])
    sides = [(table, ill), (pd.concat([table, planted]), np.append(ill, 1))]
    asked, effects = pd.concat([planted * 0, planted]), []
    for records in (in_memory(*side).records for side in sides):
        for _ in range(runs):
            found = train(Members(records, Account(mu_for(0.65))), "classes")
            effects.append(np.diff(found.equation.sums(asked)[:, 0])[0])
    return roc_auc_score(np.repeat([0, 1], runs), effects)


@pytest.mark.slow
def test_a_planted_record_stays_under_the_bound_and_not_with_a_quarter_of_the_noise(monkeypatch):
    with seeded_noise():
        assert 0.55 < planted_auc(500) < 0.65
        gaussians = account._gaussians
        monkeypatch.setattr(account, "_gaussians", lambda count: gaussians(count) / 4)
        assert planted_auc(100) > 0.75
