"""The steps of a proved release: look in the register, train, and measure it for its owner."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from heteromia.auditing.settings import AuditSettings
from heteromia.equations.terms import Equation, factors_of
from heteromia.errors import InputError, unknown_name
from heteromia.evaluation.metrics import auroc
from heteromia.evaluation.proved import Performance, ProvedRelease
from heteromia.models.observed import safe_log
from heteromia.privacy.account import Account
from heteromia.privacy.guarantee import mu_for
from heteromia.privacy.members import Members
from heteromia.privacy.records import Records
from heteromia.privacy.training import ProvedTask, TooFew, train
from heteromia.releasing.proved.files import files_of, rounded
from heteromia.releasing.proved.tables import Table
from heteromia.runtime.progress import announce
from heteromia.store import proofs


@dataclass(frozen=True)
class Job:
    members: Table
    non_members: Table | None
    task: Any
    """A `ProvedTask`, or None to go by the label's common values."""
    settings: AuditSettings


def check(settings: AuditSettings, task: Any, has_events: bool) -> None:
    """What a proof does not cover is refused, so that nobody takes it for checked."""
    if has_events or task == "survival":
        raise InputError(
            "A proof is for classes and numbers, and not for survival. Make the label whether the "
            "event came by a fixed time, or release without a proof."
        )
    if task not in (None, *get_args(ProvedTask)):
        raise unknown_name("task", str(task), get_args(ProvedTask))
    if settings.secret_names or settings.min_count:
        raise InputError(
            "Secret columns and a least count are checked by an audit, and a release with a proof "
            "runs none. Leave them out, and audit the released file with them."
        )
    if settings.limit is None:
        raise InputError("A release needs a limit: the highest membership AUC that may pass.")
    mu_for(settings.limit)


def prove(job: Job) -> tuple[ProvedRelease, dict[str, bytes]]:
    """With the files that may leave: none if the members are too few."""
    members, settings = job.members, job.settings
    assert settings.limit
    request, entry, files, is_repeated = registered(members, job.task, settings.limit)
    guarantee = proofs.guarantee_of(request)
    assert guarantee
    sides = {"members": members, "non-members": job.non_members}
    performance = [
        _performance(entry.outcome, table.records, among)
        for among, table in sides.items()
        if table and isinstance(entry.outcome, Equation)
    ]
    found = ProvedRelease(
        limit=settings.limit,
        guarantee=guarantee,
        made=entry.outcome,
        people=entry.people,
        columns=[*members.records.columns],
        person_column=members.person_column,
        hashes=entry.hashes,
        is_repeated=is_repeated,
        note=settings.note,
        sharing=settings.sharing,
        performance=performance,
    )
    return found, files


def registered(
    table: Table, task: ProvedTask | None, limit: float
) -> tuple[str, proofs.Entry, dict[str, bytes], bool]:
    """The request's name, its entry and files, and whether it was made before."""
    records, columns = table.records, [*table.records.columns]
    if not columns:
        raise InputError("There is no column left to predict from.")

    def spend() -> proofs.Entry:
        announce("Training with a proof")
        account = Account(mu_for(limit))
        with threadpool_limits(1):  # on a busy machine, more threads only wait
            found = train(Members(records, account), task)
        outcome = found if isinstance(found, TooFew) else rounded(found.equation)
        names = [*columns, *filter(None, [table.label_name])]
        persons = None if records.persons is None else proofs.unit_of(records.persons)
        return proofs.Entry(account.spent_mu, outcome, found.people, names, persons)

    settings = json.dumps([sorted(columns), table.is_by_position, task, float(limit)])
    rows = np.sort(records.row_hashes(by_spelling=False))  # in any order, they are the same request
    request = hashlib.sha256(settings.encode() + rows.tobytes()).hexdigest()
    write = partial(files_of, columns=columns, is_by_position=table.is_by_position)
    return request, *proofs.once(request, spend, write)


def _performance(equation: Equation, records: Records, among: Any) -> Performance:
    label, by_name = (
        records.label,
        {f.column for f in factors_of(equation.terms) if f.form == "level"},
    )
    table = pd.DataFrame(
        {
            name: pd.Series(cells.names, dtype=object) if name in by_name else cells.numbers
            for name, cells in records.columns.items()
            if name in equation.columns
        }
    )
    answers, outcomes = equation.answers(table), label.numbers
    if equation.classes:
        places = {name: place for place, name in enumerate(equation.classes)}
        outcomes = np.array([places.get(name, np.nan) for name in label.names], float)
    is_known = ~np.isnan(outcomes) & (records.persons is None or pd.notna(records.persons))
    answers, outcomes, utility = answers[is_known], outcomes[is_known], np.nan
    if len({*outcomes}) > 1 and equation.classes:
        utility = auroc(safe_log(answers), outcomes.astype(int))
    elif len({*outcomes}) > 1:
        with np.errstate(all="ignore"):
            utility = 1 - np.square(answers - outcomes).mean() / outcomes.var()
    return Performance(among, float(utility), len(is_known), int((~is_known).sum()))
