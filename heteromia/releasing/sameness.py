"""Whether a file is the model that it was made from: here, and where its recipient opens it."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from heteromia.adapters.equations import HazardPipeline
from heteromia.adapters.lightgbm import LightGBMBooster
from heteromia.adapters.protocol import Adapter
from heteromia.adapters.scikit_learn import ScikitLearn
from heteromia.adapters.xgboost import XGBoostBooster
from heteromia.arrays import Floats, Mask
from heteromia.equations.terms import as_table
from heteromia.evaluation.release import Change
from heteromia.evaluation.sample import Sample
from heteromia.models.estimators import quietly
from heteromia.releasing.original import Original

_ROWS = 2_000
_ROUNDING = 1e-5


def change_by(model: Adapter, original: Original) -> Change:
    """Over all the rows within the members' range, which is itself among what is taken out."""
    rows = _are_within_range(original.sample)
    with quietly():
        answers = original.own_answers[rows], original.answers_of(model)[rows]
    return Change.between(*answers, original.unit)


def _are_within_range(sample: Sample) -> Mask:
    if sparse.issparse(sample.features) or np.ndim(sample.features) != 2:
        return np.ones(len(sample.records), bool)
    numbers = as_table(sample.features).select_dtypes("number").astype(float)
    own = numbers[sample.is_member]
    is_varied = own.nunique() > 2  # a rare column's 1 is no extreme
    return np.asarray(~((numbers.lt(own.min()) | numbers.gt(own.max())) & is_varied).any(axis=1))


def check_as_recipient(name: str, content: bytes, model: Adapter, original: Original) -> None:
    """The file must open in a process without heteromia, and there answer as `model` does here."""
    rows, wanted = _question(model, original.members.features[:_ROWS], original)
    script = Path(__file__).with_name("recipient.py").read_text(encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-Pc", script],
        input=pickle.dumps((name, content, model.task, rows)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # for a user's own modules
    )
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"its file cannot be used in another process: {last_line}")
    if wanted is not None and not np.allclose(
        pickle.loads(done.stdout), wanted, _ROUNDING, _ROUNDING
    ):
        raise ValueError("its file answers otherwise for rows that are read afresh")


def _question(model: Adapter, X: Any, original: Original) -> tuple[Any, Floats | None]:
    """Nothing for the families whose rows only their adapter knows how to hand over."""
    if isinstance(model, HazardPipeline):
        times = np.resize(original.horizons, len(X))
        return model.with_times(X, times), model.cumulative_hazards(X, times)
    is_plain = isinstance(model, ScikitLearn | LightGBMBooster | XGBoostBooster)
    if not is_plain or model.task == "survival":
        return None, None
    with quietly():
        answers = model.probabilities(X) if model.task == "classes" else model.predictions(X)
    return model.picked(X), answers.reshape(X.shape[0], -1)[:, -1]
