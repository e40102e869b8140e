"""The FDI flow, for a user's own tables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from prefect import flow

from heteromia.datasets.card import load_card
from heteromia.errors import match_name
from heteromia.fdi.settings import Metric
from heteromia.flows.endings import Ending
from heteromia.flows.fields import (
    ReadField,
    Reading,
    RunsFolder,
    form,
    form_field,
    read_settings,
    runs_parent,
    show_after,
)
from heteromia.reading.options import Source
from heteromia.settings import parse_list
from heteromia.store.runs import new_folder
from heteromia.tasks.fdi import analyse
from heteromia.tasks.publishing import publish_artifacts


@flow(name="heteromia-fdi", validate_parameters=False, persist_result=False)
@form
def fdi_flow(
    history: Annotated[
        str,
        form_field(
            "History table",
            "Absolute path of a long or wide table. Empty: the bundled Students table.",
        ),
    ] = "",
    target: Annotated[
        str,
        form_field(
            "Target table",
            "Later data of the same users. Empty: make it with the noise model.",
        ),
    ] = "",
    k: Annotated[str, form_field("Top-K", "Sizes of the candidate list, with commas.")] = "1,10",
    metric: Annotated[Metric, form_field("Metric", "How users are ranked.")] = "hamming",
    noise: Annotated[
        Literal["keep", "retain"],
        form_field(
            "Noise model",
            "keep: features go unseen. retain: bits flip.",
        ),
    ] = "keep",
    probability: Annotated[
        float, form_field("Probability", "That a feature is kept, or a bit retained.")
    ] = 0.8,
    runs_folder: RunsFolder = "",
    weights: Annotated[
        Literal["uniform", "idf"], form_field("Weights", "idf: rare features count for more.")
    ] = "uniform",
    bound_with_target: Annotated[
        bool,
        form_field(
            "Use the noise model with a target table",
            "For its bound. The rate is measured on the target table either way.",
        ),
    ] = False,
    drop: Annotated[str, form_field("Columns to drop", "With commas.")] = "",
    include: Annotated[
        str,
        form_field("Columns to include", "Dates or identifiers to use as features, with commas."),
    ] = "",
    layout: Annotated[
        Literal["auto", "long", "wide"],
        form_field("Layout", "long: a row for each user and feature. wide: a row for each user."),
    ] = "auto",
    read: ReadField = Reading(),  # noqa: B008
) -> Ending:
    """How many users can be picked out of a table by their features alone."""
    history = history or load_card("students").source[0].path
    settings: dict[str, Any] = {
        "k": parse_list(k),
        "metric": metric,
        "layout": layout,
        "weights": weights,
    }
    settings |= {"drop": parse_list(drop) or [], "include": parse_list(include) or []}
    if bound_with_target or not target:
        settings[match_name("noise model", noise, ("keep", "retain"))] = probability
    folder = new_folder(runs_parent(runs_folder), "fdi")
    tables = [
        Source.parse({"path": path, "read": read_settings(read)}).beside(Path.cwd())
        for path in filter(None, [history, target])
    ]
    publish_artifacts(analyse(tables, settings, folder), "fdi", folder)
    return Ending(folder, [])


show_after(
    fdi_flow,
    weights="metric",
    bound_with_target="probability",
    drop="bound_with_target",
    include="drop",
    layout="include",
    read="layout",
)
