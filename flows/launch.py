"""`heteromia.run`: a study from start to finish, with a Prefect server if none is given."""

from contextlib import ExitStack, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from heteromia.benchmark.experiment import prepare
from heteromia.benchmark.warming_up import workers_starting
from heteromia.datasets.card import card_for
from heteromia.errors import InputError, RunCancelled
from heteromia.flows.options import Options
from heteromia.flows.server import connected, quiet_console, wait_for_history
from heteromia.runtime.cache import Cache, shared_folder
from heteromia.runtime.files import user_path
from heteromia.runtime.local_server import LocalServer, standing_by
from heteromia.store.frames import frame_as_source
from heteromia.store.ingest import Ingested, cards_of, ingest_card
from heteromia.store.runs import Run, check_free, load_run, new_folder
from heteromia.study.definition import Study, anchored, load_study
from heteromia.study.plan import Plan

if TYPE_CHECKING:
    from prefect import Flow
    from prefect.client.schemas.objects import FlowRun


def run(
    study: Study | str | Path | None = None,
    *,
    data: pd.DataFrame | str | Path | None = None,
    label: str | None = None,
    site: str | None = None,
    person: str | None = None,
    drop: list[str] | None = None,
    text: list[str] | None = None,
    image: list[str] | None = None,
    encoder: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int = 0,
    dask: str = "",
    cache: bool = True,
    **settings: Any,
) -> Run:
    """Run a study: train models on a table's sites, attack them, and write a report.

    It is a Prefect flow. Unless a Prefect server is configured, one is started for this run.

    Args:
        study: A `Study`, or the path of a study file. By default, the bundled benchmark.
        data: A table of your own, in place of the study's datasets: a DataFrame, a file or a card.
        label: Its column that the models predict.
        site: Its column that says where a row comes from.
        person: Its column that says whose row it is, if one person can have several.
        drop: Its columns to leave out.
        text: Its columns of text.
        image: Its columns of images' paths.
        encoder: For those, an ONNX model's folder or Hugging Face name. By default, hashed words
            and thumbnails.
        out: The run folder. By default, a new one under `runs/`.
        overwrite: Whether an earlier run in `out` may be replaced.
        workers: How many processes compute. 0 means one for each core.
        dask: The address of a Dask scheduler, whose cluster then computes.
        cache: Whether results are read from the cache, and kept there.
        **settings: Keys of a `Study`, such as `preset="quick"`. `models` also takes unfitted
            estimators, and `attacks` takes `Attack` objects.

    Returns:
        The finished run, as `load_run` returns it.

    Raises:
        InputError: The study or a table cannot be used. The message says why.
        RunFailed: A task failed, or the run was cancelled. Its subclass `OverLimit` means that a
            limit of the study was not met. `.folder` has the report, if there is one.

    Examples:
        >>> import heteromia
        >>> run = heteromia.run(preset="quick", datasets=["heart"], seeds=2, out="first-look")
        >>> sorted(run.verdicts["split"])
        ['natural', 'uniform']
    """
    with ExitStack() as stack:
        standby = stack.enter_context(standing_by())
        columns: dict[str, Any] = {"label": label, "site": site, "person": person, "drop": drop}
        columns |= {"text": text, "image": image, "encoder": encoder}
        if data is not None:
            card = card_for("data" if isinstance(data, pd.DataFrame) else str(data), **columns)
            settings["datasets"] = [card]
        elif given := [name for name, value in columns.items() if value]:
            raise InputError(f"`{given[0]}` describes a table, so it needs `data`.")
        if isinstance(study, Study):
            study = anchored(study.with_settings(settings), Path.cwd())
        else:
            study = load_study(study, **settings)
        if isinstance(data, pd.DataFrame):
            card = stack.enter_context(frame_as_source(data, card, cache, study.by))
            study = study.model_copy(update={"datasets": [card]})
        options = options_for(
            study, out, overwrite=overwrite, workers=workers, dask=dask, cache=cache
        )
        preview(study, cache)
        return launch(study, options, standby)


def options_for(study: Study, out: str | Path | None, **more: Any) -> Options:
    folder = user_path(out) if out else new_folder(Path("runs"), study.name)
    options = Options.parse({"out": folder.resolve(), **more})
    check_free(options.out, study, options.overwrite)
    return options


def preview(study: Study, use_cache: bool) -> tuple[list[Ingested], Plan]:
    """Read the tables and make the plan, so that bad input fails before any server opens."""
    with TemporaryDirectory() as scratch:
        cache = Cache(shared_folder() if use_cache else Path(scratch))
        ingested = [ingest_card(card, cache, study) for card in cards_of(study)]
    return ingested, prepare(study, ingested)[1]


def launch(study: Study, options: Options, standby: LocalServer | None) -> Run:
    def load() -> None:
        import_module("heteromia.flows.pipeline")
        if standby and standby.is_new:  # its database takes as long to create as this to load
            import_module("great_expectations")

    is_first = standby and standby.is_new and not options.dask
    with (
        workers_starting(options.workers) if is_first else nullcontext(),
        connected(meanwhile=load, standby=standby),
        quiet_console(),
    ):
        from prefect.flow_engine import run_flow

        from heteromia.flows.endings import INTERRUPTED
        from heteromia.flows.pipeline import study_flow

        flow_run, finished = _register(study_flow, study, options), None
        try:
            given = {"study": study, "options": options}
            state: Any = run_flow(study_flow, flow_run, given, return_type="state")
            finished = None if state.message == INTERRUPTED else str(flow_run.id)
        finally:
            wait_for_history(finished)
        if state.is_cancelled():
            raise KeyboardInterrupt if state.message == INTERRUPTED else RunCancelled(state.message)
        # Under a notebook's running event loop, Prefect would otherwise return a coroutine.
        return load_run(state.result(_sync=True))


def _register(flow: "Flow[..., Any]", study: Study, options: Options) -> "FlowRun":
    """A flow run that the server knows by the file that reproduces it: a study can be too large.

    The UI offers Cancel only for a deployment's runs, so it joins `benchmark` if that is there.
    """
    from prefect import get_client
    from prefect.client.schemas.objects import FlowRun
    from prefect.context import FlowRunContext
    from prefect.exceptions import ObjectNotFound
    from prefect.flow_engine import FlowRunEngine

    known_by = {
        "study_file": str(options.out / "study.yaml"),
        "runs_folder": str(options.out.parent),
    }
    with get_client(sync_client=True) as client:
        if FlowRunContext.get():  # within a user's own flow, the engine links it as a subflow
            return FlowRunEngine(flow, known_by).create_flow_run(client)
        run = {"parameters": known_by, "state": {"type": "PENDING"}}
        ids = {"flow_id": str(client.create_flow(flow))}
        with suppress(ObjectNotFound):
            benchmark = client.read_deployment_by_name("heteromia-benchmark/benchmark")
            if not benchmark.global_concurrency_limit:  # which would hand this run to the runner
                ids["deployment_id"] = str(benchmark.id)
        return FlowRun.model_validate(client.request("POST", "/flow_runs/", json=run | ids).json())
