"""An audit's statistics, whatever its scores came from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from heteromia import scoring
from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.errors import InputError
from heteromia.limits import SMALLEST_GROUP
from heteromia.store.folders import require_empty

_FPRS = {"tpr_at_1pct_fpr": 0.01, "tpr_at_0.1pct_fpr": 0.001}


@dataclass(frozen=True)
class Verdict:
    leaks: bool | None
    """None if no site has enough of both sides to test, or if the input looks reversed."""
    p_value: float
    """Allows for the number of attacks. Given sites, membership is compared within each."""
    attack: str
    auc: float
    margin: float
    """Half the width of the AUC's 95% interval."""


@dataclass(frozen=True, repr=False)
class Audit:
    table: pd.DataFrame
    """A row for each attack."""
    records: pd.DataFrame
    """A row for each record, with every attack's score."""
    verdict: Verdict
    warnings: list[str]
    """Reasons why the numbers could mislead."""
    notes: list[str]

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
            "warnings": self.warnings,
            "notes": self.notes,
        }

    def write_report(self, folder: str | Path) -> Path:
        """Write report.html, audit.json and scores.csv into a new or empty folder."""
        from heteromia.report.audit_report import write_audit

        return write_audit(self, require_empty(folder))

    def __repr__(self) -> str:
        shown = self.table[["attack", "auc", "accuracy", "tpr_at_1pct_fpr"]].round(3)
        return "\n".join([shown.to_string(index=False), repr(self.verdict), *self.warnings])


def check_sizes(is_member: Mask) -> None:
    if min(is_member.sum(), (~is_member).sum()) < SMALLEST_GROUP:
        raise InputError(
            f"An audit needs at least {SMALLEST_GROUP} members and {SMALLEST_GROUP} non-members; "
            f"there are {is_member.sum()} and {(~is_member).sum()}."
        )


def assess(
    scores: Mapping[str, Floats],
    records: pd.DataFrame,
    warnings: list[str],
    notes: list[str],
    is_doubted: bool = False,
) -> Audit:
    """`records` has `member`, `row`, and `site` if sites are known.

    With `is_doubted` the input looks wrong, and finding no leak in it means nothing.
    """
    is_member = records["member"].to_numpy(bool)
    sites = pd.factorize(records["site"])[0] if "site" in records else np.zeros(len(records), int)
    of_site = pd.Series(sites).groupby(sites).indices.values()
    strata = [
        rows
        for rows in of_site
        if np.bincount(is_member[rows], minlength=2).min() >= SMALLEST_GROUP
    ]
    foreign = ~np.isin(sites, sites[is_member])
    table = pd.DataFrame(
        [
            {"attack": name} | _row(score, is_member, strata, foreign)
            for name, score in scores.items()
        ]
    )
    stacked = np.array(list(scores.values()))
    p_value = np.nan
    if strata:
        samples = [(stacked[:, rows], is_member[rows]) for rows in strata]
        p_value = scoring.leakage_p_value(samples, _weights(is_member, strata))
    measure = "auc_membership" if strata else "auc"
    best = table.loc[table[measure].idxmax()]
    margin = _margin(scores[best["attack"]], is_member, strata) if strata else np.nan
    leaks = bool(p_value <= scoring.ALPHA) if strata else None
    loss = table.set_index("attack").loc["loss", measure]
    # 1.32 times the 95% margin is a one-sided test at 0.5%.
    is_reversed = strata and loss + 1.32 * _margin(scores["loss"], is_member, strata) < 0.5
    if leaks is False and (is_doubted or is_reversed):
        leaks, warnings = None, warnings if is_doubted else [*warnings, _reversed_sides(loss)]
    verdict = Verdict(leaks, p_value, best["attack"], float(best[measure]), margin)
    unresolved = [
        f"The TPR at {100 * fpr:g}% FPR is null: it needs {round(1 / fpr):,} non-members, and "
        f"there are {(~is_member).sum():,}."
        for fpr in _FPRS.values()
        if (~is_member).sum() * fpr < 1
    ]
    return Audit(table, records.assign(**scores), verdict, warnings, notes + unresolved)


def _reversed_sides(auc: float) -> str:
    return (
        f"The model does clearly better on the non-members (AUC {auc:.2f}). Members and "
        "non-members look reversed: check the member column, or the order of the arguments. If "
        "they are right, the non-members are easier cases, and would hide a leak."
    )


def _margin(score: Floats, is_member: Mask, strata: list[Ints]) -> float:
    margins = [scoring.auc_margin(*_sides(score, is_member, rows)) for rows in strata]
    return float(np.linalg.norm(_weights(is_member, strata) * margins))


def _sides(score: Floats, is_member: Mask, rows: Ints) -> tuple[Floats, Floats]:
    return score[rows[is_member[rows]]], score[rows[~is_member[rows]]]


def _weights(is_member: Mask, strata: list[Ints]) -> Floats:
    """Van Elteren's, under which each site counts by how much it can tell."""
    weights = np.array(
        [is_member[rows].sum() * (~is_member[rows]).sum() / (len(rows) + 1) for rows in strata]
    )
    return np.asarray(weights / weights.sum())


def _row(score: Floats, is_member: Mask, strata: list[Ints], foreign: Mask) -> dict[str, float]:
    members, others = np.sort(score[is_member]), np.sort(score[~is_member])
    accuracy = _cross_fitted_accuracy(members, others)
    row = {"auc": scoring.auc(members, others)}
    row["auc_low"], row["auc_high"] = scoring.auc_interval(members, others)
    row |= {"accuracy": accuracy, "advantage": 2 * accuracy - 1}
    for name, fpr in _FPRS.items():
        row[name] = scoring.tpr_at_fpr(members, others, fpr)
        row[f"{name}_low"], row[f"{name}_high"] = scoring.tpr_interval(members, others, fpr)
    within = [scoring.auc(*_sides(score, is_member, rows)) for rows in strata]
    row["auc_membership"] = float(np.dot(within, _weights(is_member, strata))) if strata else np.nan
    row["auc_site"] = scoring.auc(score[~is_member & ~foreign], score[foreign])
    return row


def _cross_fitted_accuracy(members: Floats, others: Floats) -> float:
    """Each half is judged at the other's threshold. Sorting makes row order irrelevant."""
    rng = generator(0, "folds")
    sides = [np.array_split(rng.permutation(np.sort(side)), 2) for side in (members, others)]
    halves = list(zip(*sides, strict=True))
    return float(
        np.mean(
            [
                scoring.accuracy(sides[0][i], sides[1][i], scoring.best_threshold(*halves[1 - i]))
                for i in (0, 1)
            ]
        )
    )
