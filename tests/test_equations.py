"""Additive models as equations: written from their answers, read back, and used from R."""

import io
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from releasing import equation_of, opened, patients, read_afresh, writer_of, written
from scipy.special import expit
from sklearn import linear_model, preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import heteromia
from heteromia.adapters.files import open_model
from heteromia.equations import fitting, own_table, spelling
from heteromia.equations.terms import Factor
from heteromia.errors import InputError
from heteromia.releasing.rounding import COARSE, FINE, Numbers
from heteromia.statistics import concordance

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
SIDE = 600
X, Y = patients(2 * SIDE)
NUMBERS, WORDS = ["age", "dose mg", "lab"], ["sex", "ward"]
MEMBERS = X.join(Y)[:SIDE]
FRESH = read_afresh(X[SIDE:][X["dose mg"].between(*MEMBERS["dose mg"].quantile([0, 1]))])
FRESH = FRESH[FRESH["lab"].between(*MEMBERS["lab"].quantile([0, 1]))]
QUICK = {"limit": 0.75, "reference_models": 8, "workers": 1, "attacks": ["loss", "lira", "file"]}
LOGISTIC = linear_model.LogisticRegression(max_iter=2_000)
FLAGS = ["--reference-models", 8, "--workers", 1, "--attacks", "loss,lira,file", "--limit", 0.75]


def after(*steps, last=LOGISTIC):
    words = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), WORDS
    numbers = make_pipeline(*steps, preprocessing.StandardScaler()), NUMBERS
    return clone(make_pipeline(make_column_transformer(words, numbers), last))


def fitted(model, label="ill", features=X):
    return model.fit(features[:SIDE], Y[label][:SIDE])


def from_the_table(files, rows, labels):
    table = open_model("equation.csv", files["equation.csv"]).adapter
    return table.with_members(rows, labels)


@pytest.mark.parametrize(
    ("model", "label", "within"),
    [
        (after(preprocessing.MinMaxScaler()), "ill", 1e-9),
        (after(PCA(2)), "grade", 1e-9),
        (after(last=LinearDiscriminantAnalysis()), "ill", 1e-9),
        (after(last=GaussianNB()), "ill", 1e-8),
        (after(preprocessing.PolynomialFeatures(2)), "ill", 1e-8),
        (after(preprocessing.SplineTransformer(4, knots="quantile")), "ill", 0.02),
        (after(preprocessing.SplineTransformer(3, degree=1, knots="quantile")), "grade", 0.02),
        (after(preprocessing.PowerTransformer()), "ill", 0.01),
        (after(last=linear_model.Ridge()), "cost", 1e-9),
        (after(last=linear_model.PoissonRegressor(alpha=0.01)), "visits", 1e-9),
    ],
)
def test_the_file_and_the_table_answer_as_the_model_does_for_fresh_rows(model, label, within):
    files = written(fitted(model, label), X[:SIDE], Y[label][:SIDE])
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    wanted, given = (getattr(each, method)(FRESH) for each in (model, opened(files)))
    np.testing.assert_allclose(given, wanted, rtol=0, atol=within)
    table = from_the_table(files, X[:SIDE], Y[label][:SIDE])
    np.testing.assert_allclose(table.predictions(FRESH), given, rtol=0, atol=1e-9)
    assert "other_columns" not in table.carried()


def test_a_scaler_is_folded_in_and_a_plain_column_keeps_its_name():
    model = fitted(
        make_pipeline(preprocessing.StandardScaler(), clone(LOGISTIC)), "ill", X[NUMBERS]
    )
    files = written(model, X[NUMBERS][:SIDE], Y["ill"][:SIDE])
    table = equation_of(files)
    assert [*table["term"]] == ["(Intercept)", *NUMBERS]
    np.testing.assert_allclose(table["coefficient"][1:], model[1].coef_[0] / model[0].scale_)
    assert type(opened(files)) is linear_model.LogisticRegression
    person = pd.DataFrame([json.loads(table["person"][0])])
    assert table["answer"][0] == pytest.approx(model.predict_proba(person)[0, 1])
    assert table["answer"][0] == pytest.approx(expit(table["coefficient"] @ table["example"]))
    assert not person.merge(X[:SIDE], on="dose mg").size


