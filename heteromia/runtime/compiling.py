"""Numba's compiler, with somewhere to keep its work even when the install is read-only."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from heteromia.errors import InputError
from heteromia.runtime.home import private_folder

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function, *, reorder: bool = True, inner: bool = False) -> _Function:
    """`reorder` lets sums be taken in any order, which vector code needs.

    Only compiled code may call an `inner` function, which spares compiling its way in from Python.
    """

    def build(cache: bool) -> _Function:
        fast = {"reassoc", "contract", "nsz", "arcp"} if reorder else False
        njit = numba.njit(
            cache=cache,
            nogil=True,
            fastmath=fast,
            error_model="numpy",
            no_cfunc_wrapper=True,
            no_cpython_wrapper=inner,
        )
        return cast(_Function, njit(function))

    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        return build(cache=True)
    with suppress(RuntimeError, InputError):
        numba.config.CACHE_DIR = str(private_folder("compiled"))
        return build(cache=True)
    return build(cache=False)
