"""`python -m heteromia.cli.precompile` compiles now what a first run would wait for."""

import subprocess
import sys

from heteromia.runtime.processes import loading

_OTHERS = """
import gc; gc.disable()
import prefect.server.api.server, sklearn.ensemble, pandas, flwr.serverapp, matplotlib.figure
"""

if __name__ == "__main__":
    # Libraries' bytecode on one core, and Numba's kernels on another.
    with subprocess.Popen([sys.executable, "-c", _OTHERS]), loading():
        import numpy as np

        from heteromia.fdi.analysis import inferability
        from heteromia.models.learner import learner_for
        from heteromia.models.recipe import Model

        rows = np.arange(4)
        learner = learner_for(Model(rounds=1), np.eye(4, dtype=np.float32), rows % 2, 2)
        learner.fit_and_predict([[rows]], rows, [np.random.default_rng(0)])
        inferability(np.eye(4), keep=0.5)