def test_a_formula_keeps_its_own_coefficients_and_references():
    formula = "ill ~ age + np.log(Q('dose mg')) + sex * lab + C(ward, Treatment('west'))"
    model = smf.logit(formula, MEMBERS).fit(disp=0)
    found = equation_of(written(model, X[:SIDE], Y["ill"][:SIDE])).set_index("term")["coefficient"]
    assert {"log(dose mg)", "lab:sex[M]", "ward[east]", "ward[north]"} < {*found.index}
    np.testing.assert_allclose(np.sort(found), np.sort(model.params), rtol=1e-8)


def test_no_knot_edge_or_fill_is_a_members_own_value():
    gaps = X.assign(lab=X["lab"].mask(X.index % 9 == 0), ward=X["ward"].mask(X.index % 11 == 0))
    steps = make_column_transformer(
        (SimpleImputer(strategy="median"), ["lab"]),
        (preprocessing.SplineTransformer(4, knots="quantile"), ["dose mg"]),
        (preprocessing.KBinsDiscretizer(4), ["age"]),
        (
            make_pipeline(SimpleImputer(strategy="most_frequent"), preprocessing.OneHotEncoder()),
            WORDS,
        ),
    )
    model = fitted(make_pipeline(steps, clone(LOGISTIC)), features=gaps)
    files = written(model, gaps[:SIDE], Y["ill"][:SIDE])
    factors = {f for code in equation_of(files)["r"][1:] for f in spelling.term_from(code)}
    assert {"ramp", "from", "number", "level"} == {factor.form for factor in factors}
    for factor in factors:
        for value in {factor.at, factor.top, factor.fill} - {None}:
            assert (gaps[factor.column][:SIDE] == value).sum() not in range(1, 5)
            assert isinstance(value, str) or len(f"{abs(value):g}") <= 4
    wanted, given = (
        each.predict_proba(read_afresh(gaps[:SIDE])) for each in (model, opened(files))
    )
    assert np.abs(given - wanted).max() < 0.02


@given(st.integers(0, 10_000), st.floats(-3, 8), st.sampled_from([COARSE, FINE]))
def test_a_rounded_value_has_many_near_it_and_the_ends_ignore_an_outlier(seed, power, fineness):
    values = np.random.default_rng(seed).lognormal(size=300) * 10**power
    column = Numbers(values, np.arange(300), 5)
    for own in np.sort(values)[[0, 150, -1]]:
        rounded = column.nobodys(own, fineness)
        assert rounded not in values and len(f"{rounded:e}".split("e")[0].rstrip("0")) <= 5
    farther = np.where(values == values.max(), 1_000 * values, values)
    assert Numbers(farther, np.arange(300), 5).ends == column.ends


def test_a_rare_category_is_not_named_and_is_not_the_reference():
    table = X.assign(ward=X["ward"].mask(X.index < 3, "aaa_isolation"))
    model = smf.ols("cost ~ age + ward", table.join(Y)[:SIDE]).fit()
    additive = writer_of(model, table[:SIDE], Y["cost"][:SIDE])._additive
    assert not any("aaa" in term for term in additive.recipe.terms)
    assert len([term for term in additive.recipe.terms if "ward" in term]) == 2
    np.testing.assert_allclose(additive.model.predict(table[3:]), model.predict(table[3:]))


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(8, max_iter=50, random_state=0),
        FixedThresholdClassifier(LOGISTIC, threshold=0.2),
    ],
    ids=["not additive", "a threshold of its own"],
)
def test_what_an_equation_would_change_is_not_written_as_one(model):
    numbers = (X[NUMBERS] - X[NUMBERS].mean()) / X[NUMBERS].std()
    files = written(fitted(model, features=numbers), numbers[:SIDE], Y["ill"][:SIDE])
    assert [*files] == ["model.skops"] or [*files] == ["model.pkl"]
    np.testing.assert_array_equal(opened(files).predict(numbers), model.predict(numbers))


