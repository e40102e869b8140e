"""A model and its tables to try an audit on: a forest, on half of the bundled Students."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from heteromia.arrays import generator
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.datasets.card import load_card
from heteromia.datasets.encoding import to_dataset
from heteromia.datasets.table import read_table

_NOTE = (
    "This is a demonstration, on a forest fitted to the bundled Students table. It says nothing "
    "about any model or data of yours, and is not to be signed."
)
_OF_OWN_FILES = (
    *("predictions", "model", "members", "non_members", "label", "event", "train", "site"),
    *("person", "drop", "trust", "read", "note"),
)
"""Whoever gives one of these means files of their own, and is asked for those that are missing."""


def or_the_example(request: AuditRequest, folder: Callable[[], Path]) -> AuditRequest:
    if any(getattr(request, name) for name in _OF_OWN_FILES):
        return request
    return _with_example(replace(request, note=_NOTE), folder())


def _with_example(request: AuditRequest, folder: Path) -> AuditRequest:
    import skops.io
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    students = to_dataset(read_table(load_card("students")))
    table = students.as_frame("str").assign(result=np.array(students.classes)[students.labels])
    words = [column.name for column in students.columns if column.categories]
    encoder = make_column_transformer((OneHotEncoder(), words), remainder="passthrough")
    is_member = generator(0, "example").permutation(len(table)) % 2 == 0
    members = table[is_member]
    model = make_pipeline(encoder, RandomForestClassifier(50, random_state=0))
    model.fit(members.drop(columns="result"), members["result"])
    files = [str(folder / f"example-{n}") for n in ("forest.skops", "students.csv", "others.csv")]
    skops.io.dump(model, files[0])
    members.to_csv(files[1], index=False)
    table[~is_member].to_csv(files[2], index=False)
    return replace(request, model=files[0], members=files[1], non_members=files[2], label="result")
