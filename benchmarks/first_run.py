"""The first default study, beside release c1ba55b's: python benchmarks/first_run.py [TIMES]

Each is installed afresh every time. A round takes about three minutes, on an idle machine.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from versions import both
from watch import watch

if __name__ == "__main__":
    seconds = {}
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        with TemporaryDirectory() as scratch:
            for version in both(Path(scratch)):
                how = {"env": version.environment, "cwd": scratch, "stdout": subprocess.DEVNULL}
                for run in ("first", "again"):
                    usage = watch(version.command("run"), **how)
                    seconds.setdefault((run, version.name), []).append(usage.seconds)
                    print(f"{version.name}, {run}: {usage}", flush=True)
    for run in ("first", "again"):
        before, now = (median(each) for (which, _), each in seconds.items() if which == run)
        print(f"{run}: {now:.0f} s against {before:.0f}, {before / now:.2f} times as fast")
