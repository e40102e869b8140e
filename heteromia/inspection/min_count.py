"""The rule that every figure in a file must rest on at least so many people."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Floats, generator
from heteromia.evaluation.assessment import Held
from heteromia.evaluation.sample import Sample
from heteromia.inspection.remakes import Remakes


def under_min_count(model: Adapter, remakes: Remakes, leaves: Floats, least: int) -> Iterator[Held]:
    """`leaves` are the numbers of people in its trees' leaves."""
    members = remakes.sample.take(remakes.members)
    whose = pd.Series(members.whose)
    if len(leaves) and leaves.min() < least:
        yield Held("a leaf", "small-leaves", int(leaves.min()))
    if model.coefficients and (freedom := whose.nunique() - model.coefficients) < least:
        yield Held("the residual degrees of freedom", "small-leaves", max(0, freedom))
    for name, values in _categories(model, members):
        fewest = whose.groupby(values.to_numpy(), sort=False).nunique().min()
        if fewest < least and not _ignores(model, remakes, name):
            yield Held(f"a category of {name}", "rare-values", int(fewest))


def _ignores(model: Adapter, remakes: Remakes, name: Any) -> bool:
    """A column that it neither lists nor answers by, such as one that its first step drops."""
    names = [*getattr(remakes.sample.features, "columns", ())]
    if name not in names or name in model.categories(lambda _: set()).known:
        return False
    donors = generator(0, "shuffled").permutation(len(remakes.members))
    return not remakes.answers_by(model, names.index(name), np.sort(donors), donors)


def _categories(model: Adapter, members: Sample) -> Iterator[tuple[Any, pd.Series]]:
    """The columns that the model takes as categories, one-hot ones too, and its classes."""
    features = members.features
    frame = pd.DataFrame() if hasattr(features, "tocsr") else pd.DataFrame(model.picked(features))
    fitted = model.categories(lambda _: set())
    for name, column in frame.infer_objects().items():
        if name in fitted.chosen:  # it takes the others for gaps, and does not name them
            column = column.where(column.isin(fitted.known[name]))
        is_listed = name in (*fitted.known, *fitted.typed, *fitted.texts)
        if is_listed or column.dtype.kind not in "iuf" or column.dropna().isin([0, 1]).all():
            yield name, column
    if model.task != "number":
        yield "the label", members.records["label"]
