"""`heteromia.audit`: attack a fitted scikit-learn-style classifier."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.attacks.protocol import View, checked_scores
from heteromia.attacks.registry import all_attacks, built_in, scores_on
from heteromia.auditing import shift
from heteromia.auditing.references import membership_plan, take, train_references
from heteromia.auditing.result import Audit, assess, check_sizes
from heteromia.errors import AttackFailed, InputError
from heteromia.models.estimators import predict_logs
from heteromia.names import counted
from heteromia.pool import LocalPool
from heteromia.store.folders import require_empty

_OFFERED = {"outputs", "online", "offline"}
_SPARSE_COLUMNS = 500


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
    features = _joined(X_members, X_non_members)
    sizes = [np.shape(side)[0] for side in (X_members, X_non_members)]
    labels = _per_row("y", y_members, y_non_members, sizes)
    records = pd.DataFrame(
        {
            "member": np.repeat([True, False], sizes),
            "row": np.concatenate([np.arange(n) for n in sizes]),
            "label": labels,
        }
    )
    if sites_members is not None or sites_non_members is not None:
        records["site"] = _per_row("sites", sites_members, sites_non_members, sizes)
    is_member = records["member"].to_numpy()
    check_sizes(is_member)
    classes = _classes(estimator, labels, is_member)
    codes = np.array([classes.index(label) for label in labels])
    table = _as_table(features)
    cautions = (
        shift.share_warnings(records)
        + shift.feature_warnings(table, is_member)
        + _overlap(features, codes, is_member)
    )
    # Reference models see the rows shuffled, so that nothing in their training follows membership.
    order = generator(seed, "audit order").permutation(len(labels))
    shuffled = _scores(
        estimator,
        take(features, order),
        labels[order],
        codes[order],
        classes,
        sizes[0],
        reference_models,
        seed,
        workers,
        cautions,
    )
    scores = {name: score[np.argsort(order)] for name, score in shuffled.items()}
    result = assess(
        scores, records, cautions, [f"{counted(reference_models, 'reference model')}, seed {seed}."]
    )
    for caution in result.warnings:
        warnings.warn(caution, stacklevel=2)
    if folder:
        from heteromia.report.audit_report import write_audit

        write_audit(result, folder)
    return result


def _scores(
    estimator: Any,
    features: Any,
    labels: Any,
    codes: Ints,
    classes: list[Any],
    members: int,
    count: int,
    seed: int,
    workers: int,
    cautions: list[str],
) -> dict[str, Floats]:
    try:
        outputs = predict_logs(estimator, features, classes)
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The estimator cannot predict these rows: {error}") from error
    references = None
    if count:
        plan = membership_plan(len(labels), members, count, seed)
        references = train_references(estimator, features, labels, classes, plan, seed, workers)
    nobody = np.zeros(len(labels), bool)
    view = View(
        np.empty((len(labels), 0)),
        codes,
        nobody,
        np.arange(0),
        nobody[:0],
        outputs,
        None,
        references,
    )
    scores = {}
    with LocalPool(1) as pool:
        for name, attack in all_attacks().items():
            if not {"outputs"} <= attack.needs <= (_OFFERED if count else {"outputs"}):
                continue
            try:
                scores[name] = (
                    checked_scores(attack, view, generator(seed, "attack", name))
                    if name in built_in()
                    else scores_on(pool, name, view, seed)
                )
            except AttackFailed as failure:
                cautions.append(f"The attack {name} failed, and is left out ({failure.reason}).")
    return scores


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


def _joined(members: Any, others: Any) -> Any:
    if np.shape(members)[1:] != np.shape(others)[1:]:
        raise InputError(
            f"Members have shape {np.shape(members)} and non-members {np.shape(others)}; their "
            "columns must match."
        )
    if isinstance(members, pd.DataFrame):
        others = (
            others
            if isinstance(others, pd.DataFrame)
            else pd.DataFrame(others, columns=members.columns)
        )
        if set(members.columns) != set(others.columns):
            raise InputError("Members and non-members must have the same column names.")
        return pd.concat([members, others], ignore_index=True)
    if sparse.issparse(members) or sparse.issparse(others):
        return sparse.vstack([sparse.csr_array(members), sparse.csr_array(others)], format="csr")
    return np.concatenate([np.asarray(members), np.asarray(others)])


def _per_row(name: str, members: Any, others: Any, sizes: list[int]) -> Any:
    sides = [np.asarray(side).ravel() for side in (members, others)]
    if [len(side) for side in sides] != sizes:
        raise InputError(
            f"{name}_members and {name}_non_members need one value a row: {sizes[0]} and "
            f"{sizes[1]}."
        )
    joined = np.concatenate(sides)
    if pd.isna(joined).any():
        raise InputError(f"{name} has missing values.")
    return joined


def _classes(estimator: Any, labels: Any, is_member: Mask) -> list[Any]:
    """The estimator's classes, then any that only non-members have."""
    known = list(estimator.classes_)
    if any(label not in known for label in pd.unique(labels[is_member])):
        raise InputError(
            "y_members holds labels that the estimator was not fitted on. Are they encoded in "
            "the same way?"
        )
    return known + [label for label in pd.unique(labels) if label not in known]


def _as_table(features: Any) -> pd.DataFrame:
    if sparse.issparse(features):
        commonest = np.argsort(-np.bincount(features.indices, minlength=features.shape[1]))
        return pd.DataFrame(features[:, commonest[:_SPARSE_COLUMNS]].toarray())
    return (
        features
        if isinstance(features, pd.DataFrame)
        else pd.DataFrame(features.reshape(len(features), -1))
    )


def _overlap(features: Any, codes: Ints, is_member: Mask) -> list[str]:
    if sparse.issparse(features):
        features = features @ generator(0, "hash").random(features.shape[1])
    records = pd.util.hash_pandas_object(
        _as_table(features).astype(str), index=False
    ).to_numpy() + codes.astype(np.uint64)
    twins = int(np.isin(records[~is_member], records[is_member]).sum())
    if twins <= 0.01 * (~is_member).sum():
        return []
    return [
        f"{twins:,} non-members equal a member in every feature and the label. No attack can "
        "tell those apart, so leakage will look lower."
    ]
