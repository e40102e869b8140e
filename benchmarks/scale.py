"""How work grows with the job, and how soon absurd input is refused: python benchmarks/scale.py"""

import contextlib
import io
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from heteromia.cli import main

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from oversized import CAPPED, OVERSIZED
from support import command

rng = np.random.default_rng(0)


def timed(*words, **how):
    started = time.perf_counter()
    status = command(*words, **how)[0]
    return f"{time.perf_counter() - started:.1f} s, exit status {status}"


def audit_seconds(rows):
    """CPU seconds in this process, so without the imports that would flatter the ratio."""
    member = rng.integers(0, 2, rows)
    chance = (0.9 * rng.random(rows) + 0.05 * member).round(6)
    columns = {"member": member, "label": rng.integers(0, 2, rows), "p_1": chance}
    pd.DataFrame(columns | {"p_0": (1 - chance).round(6)}).to_csv("p.csv", index=False)
    seconds = []
    for _ in range(3):
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            main(["audit", "p.csv"])
        seconds.append(time.process_time() - started)
    return min(seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["HETEROMIA_HOME"] = f"{folder}/home"
        for name, write in OVERSIZED.items():
            print(f"{name}, under a 2 GB cap: {timed(*write(), before=CAPPED)}", flush=True)
        wide = pd.DataFrame(rng.normal(size=(600, 2_000)).round(3)).add_prefix("g")
        wide = wide.assign(y=rng.integers(0, 2, 600), site=rng.choice([*"abc"], 600))
        wide.to_csv("wide.csv", index=False)
        taken = timed("heterogeneity", "wide.csv", "--label", "y", "--site", "site")
        print(f"heterogeneity, 600 rows × 2,000 columns, three sites: {taken}", flush=True)
        few, many = audit_seconds(100_000), audit_seconds(1_000_000)
        print(f"audit: {few:.2f} CPU s for 100,000, and {many / few:.1f} times that for a million")
