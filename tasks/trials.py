"""The tasks of a study. Each waits in a thread while the experiment's pool computes."""

from pathlib import Path

from prefect import get_run_logger

from heteromia.benchmark import rows
from heteromia.benchmark.aggregate import aggregate_rows
from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.repeats import recall
from heteromia.benchmark.results import Finished, Results, TaskRows
from heteromia.distance.names import Distance
from heteromia.store.manifest import AGGREGATE
from heteromia.study.plan import Cell, Trial
from heteromia.tasks.stage import stage, task_rows


@stage("reuse an identical run's results, if there are any")
def reuse(experiment: Experiment, draft: Path) -> Results | None:
    if found := recall(experiment, draft):
        get_run_logger().info("This study has been run on the same data, so nothing is computed.")
        _logged(found.warnings)
    return found


@stage("try the study's estimators")
def try_models(experiment: Experiment) -> list[str]:
    return _logged(experiment.model_warnings())


def _logged(warnings: list[str]) -> list[str]:
    for warning in warnings:
        get_run_logger().warning("%s", warning)
    return warnings


@stage("train: {trial.name}")
def train(experiment: Experiment, trial: Trial) -> TaskRows:
    return task_rows(
        experiment, trial.scenario, trial.seed, "train", rows.training(experiment, trial)
    )


@stage("{cell.name}: {cell.trial.name}")
def attack(experiment: Experiment, cell: Cell) -> TaskRows:
    found = rows.cell_rows(experiment, cell)
    return task_rows(experiment, cell.trial.scenario, cell.trial.seed, cell.name, found)


@stage("heterogeneity ({metric}): {trial.name}")
def measure_heterogeneity(experiment: Experiment, trial: Trial, metric: Distance) -> TaskRows:
    found = rows.heterogeneity_rows(experiment, trial, metric)
    seed = None if trial.scenario.split == "natural" else trial.seed
    return task_rows(experiment, trial.scenario, seed, f"heterogeneity ({metric})", found)


@stage("FDI: {trial.name}")
def evaluate_fdi(experiment: Experiment, trial: Trial) -> TaskRows:
    return task_rows(
        experiment, trial.scenario, trial.seed, "FDI", rows.fdi_rows(experiment, trial)
    )


@stage("aggregate: {finished.scenario.name}")
def aggregate(experiment: Experiment, finished: Finished, draft: Path) -> TaskRows:
    found = aggregate_rows(experiment, finished, draft)
    return task_rows(experiment, finished.scenario, None, AGGREGATE, found)
