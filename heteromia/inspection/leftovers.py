"""What a file has besides the model that is loaded from it.

A library passes over what it does not know: an archive's further members, a text's further lines.
So the loaded model is written again, and the file is held against that.
"""

import io
import pickle
import re
import zipfile
from collections import Counter

import joblib
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap as unpacking

from heteromia.adapters.protocol import Adapter
from heteromia.inspection.inventory import Piece

_REST = "(the rest of the file)"
_WORD = re.compile(r'[^\s\[\]{}",:=]+')
_FRAMING = 64
"""Bytes by which two writings of one object may differ, for each 100,000 that they have too."""


def leftovers(content: bytes, model: Adapter) -> dict[str, Piece]:
    """By where they are. A file that cannot be written again is all left over."""
    try:
        found = _leftovers(content, model)
    except Exception:
        found = {_REST: Piece(packed=len(content))}
    return {where: piece for where, piece in found.items() if piece.packed or any(piece.texts)}


def _leftovers(content: bytes, model: Adapter) -> dict[str, Piece]:
    if zipfile.is_zipfile(io.BytesIO(content)) and content.startswith(b"PK"):
        return _of_archive(content, model)
    if (again := model.written_like(content)) is None:
        return _of_pickle(content, model)
    if (given := Piece.of_bytes(content)).packed:
        return _surplus(len(content), len(again))
    words = Counter(_WORD.findall(given.texts[0])) - Counter(_WORD.findall(again.decode()))
    return {_REST: Piece(texts=(" ".join(words.elements()),))}


def _surplus(size: int, size_again: int) -> dict[str, Piece]:
    is_more = size > size_again + _FRAMING * (1 + size_again / 100_000)
    return {_REST: Piece(packed=size - size_again)} if is_more else {}


def _of_archive(content: bytes, model: Adapter) -> dict[str, Piece]:
    import skops.io

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = archive.read("schema.json")
        named = {"schema.json", *map(bytes.decode, re.findall(rb'"file": "([^"]+)"', schema))}
        members = archive.infolist()
        further = [member for member in members if member.filename not in named]
        # Only by their numbers, since a member's name can be a patient's.
        found = {
            f"(further member {number} of the archive)": Piece.of_bytes(
                member.filename.encode() + b"\n" + archive.read(member)
            )
            for number, member in enumerate(further, 1)
        }
        found["(the archive's comment)"] = Piece.of_bytes(archive.comment)
        size = len(content) - len(archive.comment)
    size += sum(member.file_size - member.compress_size for member in members)
    size -= sum(member.file_size + 2 * len(member.filename) + 76 for member in further)  # headers
    return found | _surplus(size, len(skops.io.dumps(model.model)))


def _of_pickle(content: bytes, model: Adapter) -> dict[str, Piece]:
    with unpacking(io.BytesIO(content), "") as (stream, _):
        plain = stream.read()
    protocol, again = plain[1] if plain.startswith(pickle.PROTO) else 0, io.BytesIO()
    dump = joblib.dump if b"joblib.numpy_pickle" in plain else pickle.dump
    dump(model.model, again, protocol=protocol)
    named = re.match(rb"\x1f\x8b\x08[\x08-\x0f].{6}([^\0]*)", content, re.DOTALL)
    header = {"(the name in its gzip header)": Piece.of_bytes(named[1])} if named else {}
    return header | _surplus(len(plain), again.tell())
