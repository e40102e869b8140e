"""`heteromia.audit_updates`: what one client's updates give away about its records."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.arrays import SharedRound
from heteromia.attacks.repeated_noise import less_their_mean, without_repeated_noise
from heteromia.attacks.returned_fit import CONVERGED
from heteromia.attacks.unmixing import ALIGNED, unmix
from heteromia.auditing.checks import shift
from heteromia.auditing.checks.traces import shows_members
from heteromia.auditing.examined import records_sha256, sha256
from heteromia.auditing.records import against_non_members
from heteromia.auditing.result import Audit
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs
from heteromia.auditing.subjects.own_model import handed_over
from heteromia.auditing.subjects.recorded import (
    COORDINATES,
    Arrays,
    Gradients,
    comparable_steps,
    first_rounds,
    last_fit,
    possible_replies,
    steps_of,
)
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment, Attacker, ExaminedInputs
from heteromia.evaluation.concerns import (
    ConvergedClient,
    RepeatedNoise,
    UnexplainedUpdates,
    UntracedMembers,
)
from heteromia.evaluation.sample import Sample, as_numbers
from heteromia.evaluation.verdict import SMALL_LEAK
from heteromia.evaluation.views import TrainedTarget
from heteromia.names import counted
from heteromia.runtime import limits
from heteromia.runtime.folders import optional_results
from heteromia.voice import PYTHON, speaking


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
    note: str | None = None,
) -> Audit:
    """Measure what one client's updates in a federation give away to the server about its rows.

    Args:
        rounds: That client's (sent, returned) pairs, as `flower.load_rounds` gives them. Each side
            is a list of arrays. The first 20 rounds are used.
        gradients: A function `gradients(weights, X, y)` that returns each row's gradient of its own
            loss: for each array of the weights, one shaped (rows, *its shape).
        X_members: The rows that the client trained on.
        y_members: Their labels.
        X_non_members: Rows like them that it never had.
        y_non_members: Their labels.
        seed: For all that is drawn at random.
        limit: The highest membership AUC that may pass. Without one there is no decision.
        out: A new folder for the report and the page to sign.
        persons_members: Whose row each is, as for `audit`.
        persons_non_members: The same for the non-members.
        groups_members: More ways to break the leak down, as for `audit`.
        groups_non_members: The same for the non-members.
        note: Free text for the page to sign.

    Returns:
        An audit, as `audit` returns it.

    Examples:
        >>> import heteromia, numpy as np
        >>> X = np.random.default_rng(0).normal(size=(60, 100))
        >>> y = np.arange(60) % 2
        >>> def gradients(weights, X, y):  # of a logistic regression
        ...     return [(1 / (1 + np.exp(-X @ weights[0])) - y)[:, None] * X]
        >>> sent = [np.zeros(100)]
        >>> returned = [sent[0] - gradients(sent, X[:30], y[:30])[0].mean(axis=0)]
        >>> tables = X[:30], y[:30], X[30:], y[30:]
        >>> heteromia.audit_updates([(sent, returned)], gradients, *tables).verdict.leaks
        True
    """
    with speaking(PYTHON), optional_results(out) as results:
        settings = AuditSettings(0, seed, limit=limit, note=note, sharing="answers")
        if X_non_members is None:
            raise InputError(
                "An audit of updates needs non-members, since nothing can be refitted."
            )
        pairs, labels = first_rounds(rounds), [np.asarray(y) for y in (y_members, y_non_members)]
        is_one_hot = labels[0].ndim == 2 and labels[0].shape[1] > 1
        given = inputs.sample_of(
            (X_members, X_non_members),
            [y.argmax(axis=-1) for y in labels] if is_one_hot else (y_members, y_non_members),
            sites=(None, None),
            persons=(persons_members, persons_non_members),
            groups=(groups_members, groups_non_members),
        )
        found = _assessed(pairs, gradients, given, np.concatenate(labels), settings)
        return handed_over(found, results)


def _assessed(
    rounds: Sequence[tuple[Arrays, Arrays]],
    gradients: Gradients,
    given: Sample,
    y: Any,
    settings: AuditSettings,
) -> Assessment:
    """`y` are the labels in the form that `gradients` takes."""
    sample = given.shuffled(settings.seed)  # so that position says nothing about membership
    candidates = sample.features, y[sample.records.index]
    recorded, possible = (rounds, gradients, *candidates, settings.seed), possible_replies(rounds)
    plain = {reading: steps_of(*recorded, reading) for reading in possible}
    comparable = {reading: comparable_steps(*recorded, reading) for reading in possible}
    denoised = {
        reading: steps
        for reading in possible
        if (
            steps := without_repeated_noise(
                comparable[reading], len(y), float(sample.is_member.mean())
            )
        )
    }
    # Noise piles up in the weights, and can make a wrong reading of them seem to fit.
    readings = denoised if "weights" in denoised else plain | denoised
    solved = {reading: unmix(steps, len(y)) for reading, steps in readings.items()}
    # The reading that follows the gradients best. It is chosen without the membership.
    replies = max(solved, key=lambda reading: solved[reading].alignment)
    replies = replies if replies in denoised or solved[replies].alignment >= ALIGNED else "weights"
    steps, unmixed = readings[replies], solved[replies]
    scores = {"insider": unmixed.scores}
    if len(rounds) > 1:
        changes = less_their_mean(comparable[replies], len(y))
        scores["insider-changes"] = unmix(changes, len(y)).scores
    # A finished fit hardly follows the gradients, so the reading above may be wrong for it.
    fits = (last_fit(*recorded, reading) for reading in possible if reading != "gradients")
    fit = min(fits, key=lambda each: each.imbalance(sample.is_member))
    scores["insider-fit"] = fit.scores(int(sample.is_member.sum()))
    records = sample.records.assign(**scores).sort_index()
    rows = _as_numbers(given)
    measured = against_non_members(records, [*scores], given.groupings, rows.is_regression)
    concerns, differences = inputs.unnamed_persons(given), shift.differences(rows, given.records)
    # A large leak is its own trace, and by itself makes the two sides' gradients unlike.
    leaks_plainly = measured.verdict.auc_low > 0.5 + SMALL_LEAK and not differences
    if fit.imbalance(sample.is_member) < CONVERGED:
        concerns.append(ConvergedClient())
    elif replies in denoised:
        concerns.append(RepeatedNoise())
    elif unmixed.alignment < ALIGNED:
        concerns.append(UnexplainedUpdates())
    elif not (leaks_plainly or shows_members(steps, sample, unmixed.scores, settings.seed)):
        concerns.append(UntracedMembers())
    parameters = sum(array.size for array in rounds[0][0])
    coordinates = COORDINATES if parameters > COORDINATES else None
    return Assessment(
        table=measured.table,
        records=records,
        verdict=measured.verdict,
        concerns=[*concerns, *differences],
        examined=_examined(rounds, rows, given, settings),
        measured=measured,
        attacker=Attacker(
            given.member_share,
            rounds=len(rounds),
            coordinates=coordinates,
            replies=replies,
            sees_only_shared_models=_are_shared(rounds),
        ),
    ).concluded(settings.limit)


def _are_shared(rounds: Sequence[tuple[Arrays, Arrays]]) -> bool:
    return any(isinstance(pair, SharedRound) for pair in rounds)


def _as_numbers(sample: Sample) -> TrainedTarget:
    """Nothing says whether the model is a regressor, but outcomes with many values do."""
    labels = np.asarray(sample.labels)
    names, codes = np.unique(labels, return_inverse=True)
    is_regression = labels.dtype.kind == "f" and (len(names) > limits.CLASSES or (names % 1).any())
    outcomes = labels if is_regression else codes
    return TrainedTarget(as_numbers(sample.features), outcomes, np.empty(0))


def _examined(
    rounds: Sequence[tuple[Arrays, Arrays]],
    rows: TrainedTarget,
    sample: Sample,
    settings: AuditSettings,
) -> ExaminedInputs:
    parameters = counted(sum(array.size for array in rounds[0][0]), "parameter")
    each = (sha256(array.tobytes()).encode() for pair in rounds for side in pair for array in side)
    what = "A federation's shared models, of" if _are_shared(rounds) else "One client's updates to"
    return ExaminedInputs(
        f"{what} {parameters}, in {counted(len(rounds), 'round')}",
        sha256(*each),
        [records_sha256(rows, sample)],
        seed=settings.seed,
        is_of_updates=True,
        label=sample.label_name,
        note=settings.note,
    )
