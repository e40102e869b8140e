"""Opens a released file and asks it, as its recipient would. It is run as a script of its own.

It reads the file's name and content and some rows from standard input, and writes the answers.
"""

import io
import pickle
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd


def opened(name: str, content: bytes, task: str) -> Any:
    match name.rpartition(".")[2]:
        case "skops":
            skops = import_module("skops.io")
            return skops.loads(content, trusted=skops.get_untrusted_types(data=content))
        case "txt":
            return import_module("lightgbm").Booster(model_str=content.decode())
        case "json":
            return import_module("xgboost").Booster(model_file=bytearray(content))
        case "cbm":
            kind = "CatBoostClassifier" if task == "classes" else "CatBoostRegressor"
            return getattr(import_module("catboost"), kind)().load_model(blob=content)
        case "onnx":
            return import_module("onnxruntime").InferenceSession(content)
        case "pkl" | "pickle" | "joblib":
            return pickle.loads(content)
    return None


def answers(model: Any, rows: Any, task: str) -> Any:
    """The last class's probability, or the prediction."""
    from scipy.special import expit, softmax

    if hasattr(model, "save_raw"):
        matrix = import_module("xgboost").DMatrix(rows, enable_categorical=True)
        given = model.predict(matrix, output_margin=task == "classes")
    elif task != "classes" or hasattr(model, "model_to_string"):
        return np.reshape(model.predict(rows), (rows.shape[0], -1))[:, -1]
    elif hasattr(model, "predict_proba"):
        return np.reshape(model.predict_proba(rows), (rows.shape[0], -1))[:, -1]
    else:
        given = model.decision_function(rows)
    if task != "classes":
        return given
    return expit(given) if given.ndim == 1 else softmax(given, axis=1)[:, -1]


def with_other_categories(rows: Any, has_new: bool) -> Any:
    """Another table numbers its categories otherwise."""
    if not isinstance(rows, pd.DataFrame):
        return rows
    rows = rows.copy()
    for name, column in rows.select_dtypes("category").items():
        known = [*column.cat.remove_unused_categories().cat.categories]
        new = ["(another)" if isinstance(known[0], str) else max(known) + 1] * has_new
        rows[name] = column.cat.set_categories([*new, *known[::-1]])
    return rows


def main() -> None:
    sys.modules["heteromia"] = None  # type: ignore[assignment]
    name, content, task, rows = pickle.load(sys.stdin.buffer)
    found = None
    with redirect_stdout(io.StringIO()):
        model = opened(name, content, task)
        if rows is not None:
            with suppress(Exception):  # XGBoost refuses a category that it has not met
                found = answers(model, with_other_categories(rows, True), task)
            if found is None:
                found = answers(model, with_other_categories(rows, False), task)
    pickle.dump(found, sys.stdout.buffer)


if __name__ == "__main__":
    main()
