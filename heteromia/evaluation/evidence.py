"""What one basis shows: each attack's figures, the verdict, and the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.arrays import Ints, person_means
from heteromia.datasets.persons import main_sites
from heteromia.evaluation.correction import Overlap
from heteromia.evaluation.groups import Population, group_table
from heteromia.evaluation.metrics import measure
from heteromia.evaluation.scores import Samples, Scores
from heteromia.evaluation.verdict import Verdict, judge
from heteromia.splits.partition import Group

Holdings = Mapping[str, str]
"""For each attack that needs the file, what else its attacker holds: "file-alone" or "file"."""
FPRS = {"tpr_at_1pct_fpr": 0.01, "tpr_at_0.1pct_fpr": 0.001}
CORRECTED = ["auc_corrected", "auc_corrected_low", "auc_corrected_high"]
_REVERSED = 0.01
"""A two-sided level, so a test at 0.5% that the model does better on the non-members."""


@dataclass(frozen=True)
class Evidence:
    table: pd.DataFrame
    verdict: Verdict
    groups: pd.DataFrame
    curves: dict[str, list[tuple[float, float]]]
    """Each attack's ROC curve."""
    reversed_auc: float | None = None
    """The plainest attack's AUC, if it is surely under 0.5."""
    by_holding: dict[str, Verdict] = field(default_factory=dict)
    """Where the file was attacked: the verdicts of "answers", "file-alone" and "file" apart."""
    overlap: Overlap | None = None
    """Of the two sides, once `table` has been given its corrected AUCs."""
    groups_by_answers: pd.DataFrame | None = None
    """Where the file was attacked too: `groups` without those attacks."""

    @classmethod
    def of_non_members(
        cls,
        people: pd.DataFrame,
        attacks: Sequence[str],
        groupings: pd.DataFrame,
        holdings: Holdings | None = None,
    ) -> Self:
        scores, sites = scores_and_sites(people, attacks)
        samples = Samples.of_sites(scores, sites)
        table = pd.DataFrame([_row(attack, scores, samples) for attack in attacks])
        groups = group_table(population := Population(scores, groupings, sites))
        drawn = samples if samples.parts else Samples([_as_one_site(scores)])
        curves = {attack: drawn.roc(attack) for attack in attacks}
        if not samples.parts:
            best = table.loc[table["auc"].idxmax()]
            return cls(table, Verdict(None, np.nan, best["attack"], best["auc"]), groups, curves)
        verdict = judge(samples)
        plainest = "loss" if "loss" in attacks else verdict.attack
        is_reversed = samples.interval(plainest, _REVERSED)[1] < 0.5
        reversed_auc = samples.auc(plainest) if is_reversed else None
        apart = _by_holding(samples, holdings or {})
        by_answers = _groups_by_answers(population, holdings or {})
        return cls(table, verdict, groups, curves, reversed_auc, apart, None, by_answers)

    @classmethod
    def of_rehearsal(
        cls, draws: Sequence[Scores], groupings: pd.DataFrame, holdings: Holdings | None = None
    ) -> Self:
        """Each draw deals the same people to the two sides anew, as a benchmark's seeds do."""
        samples, attacks = Samples(draws), draws[0].attacks
        rows = [_row(attack, draw, Samples([draw])) for draw in draws for attack in attacks]
        by_attack = pd.DataFrame(rows).groupby("attack", sort=False)
        table = by_attack.mean()
        for name in ("auc", *FPRS):
            margin = by_attack[name].agg(lambda values: statistics.mean_margin(values.to_numpy()))
            table[f"{name}_low"] = (table[name] - margin).clip(lower=0)
            table[f"{name}_high"] = (table[name] + margin).clip(upper=1)
        population = Population.of_seeds(draws, [groupings] * len(draws))
        return cls(
            table.reset_index(),
            replace(judge(samples), basis="rehearsal"),
            group_table(population),
            {attack: samples.roc(attack) for attack in attacks},
            by_holding=_by_holding(samples, holdings or {}),
            groups_by_answers=_groups_by_answers(population, holdings or {}),
        )


def _groups_by_answers(population: Population, holdings: Holdings) -> pd.DataFrame | None:
    scores = population.scores
    by_answers = {name: scores[name] for name in scores.attacks if name not in holdings}
    if len(by_answers) in (0, len(scores.attacks)):
        return None
    return group_table(replace(population, scores=Scores.of(by_answers, scores.groups)))


def _by_holding(samples: Samples, holdings: Holdings) -> dict[str, Verdict]:
    attacks = samples.parts[0].attacks
    if not {*holdings} & {*attacks}:
        return {}
    found = {}
    for holding in ("answers", "file-alone", "file"):
        if not (names := [name for name in attacks if holdings.get(name, "answers") == holding]):
            continue
        parts = [
            Scores.of({name: part[name] for name in names}, part.groups) for part in samples.parts
        ]
        found[holding] = judge(replace(samples, parts=parts))
    return found


def scores_and_sites(people: pd.DataFrame, attacks: Sequence[str]) -> tuple[Scores, Ints]:
    """Non-members of a site without members are a third party."""
    is_member = people["member"].to_numpy(bool)
    sites = pd.factorize(people["site"])[0] if "site" in people else np.zeros(len(people), int)
    others = np.where(np.isin(sites, sites[is_member]), Group.HELD_OUT, Group.THIRD_PARTY)
    by_attack = {name: people[name].to_numpy() for name in attacks}
    return Scores.of(by_attack, np.where(is_member, Group.MEMBER, others)), sites


def _as_one_site(scores: Scores) -> Scores:
    return replace(scores, groups=np.minimum(scores.groups, Group.HELD_OUT))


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
    return row | asdict(found) | dict.fromkeys(CORRECTED, np.nan)
