"""A model's file: in its library's own format, or saved with skops, joblib or pickle."""

import io
import pickle
import re
import traceback
import warnings
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.equations import CoefficientTable
from heteromia.adapters.pickles import is_pickle
from heteromia.adapters.protocol import Adapter, not_installed
from heteromia.adapters.registry import adapter_or_none, all_adapters
from heteromia.adapters.versions import refuse_too_old
from heteromia.errors import InputError
from heteromia.names import listed
from heteromia.runtime.limits import MODEL_BYTES
from heteromia.voice import option

# Parts of ordinary models that skops does not accept by itself.
_USUAL_TYPES = re.compile(
    r"""collections\.OrderedDict | functools\.partial | builtins\.object
    | numpy\.(dtype | number | integer | floating | object_ | log | log1p | exp | expm1 | sqrt)
    | numpy\.(asarray | clip | digitize | interp | nan_to_num | prod | strings\.strip)
    | xgboost\.(core\.Booster | sklearn\.XGB(RF)?(Classifier|Regressor))
    | lightgbm\.(basic\.Booster | sklearn\.LGBM(Classifier|Regressor))
    | imblearn\.(pipeline\.Pipeline
        | (over_sampling|under_sampling|combine|ensemble)[\w.]*\.[A-Z]\w+)
    | scipy\.(interpolate\._bsplines\._?BSpline | _lib\.array_api_compat\.numpy\._aliases\.asarray)
    | sklearn\.(
        tree\._tree\.Tree | ensemble\._hist_gradient_boosting\.predictor\.TreePredictor
        | utils\.(validation\.check_array | _bunch\.Bunch
            | _metadata_requests\.(Method)?MetadataRequest)
        | compose\._column_transformer\.make_column_selector
        | feature_selection\.(_univariate_selection\.(f_classif|f_regression|r_regression|chi2)
            | _mutual_info\.mutual_info_(classif|regression))
        | gaussian_process\.kernels\.[A-Z]\w+
        | neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
        | neighbors\._(kd_tree\.KDTree|ball_tree\.BallTree)
        | calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)
        | model_selection\._split\.\w*(KFold|ShuffleSplit)
        | metrics\.(_dist_metrics\.\w+Distance(32|64) | _scorer\._(Passthrough|Curve)?Scorer)
        | metrics\._(ranking|classification|regression)\.\w+_(score|loss|error)
    )""",
    re.VERBOSE,
)
_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".sav", ".dta", ".sas7bdat")
_PICKLES = (".pkl", ".pickle", ".joblib")
_COEFFICIENTS = "A table of coefficients must be a CSV file, with the columns term and estimate."
_OLD_XGBOOST_MARK = re.compile(rb"^binf|^CONFIG-offset:|\x00{7}(gbtree|gblinear|dart)")
_OLD_XGBOOST = (
    "it is in XGBoost's old binary format. Load it with the XGBoost that saved it, and save it "
    "under a name that ends in .json."
)
_UNKNOWN = (
    "it is not a skops, joblib or pickle file, and not in the own format of XGBoost, LightGBM, "
    "CatBoost or ONNX."
)
_SAVED_VERSION = re.compile(rb"_sklearn_version.{1,8}?(\d+\.\d+\.\d+)", re.DOTALL)


@dataclass(frozen=True)
class Opened:
    adapter: Adapter
    warning: str | None
    """The first that opening it drew."""
    other_version: str | None
    """Of the scikit-learn that saved it, if that is not the one installed."""


def open_model(name: str, content: bytes, trust: Collection[str] = ()) -> Opened:
    if PurePath(name).suffix.lower() in _TABLES:
        if not (coefficients := CoefficientTable.open(name, content)):
            raise InputError(f"{_a_table()} {_COEFFICIENTS}")
        return Opened(coefficients, None, None)
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("default", UserWarning)
        try:
            model = _in_own_format(name, content) or _from_python(name, content, trust)
        except InputError:
            raise
        except Exception as error:
            frames = traceback.walk_tb(error.__traceback__)
            refuse_too_old(frame.f_globals.get("__name__", "") for frame, _ in frames)
            raise _refusal(name, error, _other_version(content, caught)) from None
    if isinstance(model, pd.DataFrame | np.ndarray):
        raise InputError(_a_table())
    if not (adapter := adapter_or_none(model)):
        raise InputError(f"it holds a {type(model).__name__}, which is not a fitted estimator.")
    warning = next((" ".join(str(each.message).split()) for each in caught), None)
    return Opened(adapter, warning, _other_version(content, caught))


