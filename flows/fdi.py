"""The FDI flow, for a user's own tables."""

from pathlib import Path
from typing import Any, get_args

from prefect import flow

from heteromia.datasets.card import load_card
from heteromia.errors import InputError, match_name
from heteromia.fdi.settings import Metric
from heteromia.flows.endings import Ending
from heteromia.flows.fields import form, runs_parent
from heteromia.options import AUTO, READ, RUNS_FOLDER, field_only
from heteromia.reading.options import Source
from heteromia.store.runs import new_folder
from heteromia.study.options import TABLE
from heteromia.tasks.fdi import analyse
from heteromia.tasks.publishing import publish_artifacts
from heteromia.voice import option

_NOISE_MODELS = ("keep", "retain", "redraw")
_COLUMNS = {"user", "feature", "weight", "drop", "include"}
_FIELDS = {
    "history": field_only(
        "path",
        "History table",
        "A long or wide table.",
        in_form="Empty: the bundled Students table.",
    ),
    "target": field_only(
        "path",
        "Target table",
        "Later data of the same users.",
        in_form="Empty: make it with the noise model.",
    ),
    "user": field_only("text", "User column", "Whose row it is, if in doubt."),
    "feature": field_only(
        "text", "Feature column", "Of a long table, such as a diagnosis, if in doubt."
    ),
    "weight": field_only(
        "text", "Weight column", "Of a long table, such as a count. Empty: none, or by its name."
    ),
    "k": field_only("names", "Top-K", "Sizes of the candidate list, with commas.", default="1,10"),
    "metric": field_only(
        "text",
        "Metric",
        "How users are ranked. bayes is the best possible.",
        default="hamming",
        choices=get_args(Metric),
    ),
    "weights": field_only(
        "text", "Weights", "idf: rare features count for more.", choices=("uniform", "idf")
    ),
    "noise": field_only(
        "text",
        "Noise model",
        "keep: features go unseen. retain: bits flip. redraw: cells are replaced.",
        choices=_NOISE_MODELS,
    ),
    "probability": field_only(
        "real",
        "Probability",
        "That a feature is kept, a bit retained or a cell redrawn.",
        default=0.8,
    ),
    "bound_with_target": field_only(
        "switch",
        "Use the noise model with a target table",
        "For its ceiling, if the targets fit it. The rate is measured on them either way.",
    ),
    "population": field_only(
        "whole", "Population", "How many users the history is a sample of. 0: it is all."
    ),
    "attack_accuracy": field_only(
        "real", "An attack's accuracy", "From 0 to 1, at the smallest K, to compare. 0: none."
    ),
    "drop": TABLE["drop"],
    "include": field_only(
        "columns", "Columns to include", "Dates or identifiers to use as features."
    ),
    "layout": field_only(
        "text",
        "Layout",
        "long: a row for each user and feature. wide: a row for each user.",
        choices=(AUTO, "long", "wide"),
    ),
    "read": READ,
    "runs_folder": RUNS_FOLDER,
}


@flow(name="heteromia-fdi", validate_parameters=False, persist_result=False)
@form(_FIELDS)
def fdi_flow(
    history: str = "",
    target: str = "",
    noise: str = "keep",
    probability: float | None = None,
    bound_with_target: bool = False,
    read: dict[str, Any] | None = None,
    runs_folder: str = "",
    **settings: Any,
) -> Ending:
    """How many users can be picked out of a table by their features alone."""
    if not history:
        if target or read or settings.keys() & _COLUMNS:
            raise InputError(
                f"Other fields describe a table of your own, so give it in {option('--history')}."
            )
        history, settings["layout"] = load_card("students").source[0].path, "wide"
    if bound_with_target or not target or settings.get("metric") == "bayes":
        settings[match_name("noise model", noise, _NOISE_MODELS)] = probability
    folder = new_folder(runs_parent(runs_folder), "fdi")
    tables = [
        Source.parse({"path": path, "read": read or {}}).beside(Path.cwd())
        for path in filter(None, [history, target])
    ]
    publish_artifacts(analyse(tables, settings, folder), "fdi", folder)
    return Ending(folder, [])