@pytest.mark.parametrize("strata", [None, "sex"])
def test_a_cox_model_keeps_its_hazard_ratios_and_gets_a_baseline_of_round_times(strata):
    table = MEMBERS[["age", "lab", "sex", "days", "died"]]
    cox = CoxPHFitter().fit(table, "days", "died", strata=strata, formula="age + lab")
    files = written(cox, table[["age", "lab", "sex"]], table["days"], table["died"])
    found = equation_of(files).set_index("term")["coefficient"]
    np.testing.assert_allclose(found[["age", "lab"]], cox.params_, rtol=1e-7)
    for days in (30, 100, 250):
        wanted = cox.predict_survival_function(FRESH, [days]).iloc[0][FRESH.index]
        given = np.exp(-opened(files).predict(FRESH.assign(days=days)))
        assert np.abs(given - wanted).max() < 0.04
    assert (
        np.diff(opened(files).predict(FRESH.iloc[[0] * 900].assign(days=range(900)))) >= 0
    ).all()


def test_the_fits_are_those_of_statsmodels_and_lifelines():
    terms = [(Factor("age"),), (Factor("lab"), Factor("sex", "level", "M"))]
    matrix = pd.DataFrame({"a": X["age"], "b": X["lab"] * (X["sex"] == "M")})
    for family, label, kind in (
        ("logistic", "ill", sm.Logit),
        ("poisson", "visits", sm.Poisson),
        ("linear", "cost", sm.OLS),
    ):
        found = fitting.fitted(family, terms, X, Y[label])
        wanted = kind(Y[label], sm.add_constant(matrix)).fit(disp=0).params
        np.testing.assert_allclose([*found.intercepts, *found.coefficients[:, 0]], wanted, 1e-5)
    y = pd.DataFrame({"time": Y["days"] + np.linspace(0, 0.5, len(Y)), "event": Y["died"] == 1})
    cox = CoxPHFitter().fit(matrix.join(y), "time", "event")
    found = fitting.fitted("cox", [*terms, *fitting.baseline_terms("t", [10, 50, 200])], X, y)
    np.testing.assert_allclose(found.coefficients[:2, 0], cox.params_, 1e-4)
    wanted = cox.predict_cumulative_hazard(matrix, [50]).iloc[0]
    np.testing.assert_allclose(found.answers(X.assign(t=50)), wanted, 0.01)
    risks = X["age"].to_numpy()
    assert concordance(risks, Y["days"].to_numpy(), y["event"].to_numpy()) == pytest.approx(
        concordance_index(Y["days"], -risks, Y["died"])
    )


NAMES = st.text(min_size=1, max_size=8).filter(lambda name: "\n" not in name)
VALUES = st.floats(-1e9, 1e9).map(float)
FACTORS = st.one_of(
    st.builds(Factor, NAMES, st.sampled_from(["number", "log", "sqrt"]), fill=st.none() | VALUES),
    st.builds(Factor, NAMES, st.just("level"), st.text(max_size=6) | st.booleans() | st.integers()),
    st.builds(Factor, NAMES, st.sampled_from(["ramp", "log-ramp"]), VALUES, VALUES),
    st.builds(Factor, NAMES, st.sampled_from(["from", "over"]), VALUES),
    st.builds(Factor, NAMES, st.just("gap")),
)


@given(st.lists(FACTORS, min_size=1, max_size=3, unique=True), st.integers(1, 3))
def test_any_term_is_read_back_from_its_r_code(factors, power):
    term = (*[factors[0]] * power, *factors[1:])
    assert spelling.term_from(spelling.R.spell(term)) == term


def as_r_names(model):
    names = model.params.index.str.replace(r"\[T\.(\w+)\]", r"\1", regex=True)
    return names.str.replace("Intercept", "(Intercept)").str.replace("Q('dose mg')", "dose.mg")


GLM = smf.logit("ill ~ age + Q('dose mg') + sex * lab + ward", MEMBERS).fit(disp=0)
TIDY = pd.DataFrame(
    {"term": as_r_names(GLM), "estimate": GLM.params.array, "std.error": GLM.bse.array}
).assign(statistic=GLM.tvalues.array, **{"p.value": GLM.pvalues.array})
COEF = TIDY.set_index("term")["estimate"].rename("x").rename_axis("")


def audit_words(file):
    X.join(Y["ill"])[:SIDE].to_csv("in.csv", index=False)
    X.join(Y["ill"])[SIDE:].to_csv("out.csv", index=False)
    tables = "--members", "in.csv", "--non-members", "out.csv", "--label", "ill"
    return ["audit", "--model", file, *tables, *FLAGS]


