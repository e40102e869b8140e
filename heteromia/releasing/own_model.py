"""`heteromia.release`: from a fitted model to one that passes, and its record."""

import inspect
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from heteromia.adapters.files import open_model
from heteromia.auditing.examined import sha256
from heteromia.auditing.model_answers import model_among
from heteromia.auditing.options import allowed_loss
from heteromia.auditing.procedure import audit_sample
from heteromia.auditing.result import Audit
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs, own_model
from heteromia.auditing.subjects.recipe_file import load_recipe
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.sample import Sample
from heteromia.privacy.guarantee import Proof
from heteromia.releasing.original import Original, with_file_attack
from heteromia.releasing.procedure import RECIPE, find_release
from heteromia.releasing.proved.jobs import job_in_memory
from heteromia.releasing.proved.procedure import prove
from heteromia.report.audits import proof_report, release_page, release_report
from heteromia.runtime.folders import optional_results
from heteromia.settings import as_list
from heteromia.voice import PYTHON, speaking


@dataclass(frozen=True, repr=False)
class Release:
    model: Any
    """As it was read back from its file. None if nothing passed."""
    audit: Audit | None
    """Of that model. With `proof=True` there is none."""
    tried: pd.DataFrame
    """A row for each candidate. Its `utility` and `auc` are from the members alone."""
    original: Audit | None
    """Of the model that was given, with few references. With `proof=True` there is none."""
    summary: str
    """What was released, or why nothing was."""
    proof: Proof | None = None
    """Its `mu`, `epsilon` and `delta`, and the `auc` that they bound, if the model has a proof."""

    def __repr__(self) -> str:
        shown = self.tried[["name", "utility", "auc", "fate"]].round(3)
        return "\n".join([self.summary, *([shown.to_string(index=False)] if len(shown) else [])])


def release(
    estimator: Any,
    X_members: Any,
    y_members: Any,
    X_non_members: Any = None,
    y_non_members: Any = None,
    *,
    limit: float,
    max_loss: float | None = None,
    out: str | Path | None = None,
    proof: bool = False,
    task: str | None = None,
    **keywords: Any,
) -> Release:
    """Write the model as a file that passes an audit, or else find a stand-in that is fit to use.

    The file has only what predicting needs. An additive model is written as its equation, in
    scikit-learn's parts and as `equation.csv`. A stand-in is a new equation that has a proof,
    the same recipe simplified or restrained, or a small copy that was taught on made-up rows.
    Nothing passed in is changed.

    Args:
        estimator: A fitted model, as for `audit`. With `proof` it may be None, and only its columns
            and its task are used.
        X_members: All the rows that it was fitted on.
        y_members: Their labels.
        X_non_members: Rows like them that it never saw. Without them, the decision rests on a
            rehearsal among the members, and a stand-in is tested by cross-validation.
        y_non_members: Their labels.
        limit: The highest membership AUC that may pass.
        max_loss: How much of the estimator's AUROC, R² or concordance a stand-in may lose. By
            default 0.02. It does not go with `proof`.
        out: A new folder for the released model's files, its recipe and the page to sign.
        proof: Train a new equation from the members alone, with a proof that no attacker gets over
            the limit for any one person. It needs no non-members and no audit.
        task: With `proof`, "classes" or "number". By default the estimator's, or else "classes" if
            the label is text or nearly always one of a few numbers.
        **keywords: Any other keyword of `audit`.

    Returns:
        The release. `.model` is the model that passed and `.audit` its audit; both are None if
            nothing passed. `.tried` has a row for each candidate, and `.summary` says in words what
            was released, or why nothing was. `.proof` has `mu`, `epsilon`, `delta` and the `auc`
            that they bound, or is None for a model without a proof.

    Raises:
        InputError: The model or the tables cannot be used, or the model cannot be refitted.

    Examples:
        >>> import heteromia
        >>> from sklearn.datasets import load_breast_cancer
        >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
        >>> tables = X[::2], y[::2], X[1::2], y[1::2]  # the members, and then the non-members
        >>> from sklearn.naive_bayes import GaussianNB
        >>> model = GaussianNB().fit(X[::2], y[::2])
        >>> model.training_data = X[::2]  # so its file holds every member
        >>> found = heteromia.release(model, *tables, limit=0.7, reference_models=16)
        >>> found.audit.verdict.decision, hasattr(found.model, "training_data")
        ('pass', False)
        >>> proved = heteromia.release(None, X, y, limit=0.65, proof=True)
        >>> round(proved.proof.auc, 2), round(proved.proof.epsilon, 1)
        (0.65, 2.2)
    """
    tables = X_members, y_members, X_non_members, y_non_members
    given = inspect.signature(own_model.audit).bind(estimator, *tables, limit=limit, **keywords)
    given.apply_defaults()
    with speaking(PYTHON):
        max_loss = allowed_loss(max_loss, proof)
    if proof:
        return _with_a_proof(given.arguments, task, out)
    if estimator is None or task:
        raise InputError("Without proof=True, give an estimator, and no task.")
    with speaking(PYTHON), optional_results(out) as results:
        sample, settings = own_model.understood(given.arguments)
        settings = replace(settings, attacks=with_file_attack(settings.attacks, settings.sharing))
        original = in_memory(estimator, sample, settings)
        found = find_release(original, max_loss, Path(out or ""), lambda name, work: work())
        if results:
            release_report.write_release(found.search, found.files, PYTHON, results.draft)
    search = found.search
    audit = Audit.of(search.released.audit, PYTHON) if search.released else None
    summary = release_page.summary(search, PYTHON)
    for caution in audit.warnings if audit else [summary]:
        warnings.warn(caution, stacklevel=2)
    tried = release_report.tried_frame(search)
    proved = audit.guarantee.proof if audit and audit.guarantee else None
    return Release(found.model, audit, tried, Audit.of(search.original, PYTHON), summary, proved)


