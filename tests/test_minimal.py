"""A model's file as a release writes it: what predicting needs, and the same answers."""

import pickle
import zipfile
from io import BytesIO

import families
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from releasing import opened, patients, read_afresh, writer_of, written
from sklearn import compose, ensemble, neural_network, preprocessing, tree
from sklearn.pipeline import Pipeline, make_pipeline
from xgboost import XGBClassifier

from heteromia.adapters.files import open_model
from heteromia.adapters.registry import adapter_for
from heteromia.auditing.subjects.recipe_file import load_recipe
from heteromia.inspection.inventory import Inventory
from heteromia.releasing.coarse_rows import coarse
from heteromia.releasing.sameness import check_as_recipient

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = patients(600)


@pytest.mark.parametrize("family", families.FAMILIES, ids=lambda family: family.__name__)
def test_each_familys_released_model_answers_as_the_original_for_any_fresh_rows(family):
    members, outcomes = families.cohort(400, seed=1)
    fitted = family(members, outcomes, leaky=False)
    train = fitted.train and load_recipe("recipe.py:train", fitted.train.encode()).train
    events = outcomes["died"] if fitted.label == "days" else None
    files = written(fitted.file, members, outcomes[fitted.label], events, train=train or None)
    released = open_model(*next(iter(files.items()))).adapter

    @settings(max_examples=8, suppress_health_check=list(HealthCheck))
    @given(st.integers(2, 10_000), st.floats(0.5, 3))
    def check(seed, spread):
        rows = read_afresh(spread * families.cohort(30, seed)[0])
        wanted = np.asarray(
            fitted.answers(rows.astype("float32") if "onnx" in fitted.file else rows)
        )
        if released.task == "survival":  # a Cox model's baseline is smoothed
            given = released.cumulative_hazards(rows, np.full(len(rows), 30.0))
            np.testing.assert_allclose(np.exp(-given), np.exp(-wanted), 0, 0.02)
        elif released.task == "classes":
            given = released.probabilities(rows).reshape(len(rows), -1)[:, -1]
            np.testing.assert_allclose(given, wanted, 0, 1e-6)
        else:
            np.testing.assert_allclose(released.predictions(rows), wanted, 1e-7)

    check()


def test_a_network_leaves_without_its_optimiser_notes_paths_or_seed(tmp_path):
    numbers = X[["dose mg", "lab"]]
    network = neural_network.MLPClassifier(6, activation="tanh", max_iter=30, random_state=918273)
    steps = [("ZEBRA", preprocessing.StandardScaler()), ("net", network)]
    model = Pipeline(steps, memory=str(tmp_path / "ZEBRA")).fit(numbers, Y["ill"])
    model.notes = {"first patient": "ZEBRA"}
    before = pickle.dumps(model)
    files = written(model, numbers, Y["ill"])
    released, schema = (
        opened(files),
        zipfile.ZipFile(BytesIO(files["model.skops"])).read("schema.json"),
    )
    assert (b"ZEBRA" in schema, b"918273" in schema, pickle.dumps(model)) == (False, False, before)
    numbers_in = {path for path, piece in Inventory.of(adapter_for(released)).pieces.items()}
    assert not {
        path for path in numbers_in if "optimizer" in path or "loss_" in path or "var_" in path
    }
    assert released[-1].activation == "tanh"
    np.testing.assert_array_equal(released.predict_proba(numbers), model.predict_proba(numbers))


def test_a_probit_model_leaves_without_its_covariance_or_rows():
    model = smf.probit("ill ~ age + lab + sex", X.join(Y).assign(id="NHS123")).fit(disp=0)
    files = written(model, X, Y["ill"])
    assert b"NHS123" not in files["model.pkl"]
    pieces = Inventory.of(adapter_for(opened(files))).pieces
    assert not [path for path in pieces if "cov_params" in path or "Hessian" in path]
    np.testing.assert_array_equal(opened(files).predict(X), model.predict(X))


def test_what_only_gaps_and_new_categories_need_stays():
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-7)
    first = compose.make_column_transformer((encoder, ["sex", "ward"]), remainder="passthrough")
    model = make_pipeline(first, tree.DecisionTreeClassifier(max_depth=4)).fit(X, Y["ill"])
    odd = X.assign(ward="south", lab=np.nan)
    np.testing.assert_array_equal(
        opened(written(model, X, Y["ill"])).predict(odd), model.predict(odd)
    )


@pytest.mark.parametrize("as_booster", [False, True])
def test_lightgbm_loses_a_rare_category_and_its_ranges_and_answers_alike_afresh(as_booster):
    wards = np.array([f"w{n:02}" for n in range(40)])[np.arange(600) % 40]
    table = X[["age", "lab"]].assign(ward=pd.Categorical(np.where(X.index == 7, "aa rare", wards)))
    ill = ((np.arange(600) % 40 % 3 == 0) ^ (X["lab"] > 1)) * 1
    model = lightgbm.LGBMClassifier(n_estimators=5, min_data_per_group=5, verbose=-1).fit(
        table, ill
    )
    writer = writer_of(model.booster_ if as_booster else model, table, ill)
    ((name, content),) = writer.own_model()[1].items()
    released = open_model(name, content).adapter
    text = getattr(released.model, "booster_", released.model).model_to_string()
    assert ("cat_threshold" in text, "aa rare" in text) == (True, False)
    assert f"{X['lab'].max():.5f}"[:-1] not in text
    fresh = read_afresh(table[5:30]).astype({"ward": "category"})
    given = released.probabilities(fresh).reshape(len(fresh), -1)[:, -1]
    np.testing.assert_allclose(given, model.predict_proba(fresh)[:, 1])


@pytest.mark.slow
def test_a_file_that_answers_otherwise_for_its_recipient_is_caught():
    table = X[["age", "ward"]].astype({"ward": "category"})
    ill = 1 * (X["ward"] == "east")
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(table, ill).booster_
    original, text = writer_of(model, table, ill).original, model.model_to_string()
    check_as_recipient("model.txt", text.encode(), original.model, original)
    forgetful = text.partition("pandas_categorical")[0].encode()
    with pytest.raises(ValueError, match="answers otherwise for rows that are read afresh"):
        check_as_recipient("model.txt", forgetful, original.model, original)
    with pytest.raises(ValueError, match=r"cannot be used in another process.*heteromia"):
        check_as_recipient("model.pkl", pickle.dumps(original.model), original.model, original)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.GradientBoostingClassifier(n_estimators=10),
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1),
        XGBClassifier(n_estimators=10),
    ],
    ids=lambda model: type(model).__name__,
)
def test_trees_that_were_fitted_on_coarse_rows_answer_alike_for_the_real_ones(model):
    numbers = X[["age", "dose mg", "lab"]]
    rounded = coarse(numbers, (), 10, rounds_down=isinstance(model, XGBClassifier))
    assert not rounded["lab"].isin(numbers["lab"]).any()
    model.fit(rounded, Y["ill"])
    np.testing.assert_allclose(model.predict_proba(numbers), model.predict_proba(rounded))
