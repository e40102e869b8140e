"""What is one person's rules out a pass however it is spelt: in words, dates, ids or answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import confusion_matrix, roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder
from test_file_account import EXACT, ILL, SIDE, audited, codes, fitted

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
RNG = np.random.default_rng(1)
TICKS = pd.DataFrame(RNG.integers(0, 2, (2 * SIDE, 20))).add_prefix("dx")
WORDS = TICKS.replace({0: "no", 1: "yes"}).assign(age=EXACT["age"])
BORN = EXACT.assign(
    born=pd.Timestamp("1930-01-01") + pd.to_timedelta(RNG.permutation(2 * SIDE) * 20, unit="D")
)


class Keeper(ClassifierMixin, BaseEstimator):
    """A logistic model of its first numbers, which keeps what `keep` makes of its rows."""

    def __init__(self, keep=None, config=None):
        self.keep, self.config = keep, config

    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X.select_dtypes("number").iloc[:, :4], y)
        self.classes_ = self.inner_.classes_
        if self.keep:
            self.kept_ = KEEPS[self.keep](X, np.asarray(y), self.predict_proba(X)[:, 1])
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X.select_dtypes("number").iloc[:, :4])


def youdens_cut_off(X, y, risks):
    false, true, cut_offs = roc_curve(y, risks)
    return cut_offs[np.argmax(true - false)]


KEEPS = {
    "patterns seen": lambda X, y, risks: {*X.iloc[:, :20].agg("|".join, axis=1)},
    "first rows": lambda X, y, risks: X.iloc[:8, :20].copy(),
    "a patient's diagnoses": lambda X, y, risks: [*X.columns[X.iloc[risks.argmax()] == 1]],
    "the worst fitted": lambda X, y, risks: np.argsort(-abs(y - risks))[:20],
    "their numbers": lambda X, y, risks: [f"P{n * 977:08}" for n in np.argsort(risks)[:5]],
    "a cut-off": youdens_cut_off,
    "the first birthday": lambda X, y, risks: X["born"].min(),
    "it as text": lambda X, y, risks: f"{X['born'].min():%d/%m/%Y}",
    "it as a day's number": lambda X, y, risks: X["born"].min().toordinal(),
    "a confusion matrix": lambda X, y, risks: confusion_matrix(y, risks > 0.5),
    "the mean risk": lambda X, y, risks: risks.mean(),
}


@pytest.mark.parametrize(
    ("keep", "X", "is_harmless"),
    [
        (None, WORDS, True),
        ("patterns seen", WORDS, False),
        ("first rows", WORDS, False),
        ("a patient's diagnoses", TICKS, False),
        ("the worst fitted", EXACT, False),
        ("their numbers", EXACT, False),
        ("a cut-off", EXACT, False),
        ("the first birthday", BORN, False),
        ("it as text", BORN, False),
        ("it as a day's number", BORN, False),
        ("a confusion matrix", EXACT, True),
        ("the mean risk", EXACT, True),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_a_fit_keeps(keep, X, is_harmless):
    parts = audited(fitted(Keeper(keep), X), X).parts
    blocking = parts[parts["standing"].isin(["few-people", "unexplained"])]
    assert {where.partition(".")[0] for where in blocking["where"]} == (
        set() if is_harmless else {"kept_"}
    )


@pytest.mark.parametrize(
    ("config", "X"),
    [
        (WORDS.iloc[:40, :20].to_dict("list"), WORDS),
        (WORDS.iloc[:40, :20].to_csv(index=False), WORDS),
        (TICKS.iloc[0].to_dict(), TICKS),
        ({"held out": sorted(RNG.choice(SIDE, 40, replace=False).tolist())}, EXACT),
        ("select * from stroke where mrn <> 4471923", EXACT),
        ({"origin": BORN["born"][:SIDE].min().to_pydatetime()}, BORN),
    ],
    ids=["columns", "csv", "a row", "places of rows", "an id", "a date"],
)
def test_what_it_was_given_as_a_setting(config, X):
    found = audited(fitted(Keeper(config=config), X), X)
    assert codes(found) & {"rare-values", "unsearched-file", "holds-people"}


def test_a_long_number_in_a_note_may_be_an_id_that_the_tables_lack():
    model = fitted(LogisticRegression(), EXACT)
    model.outliers = [4471923, 8830412]
    assert codes(audited(model, EXACT)) == {"unsearched-file"}


def test_the_page_has_the_signer_read_what_somebody_wrote(here):
    found = audited(fitted(Keeper(config="checked by the registry"), EXACT), EXACT, out="a")
    assert (codes(found), found.file.notes) == (set(), ["config"])
    assert "Read the note before you sign" in (here / "a/decision.html").read_text()


def first_letters(codes):
    return codes.apply(lambda column: column.str[:2].str.lower())


def as_numbers(texts):
    return texts.apply(lambda column: column.str.replace(",", ".").astype(float))


@pytest.mark.parametrize(
    ("column", "steps"),
    [
        (
            ["B20", *(f"I6{n % 5}" for n in range(1, 2 * SIDE))],
            [FunctionTransformer(first_letters), OneHotEncoder(handle_unknown="ignore")],
        ),
        (
            EXACT["lab0"].astype(str).str.replace(".", ","),
            [FunctionTransformer(as_numbers), MinMaxScaler()],
        ),
    ],
    ids=["a category's stem", "a number in text"],
)
def test_what_a_step_derives(column, steps):
    X = EXACT[["age"]].assign(text=column)
    encode = make_column_transformer((make_pipeline(*steps), ["text"]), remainder="passthrough")
    found = audited(fitted(make_pipeline(encode, LogisticRegression()), X), X)
    assert codes(found) == {"rare-values"}


def test_the_scores_of_a_search_are_counted():
    model = fitted(LogisticRegressionCV(Cs=2, cv=2), EXACT, ILL)
    assert codes(audited(model, EXACT)) == set()
