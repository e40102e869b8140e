"""Speed against release e3ef0ed, side by side: python benchmarks/release.py

Both are cloned afresh, with empty download caches, and installed by their own `make run`. It takes
about a quarter of an hour, and needs git and an otherwise idle machine.
"""

import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parent.parent
VERSIONS = ("e3ef0ed", "HEAD")
STUDY = ".venv/bin/heteromia run --attacks nasr,loss,blind,lira,rmia"
AUDIT = """
import time, warnings
import numpy as np, pandas as pd
from sklearn.neural_network import MLPClassifier
import heteromia

warnings.simplefilter("ignore")
table = pd.read_csv("data/students.csv").sample(648, random_state=0)
X = pd.get_dummies(table.drop(columns=["G1", "G2", "result", "school"]), dtype=float)
X, y = ((X - X.mean()) / X.std()).to_numpy(), (table["result"] == "pass").to_numpy()
model = MLPClassifier((64, 32), random_state=0).fit(X[:324], y[:324])
start = time.perf_counter()
heteromia.audit(model, X[:324], y[:324], X[324:], y[324:], reference_models=100)
middle = time.perf_counter()
for seed in range(100):
    half = np.random.default_rng(seed).permutation(648)[:324]
    MLPClassifier((64, 32), random_state=seed).fit(X[half], y[half])
print(middle - start, time.perf_counter() - middle)
"""


def run(command: str, clone: Path) -> tuple[float, str]:
    folders = {
        name: str(clone / name) for name in ("HETEROMIA_HOME", "PIP_CACHE_DIR", "UV_CACHE_DIR")
    }
    start = time.perf_counter()
    output = subprocess.check_output(command, shell=True, cwd=clone, env=os.environ | folders)
    return time.perf_counter() - start, output.decode()


def uncached(clone: Path) -> float:
    shutil.rmtree(clone / "HETEROMIA_HOME/cache")
    return run(STUDY, clone)[0]


def compare(what: str, measure, clones: list[Path], repeats: int) -> None:
    times = [[measure(clone) for clone in clones] for _ in range(repeats)]
    before, now = map(statistics.median, zip(*times, strict=True))
    print(f"{what}: {now:.1f} s against {before:.1f} s, {before / now:.2f}x", flush=True)


def main(scratch: Path) -> None:
    clones = [scratch / version for version in VERSIONS]
    for clone in clones:
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        subprocess.run(["git", "-C", clone, "checkout", "--quiet", clone.name], check=True)
    compare("A fresh clone to its report", lambda clone: run("make run", clone)[0], clones, 1)
    compare("The five attacks, from an empty cache", uncached, clones, 2)
    compare("The same, cached", lambda clone: run(STUDY, clone)[0], clones, 3)
    for clone in clones:
        (clone / "audit.py").write_text(AUDIT)
        audit, refits = map(float, run(".venv/bin/python audit.py", clone)[1].split())
        print(
            f"{clone.name}: an audit with 100 references takes {audit:.1f} s, and scikit-learn "
            f"{refits:.1f} s to train them, {refits / audit:.1f}x"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
