"""The members of a proved release, from memory or from a file.

Nothing here may depend on what other rows hold, not even an error. Only the columns' names and the
file's format decide how a cell is read.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from heteromia.auditing.subjects.fitted_columns import GAPS_TO_PANDAS, TRUTHS
from heteromia.datasets.columns import DATE, number_name
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import exact_ids, is_named_like_person
from heteromia.equations.terms import has_names, numbered
from heteromia.errors import InputError
from heteromia.names import listed, quoted
from heteromia.privacy.records import Cells, Records
from heteromia.reading.numbers import MISSING, commoner_mark, is_among, parse_numbers
from heteromia.voice import PYTHON, option, readers_voice

NOBODY = "none"
"""Given as the person column, it says that there is none."""
_SURELY_AN_ID = re.compile(
    r"(?i)(id|no|nr|nbr|num|number|code|key|identifier|mrn|ssn|#)[\W_]*$|^id"
)


@dataclass(frozen=True)
class Table:
    records: Records
    label_name: str | None
    person_column: str | None = None
    is_by_position: bool = False


def person_among(names: Collection[str]) -> str | None:
    """Whether an id repeats is a fact about the members, so its name alone must decide."""
    alike = [name for name in names if is_named_like_person(name)]
    if len(alike) > 1 or (alike and not _SURELY_AN_ID.search(alike[0])):
        person = option("--person")
        cure = f"that column as {person}, or {person} {NOBODY} if each row is another person"
        if readers_voice() is PYTHON:
            cure = "persons_members: that column, or range(len(X_members))"
        raise InputError(
            f"A proof must know whose row each is, and {listed(map(quoted, alike))} may say. Give "
            f"{cure}."
        )
    return alike[0] if alike else None


def in_memory(X: Any, y: Any, persons: Any = None) -> Table:
    """If `persons` is a column of X, that column is no feature."""
    if sparse.issparse(X):
        X = X.toarray()
    if np.ndim(X) != 2 or not np.shape(X)[1]:
        raise InputError("A proof needs a table: rows, and at least one column.")
    if not (is_named := has_names(X)):
        if not isinstance(X, pd.DataFrame):
            X = _as_given(X)
            X = pd.DataFrame(X, dtype=X.dtype)
        X = X.set_axis(numbered(X.shape[1]), axis=1)
    if X.columns.has_duplicates or "" in X:
        raise InputError("Each column needs a name of its own.")
    label, ids = _one_a_row(y, len(X), "y"), None
    person_column = None
    if persons is not None:
        own_name = getattr(persons, "name", None)
        ids = exact_ids(_one_a_row(persons, len(X), "persons"))
        person_column = own_name if own_name in X else None
    columns = {name: Cells.of(column) for name, column in X.items() if name != person_column}
    name = None if label.name is None else str(label.name)
    return Table(
        Records(columns, Cells.of(label).as_label(), ids), name, person_column, not is_named
    )


def _one_a_row(values: Any, rows: int, what: str) -> pd.Series:
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if not isinstance(values, pd.Series):
        values = _as_given(values).ravel()
        values = pd.Series(values, dtype=values.dtype)
    if len(values) != rows:
        raise InputError(f"{what} needs one value for each row of X.")
    return values


def _as_given(values: Any) -> Any:
    """As an array, without guessing one type for all of a list's values."""
    is_of_numbers = isinstance(values, np.ndarray) and values.dtype.kind in "iufb"
    return values if is_of_numbers else np.array(values, object)


def in_file(table: Joined, columns: Sequence[str], label: str, person: str | None) -> Table:
    """A feature's gaps are those of pandas, with which the recipient will read rows."""
    sheet = table.sheets[0]
    mark = sheet.stated_decimal or ("." if sheet.separator == "," else commoner_mark(sheet.cells))
    features = {name: _cells(table, name, mark, _is_no_feature) for name in columns}
    ids = None
    if person:
        column = table.parts(person)[0]
        ids = exact_ids(column.mask(_is_missing(column)) if column.dtype == "str" else column)
    outcomes = _cells(table, label, mark, _is_missing).without_spellings().as_label()
    return Table(Records(features, outcomes, ids), label, person)


def _is_missing(text: pd.Series) -> pd.Series:
    return is_among(text, MISSING)


def _is_no_feature(text: pd.Series) -> pd.Series:
    """The recipient may spell a date otherwise."""
    return text.isin(GAPS_TO_PANDAS) | text.str.lower().str.fullmatch(DATE)


def _cells(
    table: Joined, name: str, mark: str | None, is_gap: Callable[[pd.Series], pd.Series]
) -> Cells:
    """Without a decimal `mark`, a cell's own point or comma is one."""
    missing = table.sources[0].read.missing
    codes, distinct = pd.factorize(table.parts(name)[0], use_na_sentinel=False)
    cells = pd.Series(distinct)
    numbers = parse_numbers(cells, mark or ".", missing)[0]
    if cells.dtype != "str":
        texts = numbers.map(number_name, na_action="ignore")
    else:
        if not mark:
            numbers = numbers.mask(cells.str.contains(","), parse_numbers(cells, ",", missing)[0])
        numbers = numbers.fillna(cells.str.lower().map(TRUTHS).astype(float))
        texts = cells.mask(is_gap(cells) | is_among(cells, missing))
    return Cells.read(numbers.to_numpy(float), texts).take(codes)
