"""A study that has been run in just this form needs none of its tasks again."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Results
from heteromia.runtime.files import replacing
from heteromia.store.tables import Row
from heteromia.study.plan import Gap

_MOST_BYTES = 200_000_000


@dataclass(frozen=True)
class Kept:
    rows: list[list[Row]]
    """For each scenario, in the plan's order."""
    skipped: list[Gap]
    warnings: list[str]
    scores: dict[str, Any]
    """The bytes of each file in scores/."""


def _key(experiment: Experiment) -> object:
    tables = [each.path.name for each in experiment.tables]  # which cover their files and cards
    # The numbers also cover what no table's file does: its images, and its encoders.
    numbers = [each.digest for each in experiment.datasets.values()]
    return experiment.study.model_dump_json(), tables, numbers, [*experiment.users_code.values()]


def keep(results: Results, draft: Path) -> None:
    files = sorted(draft.glob("scores/*"))
    if results.failed or sum(file.stat().st_size for file in files) > _MOST_BYTES:
        return
    scores = {file.name: np.fromfile(file, np.uint8) for file in files}
    kept = Kept([*results.rows.values()], results.skipped, results.warnings, scores)
    with suppress(OSError):  # the run is whole without it
        results.experiment.cache.put("run", _key(results.experiment), kept)


def recall(experiment: Experiment, draft: Path) -> Results | None:
    if (kept := experiment.cache.find("run", _key(experiment))) is None:
        return None
    for name, content in kept.scores.items():
        with replacing(draft / "scores" / Path(name).name) as scratch:
            content.tofile(scratch)
    results = Results(experiment, kept.warnings, kept.skipped)
    results.rows = dict(zip(results.rows, kept.rows, strict=True))
    return results
