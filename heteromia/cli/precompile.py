"""`python -m heteromia.cli.precompile` builds the Numba kernels now, and not in a first run."""

import numpy as np

from heteromia.fdi.analysis import inferability
from heteromia.models.learner import learner_for
from heteromia.models.recipe import Model

if __name__ == "__main__":
    rows = np.arange(4)
    learner = learner_for(Model(rounds=1), np.eye(4, dtype=np.float32), rows % 2, 2)
    learner.fit_and_predict([[rows]], rows, [np.random.default_rng(0)])
    inferability(np.eye(4), keep=0.5)
