"""A model's file as pieces: each array, number and text in it, by its path."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_for
from heteromia.adapters.walking import SCALARS, TABLES, Unsearchable, pandas_columns, walk
from heteromia.arrays import Floats

_INDEX = re.compile(r"\[\d+\]")
_LARGEST_COUNT = 2**32


@dataclass(frozen=True)
class Piece:
    numbers: Floats = field(default_factory=lambda: np.empty(0))
    texts: tuple[str, ...] = ()
    packed: int = 0
    """How many bytes it has that are neither, and so could be anything."""

    @classmethod
    def of_bytes(cls, content: bytes | bytearray) -> "Piece":
        try:
            text = content.decode()
        except UnicodeDecodeError:
            return cls(packed=len(content))
        return cls(texts=(text,)) if "\0" not in text else cls(packed=len(content))


@dataclass(frozen=True)
class Inventory:
    pieces: dict[str, Piece]

    @classmethod
    def of(cls, model: Adapter) -> "Inventory":
        at_path: dict[str, list[Piece]] = {}
        for path, thing in things_in(model):
            if (piece := _piece_of(thing)) is not None:
                at_path.setdefault(path, []).append(piece)
        return cls({path: _joined(pieces) for path, pieces in at_path.items()})

    def numbers_at(self, path: str) -> Floats:
        return self.pieces.get(path, Piece()).numbers

    def texts_at(self, path: str) -> tuple[str, ...]:
        return self.pieces.get(path, Piece()).texts

    @cached_property
    def texts_by_place(self) -> dict[str, list[tuple[str, ...]]]:
        """Each piece's. Its keys are all the places that the file has."""
        texts: dict[str, list[tuple[str, ...]]] = {}
        for path, piece in self.pieces.items():
            texts.setdefault(place_of(path), []).append(piece.texts)
        return texts


def things_in(model: Adapter) -> Iterator[tuple[str, Any]]:
    return walk(model.carried(), _unpacked)


def _unpacked(trees: Any) -> Any:
    """scikit-learn's own trees have no adapter, and need none: they pickle as arrays."""
    is_bare = type(trees).__module__.startswith("sklearn.")
    return trees if is_bare else adapter_for(trees).carried()


def place_of(path: str) -> str:
    """A path without its indices, so that the trees of a forest are one place."""
    return _INDEX.sub("", path).strip(".")


def _piece_of(thing: Any) -> Piece | None:
    """None for what only holds other things. The walk comes to those too."""
    if isinstance(thing, Unsearchable):
        return Piece(packed=2**20)
    if isinstance(thing, bytes | bytearray):
        return Piece.of_bytes(thing)
    if isinstance(thing, SCALARS):
        return _of_cells([thing])
    if sparse.issparse(thing):
        cells = sparse.coo_array(thing)
        return _joined([_of_array(each) for each in (cells.data, *cells.coords)])
    if isinstance(thing, pd.RangeIndex | pd.MultiIndex) or not isinstance(thing, TABLES):
        return None
    if isinstance(thing, np.ndarray):
        return None if thing.dtype.names else _of_array(np.asarray(thing).ravel())
    return _joined([_of_array(np.asarray(column)) for column in pandas_columns(thing)])


def _of_array(cells: Any) -> Piece:
    kind = cells.dtype.kind
    if kind in "iu" and len(cells) and np.abs(cells.astype(float)).max() > _LARGEST_COUNT:
        return Piece(packed=cells.nbytes)  # hashes or bits, of which one can say more than a sum
    if kind in "mM":
        return Piece(seconds_of(cells))
    if kind in "biuf":
        return Piece(cells.astype(np.float64))
    if kind == "c":
        return Piece(np.append(cells.real, cells.imag).astype(np.float64))
    return _of_cells(cells.tolist()) if kind in "OUST" else Piece(packed=cells.nbytes)


def _of_cells(cells: list[Any]) -> Piece:
    numbers, texts, others = [], [], []
    for cell in cells:
        if isinstance(cell, str):
            texts.append(str(cell))
        elif isinstance(cell, bytes):
            others.append(Piece.of_bytes(cell))
        elif isinstance(cell, int | np.integer) and abs(int(cell)) > _LARGEST_COUNT:
            others.append(Piece(packed=1 + int(cell).bit_length() // 8))
        elif isinstance(cell, int | float | np.integer | np.floating):
            numbers.append(cell)
        elif isinstance(cell, date | timedelta) and cell is not pd.NaT:
            is_span = isinstance(cell, timedelta)
            numbers.append(
                pd.Timedelta(cell).total_seconds() if is_span else pd.Timestamp(cell).timestamp()
            )
        elif isinstance(cell, complex | np.generic):
            others.append(_of_array(np.array([cell])))
    return _joined([Piece(np.array(numbers, np.float64), tuple(texts)), *others])


def seconds_of(moments: Any) -> Floats:
    """Of NumPy's dates since 1970, or of its spans of time."""
    spans = moments - np.datetime64(0, "s") if moments.dtype.kind == "M" else moments
    return np.asarray(spans / np.timedelta64(1, "s"), np.float64)


def _joined(pieces: Iterable[Piece]) -> Piece:
    if len(pieces := list(pieces)) == 1:
        return pieces[0]
    return Piece(
        np.concatenate([np.empty(0), *(piece.numbers for piece in pieces)]),
        tuple(text for piece in pieces for text in piece.texts),
        sum(piece.packed for piece in pieces),
    )


def are_equal(first: Floats, second: Floats) -> Any:
    """For each number of the first, apart from rounding. False if their sizes differ."""
    if first.shape != second.shape:
        return np.zeros(len(first), bool)
    return np.isclose(first, second, rtol=1e-12, atol=0, equal_nan=True)
