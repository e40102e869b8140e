"""A table as arrays, and the ways in which its columns become features."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from heteromia.arrays import Floats, Ints, Mask, first_rows, near_one
from heteromia.datasets.cautions import repeated_records, twins
from heteromia.datasets.persons import main_sites
from heteromia.datasets.table import Table
from heteromia.errors import InputError
from heteromia.names import quoted
from heteromia.runtime import limits
from heteromia.voice import option, readers_voice

Style = Literal["standardised", "unscaled", "integers"]


@dataclass(frozen=True)
class Feature:
    name: str
    categories: tuple[str, ...] | None = None
    part: int | None = None
    """Its place among the numbers of a column that was encoded."""

    @property
    def title(self) -> str:
        return self.name if self.part is None else f"{self.name}_{self.part}"

    @property
    def width(self) -> int:
        return len(self.categories) if self.categories else 1


@dataclass(frozen=True)
class Dataset:
    values: Floats
    """(rows, columns): numbers, or category codes. NaN is missing."""
    columns: tuple[Feature, ...]
    labels: Ints
    classes: tuple[str, ...]
    sites: Ints
    site_names: tuple[str, ...]
    """Empty for a table without sites."""
    repeated: Mask
    """Rows that equal another person's in every feature and the label."""
    persons: Ints | None = None
    """None if each row is a person."""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.columns, self.classes, self.site_names)).encode())
        for array in (self.values, self.labels, self.sites, self.persons):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()

    def by_person(self) -> "Dataset":
        """A row for each person: their first."""
        if self.persons is None:
            return self
        rows = first_rows(self.persons)
        per_row = "values", "labels", "sites", "repeated"
        return replace(self, persons=None, **{name: getattr(self, name)[rows] for name in per_row})

    def as_frame(self, text: Literal["str", "category"]) -> pd.DataFrame:
        """The feature columns as they were read, gaps included."""
        codes = np.nan_to_num(self.values, nan=-1)
        return pd.DataFrame(
            {
                column.title: pd.Series(
                    pd.Categorical.from_codes(codes[:, i].astype(int), column.categories)
                ).astype(text)
                if column.categories
                else self.values[:, i]
                for i, column in enumerate(self.columns)
            }
        )

    def without(self, name: str | None) -> "Dataset":
        if name is None:
            return self
        kept = [i for i, column in enumerate(self.columns) if column.name != name]
        values = self.values[:, kept]
        # Rows that differed only in that column are now the same record to a model.
        repeated = twins(pd.DataFrame(values).assign(label=self.labels), self.persons).to_numpy()
        columns = tuple(self.columns[i] for i in kept)
        return replace(self, values=values, columns=columns, repeated=repeated)

    def encode(
        self, style: Style, rows: Ints | None = None, dtype: DTypeLike = np.float32
    ) -> Floats:
        """The feature matrix, always fitted on the whole table and without labels."""
        count = len(self.labels) if rows is None else len(rows)
        matrix = np.empty((count, len(self.sources(style))), dtype)
        for position, values in enumerate(self._features(style)):
            if style == "standardised":
                values = _z_scores(values)
            matrix[:, position] = values if rows is None else values[rows]
        return matrix

    def sources(self, style: Style) -> list[str]:
        """For each encoded feature, the column that it came from."""
        gaps = np.atleast_1d(np.isnan(self.values).any(axis=0))
        return [
            column.name
            for column, has_gaps in zip(self.columns, gaps, strict=True)
            for _ in range(1 if style == "integers" else column.width + has_gaps)
        ]

    def _features(self, style: Style) -> Iterator[Floats]:
        for column, values in zip(self.columns, self.values.T, strict=True):
            gaps = np.isnan(values)
            if style == "integers":
                yield np.where(gaps, -1.0, values)
            elif column.categories:
                yield from ((values == code).astype(float) for code in range(column.width))
            else:
                yield np.where(gaps, 0.0 if gaps.all() else 2 * np.nanmedian(values / 2), values)
            if style != "integers" and gaps.any():
                yield gaps.astype(float)


def _z_scores(values: Floats) -> Floats:
    if values.min() == values.max():
        return np.zeros_like(values)
    values = near_one(values)[0]
    return np.asarray((values - values.mean()) / values.std())


def check_trainable(table: Table) -> None:
    if table.label is None:
        label = option("--label", "--label, or `label` in a card")
        raise InputError(f"{quoted(table.name)} needs a label column: {label}.")
    if not table.features:
        hint = "" if readers_voice().titles else "; see `heteromia inspect`"
        raise InputError(f"{quoted(table.name)} has no usable feature column{hint}.")
    check_size(table)


def to_dataset(table: Table) -> Dataset:
    check_trainable(table)
    frame = table.frame
    columns = [feature for name in table.features for feature in _features_of(table, name)]
    values = np.empty((len(frame), len(columns)), order="F")
    for position, column in enumerate(columns):
        cells = frame[column.name]
        if column.part is not None:
            encoded = table.encoded.get(column.name)
            values[:, position] = encoded.vectors[:, column.part] if encoded else 0
        elif cells.dtype == "category":
            values[:, position] = cells.cat.codes.where(cells.notna())
        else:
            # Text here is a stray word in a numeric column, which validation reports.
            values[:, position] = pd.to_numeric(cells, errors="coerce")
    sites = frame[table.site].cat.codes.to_numpy(int) if table.site else np.zeros(len(frame), int)
    persons = pd.factorize(frame[table.person])[0] if table.person else None
    labels = frame[table.label].cat.codes.to_numpy(np.int64)
    if table.encoded:  # two texts or files may be the same record to a model
        repeated = twins(pd.DataFrame(values).assign(label=labels), persons)
    else:
        repeated = repeated_records(table)
    return Dataset(
        values=values,
        columns=tuple(columns),
        labels=labels,
        classes=tuple(frame[table.label].cat.categories),
        sites=sites if persons is None else main_sites(sites, persons),
        site_names=tuple(frame[table.site].cat.categories) if table.site else (),
        repeated=repeated.to_numpy(),
        persons=persons,
    )


def _features_of(table: Table, name: str) -> list[Feature]:
    """Until a column is encoded, one feature stands for it. That is enough to plan a study."""
    if name in table.to_encode:
        width = table.encoded[name].vectors.shape[1] if name in table.encoded else 1
        return [Feature(name, part=part) for part in range(width)]
    cells = table.frame[name]
    return [Feature(name, tuple(cells.cat.categories) if cells.dtype == "category" else None)]


def check_size(table: Table) -> None:
    frame = table.frame
    width = int(frame[table.features].isna().any().sum()) + sum(
        len(kind.categories) if kind == "category" else 1 for kind in frame.dtypes[table.features]
    )
    width += sum(each.vectors.shape[1] - 1 for each in table.encoded.values())
    if width > limits.ENCODED_FEATURES or width * len(frame) > limits.VALUES:
        raise InputError(
            f"{quoted(table.name)} encodes to {len(frame):,} rows of {width:,} features; the "
            f"limits are {limits.ENCODED_FEATURES:,} features and {limits.VALUES:,} "
            "values. Drop columns with many categories, or use a sample."
        )
