"""One contract for every family of model, over its ordinary settings. The cases are in contract/.

A file answers as its model does, a refit has its settings, a harmless model passes with its file
shared, and a leaky one fails.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contract import HORIZON, all_cases
from families import FAMILIES, Fitted, audit_words, cohort

from heteromia.adapters import equations
from heteromia.adapters.files import open_model
from heteromia.adapters.registry import adapter_for, all_adapters
from heteromia.models.estimators import quietly

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
every_case = pytest.mark.parametrize("name", all_cases())
every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
SEED = 20_240_101
"""A date, as people type for a seed. It is long enough to be taken for a patient's id."""
ROWS = 300
RECIPE = """
from contract import all_cases

def train(X, y, seed):
    return all_cases()[{name!r}].train(X, y, seed)
"""


def opened(file):
    return open_model(file, Path(file).read_bytes()).adapter


def as_columns(answers):
    """Of two classes, only the second's."""
    answers = np.asarray(answers, float).reshape(len(answers), -1)
    return answers[:, 1:] if answers.shape[1] == 2 else answers


def answers_of(adapter, X):
    if adapter.task == "survival":
        return as_columns(adapter.cumulative_hazards(X, np.full(len(X), HORIZON)))
    ask = adapter.probabilities if adapter.task == "classes" else adapter.predictions
    return as_columns(ask(X))


@every_case
def test_a_file_answers_as_its_model_does_and_a_refit_has_its_settings(name):
    case = all_cases()[name]
    (X, y), (other_X, other_y) = case.table(ROWS), case.table(ROWS - 50, seed=1)
    model = case.train(X, y, SEED)
    expected = as_columns(case.answers(model, other_X))
    adapter, files = opened(case.save(model)).knowing(y), {*Path().rglob("*")}
    asked = other_X.iloc[:, ::-1] if adapter.columns else other_X
    close = {"rtol": case.tolerance, "atol": case.tolerance}
    np.testing.assert_allclose(answers_of(adapter, asked), expected, **close)
    assert bool(adapter.forgotten) == case.forgets_its_recipe
    if case.forgets_its_recipe:
        return

    refit = adapter.with_its_seeds().refit(other_X, other_y, np.random.default_rng(0))
    np.testing.assert_allclose(answers_of(adapter, asked), expected, **close)
    assert {*Path().rglob("*")} == files

    def by_the_user(seed):
        return as_columns(case.answers(case.train(other_X, other_y, seed), X))

    refitted, wanted = answers_of(adapter_for(refit), X), by_the_user(SEED)
    if case.refits_at_random:
        by_chance = max(np.abs(by_the_user(seed) - wanted).mean() for seed in (1, 2, 3))
        assert np.abs(refitted - wanted).mean() < 2 * by_chance
    else:
        np.testing.assert_allclose(refitted, wanted, **close)


@pytest.mark.slow
@every_case
def test_a_harmless_model_passes_with_its_file_shared(name, cli):
    case = all_cases()[name]
    X, y = case.table(2 * case.members)
    with quietly():
        file = case.save(case.train(X[: case.members], y[: case.members], SEED))
    outcomes = pd.DataFrame(y).rename(columns={"time": "days", "event": "died"})
    recipe = RECIPE.format(name=name) if case.forgets_its_recipe else ""
    # The tables are written in reverse, and a model without names takes its columns in order.
    X = X if opened(file).columns else X.iloc[:, ::-1]
    words = audit_words(Fitted(None, file, None, case.label, recipe), X, outcomes, case.members)
    attacks = ["--reference-models", 4, "--attacks", "loss,lira,file"]
    status, out, err = cli(*words, "--sharing", "file", "--limit", 0.7, *attacks, "--json")
    audit = json.loads(out or pytest.fail(err))
    codes = {blocker["code"] for blocker in audit["blockers"]}
    assert codes == {*case.blockers}, json.dumps(audit["blockers"])
    assert (audit["verdict"]["decision"] == "pass") == (status == 0) == (not case.blockers)


@pytest.mark.slow
@every_family
def test_a_leaky_model_fails_by_its_answers_alone(family, cli):
    features, outcomes = cohort(400, noise=60)
    fitted = family(features[:200], outcomes[:200], leaky=True)
    words = audit_words(fitted, features, outcomes, 200)
    files = {*Path().glob("*"), Path("home")}
    flags = ["--sharing", "answers", "--reference-models", 16, "--limit", 0.6, "--json"]
    status, out, err = cli(*words, *flags)
    audit = json.loads(out or pytest.fail(err))
    assert (status, audit["verdict"]["decision"]) == (1, "fail")
    codes = {blocker["code"] for blocker in audit["blockers"]}
    assert not codes & {"weak-attacks", "unlike-references"}
    metric = {"ill": "auroc", "cost": "r2", "days": "concordance"}[fitted.label]
    assert audit["utility"]["metric"] == metric
    assert {*Path().glob("*")} <= files


def test_the_contract_covers_every_adapter():
    kinds, (X, outcomes) = set(), cohort(200)
    for family in FAMILIES:
        fitted = family(X, outcomes, leaky=False)
        kinds |= {type(opened(fitted.file)), type(adapter_for(fitted.model))}
    assert kinds == {*all_adapters()} - {*equations.ADAPTERS}  # test_equations.py has those
