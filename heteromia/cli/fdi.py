"""Count how many users can be picked out of a history by their features alone."""

from typing import Annotated

from heteromia.cli.shared import (
    Drop,
    Json,
    Out,
    Read,
    Repeated,
    Text,
    argument,
    flag,
    read_settings,
)


def command(
    history: Annotated[str, argument("HISTORY", "A long or wide table, or a SciPy .npz.")],
    target: Annotated[Text, argument("[TARGET]", "Later data of the same and new users.")] = None,
    k: Annotated[str, flag("1,10", "Sizes of the candidate list.")] = "1,10",
    metric: Annotated[
        str, flag("NAME", "hamming, l1, l2, lp, cosine, js, or bayes, the best.")
    ] = "hamming",
    order: Annotated[float, flag("P", "The p of --metric lp.")] = 3.0,
    keep: Annotated[float | None, flag("P", "Noise: the chance that a feature is seen.")] = None,
    retain: Annotated[float | None, flag("P", "The paper's: the chance that a bit stays.")] = None,
    redraw: Annotated[
        float | None, flag("P", "For tables: the chance that a cell is redrawn from its column.")
    ] = None,
    population: Annotated[
        int | None, flag("N", "Project Top-1 to the N users that the history is a sample of.")
    ] = None,
    weights: Annotated[str, flag("NAME", "uniform or idf.")] = "uniform",
    layout: Annotated[str, flag("NAME", "long: rows are events. wide: rows are users.")] = "auto",
    user: Annotated[Text, flag("COL", "The column that says whose row it is.")] = None,
    feature: Annotated[Text, flag("COL", "In a long table, the column of features.")] = None,
    weight: Annotated[Text, flag("COL", "In a long table, the column of their weights.")] = None,
    draws: Annotated[int, flag("N", "Noisy views of each user.")] = 5,
    seed: Annotated[int, flag("N", "Of the noise.")] = 0,
    attack_accuracy: Annotated[
        float | None, flag("A", "An attack's rate at the smallest K, from 0 to 1, to compare.")
    ] = None,
    drop: Drop = None,
    include: Annotated[Repeated, flag("COL", "Use a date or identifier. May be repeated.")] = None,
    out: Out = None,
    read: Read = None,
    json: Json = False,
) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.fdi.analysis import inferability
    from heteromia.reading.options import Source
    from heteromia.report.documents import terminal
    from heteromia.report.inferability.fdi_report import summary, write_fdi
    from heteromia.runtime.files import strict_json
    from heteromia.runtime.folders import optional_results
    from heteromia.settings import parse_list

    tables = [
        Source.parse({"path": path, "read": read_settings(read)})
        for path in (history, *filter(None, [target]))
    ]
    with optional_results(out) as results, progress_bar("Reading"):
        result = inferability(
            *tables,
            k=parse_list(k) or [],
            metric=metric,
            order=order,
            keep=keep,
            retain=retain,
            redraw=redraw,
            population=population,
            weights=weights,
            layout=layout,
            user=user,
            feature=feature,
            weight=weight,
            draws=draws,
            seed=seed,
            attack_accuracy=attack_accuracy,
            drop=drop or [],
            include=include or [],
        )
        if results:
            write_fdi(result, results.draft)
    if json:
        print(strict_json(result.to_dict()))
    else:
        terminal.show(summary(result))
