"""`bayes`, the ceiling, `redraw`, and when a noise model may be believed."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from support import ORIGINALS, needs_originals

from heteromia import inferability
from heteromia.benchmark.inferability import analyse, binarise
from heteromia.errors import InputError
from heteromia.fdi import rates
from heteromia.fdi.bayes import Bayes
from heteromia.fdi.noise import Keep
from heteromia.fdi.ranking import standing, top_k_chance
from heteromia.fdi.settings import BenchmarkFdi
from heteromia.models.recipe import Model
from heteromia.splits.roles import Assignment
from heteromia.study.plan import Scenario, Trial

rng = np.random.default_rng
KS = [1, 2]
MODELS = ["keep", "retain", "redraw"]


def likelihoods(history, model, p):
    """Every possible view, and its (views, users) chance, from the models' definitions."""
    per_column = []
    for column in (history != 0 if model == "retain" else history).T.astype(float):
        values = np.unique([*column, 0] + [1] * (model == "retain"))[:, None]
        chances = {
            "keep": p * (values == column) + (1 - p) * (values == 0),
            "retain": np.where(values == column, p, 1 - p),
            "redraw": (1 - p) * (values == column) + p * (values == column).mean(1, keepdims=True),
        }
        per_column.append(list(zip(values[:, 0], chances[model], strict=True)))
    cells = [tuple(zip(*view, strict=True)) for view in product(*per_column)]
    return np.array([c[0] for c in cells]), np.array([np.prod(c[1], axis=0) for c in cells])


def optimum(chances):
    return np.array([np.sort(chances)[:, -k:].sum() / chances.shape[1] for k in KS])


def exact_rates(history, views, chances, **how):
    """(users, ks), by giving every view of every user as a real target."""
    found = np.zeros((len(history), len(KS)))
    for view, chance in zip(views, chances, strict=True):
        if chance.any():
            each = inferability(history, np.tile(view, (len(history), 1)), k=KS, draws=1, **how)
            found += chance[:, None] * each.per_user[[f"measured_top_{k}" for k in KS]].to_numpy()
    return found


def tiny(values):
    shape = st.tuples(st.integers(2, 5), st.just(3))
    return arrays(float, shape, elements=st.sampled_from(values), fill=st.nothing())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("values", [[0, 1], [0, 1, 2.5]], ids=["binary", "weighted"])
@settings(max_examples=4)
@given(data=st.data(), p=st.sampled_from([0.6, 0.2, 0.9, 1.0]))
def test_bayes_is_the_enumerated_optimum_and_no_metric_beats_it(model, values, data, p):
    history = data.draw(tiny(values))
    views, chances = likelihoods(history, model, p)
    np.testing.assert_allclose(chances.sum(axis=0), 1)
    best = exact_rates(history, views, chances, metric="bayes", **{model: p}).mean(axis=0)
    np.testing.assert_allclose(best, optimum(chances))
    metric = data.draw(st.sampled_from(["hamming", "l1", "l2", "lp", "cosine", "js"]))
    other = exact_rates(history, views, chances, metric=metric, weights="idf").mean(axis=0)
    assert (other <= best + 1e-9).all()


@pytest.mark.parametrize("model", MODELS)
def test_the_ceiling_is_the_optimum_whatever_the_metric(model):
    history = np.array([[1, 2, 0], [1, 3, 0], [1, 2, 2], [0, 2, 0], [1, 0, 0], [1, 2, 2]])
    expected = optimum(likelihoods(history, model, 0.6)[1])
    found = [
        inferability(history, k=KS, metric=metric, draws=250, **{model: 0.6}).top_k
        for metric in ("bayes", "hamming")
    ]
    assert list(found[0]["measured"]) == list(found[0]["ceiling"]) == list(found[1]["ceiling"])
    assert ((found[0]["ceiling_low"] < expected) & (expected < found[0]["ceiling_high"])).all()


