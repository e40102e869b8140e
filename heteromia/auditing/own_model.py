"""`heteromia.audit`: attack a fitted scikit-learn-style classifier or regressor."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from heteromia.arrays import Floats
from heteromia.attacks.protocol import Attack
from heteromia.attacks.registry import all_attacks, built_in, by_name
from heteromia.auditing import asking, inputs, sentences, shift
from heteromia.auditing.inputs import Sample
from heteromia.auditing.result import Audit
from heteromia.errors import InputError, RunCancelled
from heteromia.evaluation.references import train_references
from heteromia.evaluation.resemblance import resemblance
from heteromia.evaluation.views import AttackFailed, Knowledge, TrainedTarget, run_attack, view_for
from heteromia.models.estimators import Outcome, Outputs, Train
from heteromia.models.learner import learner_like
from heteromia.models.observed import References
from heteromia.names import quoted
from heteromia.report.audit_report import write_audit
from heteromia.runtime.folders import require_empty
from heteromia.runtime.pool import LocalPool, Pool
from heteromia.runtime.progress import announce
from heteromia.settings import as_list


def audit(
    estimator: Any,
    X_members: Any,
    y_members: Any,
    X_non_members: Any,
    y_non_members: Any,
    *,
    reference_models: int = 64,
    seed: int = 0,
    sites_members: Any = None,
    sites_non_members: Any = None,
    workers: int = 0,
    out: str | Path | None = None,
    train: Train | None = None,
    attacks: Sequence[str | Attack] | str | Attack | None = None,
    persons_members: Any = None,
    persons_non_members: Any = None,
) -> Audit:
    """How well attacks tell the rows that `estimator` was fitted on from rows that it never saw.

    Reference models are trained on random parts of all the rows: as clones of the estimator, or by
    `train(X, y, seed)`, which returns a fitted model. With 0 of them, only the attacks that need
    none run. With each row's site, membership is separated from site recognition. With each row's
    person, their rows stay together and every statistic counts people. `workers=0` uses every
    core. `out` is a new folder for a report. Nothing that is passed in is changed.
    """
    folder = None if out is None else require_empty(out)
    sample = inputs.sample_of(
        (X_members, X_non_members),
        (y_members, y_non_members),
        sites=(sites_members, sites_non_members),
        persons=(persons_members, persons_non_members),
    )
    settings = AuditSettings(reference_models, seed, workers, attacks, train)
    result = audit_sample(estimator, sample, settings, inputs.person_warnings(sample))
    for caution in (*result.warnings, *result.tracebacks):
        warnings.warn(caution, stacklevel=2)
    if folder:
        write_audit(result, folder)
    return result


@dataclass(frozen=True)
class AuditSettings:
    reference_models: int = 64
    seed: int = 0
    workers: int = 0
    attacks: Any = None
    train: Train | None = None

    def __post_init__(self) -> None:
        if self.reference_models < 0 or self.reference_models == 1:
            raise InputError(
                "Online attacks need at least 2 reference models, one with each record and one "
                "without. 0 skips them."
            )
        if self.seed < 0 or self.workers < 0:
            raise InputError("seed and workers cannot be negative.")
        if not (self.train is None or callable(self.train)):
            raise InputError("train must be a function: train(X, y, seed) returns a fitted model.")


def audit_sample(
    estimator: Any,
    given: Sample,
    settings: AuditSettings,
    cautions: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Audit:
    """`cautions` and `notes` are those from reading the input."""
    outputs = asking.outputs_of(estimator, given, has_train=bool(settings.train))
    attacks = _chosen(settings, isinstance(outputs, Outcome))
    sample, order = given.shuffled(settings.seed)  # so that position says nothing about membership
    target = asking.target_of(estimator, outputs, sample)
    found = [*cautions, *shift.share_warnings(given.records, isinstance(outputs, Outcome))]
    found += shift.feature_warnings(target, sample.is_member, sample.persons)
    is_confounded = bool(found)
    said = [*notes, sentences.utility(estimator, target, sample.is_member)]
    references, is_unlike = None, False
    with LocalPool(settings.workers) as pool:
        if any(attack.reference_style for attack in attacks):
            references = _references(estimator, outputs, sample, settings, pool)
            compared = resemblance(target, references, sample.is_member)
            if is_unlike := compared.is_unlike:
                found.append(sentences.unlike(compared, references, sample, bool(settings.train)))
        said.append(sentences.assumption(references, sample, settings.seed))
        scores, failures = _scores(attacks, target, references, sample, settings.seed, pool)
    found += [
        f"The attack {name} failed, and is left out ({why})." for name, why in failures.items()
    ]
    tracebacks = [
        f"The attack {n} failed:\n{e.traceback}" for n, e in failures.items() if e.traceback
    ]
    if not scores:
        raise AttackFailed("\n".join([*found[-len(failures) :], *tracebacks]))
    in_order = {name: each[np.argsort(order)] for name, each in scores.items()}
    result = Audit.of(in_order, given.records, found, said, is_doubted=is_unlike)
    is_weak = is_unlike or not any(a.reference_style for a in attacks if a.name in scores)
    return replace(result, tracebacks=tracebacks, is_weak=is_weak, is_confounded=is_confounded)


def _chosen(settings: AuditSettings, is_regression: bool) -> list[Attack]:
    offered = {"outputs", *("online", "offline") * bool(settings.reference_models)}

    def why_not(attack: Attack) -> str:
        if not attack.needs <= {"outputs", "online", "offline"} or not attack.needs:
            return "an audit offers a model's outputs and references, and nothing else"
        if not attack.needs <= offered:
            return "it needs reference models"
        if is_regression and not attack.scores_regressors:
            return "it is for classifiers, and does not set `scores_regressors`"
        return ""

    if settings.attacks is None:
        return [a for a in all_attacks().values() if "outputs" in a.needs and not why_not(a)]
    chosen = list(by_name(as_list(settings.attacks)).values())
    for attack in chosen:
        if reason := why_not(attack):
            raise InputError(f"The attack {quoted(attack.name)} cannot run here: {reason}.")
        if attack.name in ("member", "row", "label", "site", "person"):
            raise InputError(f"{quoted(attack.name)} is a column of records. Rename the attack.")
    if not chosen:
        raise InputError("attacks is empty. Leave it out to run every attack.")
    return chosen


def _references(
    estimator: Any, outputs: Outputs, sample: Sample, settings: AuditSettings, pool: Pool
) -> References:
    rows, persons = np.arange(len(sample.is_member)), sample.persons
    announce("Training reference models")
    try:
        with threadpool_limits(1):
            return train_references(
                learner_like(estimator, sample.features, sample.labels, outputs, settings.train),
                [rows if persons is None else np.unique(persons)],
                rows,
                count=settings.reference_models,
                seed=settings.seed,
                share=sample.member_share,
                persons=persons,
                pool=None if settings.workers == 1 else pool,
            )
    except (RunCancelled, MemoryError):
        raise
    except Exception as error:
        raise InputError(sentences.cannot_refit(error, bool(settings.train))) from error


def _scores(
    attacks: list[Attack],
    target: TrainedTarget,
    references: References | None,
    sample: Sample,
    seed: int,
    pool: Pool,
) -> tuple[dict[str, Floats], dict[str, AttackFailed]]:
    scores, failures = {}, {}
    knowledge = Knowledge.none(len(sample.is_member), sample.persons)
    for done, attack in enumerate(attacks):
        announce("Attacking", done, len(attacks))
        view, apart = view_for(attack, target, knowledge, references), attack.name not in built_in()
        try:
            scores[attack.name] = run_attack(attack, view, seed, pool if apart else None)
        except AttackFailed as failure:
            failures[attack.name] = failure
    return scores, failures
