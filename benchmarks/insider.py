"""The insider's share of the default study's CPU time: python benchmarks/insider.py"""

import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from heteromia import Study
from heteromia.benchmark import trial as work
from heteromia.benchmark.experiment import prepare
from heteromia.evaluation.views import run_attack, view_for
from heteromia.flows.launch import preview


def whole_study():
    with TemporaryDirectory() as folder:
        command = Path(sys.executable).with_name("heteromia"), "run", "--no-cache", "--out", folder
        subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def insider_alone():
    """With the rounds that are trained again for it."""
    study, spent = Study.parse({}), 0.0
    datasets, plan = prepare(study, preview(study, use_cache=False)[0])
    for trial in plan.trials():
        trained = work.train(dataset := datasets[trial.scenario.dataset], trial)
        start, attack = time.process_time(), plan.named["insider"]
        target = replace(trained.target, first_rounds=work.first_rounds(dataset, trial))
        run_attack(attack, view_for(attack, target, trained.knowledge(0), None), trial.seed)
        spent += time.process_time() - start
    return spent


if __name__ == "__main__":
    whole = whole_study()
    with threadpool_limits(1):
        own = insider_alone()
    print(f"{own:.1f} of {whole:.0f} CPU s: {own / whole:.1%}")
