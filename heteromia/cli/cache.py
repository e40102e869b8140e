"""Show what the cache holds, or prune it."""

from typing import Annotated

from heteromia.cli.shared import (
    flag,
)
from heteromia.errors import InputError


def command(
    prune: Annotated[
        float | None, flag("DAYS", "Delete entries unused for this long; 0 deletes all.")
    ] = None,
) -> None:
    from heteromia.runtime import cache

    folder = cache.shared_folder()
    if prune is not None:
        if not prune >= 0:
            raise InputError("--prune takes a number of days, 0 or more.")
        print(f"Entries deleted: {cache.prune(folder, prune):,}")
    kinds = cache.usage(folder)
    print(folder if kinds else f"{folder} is empty.")
    for kind, (entries, size) in kinds.items():
        print(f"{kind:14} {entries:9,} entries {size / 1e6:10,.1f} MB")
