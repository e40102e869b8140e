"""The first default study, beside release c1ba55b's: python benchmarks/first_run.py [TIMES]

Each is installed afresh every time. A round takes about three minutes, on an idle machine.
"""

import sys
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from versions import both

if __name__ == "__main__":
    seconds = {}
    for _ in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        with TemporaryDirectory() as scratch, chdir(scratch):
            for version in both(Path(scratch)):
                for run in ("first", "again"):
                    taken = version.seconds(version.command("run"))
                    seconds.setdefault((run, version.name), []).append(taken)
                    print(f"{version.name}, {run}: {taken:.1f} s", flush=True)
    for run in ("first", "again"):
        before, now = (median(each) for (which, _), each in seconds.items() if which == run)
        print(f"{run}: {now:.0f} s against {before:.0f}, {before / now:.2f} times as fast")
