"""Writing a model's files as a release does, without its audits."""

import io
import pickle

import numpy as np
import pandas as pd
import skops.io

from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs
from heteromia.releasing import procedure
from heteromia.releasing.methods import proved
from heteromia.releasing.own_model import in_memory
from heteromia.releasing.writing import Writer


def patients(rows, seed=0):
    """Exact measurements, whole numbers, categories with a rare one, and gaps; and outcomes."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(30, 90, rows),
            "dose mg": rng.gamma(4, 5, rows),
            "lab": rng.normal(size=rows),
            "sex": rng.choice(["F", "M"], rows),
            "ward": rng.choice(["east", "north", "west"], rows),
        }
    )
    risk = (X["age"] - 60) / 20 - X["dose mg"] / 30 + (X["sex"] == "M") * (1 + X["lab"] / 2)
    time, end = rng.exponential(np.exp(-0.7 * risk)), rng.exponential(1.3, rows)
    outcomes = {
        "ill": (risk + rng.logistic(size=rows) > 0) * 1,
        "grade": np.array(["a", "b", "c"])[np.digitize(risk + rng.logistic(size=rows), [-1, 1])],
        "cost": 10 + risk + rng.normal(size=rows),
        "visits": rng.poisson(np.exp(risk / 3)),
        "days": np.ceil(300 * np.minimum(time, end)),
        "died": (time <= end) * 1,
    }
    return X, pd.DataFrame(outcomes)


def without_the_proved_round(monkeypatch):
    """It would end most searches before the other stand-ins are tried."""
    rounds = [each for each in procedure.ROUNDS if proved.proved not in each]
    monkeypatch.setattr(procedure, "ROUNDS", rounds)


def writer_of(model, X, y, events=None, **settings):
    none = None, None
    sample = inputs.sample_of((X, None), (y, None), sites=none, persons=none, events=(events, None))
    return Writer(in_memory(model, sample, AuditSettings(limit=0.7, **settings)))


def written(model, X, y, events=None, **settings):
    """The files of the researcher's own model, by name."""
    return writer_of(model, X, y, events, **settings).own_model()[1]


def opened(files):
    """With its own library alone."""
    name, content = next(iter(files.items()))
    if name.endswith(".skops"):
        return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    return pickle.loads(content)


def equation_of(files):
    return pd.read_csv(io.BytesIO(files["equation.csv"]))


def read_afresh(X):
    return pd.read_csv(io.StringIO(X.to_csv(index=False)))
