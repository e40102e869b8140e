"""A release with a proof: from Python and the command line, and as a stand-in."""

import html
import json
import pickle
import re
import shlex
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from releasing import opened, patients, read_afresh
from scipy.stats import norm
from sklearn import compose, linear_model, metrics, neighbors, preprocessing
from sklearn.pipeline import make_pipeline

import heteromia
from heteromia.auditing.examined import sha256
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.equations import own_table
from heteromia.errors import InputError
from heteromia.privacy import account
from heteromia.releasing import procedure
from heteromia.releasing.methods import ROUNDS
from heteromia.releasing.proved.jobs import job_of
from heteromia.store import proofs

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
ROWS = 1237
X, Y = patients(ROWS)
OTHERS, THEIRS = patients(3000, seed=1)
QUICK = {"reference_models": 8, "workers": 1, "attacks": ["loss", "lira"]}
FLAGS = "--reference-models", 8, "--workers", 1, "--attacks", "loss,lira"


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    monkeypatch.setattr(account, "urandom", np.random.default_rng(0).bytes)


def proved(X=X, y=Y["ill"], limit=0.65, **keywords):
    return heteromia.release(None, X, y, limit=limit, proof=True, **keywords)


def words(table=None, out="out", file="in.csv"):
    (X.assign(ill=Y["ill"]) if table is None else table).to_csv("in.csv", index=False)
    return "release", "--proof", "--members", file, "--label", "ill", "--limit", 0.65, "--out", out


def page(folder="out"):
    text = Path(folder, "decision.html").read_text().partition("</style>")[2]
    return html.unescape(re.sub("<[^>]*>", "", text))


def encoded(last):
    words = preprocessing.OneHotEncoder(handle_unknown="ignore"), ["sex", "ward"]
    first = compose.make_column_transformer(words, remainder=preprocessing.StandardScaler())
    return make_pipeline(first, last)


def utility(model, label, rows=OTHERS):
    if label == "cost":
        return metrics.r2_score(THEIRS[label], model.predict(rows))
    chances = model.predict_proba(rows)
    chances = chances[:, 1] if label == "ill" else chances
    return metrics.roc_auc_score(THEIRS[label], chances, multi_class="ovr")


@pytest.mark.parametrize("label", ["ill", "grade", "cost"])
def test_it_predicts_nearly_as_well_as_scikit_learn_and_so_does_its_equation(label):
    found = proved(y=Y[label], out="out")
    last = linear_model.LinearRegression() if label == "cost" else linear_model.LogisticRegression()
    assert utility(found.model, label) > utility(encoded(last).fit(X, Y[label]), label) - 0.03
    assert (found.proof.mu, found.proof.delta) == (pytest.approx(0.545, abs=1e-3), 1e-5)
    assert found.proof.auc == pytest.approx(norm.cdf(found.proof.mu / np.sqrt(2)))
    model = opened({"model.skops": Path("out/model.skops").read_bytes()})
    equation = own_table.equation_in(
        cells := pd.read_csv("out/equation.csv"), cells["coefficient"].to_numpy()
    )
    wanted = model.predict(OTHERS) if label == "cost" else model.predict_proba(OTHERS)
    np.testing.assert_allclose(equation.answers(OTHERS), wanted, 1e-9)
    if label == "ill":
        assert abs(wanted[:, 1].mean() - THEIRS["ill"].mean()) < 0.04


def test_it_finds_years_a_bend_and_rare_amounts_with_no_range_given():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "year": rng.integers(2001, 2019, 12_000),
            "pH": rng.normal(7.4, 0.05, 12_000),
            "bill": np.where(rng.random(12_000) < 0.1, rng.lognormal(9, 1, 12_000), 0),
        }
    )
    parts = (
        (table["year"] - 2010) / 5,
        ((table["pH"] - 7.4) / 0.05) ** 2,
        np.log1p(table["bill"] / 3e3),
    )
    truth = sum(parts)
    model = proved(table, truth + rng.normal(size=12_000)).model
    assert metrics.r2_score(truth, model.predict(table)) > 0.9


def test_noise_beside_zeros_and_ones_makes_no_terms():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(1 * (rng.random((3000, 40)) < 0.3)).add_prefix("c")
    proved(table, table["c0"], out="out")
    terms = pd.read_csv("out/equation.csv")["term"][1:]
    assert sorted(terms) == sorted(f"ramp({name}, 0, 1)" for name in table)


