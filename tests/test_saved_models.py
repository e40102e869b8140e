"""`heteromia audit --model`: a file gives what the same model gives in Python."""

import hashlib
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import patients
from xgboost import XGBClassifier

import heteromia

pytestmark = pytest.mark.usefixtures("here")
TABLE = patients(200).rename(columns={"age": "age in years"})
TABLE = TABLE.replace({"ward": {"Café": "b", "Ünit B": "NA"}}).assign(
    code=np.array(["01", "1", "2"])[np.arange(200) % 3],
    stage=np.arange(200) % 4 * 10,
    smokes=np.arange(200) % 7 < 3,
    ill=lambda table: (table["outcome"] == "ill") * 1,
)
NUMBERS, WORDS = ["age in years", "income", "dose"], ["ward", "code", "stage", "smokes"]
TYPED = TABLE[[*NUMBERS, "stage", "hospital"]].replace({"NA": "East"})
TABLE["hospital"] = TYPED["hospital"]
TYPED = TYPED.astype({"stage": "category", "hospital": "category"})
IMPUTED = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
SELECTED = make_column_selector(dtype_include="category")
FILES = ["--members", "in.csv", "--non-members", "out.csv"]
QUICK = ["--reference-models", 2, "--workers", 1, "--attacks", "loss,lira"]


def piped(step, columns):
    encoder = make_column_transformer((step, columns), remainder=SimpleImputer())
    return make_pipeline(encoder, DecisionTreeClassifier(min_samples_leaf=3))


CASES = {
    "encoder.skops": (piped(OneHotEncoder(), WORDS), TABLE[NUMBERS + WORDS], "outcome"),
    "imputer.joblib": (piped(IMPUTED, WORDS[:2]), TABLE[NUMBERS + WORDS], "smokes too"),
    "selector.pkl": (piped(OneHotEncoder(), SELECTED), TYPED, "outcome"),
    "xgboost.skops": (XGBClassifier(n_estimators=5, enable_categorical=True), TYPED, "ill"),
    "lightgbm.skops": (LGBMClassifier(n_estimators=5, min_data_per_group=5), TYPED, "outcome"),
    "boosting.skops": (HistGradientBoostingClassifier(max_iter=5), TYPED, "outcome"),
    "regressor.joblib": (DecisionTreeRegressor(max_depth=4), TABLE[NUMBERS[1:]], "age in years"),
}
TABLE["smokes too"] = TABLE["ill"] == 1


def save(model, name, table=TABLE, **how):
    writers = {".skops": skops.io.dump, ".joblib": lambda m, p: joblib.dump(m, p, compress=3)}
    writers.get(Path(name).suffix, lambda m, p: Path(p).write_bytes(pickle.dumps(m)))(model, name)
    table[:100].to_csv("in.csv", index=False, **how)
    table[100:].to_csv("out.csv", index=False, **how)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
@pytest.mark.slow
def test_a_saved_model_gets_the_columns_and_types_it_was_fitted_on(name, answer, capsys):
    model, X, label = CASES[name]
    y = TABLE[label]
    save(
        model.fit(X[:100], y[:100]),
        name,
        TABLE.iloc[:, ::-1],
        sep=";",
        decimal=",",
        encoding="cp1252",
    )
    quick = {"reference_models": 2, "workers": 1, "attacks": ["loss", "lira"]}
    expected = heteromia.audit(model, X[:100], y[:100], X[100:], y[100:], **quick).records
    capsys.readouterr()
    found = answer("audit", "--model", name, *FILES, "--label", label, *QUICK, "--out", "report")
    scores = pd.read_csv("report/scores.csv")
    np.testing.assert_allclose(scores[["loss", "lira"]], expected[["loss", "lira"]], rtol=1e-6)
    hashes = [found["examined"]["model_sha256"], *found["examined"]["data_sha256"]]
    assert hashes == [
        hashlib.sha256(Path(f).read_bytes()).hexdigest() for f in (name, *FILES[1::2])
    ]
    assert [*scores["row"][:2]] == [*scores["id"][:2]] == [2, 3]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model", "given"),
    [
        (piped(OneHotEncoder(handle_unknown="ignore"), ["ward"]), lambda X: X),
        (piped(OneHotEncoder(handle_unknown="ignore"), [1]), lambda X: X.to_numpy()),
        (CASES["xgboost.skops"][0], lambda X: X.astype({"ward": "category"})),
        (CASES["boosting.skops"][0], lambda X: X.astype({"ward": "category"})),
    ],
    ids=["named", "array", "xgboost", "boosting"],
)
@pytest.mark.slow
def test_gaps_and_new_words_are_what_they_were_to_the_model(model, given, answer):
    words = np.where(TABLE["ill"], np.tile(["None", "a"], 100), np.tile(["?", "b"], 100))
    save(None, "unused", TABLE.assign(ward=[*words[:-1], "unseen"]))
    inside, outside = (pd.read_csv(name) for name in FILES[1::2])
    sides = [p for t in (inside, outside) for p in (given(t[["income", "ward"]]), t["ill"])]
    joblib.dump(model := clone(model).fit(*sides[:2]), "m.joblib")
    unused = [
        word
        for name in inside
        if name not in ("income", "ward", "ill")
        for word in ("--drop", name)
    ]
    found = answer(
        "audit",
        "--model",
        "m.joblib",
        *FILES,
        "--label",
        "ill",
        *unused,
        "--attacks",
        "loss",
        "--out",
        "report",
    )
    expected = heteromia.audit(model, *sides, attacks="loss").records["loss"]
    np.testing.assert_allclose(pd.read_csv("report/scores.csv")["loss"], expected, rtol=1e-6)
    assert not [warning for warning in found["warnings"] if "among its categories" in warning]


