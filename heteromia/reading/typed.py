"""Formats that name and type their own columns: Parquet, JSON, Stata, SPSS, SAS and DataFrames."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from heteromia.errors import InputError
from heteromia.names import listed, quoted
from heteromia.reading.delimited import cell_text
from heteromia.reading.layout import check_width, name_columns
from heteromia.reading.numbers import NOT_A_NUMBER, is_among
from heteromia.runtime import limits

STATISTICAL_MARKS = {
    "Stata": re.compile(b"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "SPSS": re.compile(rb"\$FL[23]"),
    "SAS": re.compile(b"\0{12}\xc2\xea\x81\x60"),
    "SAS transport": re.compile(rb"HEADER RECORD\*{7}LIB"),
}
_WHOLE_WITH_GAPS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_EXACT = 2**53
"""Up to here, a float holds every whole number."""
_ICONV_NAMES = {"mac-roman": "macintosh", "utf-8-sig": "utf-8", "shift_jis": "shift_jis"}


def _for_iconv(encoding: str) -> str:
    """ReadStat knows encodings by iconv's names, which are spelt a little unlike Python's."""
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        return encoding
    return _ICONV_NAMES.get(name) or name.replace("iso8859", "iso-8859").replace("_", "-")


def read_statistical(
    content: bytes, kind: str, encoding: str | None, always_labels: bool = False
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The cells, with value labels in place of codes and missing-value codes missing; and notes."""
    import pyreadstat

    readers: dict[str, Any] = {
        "Stata": pyreadstat.read_dta,
        "SPSS": pyreadstat.read_sav,
        "SAS": pyreadstat.read_sas7bdat,
        "SAS transport": pyreadstat.read_xport,
    }
    read, encoding = readers[kind], encoding and _for_iconv(encoding)
    try:
        about = read(io.BytesIO(content), metadataonly=True, encoding=encoding)[1]
        _check_cells((about.number_rows or 0) * about.number_columns, len(content))
        frame, about = read(io.BytesIO(content), encoding=encoding)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        UnicodeError,
        OverflowError,
    ) as error:
        raise InputError(f"it cannot be read as a {kind} file ({error}).") from None
    scales = []
    for name, labels in about.variable_value_labels.items():
        words = frame[name].map(labels)
        if always_labels or 2 * words.nunique() > frame[name].nunique():
            frame[name] = words.astype(object).fillna(frame[name])
        elif words.notna().any():  # a scale with named ends, or a measurement with a few codes
            frame[name] = frame[name].mask(is_among(words.astype("str"), NOT_A_NUMBER))
            scales.append(quoted(name))
    note = (
        f"Only some values of {listed(scales)} have labels, so all were read as numbers. List any "
        "that mean no answer as missing, in the read settings."
    )
    return typed_cells(frame), (note,) if scales else ()


def _check_cells(cells: int, size: int) -> None:
    if cells > limits.spanned_cells(size):
        raise InputError(
            f"its rows and columns span {cells:,} cells; the limit for a file of its size is "
            f"{limits.spanned_cells(size):,}. If it is sound, save it as CSV."
        )