def _with_a_proof(arguments: dict[str, Any], task: str | None, out: str | Path | None) -> Release:
    with speaking(PYTHON), optional_results(out) as results:
        found, files = prove(job_in_memory(arguments, task))
        if results:
            proof_report.write(found, files, PYTHON, results.draft)
    summary, tried = proof_report.summary(found, PYTHON), proof_report.tried_frame(found)
    if not found.file:
        warnings.warn(summary, stacklevel=3)
        return Release(None, None, tried, None, summary)
    model = open_model(found.file, files[found.file]).adapter.model
    return Release(model, None, tried, None, summary, found.guarantee.proof)


def in_memory(estimator: Any, sample: Sample, settings: AuditSettings) -> Original:
    given, content = own_model.model_or_file(estimator)
    model, concerns = model_among(given, sample), inputs.unnamed_persons(sample)
    if not settings.train and (chosen := model.chosen()) is not model:
        model, content = chosen, None

    def audit_file(name: str, file: bytes, source: bytes, settings: AuditSettings) -> Assessment:
        recipe = load_recipe(f"{RECIPE}:train", source)
        opened, settings = open_model(name, file).adapter, replace(settings, train=recipe.train)
        found = audit_sample(opened, sample, settings, concerns, file)
        examined = replace(found.examined, model_file=name, model_sha256=sha256(file))
        examined = replace(examined, train=recipe.name, train_sha256=recipe.sha256)
        return replace(found, examined=examined)

    return Original(
        model,
        sample,
        settings,
        audit=lambda chosen: audit_sample(model, sample, chosen, concerns, content),
        audit_file=audit_file,
        request=_as_request(sample, settings),
    )


def _as_request(sample: Sample, settings: AuditSettings) -> AuditRequest:
    named = ("seed", "limit", "sharing", "min_count")
    return AuditRequest(
        members="members.csv",
        non_members=None if sample.is_member.all() else "non-members.csv",
        label=sample.label_name or "label",
        site="site" if "site" in sample.records else None,
        person="person" if "person" in sample.records else None,
        event="event" if sample.has_events else None,
        attacks=[getattr(each, "name", each) for each in as_list(settings.attacks)],
        reference_models=None if settings.may_stop_early else settings.reference_models,
        secret=[*map(str, settings.secret_names)],
        **{name: getattr(settings, name) for name in named},
    )