def test_a_model_without_names_takes_the_columns_in_order(answer, refusal):
    table = TABLE[["hospital", *NUMBERS, "ill", "ward"]].assign(subject=np.arange(200) // 2)
    save(
        DecisionTreeClassifier().fit(table[NUMBERS][:100].values, table["ill"][:100]),
        "m.pkl",
        table,
    )
    words = ["audit", "--model", "m.pkl", *FILES, "--label", "ill", *QUICK, "--site", "hospital"]
    assert "fitted on 3 columns without names, and the tables have 5" in refusal(*words)
    table[100:].assign(remarks="in one table only").to_csv("out.csv", index=False)
    found = answer(*words, "--drop", "ward", "--person", "subject")
    assert (found["persons"], found["verdict"]["leaks"]) == (100, True)
    assert "--person" in answer(*words, "--drop", "ward", "--drop", "subject")["warnings"][0]


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


def test_a_skops_file_runs_no_code(refusal, answer, cli):
    words = [*FILES, "--label", "ill", *QUICK]
    Path("m.skops").write_bytes(pickle.dumps(Trap()))
    assert "does not open as a skops file" in refusal("audit", "--model", "m.skops", *words)
    assert not Path("sprung").exists()
    model = make_pipeline(FunctionTransformer(np.real_if_close), DecisionTreeClassifier())
    save(model.fit(TABLE[NUMBERS][:100], TABLE["ill"][:100]), "m.skops")
    assert "numpy.real_if_close" in refusal("audit", "--model", "m.skops", *words)
    assert answer("audit", "--model", "m.skops", *words, "--trust", "numpy.real_if_close")[
        "members"
    ]
    assert "joblib or pickle file runs code" in " ".join(cli("audit", "-h")[1].split())


@pytest.mark.parametrize(
    ("table", "words", "message"),
    [
        (TABLE.drop(columns="dose"), [], "which the model was fitted on, 'dose'"),
        (TABLE, ["--label", "outcome"], "none of the model's classes ('0', '1') in rows in.csv:2,"),
        (TABLE, ["--drop", "dose"], "fitted on 'dose', so it cannot be dropped"),
        (TABLE, ["--model", "in.csv"], "in.csv: it is a table"),
        (TABLE, ["--model", "absent.pkl"], "absent.pkl"),
        (TABLE, ["--person", "hospital"], "3 persons are among both"),
        (TABLE, ["in.csv"], "Saved predictions do not go with --model"),
        (TABLE, ["--members", ""], "give --members"),
        (TABLE, ["--by", "hospitl"], "Unknown column to group by 'hospitl'"),
        (TABLE, ["--non-members", "in.csv"], "the same file"),
        (
            TABLE.astype({"dose": object}).replace({np.nan: "high"}),
            [],
            "'dose' is not a number in rows",
        ),
    ],
)
def test_refusals(refusal, table, words, message):
    save(DecisionTreeClassifier().fit(TABLE[NUMBERS][:100], TABLE["ill"][:100]), "m.pkl", table)
    assert message in refusal("audit", "--model", "m.pkl", *FILES, "--label", "ill", *words)
