"""What a scenario's seeds say together: scores, ROC curves, verdict and most exposed records."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from heteromia.arrays import Ints, first_rows
from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Finished
from heteromia.evaluation.scores import Samples, Scores
from heteromia.splits.partition import Group
from heteromia.store.tables import (
    SCENARIO,
    ExposedRow,
    RocRow,
    Row,
    ScenarioColumns,
    ScoreColumns,
    VerdictRow,
)
from heteromia.study.plan import Trial

_MOST_EXPOSED = 10


def aggregate_rows(experiment: Experiment, finished: Finished, draft: Path) -> Iterator[Row]:
    """From members against their own site, for the attacks that have results in every seed."""
    _write_scores(experiment, finished, draft / "scores" / f"{finished.number:05}.parquet")
    names = [
        name
        for name in experiment.plan.attacks_of(finished.scenario)
        if all(name in ratios for ratios in finished.learnt_from.values())
    ]
    real = [name for name in names if not experiment.plan.named[name].is_control]
    trials = [Trial(finished.scenario, seed) for seed in finished.learnt_from]
    seeds, members = [], []
    for trial in trials if names else ():
        trained = experiment.trained(trial)
        by_attack = {name: experiment.scores(trial, trained, name, 0.0) for name in names}
        seeds.append(trained.by_person(by_attack))
        members.append(
            _records(experiment, trial, trained.rows.by_person().scored)[seeds[-1].is_member]
        )
    for name in names:
        yield from (RocRow(name, *point) for point in Samples(seeds).roc(name))
    if not real:
        return
    tested = [Scores.of({name: seed[name] for name in real}, seed.groups) for seed in seeds]
    verdict = experiment.verdict(Samples.of_seeds(tested))
    evidence = verdict.auc, *verdict.interval, verdict.p_value
    yield VerdictRow(verdict.attack, len(real), len(seeds), *evidence, bool(verdict.leaks))
    exposures = np.concatenate([seed.exposure(verdict.attack) for seed in seeds])
    by_record = pd.Series(exposures).groupby(np.concatenate(members)).agg(["mean", "size"])
    usual = by_record[by_record["size"] >= len(seeds) / 2].nlargest(_MOST_EXPOSED, ["mean", "size"])
    for record, exposure, times in usual.itertuples():
        file, row = experiment.origins[finished.scenario.dataset][record]
        yield ExposedRow(verdict.attack, file, row, exposure, times)


def _records(experiment: Experiment, trial: Trial, rows: Ints) -> Ints:
    """A person goes by their first row, in every seed."""
    persons = experiment.datasets[trial.scenario.dataset].persons
    return rows if persons is None else first_rows(persons)[persons[rows]]


def _write_scores(experiment: Experiment, finished: Finished, path: Path) -> None:
    """A seed at a time, so that memory stays flat."""
    path.parent.mkdir(exist_ok=True)
    seeds = (_seeds_scores(experiment, finished, seed) for seed in finished.learnt_from)
    with parquet.ParquetWriter(path, (first := next(seeds)).schema) as writer:
        for table in chain([first], seeds):
            writer.write_table(table)


def _seeds_scores(experiment: Experiment, finished: Finished, seed: int) -> pa.Table:
    trial = Trial(finished.scenario, seed)
    trained = experiment.trained(trial)
    records = experiment.origins[trial.scenario.dataset][trained.rows.scored]
    variants = [(name, r) for name, ratios in finished.learnt_from[seed].items() for r in ratios]
    count, repeats = len(records), len(variants)
    columns = ScoreColumns(
        attack=np.repeat([name for name, _ in variants], count),
        file=np.tile(records.get_level_values(0).to_numpy(str), repeats),
        group=np.tile(np.array([g.name.lower() for g in Group])[trained.rows.groups], repeats),
        seed=np.full(count * repeats, seed),
        row=np.tile(records.get_level_values(1), repeats),
        known_ratio=np.repeat([ratio for _, ratio in variants], count),
        score=np.concatenate([experiment.scores(trial, trained, *each) for each in variants]),
    )
    about = vars(ScenarioColumns.of(trial.scenario))
    names = {
        key: pa.repeat(pa.scalar(about[key], pa.string()), count * repeats) for key in SCENARIO
    }
    return pa.table(names | vars(columns))
