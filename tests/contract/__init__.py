"""The cases of test_adapter_contract.py. Each module here has a list `CASES`, and is found."""

import pickle
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

HORIZON = 30.0
"""The time at which survival models are asked for their cumulative hazard."""


def patients(rows, seed=0):
    """Features with five values that many share, and an outcome for each kind of model."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(-2, 3, (rows, 3)) / 2, columns=["age", "dose", "lab"])
    risk = X["age"] - 0.7 * X["dose"]
    time, end = rng.exponential(np.exp(-0.7 * risk)), rng.exponential(1.3, rows)
    outcomes = {
        "ill": (risk + rng.logistic(size=rows) > 0) * 1,
        "grade": np.digitize(risk + rng.logistic(size=rows), [-0.8, 0.8]),
        "cost": (10 + risk + rng.normal(size=rows)).round().clip(8, 12),
        "visits": rng.poisson(rng.gamma(3, np.exp(0.5 + 0.4 * risk) / 3)).clip(max=6),
        "days": 10 * np.ceil(10 * np.minimum(time, end)).clip(max=12),
        "died": (time <= end) * 1,
    }
    return X, pd.DataFrame(outcomes)


def with_a_ward(X):
    """The last column is text."""
    wards = np.array(["east", "west", "north", "south", "day"])
    return X[["age", "dose"]].assign(ward=wards[(2 * X["lab"] + 2).astype(int)])


def with_gaps(X):
    return X.assign(dose=X["dose"].mask(X["dose"] == 0.5))


def pickled(model):
    Path("m.pkl").write_bytes(pickle.dumps(model))
    return "m.pkl"


def as_scikit_learn_answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


@dataclass(frozen=True)
class Case:
    """A harmless model, fitted and saved as a user would."""

    name: str
    train: Callable[[Any, Any, int], Any]
    """From rows, labels and a seed to the model. For "days", labels are `time` and `event`."""
    label: str = "ill"
    """Which of the outcomes of `patients` it predicts."""
    save: Callable[[Any], str] = pickled
    """Writes the model in the working folder, and gives the file's name."""
    answers: Callable[[Any, Any], Any] = as_scikit_learn_answers
    """The library's own: probabilities (of all classes, or the second), numbers, or hazards."""
    features: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame.copy
    """Changes the features of `patients`."""
    forgets_its_recipe: bool = False
    """Its file must then say so, and its audit is given `train`."""
    refits_at_random: bool = False
    """Its file has its settings and not its seed, so a refit is only as near as another seed's."""
    blockers: dict[str, str] = field(default_factory=dict)
    """If it rightly cannot pass: the code of each blocker, and why."""
    members: int = 600
    tolerance: float = 1e-6

    def table(self, rows, seed=0):
        X, outcomes = patients(rows, seed)
        if self.label != "days":
            return self.features(X), outcomes[self.label]
        follow_up = pd.DataFrame({"time": outcomes["days"], "event": outcomes["died"] == 1})
        return self.features(X), follow_up


@cache
def all_cases():
    modules = [module.name for module in pkgutil.iter_modules(__path__)]
    return {
        f"{module}: {case.name}": case
        for module in modules
        for case in import_module(f"{__name__}.{module}").CASES
    }
