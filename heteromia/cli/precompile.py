"""`python -m heteromia.cli.precompile` compiles now what a first run would wait for."""

import subprocess
import sys

import numpy as np

from heteromia.fdi.analysis import inferability
from heteromia.models.learner import learner_for
from heteromia.models.recipe import Model

_LIBRARIES = "prefect.server.api.server, great_expectations, flwr.serverapp, ot, matplotlib.figure"

if __name__ == "__main__":
    # Their bytecode on one core, and Numba's kernels on another.
    with subprocess.Popen([sys.executable, "-c", f"import heteromia, {_LIBRARIES}"]):
        rows = np.arange(4)
        learner = learner_for(Model(rounds=1), np.eye(4, dtype=np.float32), rows % 2, 2)
        learner.fit_and_predict([[rows]], rows, [np.random.default_rng(0)])
        inferability(np.eye(4), keep=0.5)
