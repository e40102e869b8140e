"""Users and their features as a sparse matrix, from long tables, wide tables or arrays."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.arrays import Floats, Ints
from heteromia.datasets.columns import category_key, number_name, present
from heteromia.datasets.joined import Cells, Joined, rows_of
from heteromia.errors import InputError
from heteromia.fdi.layouts import Layout, find_layout
from heteromia.fdi.roles import Roles
from heteromia.names import listed, quoted
from heteromia.reading.fetching import fetch, unpack
from heteromia.reading.options import Source
from heteromia.reading.sheets import frame_sheet, read_sheet
from heteromia.runtime import limits
from heteromia.voice import option

_CODE_NAME = re.compile("(?i)code|icd|diag|^dx")
_DAMAGE = (OSError, EOFError, LookupError, ValueError, TypeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Profiles:
    matrix: sparse.csr_array
    users: pd.Index
    features: pd.Index
    """Sorted, like the users, so that nothing depends on the order of a file's rows."""
    notes: tuple[str, ...] = ()
    layout: Layout | None = None
    reading: str = "Each row of the matrix is a user, and each column a feature."
    """Who the users are, and what their features."""
    valued: tuple[str, ...] = ()
    """Numeric columns with more values than 0 and 1, each of which became a feature.

    The value 1 keeps the column's bare name here, so that it matches across tables.
    """
    column_of: Mapping[str, str] = field(default_factory=dict)
    """Each feature's column, in a wide table. The next are names of its columns."""
    texts: frozenset[str] = frozenset()
    with_zeros: frozenset[str] = frozenset()
    with_blanks: frozenset[str] = frozenset()
    codes: frozenset[str] = frozenset()
    """Those of `texts` that hold nothing but numbers."""

    @property
    def by_position(self) -> bool:
        """A table without a user column, whose rows cannot be matched with another's."""
        return self.layout is not None and self.layout.roles.user is None

    def over(self, features: pd.Index) -> sparse.csr_array:
        """The matrix with its columns placed among a larger set of features."""
        if features.equals(self.features):
            return self.matrix
        places = features.get_indexer(self.features)[self.matrix.indices]
        shape = (len(self.users), len(features))
        return sparse.csr_array((self.matrix.data, places, self.matrix.indptr), shape=shape)


def to_profiles(
    given: Any,
    layout: str = "auto",
    as_bits: bool = False,
    drop: Collection[str] = (),
    include: Collection[str] = (),
    like: Profiles | None = None,
    every_value: bool = False,
    named: Roles | None = None,
) -> Profiles:
    """`as_bits` makes each value of a wide table's numeric columns a feature of its own.

    Zeros and empty cells give no feature, unless `every_value` has to tell them apart.

    A target is read `like` its history: it uses and leaves out the same columns, if it has them,
    and a column of text stays one where the target has only its numbers.
    """
    named = named or Roles()
    if isinstance(given, str | Path):
        given = Source.parse({"path": str(given)}).beside(Path())
    if isinstance(given, pd.DataFrame):
        table = Joined([Source(path="DataFrame")], [frame_sheet(given)])
    elif isinstance(given, Source) and not given.path.endswith(".npz"):
        table = Joined([given], [read_sheet(given)])
    elif drop or include or named != Roles():
        raise InputError("A matrix has no named columns to drop or include, or to give a role.")
    else:
        return _from_array(_load_matrix(given) if isinstance(given, Source) else given)
    try:
        dropped, included = ({table.find("column", n) for n in each} for each in (drop, include))
        if like and like.layout:
            dropped |= {name for name in like.layout.left_out if name in table.names}
            included |= {*like.layout.features}
            if {*like.layout.features, *vars(like.layout.roles).values()} <= {*table.names, None}:
                named, layout = like.layout.roles, "long" if like.layout.is_long else "wide"
        roles = {role: table.find(f"{role} column", n) for role, n in vars(named).items() if n}
        in_order = [name for name in table.names if name in dropped]
        found = find_layout(table, layout, in_order, included, Roles(**roles))
        how = as_bits, every_value, like.texts if like else frozenset()
        profiles = _long(table, found) if found.is_long else _wide(table, found, *how)
    except InputError as error:
        raise InputError(table.discreet(f"{table.files[0]}: {error}")) from None
    if like:
        found = replace(
            found, left_out={n: w for n, w in found.left_out.items() if n not in dropped}
        )
    notes = (*table.sheets[0].notes, *map(table.discreet, [*found.notes, *profiles.notes]))
    return replace(profiles, notes=notes, layout=found, reading=table.discreet(_reading(found)))


