"""A model's answers for each task, on the scale that attacks read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, Ints
from heteromia.models.observed import safe_log

_LEAST_HAZARD = 1e-4
"""An event where a model saw no hazard at all would have an endless residual."""


class NotANumber(ValueError):
    def __init__(self, rows: int) -> None:
        super().__init__(rows)
        self.rows = rows

    def __str__(self) -> str:
        return f"it answers NaN, or an infinite number, for {self.rows:,} of the rows"


def _finite(given: Any) -> Floats:
    values = np.asarray(given, np.float64)
    if rows := int((~np.isfinite(values.reshape(len(values), -1))).any(axis=1).sum()):
        raise NotANumber(rows)
    return values


class Outputs(Protocol):
    def encode(self, labels: Any) -> Any: ...

    def predict(self, model: Adapter, features: Any, labels: Any, trained_labels: Any) -> Floats:
        """`labels` are those of the rows asked about, and `trained_labels` of the model's own."""


@dataclass(frozen=True)
class Classes:
    names: Sequence[Any]

    def encode(self, labels: Any) -> Ints:
        places = {name: place for place, name in enumerate(self.names)}
        return np.array([places[label] for label in labels])

    def predict(self, model: Adapter, features: Any, labels: Any, trained_labels: Any) -> Floats:
        """Log probabilities in the order of `names`. A class it never saw gets next to none."""
        given, known = _finite(model.probabilities(features)), model.classes
        is_of_second = given.shape[1:] in ((), (1,))
        if model.gives_class_numbers and not known:
            known = list(self.names[: 2 if is_of_second else given.shape[1]])
        known = known or list(np.unique(trained_labels))
        if is_of_second:
            given = np.column_stack([1 - given, given])[:, -len(known) :]
        if given.shape[1] != len(known) or not ((given >= 0) & (given < 1.001)).all():
            raise ValueError(f"predict_proba must give {len(known)} probabilities a row")
        probabilities = np.zeros((len(given), len(self.names)))
        probabilities[:, self.encode(known)] = given
        return safe_log(probabilities)


@dataclass(frozen=True)
class Regression:
    """A regressor's, standardised so that its units change nothing."""

    centre: float
    scale: float

    def encode(self, labels: Any) -> Floats:
        return (np.asarray(labels, np.float64) - self.centre) / self.scale

    def predict(self, model: Adapter, features: Any, labels: Any, trained_labels: Any) -> Floats:
        given = self.encode(_finite(model.predictions(features)))
        if given.shape[1:] not in ((), (1,)):
            raise ValueError("a regressor's predict must give one number a row")
        return given.reshape(-1, 1)


@dataclass(frozen=True)
class Survival:
    """Labels are a frame of `time` and `event`. Attacks treat the model as a regressor.

    They read a label less its output, so the output is set to make that the deviance residual
    (Therneau et al. 1990): sign(M) √(−2 (M + δ log H)), with H the cumulative hazard at the
    record's own time, δ its event and M = δ − H.
    """

    longest_time: float

    def encode(self, labels: pd.DataFrame) -> Floats:
        """One number that tells outcomes apart: the time, which is negative if censored."""
        signed = np.where(labels["event"], labels["time"], -labels["time"])
        return np.asarray(signed / self.longest_time)

    def predict(self, model: Adapter, features: Any, labels: Any, trained_labels: Any) -> Floats:
        events = labels["event"].to_numpy(float)
        hazards = model.cumulative_hazards(features, labels["time"].to_numpy(float))
        hazards = np.maximum(_finite(np.minimum(hazards, 1e6)), _LEAST_HAZARD)
        martingale = events - hazards
        squares = np.maximum(-2 * (martingale + events * np.log(hazards)), 0)
        return np.asarray(self.encode(labels) - np.sign(martingale) * np.sqrt(squares))[:, None]