@pytest.mark.parametrize("model", ["keep", "retain"])
@given(history=tiny([0, 1, 1, -2]), p=st.sampled_from([0.1, 0.6, 0.95, 1.0]))
def test_no_guarantee_of_bayes_exceeds_its_true_rate(model, history, p):
    chances = likelihoods(history, model, p)[1]
    as_likely = (chances[:, None, :] >= chances[:, :, None] * (1 - 1e-9)).sum(axis=2)
    true = np.column_stack([(chances * (as_likely <= k)).sum(axis=0) for k in KS])
    found = inferability(history, k=KS, metric="bayes", draws=1, **{model: p}).per_user
    assert (found[[f"guaranteed_top_{k}" for k in KS]].to_numpy() <= true + 1e-9).all()


@pytest.mark.parametrize("metric", ["bayes", "hamming"])
def test_the_product_bound_is_exact_for_independent_rivals(metric):
    history = np.vstack([np.ones(4), 1 - np.eye(4)])  # each rival lacks a feature of its own
    found = inferability(history, keep=0.6, k=[1, 3], metric=metric).per_user.iloc[0]
    assert found["guaranteed_top_1"] == pytest.approx(0.6**4)  # the union bound gives 0
    assert found["guaranteed_top_3"] == pytest.approx(1 - 1.6 / 3)


def test_searching_by_value_equals_comparing_every_value():
    history = rng(0).integers(0, 4, (200, 12)) * (rng(1).random(12) > rng(2).random((200, 12)))
    matrix, own = sparse.csr_array(history.astype(float)), np.arange(200)
    views = Keep(0.5).view(matrix, own, 0, 0)
    seen = views.toarray()[:, None]
    possible = ((seen == 0) | (seen == history)).all(axis=2)
    expected = standing(np.where(possible, (history != 0).sum(1), 99), own, 0)
    found = rates.simulate(Bayes(matrix, Keep(0.5)), Keep(0.5), own, KS, draws=1, seed=0)
    np.testing.assert_allclose(found.chance, top_k_chance(*expected, KS))


def test_redraw_tells_zero_from_empty_and_counts_differing_columns():
    table = pd.DataFrame({"user": [*"abc"], "dose": [0, np.nan, 2], "sex": ["f", "f", "f"]})
    for metric in ("hamming", "l1", "bayes"):
        found = inferability(table, redraw=0, k=1, metric=metric, layout="wide").top_k.iloc[0]
        assert (found["measured"], found["ceiling"]) == (1, 1)
    found = inferability(table, redraw=1, k=1, layout="wide").top_k.iloc[0]
    assert found["ceiling"] == pytest.approx(1 / 3)
    assert np.isnan(found["guaranteed"])


def test_students_under_redraw_gives_the_independently_measured_figures(students):
    table = pd.DataFrame(binarise(students)[0].indices.reshape(649, -1)).add_prefix("c")
    found = inferability(table, redraw=0.5, k=1, layout="wide").top_k.iloc[0]
    assert (found["measured"], found["ceiling"]) == pytest.approx((0.58, 0.66), abs=0.025)
    assert found["ties_lose"] - 0.02 < found["ties_lose_low"] < found["ties_lose"]


def test_a_study_measures_redraw_unless_told_not_to(heart):
    own = Trial(Scenario("heart", "natural", Assignment("VA", ("CH",)), Model()), 0)
    light, heavy, none = (
        analyse(heart, own, BenchmarkFdi(retain_sweep=[], redraw=p)).redrawn
        for p in (0.1, 0.6, None)
    )
    assert light[0, 0] > 0.9 > heavy[0, 1] > heavy[0, 0]
    assert none is None


@needs_originals
def test_ego_facebook_has_its_ceiling_and_a_guarantee_worth_reading(answer):
    found = answer("fdi", ORIGINALS / "ego-facebook/user-features.csv", "--keep", 0.8, "--k", 1)
    assert found["top_k"][0]["ceiling"] == pytest.approx(0.79, abs=0.01)
    assert 0.55 < found["top_k"][0]["ceiling_guaranteed"] < 0.77