def _reading(layout: Layout) -> str:
    user, weight = layout.roles.user, layout.roles.weight
    if not layout.is_long:
        named = f", named by its column {quoted(user)}" if user else ""
        return f"Each row is one user{named}. Their features are the other columns."
    features = " together with ".join(map(quoted, layout.features))
    weighted = f", weighted by {quoted(weight)}" if weight else ""
    return (
        f"The users are the values of column {quoted(str(user))}. Their features are those of "
        f"{features}{weighted}."
    )


def _load_matrix(source: Source) -> Any:
    try:
        matrix = sparse.load_npz(io.BytesIO(unpack(fetch(source), None)))
        with suppress(AttributeError):  # only compressed formats trust their indices
            matrix.check_format()
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None
    except _DAMAGE:
        raise InputError(f"{source.name} is not a matrix saved by SciPy's save_npz.") from None
    return matrix


def _from_array(given: Any) -> Profiles:
    if np.ndim(given) != 2 or 0 in np.shape(given):
        raise InputError(
            "A matrix of users × features needs two dimensions, and neither may be empty."
        )
    if max(np.shape(given)) > limits.MATRIX_SIDE:
        raise InputError(
            f"The matrix has over the limit of {limits.MATRIX_SIDE:,} rows or columns."
        )
    matrix = sparse.csr_array(given, dtype=np.float64)
    if not matrix.has_canonical_format or (matrix.data == 0).any():
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if not np.isfinite(matrix.data).all():
        raise InputError("The matrix holds NaN or infinite values; use 0 for an absent feature.")
    return Profiles(matrix, pd.RangeIndex(matrix.shape[0]), pd.RangeIndex(matrix.shape[1]))


def _names(column: pd.Series, allow_empty: bool = False) -> tuple[Ints, pd.Index]:
    """Codes and sorted names. 7 in a Parquet file, and "7" or "7.0" in a CSV file, are one."""
    codes, values = pd.factorize(column.mask(column == ""))
    if not allow_empty and (codes < 0).any():
        raise InputError(
            f"column {quoted(str(column.name))} is empty in row {column.index[codes < 0][0]}."
        )
    texts = (
        values
        if column.dtype == "str"
        else pd.Index(
            [number_name(v) if isinstance(v, float) else str(v) for v in values], dtype="str"
        )
    )
    places, names = pd.factorize(without_point_zero(texts), sort=True)
    return np.append(places, -1)[codes], names


def without_point_zero(names: pd.Index) -> pd.Index:
    """Unless the point tells codes apart, as it does in 250, 250.0 and 250.1."""
    plain = names.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    return plain if plain.is_unique or not plain.str.contains(r"\.").any() else names


def _long(table: Joined, layout: Layout) -> Profiles:
    sheet, (feature, *details), weight = table.sheets[0], layout.features, layout.roles.weight
    rows, users = _names(sheet.cells[layout.roles.user])
    columns, features = _names(sheet.cells[feature], allow_empty=True)  # a user without features
    is_named = columns >= 0
    if not is_named.any():
        raise InputError(f"column {quoted(feature)} is empty.")
    for detail in details:
        columns, features = _in_pairs(columns, features, *_names(sheet.cells[detail], True))
    values = np.ones(len(rows))
    if weight:
        values = table.cells(weight).numbers.to_numpy()
        if (bad := np.isnan(values) & is_named).any():
            raise InputError(
                f"the weight {quoted(weight)} is not a number in row {sheet.cells.index[bad][0]}. "
                f"If it is no weight, leave it out with {option('--drop')}."
            )
    matrix = sparse.csr_array(
        (values[is_named], (rows[is_named], columns[is_named])), shape=(len(users), len(features))
    )
    matrix.eliminate_zeros()
    if not weight:
        matrix.data[:] = 1  # a pair listed twice is still one feature
    return Profiles(matrix, users, features)


def _in_pairs(
    codes: Ints, names: pd.Index, detail_codes: Ints, details: pd.Index
) -> tuple[Ints, pd.Index]:
    """Make a feature of each pair, such as a diagnosis on a date. A row without one stays so."""
    pairs = names[codes] + " · " + details.insert(len(details), "")[detail_codes]
    return _names(pd.Series(pairs).mask(codes < 0), allow_empty=True)


