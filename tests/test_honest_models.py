"""Honest models and tables that are easy to misread, beyond the cases of the contract."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api
from contract import pickled
from families import Fitted, audit_words, cohort
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn import base, ensemble, feature_selection, model_selection, multiclass, svm, tree

import heteromia
from heteromia.adapters.registry import adapter_for
from heteromia.errors import InputError
from heteromia.evaluation.sample import as_numbers

pytestmark = [pytest.mark.usefixtures("here"), pytest.mark.filterwarnings("ignore")]
X, Y = cohort(600)
ROWS = X.to_numpy("float32")
LOGITS = ROWS @ [1, -0.5]
CONSTANTS = {
    "weights": np.array([[1], [-0.5]], "float32"),
    "both": np.array([[0, 1], [0, -0.5]], "float32"),
    "one": np.float32(1),
    "half": np.float32(0.5),
    "eight": np.float32(8),
    "second": np.array([1]),
}


def audited(model, features, labels, **settings):
    half = len(features) // 2
    sides = features[:half], labels[:half], features[half:], labels[half:]
    quick = {"reference_models": 2, "workers": 1, "attacks": ["loss", "file"], "limit": 0.65}
    return heteromia.audit(model, *sides, **quick | settings)


def auc_of(audit, attack):
    return audit.table.set_index("attack")["auc"][attack]


def network(steps, outputs=1):
    """Each step is an operator, and perhaps a constant. It takes batches of three rows only."""
    nodes = []
    for number, step in enumerate(steps.split(", ")):
        operator, *constants = step.split()
        settings = {"axis": 1} if operator == "Gather" else {}
        inputs = [f"v{number}", *constants]
        nodes.append(helper.make_node(operator, inputs, [f"v{number + 1}"], **settings))
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("v0", TensorProto.FLOAT, [3, 2])],
        [helper.make_tensor_value_info(f"v{len(nodes)}", TensorProto.FLOAT, [3, outputs])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [
        ("MatMul weights", 1),
        ("MatMul weights, Sigmoid", 1),
        ("MatMul weights, Sigmoid, Log", 1),
        ("MatMul weights, Neg, Exp, Add one, Reciprocal", 1),
        ("MatMul weights, Mul half, Tanh, Add one, Mul half", 1),
        ("MatMul both, Softmax, Gather second", 1),
        ("MatMul both, LogSoftmax", 2),
        ("MatMul both", 2),
    ],
)
def test_a_network_gives_its_probabilities_however_it_ends(steps, outputs):
    audit = audited(network(steps, outputs), X, Y["ill"], sharing="answers", attacks=["loss"])
    margins = audit.records["loss"] * (2 * Y["ill"] - 1)
    np.testing.assert_allclose(expit(margins), expit(LOGITS), atol=1e-5)


def test_a_logit_stays_one_for_rows_that_all_score_from_0_to_1():
    graph = network("MatMul weights, Sigmoid, Sub half, Mul eight")
    logits = 8 * (expit(LOGITS) - 0.5)
    is_asked = (logits > 0) & (logits < 1)
    given = adapter_for(graph).probabilities(ROWS[is_asked])
    np.testing.assert_allclose(given[:, 1], expit(logits[is_asked]), atol=1e-5)


@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda svc: model_selection.GridSearchCV(svc, {"C": [1]}, cv=2),
        lambda svc: feature_selection.RFE(svc, n_features_to_select=2),
        multiclass.OneVsRestClassifier,
    ],
    ids=["search", "selection", "one against the rest"],
)
def test_an_svms_scores_for_pairs_are_read_as_its_scores_for_classes(wrap, classes):
    grades = pd.qcut(Y["cost"], classes, labels=False)
    by_pairs, by_classes = (
        wrap(svm.SVC(kernel="linear", decision_function_shape=shape)).fit(X[:100], grades[:100])
        for shape in ("ovo", "ovr")
    )
    np.testing.assert_allclose(
        adapter_for(by_pairs).probabilities(X), adapter_for(by_classes).probabilities(X)
    )


def test_the_rounding_of_an_exports_pure_leaves_is_no_equation():
    outcomes = 100.3 + 1.1 * (ROWS[:, 0] > 0) + 0.7 * (ROWS[:, 1] > 0)

    def train(X, y, seed):
        return ensemble.ExtraTreesRegressor(30, min_samples_leaf=3, random_state=seed).fit(X, y)

    graph = to_onnx(train(ROWS[:300], outcomes[:300], 0), ROWS[:1], target_opset=17)
    audit = audited(graph, ROWS, outcomes, train=train)
    assert (
        dict(audit.parts[["where", "standing"]].values)["graph.node.trees.class_weights"]
        == "attacked"
    )
    assert auc_of(audit, "file") > 0.9


def test_adaboosts_totals_are_attacked_and_show_weights_that_it_was_given():
    recipe = ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=3, min_samples_leaf=20), n_estimators=30
    )
    audit = audited(base.clone(recipe).fit(X[:300], Y["ill"][:300]), X, Y["ill"])
    assert auc_of(audit, "file") > 0.9 and audit.file.count == 0
    weighted = base.clone(recipe).fit(X[:300], Y["ill"][:300], 1 + np.arange(300) % 3)
    assert "wrong-totals" in {blocker.code for blocker in audited(weighted, X, Y["ill"]).blockers}


def test_a_blank_is_not_taken_for_a_value_when_records_are_compared(answer):
    is_ticked = np.random.default_rng(0).random((400, 30)) < 0.4
    ticks = pd.DataFrame(np.where(is_ticked, 1, np.nan)).add_prefix("code")
    model = tree.DecisionTreeClassifier(max_depth=1).fit(ticks[:200], Y["ill"][:200])

    def twins(table):
        words = audit_words(Fitted(model, pickled(model), None), table, Y[["ill"]][:400], 200)
        audit = answer(*words, "--sharing", "answers", "--reference-models", 0)
        return [warning.split()[0] for warning in audit["warnings"] if "equal a member" in warning]

    assert twins(ticks) == []
    is_copied = (np.arange(400) >= 200) & (Y["ill"][:400] == Y["ill"][0])
    ticks[is_copied] = ticks.iloc[0].to_numpy()
    assert twins(ticks) == [str(is_copied.sum())]


@pytest.mark.parametrize("known", [[], [0], [1], [0, 0, 1], [0, 1, 1], [1, 2, 3], [1, 3]])
def test_a_gap_becomes_a_number_that_no_row_has(known):
    *others, gap = as_numbers(np.array([*known, np.nan])[:, None]).ravel()
    assert others == known and np.isfinite(gap) and gap not in known


@pytest.mark.parametrize("is_array", [False, True])
def test_a_model_that_answers_nan_is_refused_with_the_column_that_has_gaps(is_array):
    features = X.assign(**{X.columns[1]: X.iloc[:, 1].mask(np.arange(len(X)) % 100 == 0)})
    features = features.to_numpy() if is_array else features
    model = statsmodels.api.OLS(LOGITS[:300], features[:300], missing="drop").fit()
    column = 1 if is_array else X.columns[1]
    with pytest.raises(InputError, match=rf"for 6 of the rows.* Cells are empty in '{column}'\.$"):
        audited(model, features, LOGITS)
