"""A table with its text, images and embeddings as numbers."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from heteromia.arrays import Floats
from heteromia.datasets.card import Card
from heteromia.datasets.joined import rows_of
from heteromia.datasets.table import Encoded, Table
from heteromia.encoders.built_in import DEFAULTS
from heteromia.encoders.images import opened
from heteromia.encoders.pretrained import pretrained
from heteromia.errors import InputError, match_name
from heteromia.names import quoted
from heteromia.runtime import limits
from heteromia.runtime.progress import announce

Remember = Callable[[object, Callable[[], Floats]], Floats]
"""Gives what it has under a key, or else computes it."""
_AT_ONCE = 16


def with_encodings(table: Table, card: Card, remember: Remember = lambda _, work: work()) -> Table:
    rules = {
        match_name("column", n, [*table.kinds, *table.frame]): r for n, r in card.columns.items()
    }
    encoded = {}
    for name in table.to_encode:
        column, kind = table.frame[name], table.kinds[name]
        if kind == "embedding":
            encoded[name] = Encoded(_given_vectors(column), kind, "as given")
            continue
        chosen = rules[name].encoder
        encoder = pretrained(chosen, kind) if chosen else DEFAULTS[kind]
        # Equal cells must get equal numbers, and a batch's other rows can change the last digits.
        codes, distinct = pd.factorize(column)
        digest = hashlib.sha256()
        for content in (
            _contents(column, distinct) if kind == "image" else map(str.encode, distinct)
        ):
            digest.update(hashlib.sha256(content).digest())
        read = partial(_images, column) if kind == "image" else list
        work = partial(_vectors, name, distinct, read, encoder.encode)
        vectors = remember((kind, encoder.name, encoder.sha256, digest.hexdigest()), work)
        about = encoder.name, encoder.sha256, digest.hexdigest()
        encoded[name] = Encoded(vectors[codes], kind, *about)
    return replace(table, encoded=encoded)


def _vectors(
    name: str, cells: pd.Index, read: Callable[..., Any], encode: Callable[..., Floats]
) -> Floats:
    order, parts = np.argsort(cells.str.len(), kind="stable"), list[Floats]()  # for little padding
    for start in range(0, len(order), _AT_ONCE):
        announce(f"Encoding {quoted(name)}", start, len(order))
        parts.append(encode(read(cells[order[start : start + _AT_ONCE]])).astype(np.float32))
        _check_size(name, len(order), parts[0].shape[1])
    if not np.isfinite(vectors := np.vstack(parts)[np.argsort(order)]).all():
        raise InputError(f"The encoder of {quoted(name)} gave numbers that are not finite.")
    return vectors


def _check_size(name: str, rows: int, width: int) -> None:
    if width > limits.ENCODED_FEATURES or rows * width > limits.VALUES:
        raise InputError(
            f"Column {quoted(name)} encodes to {rows:,} rows of {width:,} numbers; the limits are "
            f"{limits.ENCODED_FEATURES:,} features and {limits.VALUES:,} values."
        )


def _contents(column: pd.Series, paths: Sequence[str]) -> Iterator[bytes]:
    for path in paths:
        try:
            if not Path(path).is_file():
                raise InputError("is missing")
            if Path(path).stat().st_size > limits.IMAGE_BYTES:
                raise InputError(f"is over the limit of {limits.IMAGE_BYTES // 1024**2} MB")
            yield Path(path).read_bytes()
        except (InputError, OSError) as error:
            raise _about(column, path, getattr(error, "strerror", None) or error) from None


def _images(column: pd.Series, paths: Sequence[str]) -> list[Any]:
    images = []
    for path, content in zip(paths, _contents(column, paths), strict=True):
        try:
            image = opened(content)
        except InputError as error:
            raise _about(column, path, error) from None
        image.thumbnail((1024, 1024))  # so that a batch of large ones fits in memory
        images.append(image)
    return images


def _about(column: pd.Series, path: str, problem: object) -> InputError:
    where = f"Column {quoted(str(column.name))}, {rows_of(column == path)}"
    return InputError(f"{where}: the image {path} {problem}.")


def _given_vectors(column: pd.Series) -> Floats:
    def numbers(cell: str) -> Floats:
        try:
            return np.array(json.loads(cell), np.float32, ndmin=1)
        except (ValueError, TypeError):
            return np.empty(0)

    with np.errstate(over="ignore"):
        vectors = column.map(numbers)
    lengths = vectors.map(lambda each: each.size * (each.ndim == 1 and np.isfinite(each).all()))
    usual = int(lengths.where(lengths > 0).mode().get(0, 1))
    if (is_odd := lengths != usual).any():
        raise InputError(
            f"Column {quoted(str(column.name))} must hold a list of {usual:,} finite numbers in "
            f"each row: {rows_of(is_odd)}."
        )
    _check_size(str(column.name), len(column), usual)
    return np.vstack(vectors.tolist())
