"""Tasks that get a table ready."""

import threading
from pathlib import Path

from prefect import get_run_logger

from heteromia.benchmark.warming_up import warm_up
from heteromia.datasets import validation
from heteromia.datasets.card import Card
from heteromia.runtime.cache import Cache
from heteromia.runtime.pool import Pool
from heteromia.store.ingest import Ingested, encoded, ingest_card
from heteromia.study.definition import Study
from heteromia.tasks.stage import stage

# Great Expectations keeps its context in a global, as Python does its warning filters.
_ONE_AT_A_TIME = threading.Lock()


@stage("ingest {card.name}")
def ingest(card: Card, cache: Path, study: Study) -> Ingested:
    with _ONE_AT_A_TIME:
        ingested = ingest_card(card, Cache(cache), study)
    for warning in ingested.table.notes:
        if warning not in ingested.table.private_notes:  # the server keeps its logs
            get_run_logger().warning("%s: %s", card.name, warning)
    return ingested


@stage("validate {table.card.name}")
def validate(table: Ingested, cache: Path, pool: Pool) -> int:
    """The number of expectations met."""

    def check() -> int:
        pool.warm_up(warm_up)  # a new table has nothing cached, and this takes seconds
        return validation.validate(table.whole, table.card)

    with _ONE_AT_A_TIME:
        return Cache(cache).get("validation", table.path.name, check)


@stage("encode {table.card.name}")
def encode(table: Ingested, cache: Path) -> Ingested:
    """Text and images to numbers. The cache has them by their content and their encoder's."""
    return encoded(table, Cache(cache))
