"""Time and memory of a command and all its children: python benchmarks/watch.py COMMAND..."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psutil


@dataclass
class Usage:
    seconds: float = 0.0
    peak_gb: float = 0.0
    """Of all processes together, counting shared pages once."""
    driver_gb: float = 0.0
    cpu: dict[tuple[str, int], float] = field(default_factory=dict)

    def cpu_of(self, *roles: str) -> float:
        return sum(seconds for (role, _), seconds in self.cpu.items() if role in roles)

    def __str__(self) -> str:
        parts = ", ".join(f"{r} {self.cpu_of(r):.0f}" for r in ("workers", "driver", "server"))
        return (
            f"{self.seconds:.0f} s; CPU seconds: {parts}; "
            f"peak {self.peak_gb:.2f} GB (driver {self.driver_gb:.2f})"
        )


def watch(command: list[str], status: int = 0, **options: object) -> Usage:
    usage, start = Usage(), time.perf_counter()
    driver = psutil.Popen(command, **options)
    while driver.poll() is None:
        with suppress(psutil.Error):
            sizes = []
            for process in [driver, *driver.children(recursive=True)]:
                is_server = "heteromia.runtime.server_process" in process.cmdline()
                role = "driver" if process is driver else "server" if is_server else "workers"
                usage.cpu[role, process.pid] = sum(process.cpu_times()[:2])
                sizes.append(process.memory_full_info().pss / 1e9)
            usage.peak_gb = max(usage.peak_gb, sum(sizes))
            usage.driver_gb = max(usage.driver_gb, sizes[0])
        with suppress(psutil.TimeoutExpired):
            driver.wait(0.5)
    if driver.returncode != status:
        raise subprocess.CalledProcessError(driver.returncode, command)
    usage.seconds = time.perf_counter() - start
    return usage


if __name__ == "__main__":
    print(watch(sys.argv[1:]))
