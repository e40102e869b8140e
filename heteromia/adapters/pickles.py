"""Telling whether a file is a pickle, without running any of it."""

import bz2
import lzma
import pickletools
import re
import zlib
from contextlib import suppress
from typing import Any

_BINARY_PROTOCOLS = re.compile(rb"\x80[\x02-\x05]")
_LZ4_MARK = b"\x04\x22\x4d\x18"
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


def is_pickle(content: bytes) -> bool:
    """Plain, or in one of joblib's compressions. Python has no LZ4, so that goes by its mark."""
    if _BINARY_PROTOCOLS.match(content) or content.startswith(_LZ4_MARK):
        return True
    unpackers: list[Any] = [
        zlib.decompressobj(_ZLIB_OR_GZIP),
        bz2.BZ2Decompressor(),
        lzma.LZMADecompressor(),
    ]
    for unpacker in unpackers:
        with suppress(zlib.error, OSError, lzma.LZMAError):
            if _BINARY_PROTOCOLS.match(unpacker.decompress(content, 2)):
                return True
    try:  # the two oldest protocols have no mark, so they must parse to their last byte
        *_, (_, _, end) = pickletools.genops(content)
    except ValueError:
        return False
    return end == len(content) - 1 > 0
