"""What a run's tasks found, skipped and failed at."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any

from heteromia.attacks.registry import all_attacks
from heteromia.benchmark.experiment import Experiment
from heteromia.errors import Skip
from heteromia.evaluation.views import AttackFailed
from heteromia.models.classifiers import is_rebuildable
from heteromia.names import listed
from heteromia.runtime.provenance import code_digest, versions
from heteromia.store.manifest import FORMAT
from heteromia.store.tables import SCENARIO, TABLES, FileAccount, ResultRow, Row, ScenarioColumns
from heteromia.study.plan import Gap, Scenario


@dataclass(frozen=True)
class Failure:
    what: str
    error: Exception


class TaskRows:
    """One task's rows, and what kept it from more. A plain class: Prefect does not look inside."""

    def __init__(
        self, scenario: Scenario, seed: int | None, what: str, found: Iterable[Row | Failure]
    ) -> None:
        self.scenario, self.seed = scenario, seed
        try:
            items = list(found)
        except Exception as error:
            items = [Failure(what, error)]
        self.rows = [item for item in items if not isinstance(item, Failure)]
        self.failures = [item for item in items if isinstance(item, Failure)]


@dataclass(frozen=True)
class Finished:
    """A scenario that has results."""

    scenario: Scenario
    number: int
    learnt_from: dict[int, dict[str, list[float]]]
    """For each seed and attack, the third-party shares at which it has scores."""


class Results:
    """`skipped` is what is known to be so before any task has run."""

    def __init__(self, experiment: Experiment, warnings: list[str], skipped: list[Gap]) -> None:
        self.experiment, self.warnings, self._skipped_before = experiment, warnings, skipped
        self._tracebacks: dict[str, str] = {}
        self.rows: dict[Scenario, list[Row]] = {
            scenario: [] for scenario in experiment.plan.attacks
        }
        self._skipped: dict[Gap, list[int | None]] = defaultdict(list)
        self._failed: dict[Gap, list[int | None]] = defaultdict(list)

    def add(self, outcome: TaskRows) -> None:
        self.rows[outcome.scenario] += outcome.rows
        for failure in outcome.failures:
            error = failure.error
            kind = "" if isinstance(error, Skip | AttackFailed) else f"{type(error).__name__}: "
            gaps = self._skipped if isinstance(error, Skip) else self._failed
            gaps[Gap(outcome.scenario.name, failure.what, f"{kind}{error}")].append(outcome.seed)
            if isinstance(error, AttackFailed) and error.traceback:
                self._tracebacks.setdefault(failure.what, error.traceback)
            error.__traceback__ = None  # its frames hold the trial's arrays

    @property
    def skipped(self) -> list[Gap]:
        return self._skipped_before + _with_seeds(self._skipped)

    @property
    def failed(self) -> list[Gap]:
        return _with_seeds(self._failed)

    def finished(self) -> Iterator[Finished]:
        for number, (scenario, rows) in enumerate(self.rows.items()):
            found: dict[int, dict[str, list[float]]] = {}
            for row in (row for row in rows if isinstance(row, ResultRow)):
                ratios = found.setdefault(row.seed, {}).setdefault(row.attack, [0.0])
                learns = "known" in self.experiment.plan.named[row.attack].needs
                if learns and row.ratio and row.knowledge == "informed":
                    ratios.append(row.ratio)
            if found:
                yield Finished(scenario, number, found)

    def manifest(self, checks: list[int]) -> dict[str, Any]:
        experiment = self.experiment
        datasets = {
            each.card.name: {
                "card": each.card.model_dump(mode="json", exclude_defaults=True),
                "sha256": each.sha256,
                "rows": len(each.table.frame),
                "features": each.table.features,
                "encoded": {name: column.about() for name, column in each.table.encoded.items()},
                "left_out": each.table.left_out,
                "sites": each.table.counts(each.table.site),
                "classes": each.table.counts(each.table.label),
                "roles": experiment.plan.main_roles[each.card.name].columns(),
                "roles_inferred": each.card.name in experiment.plan.inferred_roles,
                "persons": each.table.person and each.table.frame[each.table.person].nunique(),
                "expectations_met": met,
                "warnings": each.table.notes,
                "private_warnings": each.table.private_notes,
                "repeated_ids": each.table.repeated_ids,
                "of_few_people": {
                    "sites": each.table.of_few_people(each.table.site),
                    "classes": each.table.of_few_people(each.table.label),
                },
            }
            for each, met in zip(experiment.tables, checks, strict=True)
        }
        return {
            "format": FORMAT,
            "status": "incomplete" if self._failed else "complete",
            "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
            "study": experiment.study.model_dump(mode="json"),
            "datasets": datasets,
            "warnings": self.warnings,
            "versions": versions() | self._foreign_versions(),
            "files": [*self._files()],
            "from_python": self._from_python(),
            "code": code_digest(),
            "tables": list(TABLES),
            "cells": experiment.plan.cell_count,
            "skipped": [asdict(each) for each in self.skipped],
            "failed": [asdict(each) for each in self.failed],
            "tracebacks": self._tracebacks,
            "computed": len(experiment.cache.computed),
        }

    def _files(self) -> Iterator[dict[str, Any]]:
        for scenario, rows in self.rows.items():
            about = {name: vars(ScenarioColumns.of(scenario))[name] for name in SCENARIO}
            yield from (about | asdict(row) for row in rows if isinstance(row, FileAccount))

    def _foreign_versions(self) -> dict[str, str]:
        found = (each.packages.items() for each in self.experiment.users_code.values())
        return {name: state[:20] for items in found for name, state in items if name != "sklearn"}

    def _from_python(self) -> list[str]:
        """The attacks and models that the stored study cannot make again."""
        named, models = self.experiment.plan.named, self.experiment.study.every_model
        return [name for name in named if all_attacks().get(name) is not named[name]] + [
            model.label for model in models if not is_rebuildable(model)
        ]


def _with_seeds(gaps: dict[Gap, list[int | None]]) -> list[Gap]:
    return [
        gap
        if None in seeds
        else replace(gap, what=f"{gap.what}, seeds {listed(dict.fromkeys(seeds))}")
        for gap, seeds in gaps.items()
    ]