TYPES = {
    "bools": lambda t: t.assign(sex=t["sex"] == "M"),
    "nullable": lambda t: t.assign(
        age=t["age"].astype("Int64").mask(t.index % 9 == 0),
        sex=(t["sex"] == "M").astype("boolean").mask(t.index % 7 == 0),
        ward=t["ward"].astype("string").mask(t.index % 5 == 0),
    ),
    "categories": lambda t: t.assign(
        ward=t["ward"].astype("category"), sex=pd.Categorical(1 + (t["sex"] == "M"))
    ),
    "gaps": lambda t: t.mask(np.random.default_rng(0).random(t.shape) < 0.03),
    "dates and notes": lambda t: t.assign(
        seen=pd.date_range("2020-01-01", periods=len(t)), note=[f"n{n}" for n in t.index]
    ),
    "read as text": lambda t: t.astype(str).assign(ward=" " + t["ward"]),
    "decimals and bands": lambda t: t.assign(
        age=pd.cut(t["age"], range(20, 100, 10)), lab=t["lab"].map(Decimal)
    ),
    "array": lambda t: pd.get_dummies(t, dtype=float).to_numpy(float),
    "array of objects": lambda t: t.to_numpy(object),
}


@pytest.mark.parametrize("typed", TYPES.values(), ids=TYPES)
def test_its_file_takes_the_types_that_it_was_given(typed):
    assert utility(proved(typed(X)).model, "ill", typed(OTHERS)) > 0.74


def test_a_file_as_people_save_it_is_the_same_request_as_its_frame(answer):
    table = X.assign(ill=Y["ill"] == 1, smokes=X["age"] % 3 == 0, lab=X["lab"].round(2))
    table = table.assign(**{"dose mg": X["dose mg"].round(1).mask(X["age"] > 80)})
    table.sample(frac=1, random_state=0).to_csv("eu.csv", sep=";", decimal=",", index=False)
    table.iloc[:, ::-1].to_parquet("in.parquet")
    proved(table.drop(columns="ill"), table["ill"], out="python")
    for file in ("in.csv", "eu.csv", "in.parquet"):
        found = answer(*words(table, f"from-{file}", file), "--seed", len(file))
        assert (found["repeated"], found["sha256"]) == (
            True,
            sha256(Path("python/model.skops").read_bytes()),
        )
    model = opened({"model.skops": Path("python/model.skops").read_bytes()})
    (members,) = found["performance"]
    chances = model.predict_proba(read_afresh(table))[:, 1]
    assert members["utility"] == pytest.approx(metrics.roc_auc_score(table["ill"], chances))


@pytest.mark.parametrize(
    ("lines", "more"),
    [
        (["age;y", "51.-;1", "3;0"], "not known;1"),
        (["age;lab;y", "2.563;0.5;1", "3;0.7;0"], "2,5;1.250;1"),
        (["age,y,", "51,1,", "3,0,"], "4,1,a remark"),
        (['{"age": 5, "y": 1, "id": 1234567890123456789}'], '{"age": "old", "y": 0}'),
    ],
)
def test_one_more_row_of_a_file_changes_how_no_other_is_read(lines, more):
    hashes = []
    for given in (lines, [*lines, more]):
        Path("in.txt").write_text("\n".join(given))
        records = job_of(
            AuditRequest(members="in.txt", label="y", limit=0.65), None
        ).members.records
        hashes.append([*records.row_hashes(by_spelling=True)])
    assert hashes[0] == hashes[1][:-1]


def test_the_file_does_not_show_which_cells_were_one_object(monkeypatch):
    contents = []
    for spelt in (sys.intern, lambda word: "".join([*word])):
        monkeypatch.setenv("HETEROMIA_HOME", str(Path(f"home{len(contents)}").resolve()))
        monkeypatch.setattr(account, "urandom", np.random.default_rng(0).bytes)
        ward = pd.Series([*map(spelt, X["ward"])], dtype=object)
        proved(
            X.assign(ward=ward, before=ward[::-1].map(sys.intern).astype(object).array),
            out=f"out{len(contents)}",
        )
        contents.append(Path(f"out{len(contents)}/model.skops").read_bytes())
    assert contents[0] == contents[1]


