"""`heteromia.audit`: attack a fitted classifier, regressor or survival model."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from heteromia.attacks.protocol import Attack
from heteromia.auditing.procedure import audit_sample
from heteromia.auditing.result import Audit
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs
from heteromia.auditing.subjects.saved_model import open_source
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.sample import Sample
from heteromia.models.estimators import Train
from heteromia.reading.options import Source
from heteromia.report.audits.audit_report import write_audit
from heteromia.runtime.claims import Claim
from heteromia.runtime.folders import optional_results
from heteromia.voice import PYTHON, speaking


def audit(
    estimator: Any,
    X_members: Any,
    y_members: Any,
    X_non_members: Any = None,
    y_non_members: Any = None,
    *,
    reference_models: int | None = None,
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
    """Measure what a fitted model gives away about the people it was trained on, and decide.

    Attacks try to tell the members (the rows that it was fitted on) from non-members (rows like
    them that it never saw). They learn how from reference models, which are refits of the model on
    random parts of all the rows. If the non-members have drifted, or there are none, the verdict
    rests on a rehearsal among the members. Nothing passed in is changed.

    Args:
        estimator: A fitted classifier, regressor or survival model, of any family that has an
            adapter; or the path of its file, such as a table of coefficients. Every step that was
            fitted on the members must be inside it.
        X_members: All the rows that it was fitted on: a DataFrame, an array or a sparse matrix.
        y_members: Their labels. For a survival model, their follow-up times.
        X_non_members: Rows like them that it never saw, with the same columns.
        y_non_members: Their labels.
        reference_models: How many refits to train. If none is given it is 64, or fewer once a FAIL
            against the `limit` is certain. With 0 only weak attacks run, and nothing passes.
        seed: For all that is drawn at random.
        sites_members: Each member's site. Membership is then compared within each site, so that
            recognising a site does not count as a leak.
        sites_non_members: The same for the non-members.
        workers: How many processes refit the model. 0 means one for each core.
        out: A new folder for the report and the page to sign.
        train: A function `train(X, y, seed)` that returns a model fitted as yours was, for a model
            that does not remember how. For survival, `y` has the columns `time` and `event`.
        attacks: Names, or your own `Attack` objects. By default, all that apply.
        persons_members: Whose row each is. A person's rows then stay together, and every statistic
            counts people.
        persons_non_members: The same for the non-members.
        groups_members: A DataFrame with a column for each way to break the leak down, besides class
            and site.
        groups_non_members: The same for the non-members.
        limit: The highest membership AUC that may pass, from 0.5 to 1. Without one there is no
            decision.
        note: Free text for the page to sign.
        events_members: For a survival model, whether each follow-up ended in the event.
        events_non_members: The same for the non-members.
        sharing: What leaves the building. With "file", each part of the model's file must be shown
            to be harmless. "answers" is for a model that stays behind a service.
        min_count: A leaf, a category or residual degrees of freedom under this fail the model.
        secrets: Features, or the label, that the model must not give away to someone who knows the
            rest of a member's record.
        dask: The address of a Dask scheduler, whose cluster then refits the model.
        cache: Whether finished refits are kept in the cache until the audit ends, so that the same
            call carries on after an interruption.

    Returns:
        The audit. `.verdict` has the best attack's `auc` and its interval, and the `decision`:
            "pass", "fail", "undecided" or None. `.blockers` lists what rules out a pass, and
            `.warnings` what could mislead. `.table` has a row for each attack, `.groups` for each
            class and site, `.records` for each record, `.parts` for each part of the file,
            `.contents` for each thing in it that is about single people, and `.secrets` for each
            secret value. `.expected` is the references' own leak, and `.utility` how well the model
            predicts. `.write_report(folder)` writes the report, and `.to_dict()` is what `--json`
            prints.

    Raises:
        InputError: The model or the tables cannot be used. The message says why.
        RunFailed: Workers kept dying, or the cluster was lost.

    Examples:
        >>> import heteromia
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> tables = X[::2], y[::2], X[1::2], y[1::2]  # the members, and then the non-members
        >>> from sklearn.ensemble import ExtraTreesClassifier
        >>> model = ExtraTreesClassifier(20, random_state=0).fit(X[::2], y[::2])
        >>> heteromia.audit(model, *tables, limit=0.6).verdict.decision
        'fail'
    """
    arguments = dict(locals())
    with speaking(PYTHON), optional_results(out) as results:
        sample, settings = understood(arguments)
        model, content = model_or_file(estimator)
        found = audit_sample(model, sample, settings, inputs.unnamed_persons(sample), content)
        return handed_over(found, results)


def model_or_file(estimator: Any) -> tuple[Any, bytes | None]:
    """For a path, the model in that file, and the file's content."""
    if not isinstance(estimator, str | Path):
        return estimator, None
    opened, content = open_source(Source.parse({"path": str(estimator)}).beside(Path.cwd()))
    return opened.adapter, content


def understood(arguments: dict[str, Any]) -> tuple[Sample, AuditSettings]:
    """From all the arguments of `audit`, by name."""

    def sides(name: str) -> inputs.Sides:
        return arguments[f"{name}_members"], arguments[f"{name}_non_members"]

    others = {name: sides(name) for name in ("sites", "persons", "groups", "events")}
    return inputs.sample_of(sides("X"), sides("y"), **others), AuditSettings.of(arguments)


def handed_over(found: Assessment, results: Claim | None) -> Audit:
    result = Audit.of(found, PYTHON)
    for caution in (*result.warnings, *result.tracebacks):
        warnings.warn(caution, stacklevel=3)
    if results:
        write_audit(found, PYTHON, results.draft)
    return result
