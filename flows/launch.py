"""`heteromia.run`: a study from start to finish, with a Prefect server if none is given."""

from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from heteromia.benchmark.experiment import prepare
from heteromia.datasets.card import card_for
from heteromia.errors import InputError
from heteromia.flows.options import Options
from heteromia.flows.server import connected, quiet_console, wait_for_history
from heteromia.runtime.cache import Cache, shared_folder
from heteromia.runtime.files import user_path
from heteromia.store.ingest import Ingested, cards_of, frame_as_source, ingest_card
from heteromia.store.runs import Run, check_free, load_run, new_folder
from heteromia.study.definition import Study, anchored, load_study
from heteromia.study.plan import Plan


def run(
    study: Study | str | Path | None = None,
    *,
    data: pd.DataFrame | str | Path | None = None,
    label: str | None = None,
    site: str | None = None,
    drop: list[str] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    workers: int = 0,
    dask: str = "",
    cache: bool = True,
    **settings: Any,
) -> Run:
    """Run a study (an object, a YAML file, or the default) and return its results.

    `data`, `label`, `site` and `drop` put a table of your own in place of the study's datasets.
    Other keywords are study keys, such as `preset="quick"`. Raises `InputError` for bad input, and
    `RunFailed` when a task fails or leakage is over the study's limit.
    """
    with ExitStack() as stack:
        if isinstance(data, pd.DataFrame):
            card = card_for("data", label=label, site=site, drop=drop)
            settings["datasets"] = [stack.enter_context(frame_as_source(data, card, cache))]
        elif data is not None:
            settings["datasets"] = [card_for(str(data), label=label, site=site, drop=drop)]
        elif label or site or drop:
            raise InputError("`label`, `site` and `drop` describe `data`, which is not given.")
        if isinstance(study, Study):
            study = anchored(Study.parse(dict(study) | settings) if settings else study, Path.cwd())
        else:
            study = load_study(study, **settings)
        options = options_for(
            study, out, overwrite=overwrite, workers=workers, dask=dask, cache=cache
        )
        preview(study, cache)
        return launch(study, options)


def options_for(study: Study, out: str | Path | None, **more: Any) -> Options:
    folder = user_path(out) if out else new_folder(Path("runs"), study.name)
    options = Options.parse({"out": folder.resolve(), **more})
    check_free(options.out, study, options.overwrite)
    return options


def preview(study: Study, use_cache: bool) -> tuple[list[Ingested], Plan]:
    """Read the tables and make the plan, so that bad input fails before any server starts."""
    with TemporaryDirectory() as scratch:
        cache = Cache(shared_folder() if use_cache else Path(scratch))
        ingested = [ingest_card(card, cache) for card in cards_of(study)]
    return ingested, prepare(study, ingested)[1]


def launch(study: Study, options: Options) -> Run:
    with (
        connected(temporary=True, meanwhile=lambda: import_module("heteromia.flows.pipeline")),
        quiet_console(),
    ):
        from heteromia.flows.pipeline import study_flow

        flow_run = None
        try:
            state: Any = study_flow(study, options, return_state=True)
            flow_run = str(state.state_details.flow_run_id)
        finally:
            wait_for_history(flow_run)
        # Under a notebook's running event loop, Prefect would otherwise return a coroutine.
        return load_run(state.result(_sync=True))
