"""What an audit was of, so that a signed report can be matched to its model and data."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from heteromia.adapters.protocol import Adapter
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation.assessment import ExaminedInputs
from heteromia.evaluation.sample import Sample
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
    model: Adapter, target: TrainedTarget, sample: Sample, settings: AuditSettings
) -> ExaminedInputs:
    """A pickle's bytes differ from run to run, so a model in memory is known by its answers."""
    order = np.argsort(sample.records.index)
    answers = np.round(target.outputs[order[sample.is_member[order]]], 6) + 0.0
    return ExaminedInputs(
        model.describe(_rare_classes(sample))[:_LONGEST],
        sha256(answers.tobytes()),
        [records_sha256(target, sample)],
        records_sha256=records_sha256(target, sample),
        reference_models=settings.reference_models,
        seed=settings.seed,
        libraries=model.libraries,
        label=sample.label_name,
        note=settings.note,
        sharing=settings.sharing,
    )


def _rare_classes(sample: Sample) -> set[Any]:
    members = sample.records[sample.is_member]
    people = members.groupby("label")["person" if "person" in members else "row"].nunique()
    return {*people.index[people < SMALLEST_GROUP]}
