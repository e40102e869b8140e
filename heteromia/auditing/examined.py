"""What an audit was of, so that a signed report can be matched to its model and data."""

import hashlib
import sys
from collections.abc import Collection, Sequence
from inspect import signature
from typing import Any

import numpy as np

from heteromia.auditing.inputs import Sample
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Examined
from heteromia.evaluation.views import TrainedTarget
from heteromia.reading.fetching import fetch
from heteromia.reading.options import Source
from heteromia.reading.sheets import Sheet, read_sheet
from heteromia.runtime.limits import SMALLEST_GROUP

_LONGEST = 2_000


def sha256(*contents: bytes) -> str:
    return hashlib.sha256(b"".join(contents)).hexdigest()


def read_with_hashes(
    sources: Sequence[Source], wanted: Sequence[str]
) -> tuple[list[Sheet], list[str]]:
    """Each file is opened once, so the hash is of what was read."""
    sheets, hashes = [], []
    for source in sources:
        try:
            hashes.append(sha256(content := fetch(source)))
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
        sheets.append(read_sheet(source, wanted, content))
    return sheets, hashes


def records_sha256(target: TrainedTarget, sample: Sample) -> str:
    order, parts = (
        np.argsort(sample.records.index),
        (target.features, target.labels, sample.is_member),
    )
    return sha256(*(values[order].tobytes() for values in parts))


def examined(
    estimator: Any, target: TrainedTarget, sample: Sample, settings: AuditSettings
) -> Examined:
    """A pickle's bytes differ from run to run, so a model in memory is known by its answers."""
    order = np.argsort(sample.records.index)
    answers = np.round(target.outputs[order[sample.is_member[order]]], 6) + 0.0
    return Examined(
        described(estimator, _rare_classes(sample))[:_LONGEST],
        sha256(answers.tobytes()),
        [records_sha256(target, sample)],
        records_sha256=records_sha256(target, sample),
        reference_models=settings.reference_models,
        seed=settings.seed,
        libraries=_libraries(estimator),
        label=sample.label_name,
        note=settings.note,
    )


def _rare_classes(sample: Sample) -> set[Any]:
    members = sample.records[sample.is_member]
    people = members.groupby("label")["person" if "person" in members else "row"].nunique()
    return {*people.index[people < SMALLEST_GROUP]}


def _libraries(model: Any) -> dict[str, str]:
    steps = getattr(model, "steps", None)
    parts = [model, *(step for _, step in steps)] if isinstance(steps, list) else [model]
    names = dict.fromkeys(type(part).__module__.partition(".")[0] for part in parts)
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in names}
    return {name: str(version) for name, version in found.items() if version}


def described(model: Any, unnamed: Collection[Any] = ()) -> str:
    """Its class, and the settings that are not its defaults. A pipeline is its steps.

    This goes on the page to sign, so a setting such as `class_weight` shows … for the `unnamed`.
    """
    if isinstance(steps := getattr(model, "steps", None), list):
        return " → ".join(described(step, unnamed) for _, step in steps)
    if not hasattr(model, "get_params"):  # its own text might hold records
        return type(model).__name__
    defaults = {name: each.default for name, each in signature(type(model)).parameters.items()}
    settings = [
        f"{name}={shown}"
        for name, value in model.get_params(deep=False).items()
        if (shown := _setting(value, unnamed)) not in ("", _setting(defaults.get(name), unnamed))
    ]
    return f"{type(model).__name__}({', '.join(settings)})"


def _setting(value: Any, unnamed: Collection[Any]) -> str:
    """Nothing for lists and arrays, such as of columns or categories."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return described(value, unnamed)
    if isinstance(value, dict):
        items = ("…" if key in unnamed else f"{key!r}: {item!r}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if isinstance(value, str) and value in unnamed:
        return "…"
    if isinstance(value, np.generic):
        value = value.item()
    is_plain = isinstance(value, str | int | float | tuple | dict | None)
    return repr(value) if is_plain else ""
