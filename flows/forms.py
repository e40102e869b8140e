"""The studies that people start from the Prefect UI or a schedule."""

from dataclasses import replace
from inspect import unwrap
from typing import Any

from prefect import flow

from heteromia.attacks.registry import all_attacks
from heteromia.datasets.card import BUNDLED
from heteromia.errors import InputError
from heteromia.flows.endings import Ending
from heteromia.flows.fields import form, is_scheduled, runs_parent
from heteromia.flows.options import Options
from heteromia.flows.pipeline import study_flow
from heteromia.flows.result_collector import THREADS
from heteromia.options import NAME, field_only
from heteromia.store.runs import new_folder
from heteromia.study.options import RUNNING, STUDY, TABLE
from heteromia.study.presets import PRESETS
from heteromia.study.request import study_of
from heteromia.voice import option

_STUDY = STUDY | {"attacks": replace(STUDY["attacks"], choices=(*all_attacks(),))}
OF_OWN_TABLE = {*TABLE, "note"}
"""Whoever fills in one of these means a table of their own, and not the demonstration."""


def _run(
    study_file: str = "",
    compare_with_previous: bool = False,
    runs_folder: str = "",
    workers: int = 0,
    dask: str = "",
    **given: Any,
) -> Ending:
    """The pipeline's tasks join this flow run, so that its page has them and their artifacts."""
    study = study_of(study_file, given)
    how = {"workers": workers, "dask": dask, "compare": compare_with_previous or is_scheduled()}
    options = Options.parse({"out": new_folder(runs_parent(runs_folder), study.name), **how})
    ending: Ending = unwrap(study_flow.fn)(study, options)
    return ending


@flow(
    name="heteromia-benchmark", task_runner=THREADS, validate_parameters=False, persist_result=False
)
@form(
    {
        "preset": STUDY["preset"],
        "datasets": field_only("names", "Datasets", "Empty: both.", choices=(*BUNDLED,)),
        **{name: field for name, field in _STUDY.items() if name != "all_roles"},
        "study_file": field_only(
            "path", "Study file", "A study's YAML.", in_form="Fields filled in here go first."
        ),
        **RUNNING,
    }
)
def benchmark_flow(**given: Any) -> Ending:
    """Membership inference across sites on the bundled tables, or any study file."""
    return _run(**given)


@flow(
    name="heteromia-own-dataset",
    task_runner=THREADS,
    validate_parameters=False,
    persist_result=False,
)
@form(
    TABLE
    | _STUDY
    | {"preset": replace(STUDY["preset"], in_form="", default="default", choices=(*PRESETS,))}
    | {"name": replace(NAME, in_form="Empty: the file's.")}
    | RUNNING
)
def own_dataset_flow(**given: Any) -> Ending:
    """The same tables and report for a table of your own. Add a schedule to watch it over time."""
    if "data" not in given and given.keys() & OF_OWN_TABLE:
        raise InputError(f"Other fields describe a table, so give it in {option('--data')}.")
    return _run(**{"data": "heart", **given})
