"""Getting the bytes of a source: from disk or an address, and out of its archive."""

import gzip
import hashlib
import io
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import httpx

from heteromia.errors import InputError, match_name
from heteromia.names import listed, quoted
from heteromia.reading.options import Source
from heteromia.runtime import limits
from heteromia.runtime.files import replacing
from heteromia.runtime.home import private_folder
from heteromia.runtime.proxies import usable_proxies
from heteromia.voice import read_setting, setting

TIMEOUT_SECONDS = 30.0
RETRY_WAITS = (0.5, 2.0)
_TOO_LARGE = f"it is larger than the limit of {limits.FILE_BYTES // 1024**3} GB. Use a sample."
_in_memory: dict[str, list[bytes]] = {}


@contextmanager
def held_in_memory(path: str, content: bytes) -> Iterator[None]:
    """Within the block, this process reads `content` for `path`, which need not exist."""
    held = _in_memory.setdefault(path, [])
    held.append(content)
    try:
        yield
    finally:
        held.pop()


def fetch(source: Source, cache: Path | None = None) -> bytes:
    """A source's bytes. A download is kept in `cache`, by default the shared one."""
    if held := _in_memory.get(source.path):
        return held[-1]
    raw = _downloaded(source, cache) if source.is_url else _from_disk(Path(source.path))
    if source.sha256 and not _matches(raw, source):
        raise InputError(
            f"its SHA-256 is {hashlib.sha256(raw).hexdigest()}, not the card's {source.sha256}. "
            f"If the change is meant, update {setting('sha256')}."
        )
    return raw


def _matches(raw: bytes, source: Source) -> bool:
    return hashlib.sha256(raw).hexdigest() == str(source.sha256).lower()


def _from_disk(path: Path) -> bytes:
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise InputError(_TOO_LARGE)
        if path.is_char_device() and path.name != "stdin":
            raise InputError("it is a device, not a file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None


def _downloaded(source: Source, cache: Path | None) -> bytes:
    kept = (cache or private_folder("cache")) / "download" / str(source.sha256).lower()
    if kept.exists() and _matches(raw := kept.read_bytes(), source):
        return raw
    with usable_proxies():
        raw, is_encoded = _get_with_retries(source.path)
    # Servers say "gzip" both of a .gz file and of one that they packed for the journey.
    if is_encoded and not _matches(raw, source):
        with suppress(InputError):
            raw = unpack(raw, None)
    if _matches(raw, source):
        with replacing(kept) as scratch:
            scratch.write_bytes(raw)
    return raw


def _get_with_retries(url: str) -> tuple[bytes, bool]:
    for wait in (0.0, *RETRY_WAITS):
        time.sleep(wait)
        try:
            return _get(url)
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            cause = f"the server answered {status}"
            if status < 500 and status not in (408, 429):
                break
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            cause = f"{type(error).__name__}: {error}"
    raise InputError(f"the download failed ({cause}). Check the address, or give a local copy.")


def _get(url: str) -> tuple[bytes, bool]:
    body, as_it_is = bytearray(), {"Accept-Encoding": "identity"}
    with httpx.stream(
        "GET", url, headers=as_it_is, timeout=TIMEOUT_SECONDS, follow_redirects=True
    ) as response:
        response.raise_for_status()
        announced = int(response.headers.get("content-length", 0))
        for chunk in response.iter_raw():
            body += chunk
            if max(announced, len(body)) > limits.FILE_BYTES:
                raise InputError(_TOO_LARGE)
    return bytes(body), "gzip" in response.headers.get("content-encoding", "")


def unpack(raw: bytes, member: str | None) -> bytes:
    """The table inside a gzip or zip file. Anything else, such as a workbook, passes through."""
    allowed = limits.archive_bytes(len(raw))
    try:
        if raw.startswith(b"\x1f\x8b"):
            inner = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(allowed + 1)
            _check_expansion(len(inner), allowed)
            return inner
        if raw.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(raw))
            _check_expansion(sum(entry.file_size for entry in archive.infolist()), allowed)
            names = archive.namelist()
            if "[Content_Types].xml" in names or "content.xml" in names or "format.npy" in names:
                return raw
            return archive.read(_choose_member(names, member))
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"the archive cannot be opened ({error}). Unpack it by hand.") from None
    return raw


def _check_expansion(size: int, allowed: int) -> None:
    if size > allowed:
        raise InputError(
            f"the archive expands to more than {allowed // 1024**2:,} MB, the limit for its size. "
            "If it is sound, unpack it by hand."
        )


def _choose_member(names: list[str], member: str | None) -> str:
    files = [
        name
        for name in names
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    if member:
        return match_name("archive member", member, files)
    tables = [name for name in files if not PurePosixPath(name).name.lower().startswith("readme")]
    if len(tables) != 1:
        raise InputError(
            f"the archive holds {listed(map(quoted, files)) or 'no file'}. "
            f"Choose one with {read_setting('member')}."
        )
    return tables[0]