def read_json(text: str) -> pd.DataFrame:
    is_array = text.lstrip().startswith("[")
    records: dict[int, Any] = {}
    for line, content in enumerate([text] if is_array else re.split("\r\n|\r|\n", text), 1):
        try:
            if is_array:
                records.update(enumerate(json.loads(content), 1))
            elif content.strip():
                records[line] = json.loads(content)
        except json.JSONDecodeError as error:
            where = error.lineno if is_array else line
            raise InputError(f"row {where} is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise _too_deep(line) from None
        except ValueError:
            raise InputError(f"row {line} holds a number of thousands of digits.") from None
    if strays := [line for line, record in records.items() if not isinstance(record, dict)]:
        raise InputError(f"row {strays[0]} is not a JSON object; each record must be one.")
    width = len({key for line, record in records.items() for key in _keys(record, line, 1)})
    check_width(width)
    _check_cells(width * len(records), len(text))
    try:
        frame = pd.json_normalize(list(records.values()))
        for name in (name for name in frame if frame[name].dtype.kind == "f"):
            if frame[name].abs().max() >= _EXACT:  # a gap made floats of them, and ids would merge
                exact = [record.get(name) for record in records.values()]
                if all(isinstance(each, int | None) for each in exact) and any(exact):
                    frame[name] = pd.Series(exact, dtype=object).map(str, na_action="ignore")
        return typed_cells(frame).set_axis(list(records))
    except (UnicodeError, OverflowError):
        raise InputError("it holds half a character, or a number too large to use.") from None


def _too_deep(line: int) -> InputError:
    return InputError(f"row {line} is nested more than {limits.NESTING} deep, which is the limit.")


def _keys(nested: dict[str, Any] | list[Any], line: int, depth: int) -> Iterator[str]:
    """The columns that a record makes. A list is one cell."""
    if depth > limits.NESTING:
        raise _too_deep(line)
    for key, value in nested.items() if isinstance(nested, dict) else enumerate(nested):
        inner = list(_keys(value, line, depth + 1)) if isinstance(value, dict | list) else []
        yield from (f"{key}.{each}" for each in inner) if isinstance(value, dict) else [str(key)]


def read_parquet(content: bytes) -> pd.DataFrame:
    from pyarrow import parquet

    allowed = limits.parquet_bytes(len(content))
    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        check_width(len(file.schema_arrow))
        if any(size > allowed for size in _expanding_size(file)):
            raise MemoryError
        frame = file.read().to_pandas(types_mapper=_WHOLE_WITH_GAPS.get)
    except MemoryError:
        raise InputError(
            f"it expands to more than {allowed // 1024**2:,} MB, the limit for a Parquet file of "
            "its size, or than memory holds. Use a sample."
        ) from None
    except InputError:
        raise
    except (ValueError, OSError, LookupError, TypeError, pa.ArrowException):
        raise InputError("it is a damaged Parquet file.") from None
    return typed_cells(frame)


def _expanding_size(file: Any) -> Iterator[int]:
    """Ever closer lower bounds on the table's bytes: by its footer, then by its text in batches."""
    about = file.metadata
    chunks = [
        about.row_group(group).column(column)
        for group in range(about.num_row_groups)
        for column in range(about.num_columns)
    ]
    yield sum(chunk.total_uncompressed_size for chunk in chunks)
    yield (size := 8 * sum(chunk.num_values for chunk in chunks))
    # One long text, stored once, can stand in every row.
    texts = [chunk for chunk in chunks if chunk.physical_type.endswith("BYTE_ARRAY")]
    if not texts:
        return
    longest = max(chunk.total_uncompressed_size for chunk in texts)
    rows = max(1, min(65_536, 2**27 // max(longest, 1)), about.num_rows // 5_000)
    for batch in file.iter_batches(rows, columns=list({chunk.path_in_schema for chunk in texts})):
        for column in batch.columns:
            is_coded = pa.types.is_dictionary(column.type)
            size += (column.dictionary_decode() if is_coded else column).nbytes
            yield size


def typed_cells(frame: pd.DataFrame) -> pd.DataFrame:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.empty:
        raise InputError("the table has no rows.")
    check_width(frame.shape[1])
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    names = [" ".join(str(name).split()) for name in frame.columns]
    return name_columns([_typed_column(column) for _, column in frame.items()], names)


def _typed_column(column: pd.Series) -> pd.Series:
    is_whole = column.dtype.kind in "iu"
    if is_whole and not column.hasnans and column.max() <= np.iinfo(np.int64).max:
        return column.astype("int64")
    if is_whole and (column.dropna().astype(float).abs() >= _EXACT).any():
        return column.astype("string").fillna("").astype("str")  # as floats, neighbours would merge
    if column.dtype.kind in "iuf":
        return column.astype("float64")
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(cell_text, na_action="ignore").astype("str")
    return column.fillna("").astype("str").str.strip()
