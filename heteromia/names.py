"""Comparing and showing the names that users give to columns, sites and classes."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|mrn|ssn|index|key|no|nr|number|#)\.?$|^id[\W_]|^unnamed: )"
    r"|[a-z](Id|ID)$"
)
"""How the name of a column of identifiers tends to look."""


def fold(name: str) -> str:
    """A key under which spellings that differ only in case or spacing are equal."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def printable(text: str) -> str:
    """Text on one line, without the characters that steer a terminal or reorder a page."""
    return _CONTROLS.sub(" ", text)


def quoted(name: str) -> str:
    shown = printable(name)
    return f"'{shown if len(shown) <= 60 else shown[:57] + '...'}'"


def listed(items: Iterable[object], most: int = 8) -> str:
    shown = [str(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def slug(name: str) -> str:
    """A file name or artifact key. Names that lose anything on the way get a hash to stay apart."""
    plain = re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:60].strip("-")
    if plain == name:
        return plain
    return f"{plain}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}".lstrip("-")
