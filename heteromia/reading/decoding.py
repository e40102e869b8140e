"""Telling which character encoding a text file has."""

from charset_normalizer import from_bytes

from heteromia.errors import InputError

_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
USUAL = [*_UNICODE, "cp1252"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]


def detect_encoding(raw: bytes) -> str:
    matches = from_bytes(raw, cp_isolation=USUAL + _OTHER_SCRIPTS, threshold=1)
    if not matches:
        raise InputError("it is a binary file, or text in an unusual encoding. Save it as UTF-8.")
    # The ranking is made for prose, and puts UTF-8 second when a table holds −, ≥ or €.
    return min(matches, key=lambda match: match.encoding != "utf_8").encoding
