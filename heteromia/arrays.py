"""Array type names, the one source of random numbers, and rows by person."""

import hashlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
_BLOCK_ROWS = 4_096


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """A stream keyed on what it is for, so that no draw depends on which others were made."""
    digest = hashlib.sha256("\0".join(map(str, purpose)).encode()).digest()
    return np.random.default_rng(np.random.SeedSequence([seed, int.from_bytes(digest[:16])]))


def near_one(values: Floats) -> tuple[Floats, int]:
    """values / 2^e, and e. It is exact, and then squares neither overflow nor vanish."""
    exponent = int(np.frexp(np.abs(values).max())[1])
    return np.ldexp(values, -exponent), exponent


def row_blocks(rows: int) -> Iterator[slice]:
    """To go through a (models, rows) array without temporaries as large as itself."""
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))


def by_row_blocks(function: Callable[..., Any], *arrays: Any) -> Floats:
    """`function` of arrays whose last axis is the rows, if it treats each row on its own."""
    rows, found = arrays[0].shape[-1], np.empty(0)
    for block in row_blocks(rows):
        part = np.asarray(function(*(each[..., block] for each in arrays)))
        if not block.start:
            found = np.empty((*part.shape[:-1], rows), part.dtype)
        found[..., block] = part
    return found


def sklearn_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def first_rows(persons: Ints) -> Ints:
    """Each person's first row. Here and below, persons are numbered from 0 without a gap."""
    return np.unique(persons, return_index=True)[1]


def person_means(values: Floats, persons: Ints | None) -> Floats:
    """(persons,) the mean over each one's rows. With None, each row is a person."""
    return values if persons is None else np.bincount(persons, values) / np.bincount(persons)


def rows_of_persons(chosen: Ints, persons: Ints | None) -> Ints:
    return chosen if persons is None else np.flatnonzero(np.isin(persons, chosen))


class SharedRound(tuple[Any, Any]):
    """A (sent, returned) pair in which every client's reply is the federation's aggregate."""
