"""What a run holds while it works: its claim on the folder, a cache and a pool."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.exceptions import PrefectException
from prefect.runtime import flow_run
from prefect.states import Crashed
from threadpoolctl import threadpool_limits

from heteromia.benchmark.warming_up import started_early
from heteromia.flows.options import Options
from heteromia.flows.page import plain_name
from heteromia.runtime.cache import shared_folder
from heteromia.runtime.claims import claim, clear_dead_runs
from heteromia.runtime.cluster import open_pool
from heteromia.runtime.pool import Pool
from heteromia.store.runs import check_free
from heteromia.study.definition import Study


@contextmanager
def workspace(study: Study, options: Options) -> Iterator[tuple[Path, Pool, Path]]:
    """The cache's folder, the pool, and the run folder's draft."""
    clear_dead_runs(_mark_crashed)
    with claim(options.out, str(flow_run.id)) as mine:
        check_free(options.out, study, options.overwrite)
        log = get_run_logger().warning
        pool = started_early.get() or open_pool(options.workers, options.dask, log)
        # The pool has the cores. Idle BLAS threads here would spin on them.
        with pool, threadpool_limits(1):
            yield shared_folder() if options.cache else mine.scratch, pool, mine.draft


def _mark_crashed(run_id: str) -> None:
    # The run may be another server's.
    with suppress(PrefectException), get_client(sync_client=True) as client:
        run = client.read_flow_run(UUID(run_id))
        client.set_flow_run_state(run.id, Crashed(message="Its process was killed."), force=True)
        client.set_flow_run_name(run.id, plain_name(run.name))
