"""The last release and the checked-out code, each installed afresh, to be timed side by side.

They borrow this environment's libraries, so that only heteromia differs.
"""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
LAST_RELEASE = "c1ba55b"


@dataclass(frozen=True)
class Version:
    name: str
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        own = {"PYTHONPATH": self.folder / "installed", "HETEROMIA_HOME": self.folder / "home"}
        return os.environ | {name: str(path) for name, path in own.items()}

    def command(self, *words: str) -> list[str]:
        return [sys.executable, str(self.folder / "installed/bin/heteromia"), *words]

    def seconds(self, command: list[str], status: int = 0) -> float:
        """Timed without `watch`, whose polling of memory competes with the run for the cores."""
        start = time.perf_counter()
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        if done.returncode != status:
            sys.exit(f"{self.name} exited with {done.returncode}: {done.stderr}")
        return time.perf_counter() - start


def both(scratch: Path, release: str = LAST_RELEASE) -> list[Version]:
    """As `pip install` leaves them: Numba has compiled nothing, and there is no home yet."""
    versions = [Version(name, scratch / name) for name in (release, "HEAD")]
    for each in versions:
        commit = subprocess.check_output(["git", "rev-parse", each.name], cwd=ROOT, text=True)
        source, target = f"git+{ROOT.as_uri()}@{commit.strip()}", each.folder / "installed"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", target]
        subprocess.run([*pip, source], check=True, stderr=subprocess.DEVNULL)
    return versions