def is_opened_by_python(name: str, content: bytes) -> bool:
    """Any other file goes to a library's compiled code, which a damaged one can crash."""
    is_table = PurePath(name).suffix.lower() in _TABLES
    return is_table or _is_skops(name, content) or is_pickle(content)


def saved(
    model: Adapter, suffix: str | None = None, trust: Collection[str] = ()
) -> tuple[str, bytes]:
    """The suffix and content of a file of it. `suffix` is that of the file that it came from.

    Without one, it gets a format that runs no code, if there is such a one for it.
    """
    import skops.io

    if suffix in _PICKLES:
        return str(suffix), pickle.dumps(model.model)
    if own := model.in_own_format():
        return own
    if hasattr(model.model, "get_params"):
        with suppress(Exception):  # skops cannot hold every object
            content = skops.io.dumps(model.model, compression=zipfile.ZIP_DEFLATED)
            if not _unusual(skops.io.get_untrusted_types(data=content), trust):
                return ".skops", content
    return ".pkl", pickle.dumps(model.model)


def _unusual(types: list[str], trust: Collection[str]) -> list[str]:
    return [name for name in types if name not in trust and not _USUAL_TYPES.fullmatch(name)]


def _in_own_format(name: str, content: bytes) -> Adapter | None:
    for adapter in all_adapters():
        try:
            if opened := adapter.open(name, content):
                return opened
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"its library cannot open it ({_brief(error)}).") from None
    return None


def _is_skops(name: str, content: bytes = b"") -> bool:
    """A file that only calls itself skops must never be unpickled."""
    return name.lower().endswith(".skops") or content.startswith(b"PK\x03\x04")


def _from_python(name: str, content: bytes, trust: Collection[str]) -> Any:
    import joblib

    if _is_skops(name, content):
        return _from_skops(content, trust)
    if name.lower().endswith((".json", ".ubj", ".txt", ".cbm")):  # nor these, which run no code
        raise InputError("it is not a model that XGBoost, LightGBM or CatBoost saved.")
    if not is_pickle(content):
        raise InputError(_OLD_XGBOOST if _OLD_XGBOOST_MARK.search(content[:1_000]) else _UNKNOWN)
    return joblib.load(io.BytesIO(content))


def _from_skops(content: bytes, trust: Collection[str]) -> Any:
    import skops.io

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size, names = sum(each.file_size for each in archive.infolist()), archive.namelist()
    if "schema.json" not in names:
        raise InputError("it is an archive that skops did not write. Export the model as ONNX.")
    if size > MODEL_BYTES:
        raise InputError(
            f"it unpacks to {size / 1024**3:.1f} GB; the limit is {MODEL_BYTES // 1024**3} GB."
        )
    found = skops.io.get_untrusted_types(data=content)
    if others := _unusual(found, trust):
        raise InputError(
            f"it holds types that could run code: {listed(others, 20)}. If you know them to be "
            f"harmless, name each with {option('--trust')}."
        )
    return skops.io.loads(content, trusted=found)


def _other_version(content: bytes, caught: list[warnings.WarningMessage]) -> str | None:
    told = (getattr(each.message, "original_sklearn_version", None) for each in caught)
    written = _SAVED_VERSION.search(content)
    saved = next(filter(None, told), written and written[1].decode())
    return str(saved) if saved and saved != version("scikit-learn") else None


def version_advice(saved: str) -> str:
    return (
        f"it was saved with scikit-learn {saved}, and {version('scikit-learn')} is installed here. "
        "Fit and save it again with this version, or install that one."
    )


def _refusal(name: str, error: Exception, other_version: str | None) -> InputError:
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return not_installed(error.name)
    if other_version:
        return InputError(f"{version_advice(other_version)} ({_brief(error)})")
    return InputError(
        f"it does not open as a {'skops' if _is_skops(name) else 'joblib or pickle'} file "
        f"({_brief(error)})."
    )


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def _a_table() -> str:
    swapped = f"{option('--model')} and {option('--members')}"
    return f"it is a table, and not a model. Are {swapped} swapped?"