def test_one_odd_row_raises_nothing_and_is_named_nowhere(cli):
    table = X.assign(ill=Y["ill"]).astype(object)
    table.loc[5] = ["ZEBRA", "inf", "987654321", "ZEBRA", "ZEBRA", "ZEBRA"]
    table.loc[6, "ill"] = None
    status, out, err = cli(*words(table))
    assert (status, err, "PROVED" in out) == (0, "", True)
    model = zipfile.ZipFile("out/model.skops")
    leaving = [
        *map(model.read, model.namelist()),
        Path("out/equation.csv").read_bytes(),
        page().encode(),
    ]
    assert not re.search(b"ZEBRA|98765", b"".join(leaving))
    assert json.loads(Path("out/release.json").read_text())["performance"][0]["left_out"] == 2


def test_the_page_says_what_is_proved_and_has_nothing_exact(cli, monkeypatch):
    pages, answers, noisy = [], [], account.Account.noisy

    def recording(self, *question):
        answers.append(noisy(self, *question))
        return answers[-1]

    def replaying(self, *question):
        noisy(self, *question)
        return answers.pop(0)

    # Two tables get the same noisy answers.
    for rows, answering in ((ROWS, recording), (ROWS - 1, replaying)):
        monkeypatch.setenv("HETEROMIA_HOME", str(Path(f"home{rows}").resolve()))
        monkeypatch.setattr(account.Account, "noisy", answering)
        table = X.assign(ill=Y["ill"])[:rows]
        assert cli(*words(table, f"out{rows}"), "--note", "<b>Study 7</b>")[0] == 0
        pages.append(re.sub(r"\d\d:\d\d", "", Path(f"out{rows}/decision.html").read_text()))
    assert pages[0] == pages[1]  # and so are the files, whose hashes it has
    text = page(f"out{ROWS}")
    for said in (
        "■ PROVED",
        "65 times in 100",
        "each row",
        "ε = 2.2",
        "columns' names",
        "<b>Study 7",
    ):
        assert said in text
    assert "PASS" not in text and sha256(Path(f"out{ROWS}/equation.csv").read_bytes()) in text


@pytest.mark.slow
def test_a_second_try_spends_again_and_pruning_forgets_nothing(cli, monkeypatch):
    first = proved(out="first")
    assert "None is on record here" in page("first")
    assert cli("cache", "--prune", 0)[0] == 0
    assert proved(seed=5, out="again").summary == first.summary
    assert Path("again/model.skops").read_bytes() == Path("first/model.skops").read_bytes()
    second = proved(limit=0.6, out="second")
    together = norm.cdf(np.hypot(first.proof.mu, second.proof.mu) / np.sqrt(2))
    assert f"in both, their AUC together is at most {together + 0.0005:.3f}, which is over" in page(
        "second"
    )
    proved(X.add_prefix("other "), Y["grade"], out="third")
    assert "2 other proved releases, sent or not. For someone who is in all" in page("third")
    assert not Path("home/proofs").stat().st_mode & 0o077
    monkeypatch.setenv("HETEROMIA_HOME", str(Path("elsewhere").resolve()))
    assert (proved().model.predict_proba(X) != first.model.predict_proba(X)).all()


def test_a_damaged_register_is_not_a_free_try():
    proved()
    next(Path("home/proofs").glob("*/entry.json")).write_text("{")
    with pytest.raises(InputError, match="register of proved releases is damaged"):
        proved()


def test_with_too_few_rows_it_says_how_many_would_do(cli):
    status, _, err = cli(*words(X.assign(ill=Y["ill"])[:25]))
    needed = int(re.search(r"It would take about (\d+)", err)[1])
    assert (status, [*Path("out").glob("model*")], "PROVED" in page()) == (1, [], False)
    assert proved(X[: 2 * needed], Y["ill"][: 2 * needed]).model is not None
    rare = proved(y=X.index < 5)
    assert (rare.model, rare.proof, "each of two classes" in rare.summary) == (None, None, True)


def test_a_person_is_the_unit_if_a_column_names_one(answer, refusal):
    table = pd.concat([X.assign(ill=Y["ill"], patient_id=X.index)] * 3)
    found = answer(*words(table), "--drop", "patient_id")
    assert re.search(r"about 1,2\d0 people", found["summary"])
    assert "each person with all their rows, as the column 'patient_id'" in page()
    table = table.rename(columns={"patient_id": "subject"})
    assert "--person none" in refusal(*words(table, "asked"))
    assert re.search(r"3,7\d0 rows", answer(*words(table, "rows"), "--person", "none")["summary"])


