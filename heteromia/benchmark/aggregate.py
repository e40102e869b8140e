"""What a scenario's seeds say together: scores, ROC curves, verdict, groups and records' risks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from heteromia.arrays import Floats, Ints, first_rows, person_means
from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Finished
from heteromia.evaluation.decision import FEWEST_REFERENCES
from heteromia.evaluation.groups import Population, group_rows
from heteromia.evaluation.risk import Risks
from heteromia.evaluation.scores import Samples, Scores
from heteromia.models.observed import margins
from heteromia.splits.partition import Group, Partition
from heteromia.store.tables import (
    SCENARIO,
    AttackRow,
    ExposedRow,
    RocRow,
    Row,
    ScenarioColumns,
    ScoreColumns,
    VerdictRow,
)
from heteromia.study.plan import Scenario, Trial

_MOST_EXPOSED = 10


@dataclass(frozen=True)
class _Seed:
    """What is needed of one trial. Its trained model is large, and is not kept."""

    trial: Trial
    rows: Partition
    risks: Risks | None
    scores: Scores
    """Of the target's members and held-out people, as the next two are."""
    records: Ints
    """The table row by which each goes."""
    ease: Floats
    """The model's margin on each."""


def aggregate_rows(experiment: Experiment, finished: Finished, draft: Path) -> Iterator[Row]:
    """From members against their own site, for the attacks that have results in every seed."""
    scenario, named = finished.scenario, experiment.plan.named
    names = [
        name
        for name in experiment.plan.attacks_of(scenario)
        if all(name in ratios for ratios in finished.learnt_from.values())
    ]
    trials = [Trial(scenario, seed) for seed in finished.learnt_from]
    seeds = [_seed(experiment, trial, names) for trial in trials]
    risks = np.full(len(experiment.origins[scenario.dataset]), np.nan)
    if seeds[0].risks:
        records, found, were_members = _risks(seeds)
        risks[records] = found.values
        if experiment.study.reference_models >= FEWEST_REFERENCES:
            yield from found.take(were_members).counts()
    tables = (_scores_table(experiment, seed, finished, risks) for seed in seeds)
    _write_scores(tables, draft / "scores" / f"{finished.number:05}.parquet")
    for name in names:
        yield from (RocRow(name, *point) for point in Samples([s.scores for s in seeds]).roc(name))
    if not (real := [name for name in names if not named[name].is_control]):
        return
    if experiment.study.sharing == "file":
        yield experiment.file_account(trials[0], was_attacked="file" in real)
    tested = [Scores.of({name: s.scores[name] for name in real}, s.scores.groups) for s in seeds]
    verdict = experiment.verdict(samples := Samples(tested))
    for name in real:
        yield AttackRow(name, named[name].observer, samples.auc(name), *samples.interval(name))
    evidence = verdict.auc, *verdict.interval, verdict.p_value
    yield VerdictRow(verdict.attack, len(real), len(seeds), *evidence, bool(verdict.leaks))
    groupings = [experiment.groupings[scenario.dataset].iloc[seed.records] for seed in seeds]
    rivals = sum(other.dataset == scenario.dataset for other in experiment.plan.attacks)
    for row in group_rows(Population.of_seeds(tested, groupings), among=rivals):
        yield replace(row, value=str(row.value))
    yield from _most_exposed(experiment, scenario, seeds, verdict.attack, risks)


def _seed(experiment: Experiment, trial: Trial, names: list[str]) -> _Seed:
    trained, risks = experiment.trained(trial), None
    if any(experiment.plan.named[name].reference_style == "online" for name in names):
        risks = Risks.of(trained.target, experiment.references(trial, "online"))
    scores = trained.by_person({name: experiment.scores(trial, name, 0.0) for name in names})
    records = _records(experiment, trial, trained.rows.by_person().scored)
    ease = person_means(
        margins(trained.target.outputs, trained.target.labels), trained.rows.persons
    )
    own = scores.groups <= Group.HELD_OUT
    scores = scores.take(own) if names else scores
    return _Seed(trial, trained.rows, risks, scores, records[own], ease[own])


def _risks(seeds: list[_Seed]) -> tuple[Ints, Risks, Ints]:
    """The rows that any seed scored, their risks, and the places of those that were members."""
    rows, risks = [seed.rows for seed in seeds], [seed.risks for seed in seeds if seed.risks]
    scored = [each.scored for each in rows]
    members = np.concatenate([each.scored[each.groups == Group.MEMBER] for each in rows])
    records = np.unique(np.concatenate(scored))
    return records, Risks.over_seeds(risks, scored), np.flatnonzero(np.isin(records, members))


def _most_exposed(
    experiment: Experiment, scenario: Scenario, seeds: list[_Seed], attack: str, risks: Floats
) -> Iterator[ExposedRow]:
    """By risk or, without references, the hardest for the model. The easiest are the safest."""
    members = pd.concat(
        pd.DataFrame(
            {"exposure": seed.scores.exposure(attack), "ease": seed.ease[seed.scores.is_member]},
            seed.records[seed.scores.is_member],
        )
        for seed in seeds
    ).groupby(level=0)
    found = members.mean().assign(seeds=members.size(), risk=lambda frame: risks[frame.index])
    usual = found[found["seeds"] >= len(seeds) / 2]
    ordered = usual.sort_values(["risk", "ease"], ascending=[False, True])
    for record in ordered.head(_MOST_EXPOSED).itertuples():
        file, row = experiment.origins[scenario.dataset][record.Index]
        yield ExposedRow(attack, file, row, record.exposure, record.seeds, record.risk)


def _records(experiment: Experiment, trial: Trial, rows: Ints) -> Ints:
    """A person goes by their first row, in every seed."""
    persons = experiment.datasets[trial.scenario.dataset].persons
    return rows if persons is None else first_rows(persons)[persons[rows]]


def _write_scores(tables: Iterator[pa.Table], path: Path) -> None:
    """A seed at a time, so that memory stays flat."""
    path.parent.mkdir(exist_ok=True)
    with parquet.ParquetWriter(path, (first := next(tables)).schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _scores_table(
    experiment: Experiment, seed: _Seed, finished: Finished, risks: Floats
) -> pa.Table:
    trial, rows = seed.trial, seed.rows
    records = experiment.origins[trial.scenario.dataset][rows.scored]
    variants = [
        (name, r) for name, ratios in finished.learnt_from[trial.seed].items() for r in ratios
    ]
    count, repeats = len(records), len(variants)
    columns = ScoreColumns(
        attack=np.repeat([name for name, _ in variants], count),
        file=np.tile(records.get_level_values(0).to_numpy(str), repeats),
        group=np.tile(np.array([g.name.lower() for g in Group])[rows.groups], repeats),
        seed=np.full(count * repeats, trial.seed),
        row=np.tile(records.get_level_values(1), repeats),
        known_ratio=np.repeat([ratio for _, ratio in variants], count),
        score=np.concatenate([experiment.scores(trial, *each) for each in variants]),
        risk=np.tile(risks[rows.scored], repeats),
    )
    about = vars(ScenarioColumns.of(trial.scenario))
    names = {
        key: pa.repeat(pa.scalar(about[key], pa.string()), count * repeats) for key in SCENARIO
    }
    return pa.table(names | vars(columns))
