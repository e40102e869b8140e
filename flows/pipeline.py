"""The benchmark pipeline."""

from pathlib import Path
from typing import Any

from prefect import allow_failure, flow, unmapped

from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.repeats import keep
from heteromia.benchmark.results import Results
from heteromia.flows.endings import Ending, conclude, ending_plainly
from heteromia.flows.options import Options
from heteromia.flows.result_collector import THREADS, ResultCollector
from heteromia.flows.workspace import workspace
from heteromia.report.charts.plots import load_matplotlib
from heteromia.runtime.progress import announce
from heteromia.store.ingest import cards_of
from heteromia.study.definition import Study
from heteromia.tasks.data import encode, ingest, validate
from heteromia.tasks.publishing import compare_with_previous, publish_artifacts, report
from heteromia.tasks.trials import (
    aggregate,
    attack,
    evaluate_fdi,
    measure_heterogeneity,
    reuse,
    train,
    try_models,
)


@flow(
    name="heteromia-study", flow_run_name="{study.name}", task_runner=THREADS, persist_result=False
)
@ending_plainly
def study_flow(study: Study, options: Options) -> Ending:
    """Ingest and validate the tables, train and attack each trial, aggregate, and report."""
    with workspace(study, options) as (cache, pool, draft):
        announce("Reading and validating")
        tables = ingest.map(cards_of(study), cache, unmapped(study)).result()
        checks = validate.map(tables, cache, pool).result()
        tables = [encode(each, cache) if each.table.to_encode else each for each in tables]
        experiment = Experiment(study, tables, cache, pool)
        results = reuse(experiment, draft) or _fan_out(experiment, draft)
        announce("Writing the report")
        run, document = report(results, checks, draft, options.out)
    if options.compare:
        document = compare_with_previous(run.folder, document)
    publish_artifacts(document, study.name, run.folder)
    return conclude(run, document)


def _fan_out(experiment: Experiment, draft: Path) -> Results:
    plan = experiment.plan
    with ResultCollector(
        experiment, try_models(experiment) if experiment.users_code else []
    ) as found:
        for trial in found.paced(plan.trials()):  # dataset × split × roles × model × seed
            found.add(target := train.submit(experiment, trial))
            trained: Any = [allow_failure(target)]
            found.add_cells(attack.map(experiment, plan.cells(trial), wait_for=trained))
            found.add(*measure_heterogeneity.map(experiment, trial, plan.distances(trial)))
            if trial.scenario in plan.with_fdi:
                found.add(evaluate_fdi.submit(experiment, trial))
        if experiment.cache.computed:  # so there will be new charts
            experiment.pool.meanwhile(load_matplotlib)
        found.add(*aggregate.map(experiment, list(found.results.finished()), draft))
    keep(found.results, draft)
    return found.results