def test_a_model_gives_only_its_columns_and_its_task(answer):
    table = X.assign(ill=Y["ill"], outcome_again=Y["ill"])
    Path("m.pkl").write_bytes(pickle.dumps(linear_model.Ridge().fit(X[["age", "lab"]], Y["ill"])))
    assert (
        "a number from 2 of the 2 columns" in answer(*words(table), "--model", "m.pkl")["summary"]
    )
    assert "a number from" in answer(*words(out="told"), "--task", "number")["summary"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--event", "age"], "not for survival"),
        (["--secret", "age"], "runs none"),
        (["--limit", 0.5], "from 0.501 to 0.999"),
        (["--task", "ranks"], "task"),
        (["--person", "nobody"], "person column"),
    ],
)
def test_what_it_cannot_prove_is_refused_and_spends_nothing(refusal, flags, cause):
    assert cause in refusal(*words(), *flags)
    assert not (Path("out").exists() or [*Path("home").glob("proofs/*")])


@pytest.mark.slow
def test_an_audit_knows_a_proved_file_and_attacks_it_all_the_same(monkeypatch):
    proved(out="out")
    sides = "out/model.skops", X, Y["ill"], OTHERS[:ROWS], THEIRS["ill"][:ROWS]
    quick = QUICK | {"attacks": ["loss", "lira", "file"]}
    found = heteromia.audit(*sides, limit=0.65, **quick, out="audit")
    assert (found.verdict.decision, "■ PROVED" in page("audit")) == ("pass", True)
    assert found.groups["auc_high"].max() < 0.65
    assert not found.concluded(0.64).is_proved
    request = proofs.request_of(sha256(Path("out/model.skops").read_bytes()))
    assert proofs.guarantee_of(request, X.index) and not proofs.guarantee_of(request, X.index // 2)
    proved(persons_members=X.index // 2, out="pairs")
    request = proofs.request_of(sha256(Path("pairs/model.skops").read_bytes()))
    assert proofs.guarantee_of(request, X.index // 2).is_for_persons
    assert not proofs.guarantee_of(request, (ROWS - 1 - X.index) // 2 + 1)
    monkeypatch.setenv("HETEROMIA_HOME", str(Path("elsewhere").resolve()))
    heteromia.audit(*sides, limit=0.65, reference_models=0, out="by evidence")
    assert "PROVED" not in page("by evidence")


@pytest.mark.slow
def test_it_is_the_first_stand_in_and_ends_the_search(cli, answer):
    model = encoded(neighbors.KNeighborsClassifier(9)).fit(X, Y["ill"])
    Path("m.pkl").write_bytes(pickle.dumps(model))
    OTHERS.assign(ill=THEIRS["ill"])[:ROWS].to_csv("others.csv", index=False)
    given = "--model", "m.pkl", "--non-members", "others.csv", *FLAGS
    found = answer("release", *words()[2:], *given)
    assert [each["name"] for each in found["tried"]] == ["own model", "proved"]
    assert (found["kind"], found["proof"]["auc"]) == ("proved", pytest.approx(0.65))
    assert "■ PROVED" in page() and "and choices by them, are not proved" in page()
    assert "1,237" not in page() and sha256(Path("in.csv").read_bytes())[:12] not in page()
    again = answer(*shlex.split(found["command"])[1:], "--workers", 1)
    assert (again["verdict"]["decision"], again["decision"]["basis"]) == ("pass", "proof")
    assert answer(*words(out="alone"), "--model", "m.pkl")["sha256"] == found["sha256"]


@pytest.mark.slow
def test_one_that_is_not_fit_to_use_is_not_taken_but_is_counted(monkeypatch):
    monkeypatch.setattr(procedure, "ROUNDS", ROUNDS[:2])
    crossed = 1 * (X["lab"] * (X["age"] - 60) > 20 * (Y["ill"] - 0.5))  # no sum of single columns
    model = encoded(neighbors.KNeighborsClassifier(15)).fit(X, crossed)
    found = heteromia.release(model, X, crossed, limit=0.7, **QUICK)
    assert (found.model, found.proof, [*found.tried["fate"]]) == (None, None, ["blocked", "loses"])
    proved(out="out")
    assert "here: 1 other proved release" in page()
