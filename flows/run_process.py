"""The process of one run of `heteromia serve`: Prefect's engine, which ends with its parent."""

import os
import runpy
import sys

from heteromia.runtime.processes import when_orphaned

if __name__ == "__main__":
    if sys.platform != "win32":
        os.setsid()  # the terminal's signals are for `serve`, which then stops the run in order
    when_orphaned(int(sys.argv.pop()), lambda: os._exit(1))
    runpy.run_module("prefect.engine", run_name="__main__", alter_sys=True)
