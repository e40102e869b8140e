"""Measure how far apart each pair of a table's sites is."""

from typing import Annotated

from heteromia.cli.shared import (
    AtLeast,
    Drop,
    EncoderName,
    ImageColumns,
    Json,
    Label,
    Person,
    Read,
    Site,
    TextColumns,
    argument,
    flag,
    read_settings,
    switch,
    warn,
)


def command(
    file: Annotated[str, argument("FILE", "A table, its .yaml card, heart or students.")],
    label: Label = None,
    at_least: AtLeast = None,
    site: Site = None,
    person: Person = None,
    drop: Drop = None,
    text: TextColumns = None,
    image: ImageColumns = None,
    encoder: EncoderName = None,
    read: Read = None,
    metric: Annotated[
        str, flag("NAME", "wasserstein, hellinger, bhattacharyya, symmetric-kl or authors.")
    ] = "wasserstein",
    raw: Annotated[bool, switch("--raw", "Keep each column's own units, not z-scores.")] = False,
    permutations: Annotated[int, flag("N", "Shuffles for the noise floor and p-value.")] = 199,
    json: Json = False,
) -> None:
    from heteromia.cli.progress import progress_bar
    from heteromia.datasets.card import card_for
    from heteromia.distance.sites import heterogeneity
    from heteromia.report.documents import formats as show
    from heteromia.report.documents import terminal
    from heteromia.report.documents.document import Table
    from heteromia.runtime.files import strict_json

    card = card_for(
        file,
        label=label,
        at_least=at_least,
        site=site,
        person=person,
        drop=drop,
        text=text,
        image=image,
        encoder=encoder,
        read=read_settings(read),
    )
    with progress_bar("Reading the table"):
        pairs = heterogeneity(card, metric=metric, standardise=not raw, permutations=permutations)
    if json:
        print(strict_json({"pairs": pairs.to_dict("records"), "warnings": pairs.attrs["warnings"]}))
        return

    def first(names: object) -> str:
        return ", ".join(list(names)[:3]) if isinstance(names, dict | list) else ""

    rows = [
        {
            "Site": pair.a,
            "Against": pair.b,
            "Distance": show.number(pair.distance),
            "Noise floor": show.number(pair.noise_floor),
            "p": show.p_value(pair.p_value),
            "Label skew": show.number(pair.label_skew),
            "Leading columns": first(pair.drivers),
            "Classes left out": first(pair.classes_left_out),
        }
        for pair in pairs.itertuples()
    ]
    caption = (
        "A distance means something only above its noise floor, which is what shuffled sites give."
    )
    terminal.show_whole(Table.of("pairs", f"Heterogeneity ({metric})", caption, rows))
    warn(pairs.attrs["warnings"])