@pytest.mark.parametrize(
    "content",
    [
        COEF.to_csv().encode(),
        COEF.to_csv(sep=";", decimal=",").replace("\n", "\r\n").encode("utf-8-sig"),
        TIDY.set_axis(range(1, len(TIDY) + 1)).to_csv().encode(),
        TIDY.to_csv(sep="\t", index=False).encode("utf-16"),
    ],
    ids=["coef", "write.csv2", "tidy", "tabs"],
)
def test_a_table_of_coefficients_answers_as_its_model(content):
    model = open_model("m.csv", content).adapter.with_members(X[:SIDE], Y["ill"][:SIDE])
    np.testing.assert_allclose(model.probabilities(FRESH)[:, 1], GLM.predict(FRESH), 1e-9)
    assert "other_columns" not in model.carried()


def test_a_rounded_table_passes_and_one_of_other_rows_or_with_more_in_it_does_not(answer):
    TIDY.round(4).to_csv("tidy.csv", index=False)
    found = answer(*audit_words("tidy.csv"))
    assert (found["verdict"]["decision"], found["blockers"]) == ("pass", [])
    assert {"coefficients": "attacked", "standard_errors": "counted"}.items() <= {
        part["where"]: part["standing"] for part in found["parts"]
    }.items()
    sides = X[:SIDE], Y["ill"][:SIDE], X[SIDE:], Y["ill"][SIDE:]

    def codes(table, sides=sides):
        return {blocker.code for blocker in heteromia.audit(table, *sides, **QUICK).blockers}

    assert "wrong-totals" in codes("tidy.csv", (*sides[2:], *sides[:2]))
    assert codes(TIDY.assign(oldest=X["dose mg"][: len(TIDY)])) & {"unsearched-file", "rare-values"}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda t: t.replace("age", "ns(age, 3)1"), r"'ns\(age, 3\)1' is not a column of numbers"),
        (lambda t: t.replace("wardwest", "ward.L"), "'ward.L' is not"),
        (lambda t: t.assign(estimate=np.exp(t["estimate"])), "must not be exponentiated"),
        (lambda t: t.assign(estimate=-t["estimate"]), "later of the label's two values"),
        (lambda t: t.assign(estimate="high"), r"coefficient of '\(Intercept\)' is not a number"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(change, said):
    with pytest.raises(InputError, match=said):
        heteromia.audit(change(TIDY), X[:SIDE], Y["ill"][:SIDE], **QUICK)


def test_a_name_with_two_readings_is_refused():
    with pytest.raises(InputError, match=r"'sexM' can be read .* more than one way"):
        heteromia.audit(TIDY, X.assign(sexM=1.0)[:SIDE], Y["ill"][:SIDE], **QUICK)


def test_a_tables_link_is_found_and_a_level_of_two_people_is_seen():
    table = X.assign(ward=X["ward"].mask(X.index < 2, "aaa"))
    for label, kind, family in (("cost", smf.ols, "linear"), ("visits", smf.poisson, "poisson")):
        model = kind(f"{label} ~ age + ward", table.join(Y)[:SIDE]).fit(disp=0)
        coefficients = pd.DataFrame({"term": as_r_names(model), "estimate": model.params.array})
        sides = table[:SIDE], Y[label][:SIDE], table[SIDE:], Y[label][SIDE:]
        found = heteromia.audit(coefficients, *sides, limit=0.75, reference_models=0)
        assert family in found.examined.model
        assert "rare-values" in {blocker.code for blocker in found.blockers}


@pytest.mark.slow
def test_a_released_equation_is_a_model_for_audit_and_for_release(cli, answer):
    heteromia.release(fitted(after()), X[:SIDE], Y["ill"][:SIDE], **QUICK, out="out")
    assert answer(*audit_words("out/equation.csv"))["verdict"]["decision"] == "pass"
    status, _, err = cli("release", *audit_words("out/equation.csv")[1:], "--out", "again")
    assert status == 0, err
    first, second = (pd.read_csv(f"{folder}/equation.csv") for folder in ("out", "again"))
    pd.testing.assert_frame_equal(first, second)


def test_without_non_members_a_files_count_stands_in_for_the_rehearsals_allowance():
    rows = X[NUMBERS], Y["ill"]
    found = heteromia.audit(clone(LOGISTIC).fit(*rows), *rows, **QUICK)
    near = max(found.groups["auc_high"].max(), *(g.auc_high for g in found.file.counted.groups))
    assert near < found.groups["auc"].max() + 0.07
    assert found.concluded(near).verdict.decision == "pass"
    assert replace(found, file=None).concluded(near).blockers[0].code == "rehearsal-near-limit"


def test_a_wide_equation_passes_unless_its_example_is_a_member():
    wide = pd.DataFrame(np.random.default_rng(0).normal(50, 9, (2 * SIDE, 12))).add_prefix("lab")
    files = written(fitted(clone(LOGISTIC), features=wide), wide[:SIDE], Y["ill"][:SIDE])
    sides = wide[:SIDE], Y["ill"][:SIDE], wide[SIDE:], Y["ill"][SIDE:]
    assert heteromia.audit(equation_of(files), *sides, **QUICK).blockers == []
    equation = from_the_table(files, *sides[:2]).model
    of_a_member = own_table.table_of(equation, wide.iloc[0].to_dict())
    assert heteromia.audit(of_a_member, *sides, **QUICK).verdict.decision != "pass"


def in_r(script):
    return subprocess.run(["Rscript", "-e", script], check=True, capture_output=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize("label", ["ill", "visits", "days"])
def test_r_predicts_from_the_equation_as_the_released_model_does(label):
    table = X.assign(lab=X["lab"].mask(X.index % 9 == 0))
    if label == "days":
        members = MEMBERS[["age", "sex", "days", "died"]]
        model = CoxPHFitter().fit(members, "days", "died", formula="bs(age, df=4) + sex")
        files = written(model, members[["age", "sex"]], members["days"], members["died"])
    elif label == "visits":
        model = smf.poisson("visits ~ bs(age, 5) + np.log(Q('dose mg')) * ward", MEMBERS).fit(
            disp=0
        )
        files = written(model, X[:SIDE], Y[label][:SIDE])
    else:
        model = after(SimpleImputer(add_indicator=True), preprocessing.SplineTransformer(3, 2))
        files = written(fitted(model, features=table), table[:SIDE], Y[label][:SIDE])
    Path("equation.csv").write_bytes(files["equation.csv"])
    (rows := table.assign(days=Y["days"])[SIDE:]).to_csv("rows.csv", index=False)
    manual = (Path(__file__).parents[1] / "docs/release.md").read_text()
    script = manual.split("```r\n")[1].split("```")[0].replace("patients.csv", "rows.csv")
    sums = np.loadtxt(io.BytesIO(in_r(f"{script}\nwriteLines(format(total, digits = 15))")))
    released = opened(files)
    wanted = released.predict_proba(rows)[:, 1] if label == "ill" else released.predict(rows)
    np.testing.assert_allclose(expit(sums) if label == "ill" else np.exp(sums), wanted, 0, 1e-6)


@pytest.mark.slow
def test_models_that_r_fitted_are_audited_and_released_from_their_coefficients(cli, answer):
    words = audit_words("glm.csv")
    X.join(Y[["days", "died"]])[:SIDE].to_csv("followed.csv", index=False)
    predicted = in_r("""
        model <- glm(ill ~ age * sex + dose.mg + factor(ward), binomial, read.csv("in.csv"))
        write.csv(coef(model), "glm.csv")
        write.csv(coef(summary(model)), "summary.csv")
        cox <- survival::coxph(survival::Surv(days, died) ~ age + sex, read.csv("followed.csv"))
        write.csv(coef(cox), "cox.csv")
        writeLines(format(predict(model, read.csv("out.csv"), "response"), digits = 15))
    """)
    assert answer(*words)["verdict"]["decision"] == "pass"
    assert answer("release", *audit_words("summary.csv")[1:], "--out", "glm")["kind"] == "own"
    released = opened({"model.skops": Path("glm/model.skops").read_bytes()})
    wanted = np.loadtxt(io.BytesIO(predicted))
    np.testing.assert_allclose(released.predict_proba(X[SIDE:])[:, 1], wanted, 0, 1e-6)
    words = "--model", "cox.csv", "--members", "followed.csv", "--label", "days", "--event", "died"
    assert answer("release", *words, *FLAGS, "--out", "cox")["kind"] == "own"
    ours, theirs = pd.read_csv("cox/equation.csv"), pd.read_csv("cox.csv")
    np.testing.assert_allclose(ours["coefficient"][1:3], theirs["x"])
