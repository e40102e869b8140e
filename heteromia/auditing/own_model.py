"""`heteromia.audit`: attack a fitted scikit-learn-style classifier."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from heteromia.arrays import generator
from heteromia.attacks.registry import all_attacks, built_in
from heteromia.auditing import inputs, shift
from heteromia.auditing.result import Audit, check_sizes
from heteromia.errors import InputError
from heteromia.evaluation.references import train_references
from heteromia.evaluation.views import AttackFailed, Knowledge, TrainedTarget, run_attack, view_for
from heteromia.models.estimators import codes_of, predict_logs, take
from heteromia.models.learner import learner_like
from heteromia.names import counted
from heteromia.report.audit_report import write_audit
from heteromia.runtime.folders import require_empty
from heteromia.runtime.pool import LocalPool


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
) -> Audit:
    """How well attacks tell the rows that `estimator` was fitted on from rows that it never saw.

    Reference models are fresh copies of the estimator, trained on random parts of all the rows; 0
    runs only the attacks that need none. With each row's site, membership is separated from site
    recognition. `workers=0` uses every core. `out` is a new folder for a report. Nothing that is
    passed in is changed.
    """
    _check_settings(estimator, reference_models, seed, workers)
    folder = None if out is None else require_empty(out)
    features = inputs.joined(X_members, X_non_members)
    sizes = [np.shape(side)[0] for side in (X_members, X_non_members)]
    labels = inputs.per_row("y", y_members, y_non_members, sizes)
    is_member, row = np.repeat([True, False], sizes), np.concatenate([*map(np.arange, sizes)])
    records = pd.DataFrame({"member": is_member, "row": row, "label": labels})
    if sites_members is not None or sites_non_members is not None:
        records["site"] = inputs.per_row("sites", sites_members, sites_non_members, sizes)
    check_sizes(is_member)
    classes = inputs.classes_of(estimator, labels, is_member)
    # From here on the rows are shuffled, so that position says nothing about membership.
    order = generator(seed, "audit order").permutation(len(labels))
    features, labels, rows = take(features, order), labels[order], np.arange(len(labels))
    try:
        outputs = predict_logs(estimator, features, classes)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The estimator cannot predict these rows: {error}") from error
    target = TrainedTarget(inputs.as_numbers(features), codes_of(labels, classes), outputs)
    cautions = shift.share_warnings(records) + shift.feature_warnings(target, is_member[order])
    scores, references, offered = {}, None, {"outputs"}
    with LocalPool(workers) as pool:
        if reference_models:
            offered |= {"online", "offline"}
            with threadpool_limits(1):
                references = train_references(
                    learner_like(estimator, features, labels, classes),
                    [rows],
                    rows,
                    count=reference_models,
                    seed=seed,
                    share=is_member.mean(),
                    pool=None if workers == 1 else pool,
                )
        for name, attack in all_attacks().items():
            if {"outputs"} <= attack.needs <= offered:
                view = view_for(attack, target, Knowledge.none(len(rows)), references)
                try:
                    found = run_attack(name, view, seed, None if name in built_in() else pool)
                    scores[name] = found[np.argsort(order)]
                except AttackFailed as failure:
                    cautions.append(f"The attack {name} failed, and is left out ({failure}).")
    note = f"{counted(reference_models, 'reference model')}, seed {seed}."
    result = Audit.of(scores, records, cautions, [note])
    for caution in result.warnings:
        warnings.warn(caution, stacklevel=2)
    if folder:
        write_audit(result, folder)
    return result


def _check_settings(estimator: Any, reference_models: int, seed: int, workers: int) -> None:
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            "The estimator has no predict_proba, and every attack needs probabilities."
        )
    if not hasattr(estimator, "classes_"):
        raise InputError("The estimator has no classes_. Fit it on the members first.")
    if reference_models < 0 or reference_models == 1:
        raise InputError(
            "Online attacks need at least 2 reference models, one with each record and one "
            "without. 0 skips them."
        )
    if seed < 0 or workers < 0:
        raise InputError("seed and workers cannot be negative.")
