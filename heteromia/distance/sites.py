"""Heterogeneity between every pair of a table's sites."""

from dataclasses import asdict, fields
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import cast, get_args
from warnings import warn

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from heteromia.datasets.card import Card, card_for
from heteromia.datasets.cautions import cautions
from heteromia.datasets.encoding import Style, to_dataset
from heteromia.datasets.table import read_table, type_table
from heteromia.distance.measure import Measurement, measure
from heteromia.distance.names import Distance
from heteromia.encoders.columns import with_encodings
from heteromia.errors import InputError, Skip, match_name
from heteromia.names import quoted
from heteromia.reading.sheets import frame_sheet
from heteromia.runtime import limits
from heteromia.runtime.progress import announce


def heterogeneity(
    data: pd.DataFrame | str | Path | Card,
    *,
    label: str | None = None,
    site: str | None = None,
    person: str | None = None,
    drop: list[str] | None = None,
    metric: str = "wasserstein",
    standardise: bool = True,
    permutations: int = 199,
    text: list[str] | None = None,
    image: list[str] | None = None,
    encoder: str | None = None,
) -> pd.DataFrame:
    """Measure how far apart a table's sites are, for each pair of them.

    Args:
        data: A DataFrame, a table's file, a card, or the name of a bundled dataset.
        label: The column of classes. Sites are then compared class by class.
        site: The column that says where a row comes from.
        person: The column that says whose row it is, if one person can have several.
        drop: Columns to leave out.
        metric: One of "wasserstein", "hellinger", "bhattacharyya", "symmetric-kl", "authors".
        standardise: Whether each column is first scaled to the same spread.
        permutations: How often the two sites' rows are shuffled, to find the distance that chance
            alone gives.
        text: Columns of text.
        image: Columns of images' paths.
        encoder: For those, an ONNX model's folder or Hugging Face name. By default, hashed words
            and thumbnails.

    Returns:
        A row for each pair of sites, `a` and `b`. It has their `distance`, the `noise_floor` that
            chance alone gives, a `p_value`, and the parts of the distance. Warnings about the table
            are in its `attrs["warnings"]`.

    Examples:
        >>> import heteromia
        >>> pairs = heteromia.heterogeneity("heart", permutations=19)
        >>> len(pairs), bool((pairs["distance"] > pairs["noise_floor"]).all())
        (6, True)
    """
    chosen = cast(Distance, match_name("metric", metric, get_args(Distance)))
    if not 1 <= permutations <= 100_000:
        raise InputError(f"permutations must be from 1 to 100,000, not {permutations}.")
    is_frame = isinstance(data, pd.DataFrame)
    named = partial(card_for, label=label, site=site, person=person, drop=drop)
    named = partial(named, text=text, image=image, encoder=encoder)
    if isinstance(data, Card) and (label or site or person or drop or text or image or encoder):
        warn(
            "A Card has its own label, site, person and columns; these are not used.", stacklevel=2
        )
    card = data if isinstance(data, Card) else named("DataFrame" if is_frame else str(data))
    table = type_table(card, [frame_sheet(data)]) if is_frame else read_table(card)
    if card.columns or card.sites or card.classes:
        from heteromia.datasets.validation import validate

        validate(table, card)
    dataset = to_dataset(with_encodings(table, card)).by_person()
    if not 2 <= len(dataset.site_names) <= limits.COMPARED_SITES:
        raise InputError(
            f"Heterogeneity needs a site column (--site) with 2 to {limits.COMPARED_SITES} sites; "
            f"this table has {len(dataset.site_names)}."
        )
    style: Style = "standardised" if standardise else "unscaled"
    between = partial(measure, dataset, metric=chosen, permutations=permutations, style=style)
    pairs: list[dict[str, object]] = []
    warnings = cautions(table)
    compared, done = list(combinations(enumerate(dataset.site_names), 2)), 0.0

    def advance(share: float) -> None:
        nonlocal done
        announce("Comparing sites", done := done + share, len(compared))

    for (i, a), (j, b) in compared:
        done = len(pairs)
        rows_a, rows_b = (np.flatnonzero(dataset.sites == code) for code in (i, j))
        try:
            with threadpool_limits(1):
                found = asdict(between(rows_a, rows_b, on_shuffle=advance))
        except Skip as reason:
            warnings.append(f"No distance between {quoted(a)} and {quoted(b)}: {reason}.")
            found = {"metric": chosen}
        pairs.append({"a": a, "b": b} | found)
    result = pd.DataFrame(pairs, columns=["a", "b", *(field.name for field in fields(Measurement))])
    result.attrs["warnings"] = warnings
    return result
