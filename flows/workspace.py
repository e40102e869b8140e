"""What a run holds while it works: its claim on the folder, a cache and a pool."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect import get_client, get_run_logger
from prefect.runtime import flow_run
from threadpoolctl import threadpool_limits

from heteromia.benchmark.warming_up import started_early
from heteromia.flows.cut_short import end_killed_studies
from heteromia.flows.options import Options
from heteromia.runtime.cache import shared_folder
from heteromia.runtime.claims import claim
from heteromia.runtime.cluster import open_pool
from heteromia.runtime.pool import Pool
from heteromia.store.runs import check_free
from heteromia.study.definition import Study


@contextmanager
def workspace(study: Study, options: Options) -> Iterator[tuple[Path, Pool, Path]]:
    """The cache's folder, the pool, and the run folder's draft."""
    with get_client(sync_client=True) as client:
        end_killed_studies(client)
    with claim(options.out, str(flow_run.id)) as held:
        check_free(options.out, study, options.overwrite)
        log = get_run_logger().warning
        pool = started_early.get() or open_pool(options.workers, options.dask, log)
        # The pool has the cores. Idle BLAS threads here would spin on them.
        with pool, threadpool_limits(1):
            yield shared_folder() if options.cache else held.scratch, pool, held.draft