def _wide(
    table: Joined, layout: Layout, as_bits: bool, every_value: bool, texts: frozenset[str]
) -> Profiles:
    cells, user = table.sheets[0].cells, layout.roles.user
    rows, users = (
        _names(cells[user]) if user else (np.arange(len(cells)), pd.RangeIndex(len(cells)))
    )
    if len(users) < len(cells):
        raise InputError(
            f"a wide table has one row a user, but {quoted(str(user))} repeats. If it is a long "
            f"table, name its columns with {option('--user')} and {option('--feature')}."
        )
    read = {name: table.cells(name) for name in layout.features}
    texts |= {name for name, cells in read.items() if _is_text(cells)}
    entries = [
        (*entry, name)
        for name, cells in read.items()
        for entry in _wide_column(cells, name in texts, as_bits, every_value)
    ]
    if not entries:
        raise InputError("the table has no feature column.")
    uses = Counter(entry[0] for entry in entries)  # a column may be called "sex=f"
    entries = [(f"{e[0]} in {e[3]}", *e[1:]) if uses[e[0]] > 1 else e for e in entries]
    entries.sort(key=lambda entry: entry[0])
    names, places, values, columns = zip(*entries, strict=True)
    starts = np.cumsum([0, *map(len, places)])
    matrix = sparse.csc_array(
        (np.concatenate(values), rows[np.concatenate(places)], starts),
        shape=(len(users), len(names)),
    )
    column_of = dict(zip(names, columns, strict=True))
    valued = {column for name, column in column_of.items() if name != column} & {*names}
    numeric = {name: cells.numbers for name, cells in read.items() if name not in texts}
    codes = [name for name in read if name in texts and not read[name].stray.any()]
    return Profiles(
        matrix.tocsr(),
        users,
        pd.Index(names),
        notes=(*_spelling_notes(read[name] for name in read if name in texts), *_code_notes(codes)),
        valued=tuple(valued),
        column_of=column_of,
        texts=texts,
        codes=frozenset(codes),
        with_zeros=frozenset(name for name, numbers in numeric.items() if (numbers == 0).any()),
        with_blanks=frozenset(name for name, numbers in numeric.items() if numbers.hasnans),
    )


def _code_notes(names: list[str]) -> tuple[str, ...]:
    note = (
        f"The numbers in {listed(map(quoted, names))} were read as codes, such as 0389 and 389 or "
        "250.1 and 250.10 are. If they are measurements, write equal ones alike."
    )
    return (note,) if names else ()


def _spelling_notes(columns: Iterable[Cells]) -> tuple[str, ...]:
    """Merging could understate the risk, as with the genotypes Aa and aa."""
    values = {str(cells.text.name): set(present(cells).dropna().astype("str")) for cells in columns}
    names = [name for name, own in values.items() if len(set(map(category_key, own))) < len(own)]
    warning = (
        f"Warning: some values of {listed(map(quoted, names))} differ only in case or spacing. "
        "They count as different, which makes their users easier to pick out."
    )
    return (warning,) if names else ()


def _is_text(cells: Cells) -> bool:
    stray = cells.stray
    if stray.any() and (4 * stray.sum() <= cells.numbers.count() or cells.text.dtype != "str"):
        name = quoted(str(cells.text.name))
        raise InputError(f"numeric column {name} holds something else in {rows_of(stray)}.")
    return bool(stray.any()) or _has_decimal_codes(cells) or cells.has_padded_codes


def _has_decimal_codes(cells: Cells) -> bool:
    """Such as the diagnoses 250.1 and 250.10. A stray 23.40, or 5.0 beside 5, is only a number."""
    if cells.text.dtype != "str":
        return False
    spellings = cells.text[(cells.numbers % 1 > 0) & cells.text.str.fullmatch(r"\d+[.,]\d+")]
    counts = spellings.groupby(cells.numbers[spellings.index]).value_counts()
    spelt_otherwise = counts.sum() - counts.groupby(level=0).max().sum()
    is_named_so = _CODE_NAME.search(str(cells.text.name))
    return bool(spelt_otherwise > (0 if is_named_so else 0.01 * len(cells.text)))


def _wide_column(
    cells: Cells, is_text: bool, as_bits: bool, every_value: bool
) -> Iterable[tuple[str, Ints, Floats]]:
    """A numeric column is one feature; any other is one binary feature for each of its values."""
    name, numbers = str(cells.text.name), cells.numbers
    empty = np.flatnonzero(present(cells).isna() if is_text else numbers.isna())
    if every_value and len(empty):
        yield f"{name} (empty)", empty, np.ones(len(empty))
    if is_text:
        codes, texts = _names(present(cells), allow_empty=True)
        for code, places in pd.Series(codes).groupby(codes).indices.items():
            if code >= 0:
                yield f"{name}={texts[code]}", places, np.ones(len(places))
    elif as_bits:
        values = numbers if every_value else numbers.mask(numbers == 0)
        for value, places in numbers.groupby(values).indices.items():
            feature = name if value == 1 else f"{name}={number_name(value)}"
            yield feature, places, np.ones(len(places))
        if not (numbers == 1).any():
            yield name, np.arange(0), np.ones(0)
    else:
        places = np.flatnonzero(numbers.fillna(0))
        yield name, places, numbers.to_numpy()[places]
