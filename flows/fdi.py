"""The FDI flow, for a user's own tables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from prefect import flow

from heteromia.datasets.card import load_card
from heteromia.errors import InputError, match_name
from heteromia.fdi.settings import Metric
from heteromia.flows.endings import Ending
from heteromia.flows.fields import (
    DropField,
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
    metric: Annotated[
        Metric, form_field("Metric", "How users are ranked. bayes is the best possible.")
    ] = "hamming",
    noise: Annotated[
        Literal["keep", "retain", "redraw"],
        form_field(
            "Noise model",
            "keep: features go unseen. retain: bits flip. redraw: cells are replaced.",
        ),
    ] = "keep",
    probability: Annotated[
        float,
        form_field("Probability", "That a feature is kept, a bit retained or a cell redrawn."),
    ] = 0.8,
    runs_folder: RunsFolder = "",
    weights: Annotated[
        Literal["uniform", "idf"], form_field("Weights", "idf: rare features count for more.")
    ] = "uniform",
    bound_with_target: Annotated[
        bool,
        form_field(
            "Use the noise model with a target table",
            "For its ceiling, if the targets fit it. The rate is measured on them either way.",
        ),
    ] = False,
    drop: DropField = "",
    include: Annotated[
        str,
        form_field("Columns to include", "Dates or identifiers to use as features, with commas."),
    ] = "",
    layout: Annotated[
        Literal["auto", "long", "wide"],
        form_field("Layout", "long: a row for each user and feature. wide: a row for each user."),
    ] = "auto",
    read: ReadField = Reading(),  # noqa: B008
    population: Annotated[
        int, form_field("Population", "How many users the history is a sample of. 0: it is all.")
    ] = 0,
    attack_accuracy: Annotated[
        float,
        form_field("An attack's accuracy", "From 0 to 1, at the smallest K, to compare. 0: none."),
    ] = 0.0,
    user: Annotated[str, form_field("User column", "Whose row it is, if in doubt.")] = "",
    feature: Annotated[
        str,
        form_field("Feature column", "Of a long table, such as a diagnosis, if in doubt."),
    ] = "",
    weight: Annotated[
        str,
        form_field(
            "Weight column", "Of a long table, such as a count. Empty: none, or by its name."
        ),
    ] = "",
) -> Ending:
    """How many users can be picked out of a table by their features alone."""
    if not history:
        if any([target, user, feature, weight, drop, include, read_settings(read)]):
            raise InputError("Other fields describe a table of your own, so give it in --history.")
        history, layout = load_card("students").source[0].path, "wide"
    settings: dict[str, Any] = {
        "k": parse_list(k),
        "metric": metric,
        "layout": layout,
        "weights": weights,
        "population": population or None,
        "attack_accuracy": attack_accuracy or None,
    }
    settings |= {"drop": parse_list(drop) or [], "include": parse_list(include) or []}
    settings |= {"user": user or None, "feature": feature or None, "weight": weight or None}
    if bound_with_target or not target or metric == "bayes":
        settings[match_name("noise model", noise, ("keep", "retain", "redraw"))] = probability
    folder = new_folder(runs_parent(runs_folder), "fdi")
    tables = [
        Source.parse({"path": path, "read": read_settings(read)}).beside(Path.cwd())
        for path in filter(None, [history, target])
    ]
    publish_artifacts(analyse(tables, settings, folder), "fdi", folder)
    return Ending(folder, [])


show_after(
    fdi_flow,
    user="target",
    feature="user",
    weight="feature",
    weights="metric",
    bound_with_target="probability",
    population="bound_with_target",
    attack_accuracy="population",
    drop="attack_accuracy",
    include="drop",
    layout="include",
    read="layout",
)
