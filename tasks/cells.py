"""The tasks of a study. Each waits in a thread while the workbench's pool computes."""

from collections.abc import Iterator
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from heteromia import leakage, rows
from heteromia.attacks.registry import all_attacks
from heteromia.distance.names import Distance
from heteromia.errors import AttackFailed
from heteromia.ledger import Outcome
from heteromia.plan import Setting
from heteromia.trial import reference_style
from heteromia.workbench import Workbench

named_task = task(task_run_name="{title}", cache_policy=NO_CACHE, persist_result=False)


def _into(table: str, found: Iterator[rows.Row | AttackFailed]) -> Outcome:
    return Outcome((table, row) for row in found)


@named_task
def train(title: str, bench: Workbench, setting: Setting, seed: int) -> Outcome:
    def models() -> Iterator[tuple[str, rows.Row]]:
        bench.target(setting, seed)
        for name in bench.plan.attacks_of(setting):
            if style := reference_style(all_attacks()[name]):
                bench.references(setting, seed, style)
        yield from ()

    return Outcome(models())


@named_task
def attack(title: str, bench: Workbench, setting: Setting, seed: int, ratio: float) -> Outcome:
    return _into("results", rows.cell_rows(bench, setting, seed, ratio))


@named_task
def heterogeneity(
    title: str, bench: Workbench, setting: Setting, seed: int | None, metric: Distance
) -> Outcome:
    seeds = bench.plan.seeds if seed is None else [seed]
    found = (row for each in seeds for row in rows.heterogeneity_rows(bench, setting, each, metric))
    return _into("heterogeneity", found)


@named_task
def inferability(title: str, bench: Workbench, setting: Setting, seed: int) -> Outcome:
    return _into("fdi", rows.fdi_rows(bench, setting, seed))


@named_task
def new_users(
    title: str, bench: Workbench, setting: Setting, seeds: list[int], ratio: float
) -> Outcome:
    return _into("fdi", rows.new_user_rows(bench, setting, seeds, ratio))


@named_task
def aggregate(
    title: str, bench: Workbench, setting: Setting, done: dict[int, list[float]], scores: Path
) -> Outcome:
    leakage.write_scores(bench, setting, done, scores)
    return Outcome(leakage.leakage_rows(bench, setting, list(done)))
