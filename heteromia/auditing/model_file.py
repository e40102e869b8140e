"""Loading a fitted model that was saved with skops, joblib or pickle."""

import io
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from heteromia.errors import InputError
from heteromia.evaluation.concerns import Concern, LoadingWarning
from heteromia.models.blueprints import look_in
from heteromia.names import listed

# Parts of ordinary models that skops does not accept by itself.
_USUAL_TYPES = re.compile(
    r"""collections\.OrderedDict | functools\.partial | numpy\.dtype
    | xgboost\.(core\.Booster | sklearn\.XGB(RF)?(Classifier|Regressor))
    | lightgbm\.(basic\.Booster | sklearn\.LGBM(Classifier|Regressor))
    | sklearn\.(
        tree\._tree\.Tree | ensemble\._hist_gradient_boosting\.predictor\.TreePredictor
        | utils\.validation\.check_array | compose\._column_transformer\.make_column_selector
        | neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer
        | neighbors\._(kd_tree\.KDTree|ball_tree\.BallTree)
        | calibration\._(CalibratedClassifier|SigmoidCalibration)
        | model_selection\._split\.\w*(KFold|ShuffleSplit)
        | metrics\.(_dist_metrics\.\w+Distance(32|64) | _scorer\._(Passthrough)?Scorer)
        | metrics\._(ranking|classification|regression)\.\w+_(score|loss|error)
    )""",
    re.VERBOSE,
)


def load_model(path: Path, content: bytes, trust: Collection[str]) -> tuple[Any, list[Concern]]:
    """The model, and warnings such as that another version saved it."""
    look_in(Path.cwd())
    # A file that only calls itself skops must never be unpickled.
    is_skops = path.suffix.lower() == ".skops" or content.startswith(b"PK\x03\x04")
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.simplefilter("default", UserWarning)
        try:
            model = _from_skops(content, trust) if is_skops else _unpickled(content)
        except InputError:
            raise
        except ImportError as error:
            raise InputError(f"it needs a package that is not installed here ({error}).") from None
        except Exception as error:
            raise InputError(
                f"it does not open as a {'skops' if is_skops else 'joblib or pickle'} file "
                f"({type(error).__name__}: {' '.join(str(error).split())[:200]}). Save the fitted "
                "estimator with skops, joblib or pickle, from the versions installed here."
            ) from None
    if not (hasattr(model, "predict") or hasattr(model, "predict_proba")):
        raise InputError(f"it holds a {type(model).__name__}, which is not a fitted estimator.")
    return model, [LoadingWarning(" ".join(str(each.message).split())) for each in caught[:1]]


def _from_skops(content: bytes, trust: Collection[str]) -> Any:
    import skops.io

    found = skops.io.get_untrusted_types(data=content)
    if others := [name for name in found if name not in trust and not _USUAL_TYPES.fullmatch(name)]:
        raise InputError(
            f"it holds types that could run code: {listed(others, 20)}. If you know them to be "
            "harmless, name each with --trust."
        )
    return skops.io.loads(content, trusted=found)


def _unpickled(content: bytes) -> Any:
    import joblib

    return joblib.load(io.BytesIO(content))
