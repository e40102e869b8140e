"""Models that were exported as ONNX. Their `train` returns the original."""

from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, preprocessing
from sklearn.pipeline import make_pipeline

from contract import Case
from contract.scikit_learn import LOGISTIC, trainer


def exported(model, **options):
    graph = to_onnx(model, np.zeros((1, 3), "float32"), options=options or None)
    Path("m.onnx").write_bytes(graph.SerializeToString())
    return "m.onnx"


def case(name, estimator, label="ill", save=exported, **further):
    return Case(
        name, trainer(estimator), label, save, forgets_its_recipe=True, tolerance=1e-5, **further
    )


CASES = [
    case("scaler and logistic", make_pipeline(preprocessing.StandardScaler(), LOGISTIC)),
    case("three classes", LOGISTIC, "grade", lambda model: exported(model, zipmap=False)),
    case("ridge", linear_model.Ridge(), "cost"),
    case("forest", ensemble.RandomForestClassifier(3, max_depth=2)),
    case("boosting", ensemble.GradientBoostingClassifier(n_estimators=4, max_depth=1)),
]