BITS = (rng(0).random((300, 60)) < 0.3).astype(float)
KEPT = BITS * (rng(1).random(BITS.shape) < 0.7)
PEOPLE = pd.DataFrame(rng(2).integers(1, 9, (300, 6)), columns=[*"abcdef"])
IS_HIT = rng(3).random(PEOPLE.shape) < 0.3
REDRAWN = PEOPLE.mask(IS_HIT, PEOPLE.apply(rng(4).permutation))


def named(table):
    return table.reset_index(names="user")


@pytest.mark.parametrize(
    ("history", "target", "noise", "why"),
    [
        (BITS, KEPT, {"keep": 0.7}, ""),
        (BITS, abs(BITS - (rng(5).random(BITS.shape) < 0.1)), {"retain": 0.9}, ""),
        (named(PEOPLE), named(REDRAWN), {"redraw": 0.3}, ""),
        (BITS, KEPT, {"keep": 0.9}, "their probability is 0.70"),
        (BITS, KEPT, {"retain": 0.91}, "do not appear as often"),
        (BITS, BITS[::-1], {"keep": 0.7}, "a feature that their user lacks"),
        (BITS, BITS * (np.arange(60) < 42), {"keep": 0.7}, "some features"),
        (BITS, BITS * (np.arange(300) < 210)[:, None], {"keep": 0.7}, "some users"),
        (BITS, 2 * KEPT, {"keep": 0.7}, "another value"),
        (
            named(PEOPLE),
            named(PEOPLE.mask(IS_HIT, PEOPLE % 8 + 1)),
            {"redraw": 0.34},
            "random draw",
        ),
        (named(PEOPLE), named(REDRAWN.replace(1, 99)), {"redraw": 0.3}, "nobody in the history"),
    ],
    ids=lambda value: str(value) if isinstance(value, str | dict) else "",
)
def test_bounds_are_shown_only_if_the_real_targets_fit(history, target, noise, why):
    found = inferability(history, target, metric="bayes", attack_accuracy=0.5, **noise)
    assert why in found.misfit
    assert found.top_k["measured"].notna().all()
    if why:
        assert found.top_k.filter(regex="guaranteed|ceiling|paper").isna().all(axis=None)
        assert found.per_user.filter(regex="guaranteed|bayes").isna().all(axis=None)
        assert found.ceiling_gap is found.thinning is None
    else:
        assert (found.misfit, found.noise_fit.best) == ("", *noise)
        assert found.ceiling_gap == pytest.approx(found.top_k["measured"][0] - 0.5, abs=0.06)


def test_a_model_that_passes_its_tests_but_breaks_its_promise_is_not_believed():
    shared = np.eye(200).repeat(2, axis=0).repeat(3, axis=1)  # twins, with a feature each besides
    history = np.hstack([np.eye(400), shared])
    # Half is kept, but always with what tells the twins apart.
    target = np.hstack([np.eye(400), shared * (np.arange(600) % 3 == np.arange(400)[:, None] % 2)])
    found = inferability(history, target, keep=0.46, metric="bayes", k=1)
    assert found.misfit == "more are found than it allows"
    assert found.top_k[["guaranteed", "ceiling"]].isna().all(axis=None)


def pairs_of(bits):
    return pd.DataFrame(dict(zip(("user", "feature"), np.nonzero(bits), strict=True)))


@pytest.mark.parametrize("p", [0.3, 0.6])
def test_users_of_whom_nothing_was_seen_are_allowed_for(p):
    history = pairs_of(rng(0).random((1500, 300)) < 0.01)
    target = history[rng(1).random(len(history)) < p]
    found = inferability(history, target, keep=p, metric="bayes", k=1)
    assert (found.misfit, found.noise_fit.keep) == ("", pytest.approx(p, abs=0.03))
    assert found.top_k["ceiling"].item() == pytest.approx(found.top_k["measured"].item(), abs=0.025)


