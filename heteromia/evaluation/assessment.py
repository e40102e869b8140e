"""One model's records, scores and verdict, with the intervals that one sample allows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.arrays import Floats, person_means
from heteromia.datasets.persons import main_sites
from heteromia.evaluation.metrics import measure
from heteromia.evaluation.scores import Samples, Scores
from heteromia.evaluation.verdict import Verdict, judge
from heteromia.splits.partition import Group

FPRS = {"tpr_at_1pct_fpr": 0.01, "tpr_at_0.1pct_fpr": 0.001}


@dataclass(frozen=True, repr=False)
class Assessment:
    table: pd.DataFrame
    """A row for each attack."""
    records: pd.DataFrame
    """A row for each record, with every attack's score."""
    verdict: Verdict
    warnings: list[str]
    """Reasons why the numbers could mislead."""
    notes: list[str]
    tracebacks: list[str] = field(default_factory=list)
    """Of the attacks that failed."""
    is_weak: bool = False
    """No attack had references that resemble the target."""
    is_confounded: bool = False
    """A warning gives another reason than a leak why members can be told apart."""

    @classmethod
    def of(
        cls,
        by_attack: Mapping[str, Floats],
        records: pd.DataFrame,
        warnings: list[str],
        notes: list[str],
        is_doubted: bool = False,
    ) -> Self:
        """`records` has `member`, `row`, and `site` and `person` if those are known.

        With `is_doubted` the input looks wrong, and finding no leak in it means nothing.
        """
        records = records.assign(**by_attack)
        people = one_row_each(records, list(by_attack))
        by_attack = {name: people[name].to_numpy() for name in by_attack}
        is_member = people["member"].to_numpy(bool)
        sites = pd.factorize(people["site"])[0] if "site" in people else 0 * is_member
        others = np.where(np.isin(sites, sites[is_member]), Group.HELD_OUT, Group.THIRD_PARTY)
        scores = Scores.of(by_attack, np.where(is_member, Group.MEMBER, others))
        samples = Samples.of_sites(scores, sites)
        table = pd.DataFrame([_row(attack, scores, samples) for attack in scores.attacks])
        if samples.parts:
            verdict = judge(samples)
            plainest = "loss" if "loss" in by_attack else verdict.attack
            loss = samples.auc(plainest)
            # 1.32 times the 95% margin is a one-sided test at 0.5%.
            if not verdict.leaks and (is_doubted or loss + 1.32 * samples.margin(plainest) < 0.5):
                verdict = replace(verdict, leaks=None)
                warnings = warnings if is_doubted else [*warnings, _reversed_sides(loss)]
        else:
            best = table.loc[table["auc"].idxmax()]
            verdict = Verdict(None, np.nan, best["attack"], float(best["auc"]), np.nan)
        unresolved = [
            f"The TPR at {100 * fpr:g}% FPR is null: it needs {round(1 / fpr):,} non-members, and "
            f"there are {(~is_member).sum():,}."
            for fpr in FPRS.values()
            if (~is_member).sum() * fpr < 1
        ]
        if "person" in records:
            notes = [
                *notes,
                f"Every figure counts people: {is_member.sum():,} members and "
                f"{(~is_member).sum():,} non-members, each scored by the mean of their rows.",
            ]
        return cls(table, records, verdict, warnings, notes + unresolved, [], True, bool(warnings))

    @property
    def people(self) -> pd.DataFrame:
        """What the statistics count: a row for each person, or else the records."""
        return one_row_each(self.records, list(self.table["attack"]))

    @property
    def most_exposed(self) -> pd.DataFrame:
        """Members, from the one that the best attack is surest of."""
        members = self.records[self.records["member"]]
        return members.sort_values(self.verdict.attack, ascending=False, kind="stable")

    def to_dict(self) -> dict[str, Any]:
        return {
            "attacks": self.table.to_dict("records"),
            "verdict": asdict(self.verdict),
            "members": self.records["member"].sum(),
            "non_members": (~self.records["member"]).sum(),
            "persons": len(self.people) if "person" in self.records else None,
            "member_share": self.people["member"].mean(),
            "warnings": self.warnings,
            "notes": self.notes,
        }


def one_row_each(records: pd.DataFrame, scores: Sequence[str] = ()) -> pd.DataFrame:
    """Each person's first row, with their main site and their mean scores."""
    if "person" not in records:
        return records
    persons = pd.factorize(records["person"])[0]
    if "site" in records:
        codes, names = pd.factorize(records["site"], sort=True)
        records = records.assign(site=names[main_sites(codes, persons)])
    means = {name: person_means(records[name].to_numpy(), persons) for name in scores}
    return records.drop_duplicates("person").assign(**means)


def _row(attack: str, scores: Scores, samples: Samples) -> dict[str, str | float]:
    members, others = (np.sort(scores[attack][scores.is_member == side]) for side in (True, False))
    found = measure(attack, scores, samples, (members, others))
    row: dict[str, str | float] = {"attack": attack, "auc": found.auc}
    row["auc_low"], row["auc_high"] = statistics.auc_interval(members, others)
    row |= {"accuracy": found.accuracy, "advantage": found.advantage}
    for name, fpr in FPRS.items():
        row[name] = statistics.tpr_at_fpr(members, others, fpr)
        row[f"{name}_low"], row[f"{name}_high"] = statistics.tpr_interval(members, others, fpr)
    return row | asdict(found)


def _reversed_sides(auc: float) -> str:
    return (
        f"The model does clearly better on the non-members (AUC {auc:.2f}). Members and "
        "non-members look reversed: check the member column, or the order of the arguments. If "
        "they are right, the non-members are easier cases, and would hide a leak."
    )
