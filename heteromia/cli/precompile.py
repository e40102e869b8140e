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
    with subprocess.Popen([sys.executable, "-Pc", _OTHERS]), loading():
        from heteromia.benchmark.warming_up import compile_matching, compile_training

        compile_training()
        compile_matching()
