"""`heteromia.audit`: attack a fitted classifier, regressor or survival model."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from heteromia.attacks.protocol import Attack
from heteromia.auditing import inputs
from heteromia.auditing.inputs import Sample
from heteromia.auditing.procedure import audit_sample
from heteromia.auditing.result import Audit
from heteromia.auditing.settings import AS_MANY_AS_NEEDED, AuditSettings
from heteromia.evaluation.assessment import Assessment
from heteromia.models.estimators import Train
from heteromia.report.audits.audit_report import write_audit
from heteromia.report.wording.voice import PYTHON
from heteromia.runtime.folders import Results, optional_results


def audit(
    estimator: Any,
    X_members: Any,
    y_members: Any,
    X_non_members: Any = None,
    y_non_members: Any = None,
    *,
    reference_models: int = AS_MANY_AS_NEEDED,
    seed: int = 0,
    sites_members: Any = None,
    sites_non_members: Any = None,
    workers: int = 0,
    out: str | Path | None = None,
    train: Train | None = None,
    attacks: Sequence[str | Attack] | str | Attack | None = None,
    persons_members: Any = None,
    persons_non_members: Any = None,
    groups_members: Any = None,
    groups_non_members: Any = None,
    limit: float | None = None,
    note: str | None = None,
    events_members: Any = None,
    events_non_members: Any = None,
    sharing: str = "file",
    min_count: int | None = None,
    secrets: Sequence[str | int] | str | None = None,
    dask: str = "",
    cache: bool = True,
) -> Audit:
    """How well attacks tell the rows that `estimator` was fitted on from rows that it never saw.

    Reference models are trained on random parts of all the rows: as clones of the estimator, or by
    `train(X, y, seed)`, which returns a fitted model. With 0 of them nothing is refitted, and only
    the attacks that need none run. If the non-members have drifted, or there are none, the verdict
    rests on a rehearsal among the members.

    For a survival model, y is the follow-up time, and the events say whether it ended in the event.
    `train` then gets y as a DataFrame of `time` and `event`.

    `sharing` is what leaves the building: "file", which is then searched for people's records and,
    for trees, attacked; or "answers", for a model that stays behind a service. With `min_count`, a
    leaf, a category or residual degrees of freedom under it fail. `secrets` names features, or the
    label, that the model must not give away to someone who knows the rest of a member's record.

    With each row's site, membership is separated from site recognition. With each row's person,
    their rows stay together and every statistic counts people. The groups are DataFrames with a
    column for each grouping, besides class and site. `limit` is the highest AUC that may pass.
    `workers=0` uses every core. `out` is a new folder for a report, and `note` is free text for its
    page to sign. Nothing passed in is changed.
    """
    arguments = dict(locals())
    with optional_results(out) as results:
        sample, settings = understood(arguments)
        found = audit_sample(estimator, sample, settings, inputs.unnamed_persons(sample))
        return handed_over(found, results)


def understood(arguments: dict[str, Any]) -> tuple[Sample, AuditSettings]:
    """From all the arguments of `audit`, by name."""

    def sides(name: str) -> inputs.Sides:
        return arguments[f"{name}_members"], arguments[f"{name}_non_members"]

    others = {name: sides(name) for name in ("sites", "persons", "groups", "events")}
    return inputs.sample_of(sides("X"), sides("y"), **others), AuditSettings.of(arguments)


def handed_over(found: Assessment, results: Results | None) -> Audit:
    result = Audit.of(found, PYTHON)
    for caution in (*result.warnings, *result.tracebacks):
        warnings.warn(caution, stacklevel=3)
    if results:
        write_audit(found, PYTHON, results.draft)
    return result
