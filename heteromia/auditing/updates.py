"""`heteromia.audit_updates`: what one client's updates give away about its records."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.attacks.unmixing import unmix
from heteromia.auditing import inputs, shift
from heteromia.auditing.examined import records_sha256, sha256
from heteromia.auditing.inputs import Sample
from heteromia.auditing.own_model import handed_over
from heteromia.auditing.recorded import COORDINATES, Arrays, Gradients, first_rounds, steps_of
from heteromia.auditing.result import READ_WARNINGS, Audit, against_non_members, in_order
from heteromia.auditing.settings import AuditSettings
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Examined
from heteromia.evaluation.views import TrainedTarget
from heteromia.names import counted
from heteromia.runtime import limits
from heteromia.runtime.folders import require_empty

_ALIGNED = 5.0
"""Standard deviations of the alignment of an update with a gradient that is unrelated to it."""
_UNEXPLAINED = (
    "Nothing shows that the updates follow these records' gradients. Check that gradients "
    "differentiates the client's loss, that each pair is (sent, returned), and that the records "
    "are encoded as the client's were. Heavy noise, many local epochs or a tiny model do this too."
)


def audit_updates(
    rounds: Iterable[tuple[Arrays, Arrays]],
    gradients: Gradients,
    X_members: Any,
    y_members: Any,
    X_non_members: Any,
    y_non_members: Any,
    *,
    seed: int = 0,
    limit: float | None = None,
    out: str | Path | None = None,
    persons_members: Any = None,
    persons_non_members: Any = None,
    groups_members: Any = None,
    groups_non_members: Any = None,
) -> Audit:
    """How well the server tells the rows that a client trained on from rows that it never had.

    `rounds` are that client's (sent, returned) pairs, each a list of arrays as Flower passes them;
    the first 20 are used. `gradients(weights, X, y)` returns each row's gradient of its own loss,
    as a list of arrays shaped (rows, *weights[i].shape). The rest is as for `audit`.
    """
    folder, settings = (
        None if out is None else require_empty(out),
        AuditSettings(0, seed, limit=limit),
    )
    if X_non_members is None:
        raise InputError("An audit of updates needs non-members, since nothing can be refitted.")
    pairs, labels = first_rounds(rounds), [np.asarray(y) for y in (y_members, y_non_members)]
    given = inputs.sample_of(
        (X_members, X_non_members),
        [y.argmax(axis=1) if y.ndim == 2 and y.shape[1] > 1 else y for y in labels],  # one-hot
        sites=(None, None),
        persons=(persons_members, persons_non_members),
        groups=(groups_members, groups_non_members),
    )
    sample = given.shuffled(seed)  # so that position says nothing about membership
    y = np.concatenate(labels)[sample.records.index]
    unmixed = unmix(steps_of(pairs, gradients, sample.features, y, seed), len(y))
    records = in_order(sample.records.assign(insider=unmixed.scores))
    rows, is_regression = _as_numbers(given)
    measured = against_non_members(records, ["insider"], given.groupings, is_regression)
    differences = shift.differences(rows, given.records)
    is_unexplained = unmixed.alignment < _ALIGNED and not measured.verdict.is_clear_leak
    doubts = inputs.person_warnings(given) + [_UNEXPLAINED] * is_unexplained
    found = Audit(
        table=measured.table,
        records=records,
        verdict=measured.verdict,
        warnings=[*doubts, *differences.warnings],
        notes=[_assumption(pairs, given)],
        examined=_examined(pairs, rows, given, seed),
        measured=measured,
        is_weak=False,
        is_confounded=bool(differences.warnings),
    )
    bars = [READ_WARNINGS] * bool(doubts) + differences.bars
    bars += ["the updates hardly follow the gradients"] * (
        unmixed.alignment < _ALIGNED and not doubts
    )
    return handed_over(found.concluded(settings.limit, bars, is_unexplained), folder)


def _as_numbers(sample: Sample) -> tuple[TrainedTarget, bool]:
    """Nothing says whether the model is a regressor, but outcomes with many values do."""
    labels = np.asarray(sample.labels)
    names, codes = np.unique(labels, return_inverse=True)
    is_regression = labels.dtype.kind == "f" and (len(names) > limits.CLASSES or (names % 1).any())
    outcomes = labels if is_regression else codes
    return TrainedTarget(inputs.as_numbers(sample.features), outcomes, np.empty(0)), bool(
        is_regression
    )


def _assumption(rounds: Sequence[tuple[Arrays, Arrays]], sample: Sample) -> str:
    is_sampled: bool = sum(array.size for array in rounds[0][0]) > COORDINATES
    return (
        f"The attacker sees this client's updates in {counted(len(rounds), 'round')}, as the "
        "server does. It is assumed to hold all the records given, of which "
        f"{100 * sample.member_share:.0f}% are members, without knowing which. If they are not the "
        "client's whole training set, it reads lower."
    ) + f" Each round uses {COORDINATES:,} of the parameters." * is_sampled


def _examined(
    rounds: Sequence[tuple[Arrays, Arrays]], rows: TrainedTarget, sample: Sample, seed: int
) -> Examined:
    parameters = counted(sum(array.size for array in rounds[0][0]), "parameter")
    each = (sha256(array.tobytes()).encode() for pair in rounds for side in pair for array in side)
    return Examined(
        f"One client's updates to {parameters}, in {counted(len(rounds), 'round')}",
        sha256(*each),
        [records_sha256(rows, sample)],
        seed=seed,
        is_of_updates=True,
    )
