"""What an audit returns, and how it is put together from scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import pandas as pd

from heteromia.datasets.persons import rarest_classes
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.decision import WEAK, decide
from heteromia.evaluation.evidence import FPRS, Evidence, one_row_each
from heteromia.evaluation.groups import LABEL, SITE, with_named
from heteromia.names import counted
from heteromia.report.audit_report import write_audit
from heteromia.runtime.folders import require_empty
from heteromia.runtime.limits import SMALLEST_GROUP

READ_WARNINGS = "a warning says that the input may be wrong"


class Audit(Assessment):
    def write_report(self, folder: str | Path) -> Path:
        """Write report.html, audit.json and scores.csv into a new or empty folder."""
        write_audit(self, folder := require_empty(folder))
        return folder / "report.html"

    def concluded(self, limit: float | None, bars: Sequence[str], is_doubted: bool) -> Self:
        """`bars` rule out a pass. With `is_doubted`, finding no leak means nothing."""
        verdict, warnings, backwards = self.verdict, self.warnings, self.evidence.reversed_auc
        if verdict.leaks is False and (is_doubted or backwards is not None):
            verdict = replace(verdict, leaks=None)
        if backwards is not None and not (verdict.leaks or is_doubted):
            warnings = [*warnings, _reversed_sides(backwards)]
        decision = None
        if limit is not None:
            bars = [*bars, *[READ_WARNINGS] * (backwards is not None)]
            bars = list(dict.fromkeys(bars)) or [WEAK] * self.is_weak
            decision = decide(limit, verdict, self.groups, bars)
            verdict = replace(verdict, decision=decision.outcome)
        notes = [*self.notes, *_counting_notes(self)]
        return replace(self, verdict=verdict, warnings=warnings, notes=notes, decision=decision)

    def __repr__(self) -> str:
        shown = self.table[["attack", "auc", "accuracy", "tpr_at_1pct_fpr"]].round(3)
        return "\n".join([shown.to_string(index=False), repr(self.verdict), *self.warnings])


def groupings_of(records: pd.DataFrame, named: pd.DataFrame, is_regression: bool) -> pd.DataFrame:
    """A row for each person, who is in their rarest class and the groups of their first row."""
    if "person" in records and not is_regression:
        codes, names = pd.factorize(records[LABEL], sort=True)
        rarest = rarest_classes(codes, pd.factorize(records["person"])[0])
        records = records.assign(label=names[rarest])
    people = one_row_each(records)
    own = [LABEL] * (not is_regression) + [SITE] * (SITE in people)
    return with_named(people[own], named.loc[people.index])


def against_non_members(
    records: pd.DataFrame, attacks: Sequence[str], named: pd.DataFrame, is_regression: bool = False
) -> Evidence:
    groupings = groupings_of(records, named, is_regression)
    return Evidence.of_non_members(one_row_each(records, attacks), attacks, groupings)


def in_order(records: pd.DataFrame) -> pd.DataFrame:
    """Rows as the caller gave them. Programs that go by position find the scores after `label`."""
    later = [name for name in ("id", "risk") if name in records]
    return records.sort_index()[[*records.columns.drop(later), *later]]


def check_sides(records: pd.DataFrame, has_non_members: bool = True) -> None:
    if "person" in records and (both := (records.groupby("person")["member"].nunique() > 1).sum()):
        raise InputError(
            f"{counted(both, 'person')} {'is' if both == 1 else 'are'} among both the members and "
            "the non-members. Whoever has a row in the training set is a member: take their other "
            "rows out of the non-members."
        )
    is_member, people = one_row_each(records)["member"], ", counting people" * ("person" in records)
    if not has_non_members and len(is_member) < 2 * SMALLEST_GROUP:
        raise InputError(
            f"An audit without non-members needs at least {2 * SMALLEST_GROUP} members; there are "
            f"{len(is_member)}{people}."
        )
    if has_non_members and min(is_member.sum(), (~is_member).sum()) < SMALLEST_GROUP:
        raise InputError(
            f"An audit needs at least {SMALLEST_GROUP} members and {SMALLEST_GROUP} non-members; "
            f"there are {is_member.sum()} and {(~is_member).sum()}{people}."
        )


def _counting_notes(audit: Audit) -> list[str]:
    is_member = audit.people["member"]
    members, others = is_member.sum(), (~is_member).sum()
    people = (
        f"Every figure but risk counts people: {members:,} members and {others:,} non-members, "
        "each scored by the mean of their rows."
    )
    return [people] * ("person" in audit.records) + [
        f"The TPR at {100 * fpr:g}% FPR is null: it needs {round(1 / fpr):,} non-members, and "
        + (f"there are {others:,}." if others else "the rehearsal has fewer.")
        for name, fpr in FPRS.items()
        if audit.table[name].isna().all()
    ]


def _reversed_sides(auc: float) -> str:
    return (
        f"The model does clearly better on the non-members (AUC {auc:.2f}). Members and "
        "non-members look reversed: check the member column, or the order of the arguments. If "
        "they are right, the non-members are easier cases, and would hide a leak."
    )