def test_a_chosen_few_have_no_ceiling_and_newcomers_change_nothing():
    flipped = abs(BITS - (rng(5).random(BITS.shape) < 0.1))
    history, target = pairs_of(BITS), pairs_of(flipped)
    large = target[BITS.sum(axis=1)[target["user"]] > 20]
    assert "no random sample" in inferability(history, large, retain=0.9).misfit
    assert inferability(history, target[target["user"] < 80], retain=0.9).misfit == ""
    strangers = pd.DataFrame({"user": range(1000, 1040), "feature": range(1000, 1040)})
    assert inferability(history, pd.concat([target, strangers]), retain=0.9).misfit == ""


def test_keep_says_that_it_cannot_see_a_zero():
    table = named(pd.DataFrame(BITS[:, :12]).add_prefix("c"))
    blanked = table.mask((rng(0).random(table.shape) < 0.3) & (table.columns != "user"))
    assert "a 0 from an empty cell" in inferability(table, blanked, keep=0.7).misfit
    assert "takes a 0 for an absent feature" in inferability(table, keep=0.7).notes[-1]
    nothing = table.assign(c0=0, c1=0)[["user", "c0", "c1"]]
    found = inferability(nothing, keep=0.7, k=1, layout="wide")
    assert found.top_k["ceiling"].item() == pytest.approx(1 / 300)


@pytest.mark.parametrize("metric", ["bayes", "l1"])
def test_a_column_of_text_stays_one_where_the_target_has_only_numbers(metric):
    table = pd.DataFrame({"user": [*"abcde"], "kids": ["0", "1", "2", "3+", "many"], "x": 5})
    found = inferability(table, table[:3], keep=1, k=1, metric=metric, layout="wide")
    assert found.top_k["measured"].item() == 1


def test_hamming_keeps_its_guarantee_when_only_values_change():
    found = inferability(3 * BITS, 2 * KEPT, keep=0.7, k=1)
    assert found.top_k["guaranteed"].item() > 0.9
    assert np.isnan(found.top_k["ceiling"].item())


@pytest.mark.parametrize(
    ("accuracy", "words"), [(0.1, "can still gain"), (0.99, "the noise model rules out")]
)
def test_an_attack_is_set_against_the_ceiling(cli, answer, here, accuracy, words):
    named(PEOPLE).to_csv("t.csv", index=False)
    asked = "fdi", "t.csv", "--redraw", 0.4, "--attack-accuracy", accuracy
    found = answer(*asked)
    assert found["ceiling_gap"] == pytest.approx(found["top_k"][0]["ceiling"] - accuracy)
    assert found["attack_gap"] == pytest.approx(found["top_k"][0]["measured"] - accuracy)
    assert words in " ".join(cli(*asked)[1].split())


@pytest.mark.parametrize(
    ("history", "asked", "words"),
    [
        (BITS, {"target": KEPT, "metric": "bayes"}, "under a noise model"),
        (BITS, {"keep": 0.5, "redraw": 0.5}, "`keep` or `redraw`, not both"),
        (BITS, {"redraw": 1.5}, "redraw"),
        (pd.DataFrame({"user": [1, 1, 2], "feature": [*"aba"]}), {"redraw": 0.5}, "wide table"),
        (sparse.eye_array(30_000), {"redraw": 0.5}, "For sparse data use --keep"),
        (BITS, {"keep": 1, "population": 299}, "smaller than its sample"),
        (BITS[:5], {"keep": 1, "population": 299}, "needs 20 users"),
    ],
)
def test_what_cannot_be_answered_is_refused(history, asked, words):
    with pytest.raises(InputError, match=words):
        inferability(history, **asked)
