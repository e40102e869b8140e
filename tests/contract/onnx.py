"""Models that were exported as ONNX. Their `train` returns the original."""

from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier
from onnx import TensorProto, helper, load, numpy_helper
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing
from sklearn.pipeline import make_pipeline

from contract import Case
from contract.scikit_learn import (
    BY_PAIRS,
    KEEPS_VECTORS,
    LOGISTIC,
    as_one_against_the_rest,
    trainer,
)


def graph_of(model, **options):
    """In an opset that the oldest ONNX Runtime reads."""
    return to_onnx(model, np.zeros((1, 3), "float32"), options=options or None, target_opset=17)


def written(graph):
    Path("m.onnx").write_bytes(graph.SerializeToString())
    return "m.onnx"


def exported(model, **options):
    return written(graph_of(model, **options))


def ending_in_one_probability(model):
    """The second class's column, picked from the softmax."""
    graph = graph_of(model, zipmap=False)
    graph.graph.initializer.append(numpy_helper.from_array(np.array([1]), "second"))
    graph.graph.node.append(
        helper.make_node("Gather", ["probabilities", "second"], ["risk"], axis=1)
    )
    del graph.graph.output[:]
    graph.graph.output.append(helper.make_tensor_value_info("risk", TensorProto.FLOAT, [None, 1]))
    opset = next(opset for opset in graph.opset_import if not opset.domain)
    opset.version = max(opset.version, 13)
    return written(graph)


def by_catboost(model):
    """Without the training's history and settings, which it writes as notes."""
    model.save_model("m.onnx", format="onnx")
    graph = load("m.onnx")
    graph.ClearField("metadata_props")
    return written(graph)


def train_catboost(X, y, seed):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostClassifier(iterations=4, depth=2, random_seed=seed, **quiet).fit(
        np.asarray(X), y
    )


def case(name, estimator, label="ill", save=exported, **further):
    return Case(
        name, trainer(estimator), label, save, forgets_its_recipe=True, tolerance=1e-5, **further
    )


CASES = [
    case("scaler and logistic", make_pipeline(preprocessing.StandardScaler(), LOGISTIC)),
    case("three classes", LOGISTIC, "grade", lambda model: exported(model, zipmap=False)),
    case("one probability", LOGISTIC, save=ending_in_one_probability),
    case(
        "SVM by pairs", BY_PAIRS, "grade", answers=as_one_against_the_rest, blockers=KEEPS_VECTORS
    ),
    Case("CatBoost", train_catboost, save=by_catboost, forgets_its_recipe=True),
    Case("CatBoost, three classes", train_catboost, "grade", by_catboost, forgets_its_recipe=True),
    case("ridge", linear_model.Ridge(), "cost"),
    case("forest", ensemble.RandomForestClassifier(3, max_depth=2)),
    case("boosting", ensemble.GradientBoostingClassifier(n_estimators=4, max_depth=1)),
]
