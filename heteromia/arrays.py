"""Array type names, and the one source of random numbers."""

import hashlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """A stream keyed on what it is for, so that no draw depends on which others were made."""
    digest = hashlib.sha256("\0".join(map(str, purpose)).encode()).digest()
    return np.random.default_rng(np.random.SeedSequence([seed, int.from_bytes(digest[:16])]))


def near_one(values: Floats) -> tuple[Floats, int]:
    """values / 2^e, and e. It is exact, and then squares neither overflow nor vanish."""
    exponent = int(np.frexp(np.abs(values).max())[1])
    return np.ldexp(values, -exponent), exponent


def sklearn_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
