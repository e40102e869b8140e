"""Every question that is put to the members, each with its sensitivity.

Only this file sees the records, and every answer goes through the account. Two tables are
neighbours if one is the other with one more person, and all of that person's rows.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from heteromia.arrays import Floats, Ints
from heteromia.equations.terms import Family, Term, design
from heteromia.privacy.account import Account
from heteromia.privacy.records import Cells, Name, Records
from heteromia.runtime.limits import SMALLEST_GROUP

LABEL = None
"""Stands for the label among the columns' names."""
_Counts = tuple[Floats, dict[Name, float]]
"""Of a column's bins and then its gaps; and of its names."""


@dataclass(frozen=True)
class Histogram:
    bins: Floats
    gaps: float
    names: dict[Name, float]
    """Only those whose count is over the `threshold`."""
    deviation: float
    threshold: float


@dataclass(frozen=True)
class Encoding:
    """How one column's cell becomes features: (its terms' values − `centre`) @ `basis`."""

    column: str
    is_of_names: bool
    terms: Sequence[Term]
    centre: Floats
    basis: Floats
    variances: Floats
    """Of the features, as the survey has them."""


@dataclass(frozen=True)
class Outcome:
    """How a label becomes what is predicted: its class, or its distance from `centre`."""

    family: Family
    classes: Sequence[Name] = ()
    centre: float = 0.0
    spread: float = 1.0
    ends: tuple[float, float] = (0.0, 0.0)


class Members:
    """A row without a label, or without an id where there are ids, is left out."""

    def __init__(self, records: Records, account: Account) -> None:
        has_id = True if records.persons is None else pd.notna(records.persons)
        self._records = records.take(records.label.are_filled & has_id)
        self.account, self.columns = account, [*records.columns]
        self._weights, self._one_row_each = _by_person(self._records)

    def count(self, share: float) -> float:
        """Of the people. One more adds 1, so the sensitivity is 1."""
        return float(self.account.noisy(np.array([len(self._one_row_each)], float), 1, share)[0])

    def histograms(
        self, asked: Mapping[str | None, Floats | None], share: float, risk_share: float
    ) -> dict[str | None, Histogram]:
        """Of some columns: numbers between the edges given, or by name if there are none.

        One row of each person is counted, in one place for each column. So the sensitivity is
        √columns.
        """
        exact = [_counted(self._cells(column), edges) for column, edges in asked.items()]
        return dict(
            zip(asked, self._noisy(exact, sqrt(len(asked)), share, risk_share), strict=True)
        )

    def further_names(
        self, known: Mapping[str, Collection[Name]], share: float, risk_share: float
    ) -> dict[str, Histogram]:
        """Of these columns, besides those that are known (Gopi et al. 2020).

        A person whose one row has m such names adds 1 / √m to each. So the sensitivity is 1.
        """
        names = [self._cells(column).names for column in known]
        is_new = np.array(
            [
                [name is not None and name not in seen for name in own]
                for own, seen in zip(names, known.values(), strict=True)
            ],
            bool,
        )
        weights = 1 / np.sqrt(is_new.sum(axis=0).clip(1))
        exact = [
            (np.zeros(1), _totals(own[rows], weights[rows]))
            for own, rows in zip(names, is_new, strict=True)
        ]
        return dict(zip(known, self._noisy(exact, 1, share, risk_share), strict=True))

    def _noisy(
        self, exact: Sequence[_Counts], sensitivity: float, share: float, risk_share: float
    ) -> Iterator[Histogram]:
        """The bins are there whoever the members are, and all are given. A name is there only
        because someone has it, so it is given only if its count is over the threshold.
        """
        every_count = np.concatenate([[*fixed, *names.values()] for fixed, names in exact])
        noisy = iter(self.account.noisy(every_count, sensitivity, share).tolist())
        deviation = self.account.deviation(sensitivity, share)
        threshold = self.account.naming_threshold(deviation, len(exact), risk_share)
        threshold = max(threshold, 2 * SMALLEST_GROUP)  # at a high limit, the proof asks for less
        for fixed, names in exact:
            *bins, gaps = (next(noisy) for _ in fixed)
            counts = {name: next(noisy) for name in names}
            common = {name: count for name, count in counts.items() if count > threshold}
            yield Histogram(np.array(bins), gaps, common, deviation, threshold)

    def gradients(self, encodings: Sequence[Encoding], outcome: Outcome) -> "Gradients":
        """Each row's features and target come from its own cells, and from earlier answers."""
        label, starts = self._records.label, np.cumsum([1, *(e.basis.shape[1] for e in encodings)])
        features = np.ones((len(label.names), starts[-1]))
        for encoding, start, end in zip(encodings, starts, starts[1:], strict=False):
            cells = self._records.columns[encoding.column]
            values = pd.Series(cells.names, dtype=object) if encoding.is_of_names else cells.numbers
            terms = design(encoding.terms, pd.DataFrame({encoding.column: values}))
            features[:, start:end] = (terms - encoding.centre) @ encoding.basis
        if outcome.classes:
            targets = np.column_stack([label.names == name for name in outcome.classes]) * 1.0
            is_known = targets.any(axis=1)
            targets = targets[:, 1:] if outcome.family == "logistic" else targets
        else:
            targets = (label.numbers.clip(*outcome.ends)[:, None] - outcome.centre) / outcome.spread
            is_known = ~np.isnan(label.numbers)
        weights = self._weights * is_known
        return Gradients(features, np.nan_to_num(targets), weights, outcome.family, self.account)

    def _cells(self, column: str | None) -> Cells:
        cells = self._records.label if column is LABEL else self._records.columns[column]
        return cells.take(self._one_row_each)


class Gradients:
    """Of a model whose sums are features @ coefficients. The first feature is always 1."""

    def __init__(
        self, features: Floats, targets: Floats, weights: Floats, family: Family, account: Account
    ) -> None:
        self._features, self._targets, self._weights = features, targets, weights
        self._family, self._account = family, account
        self._lengths = np.sqrt(np.einsum("ij,ij->i", features, features))

    def at(self, coefficients: Floats, clip: float, share: float, reach: float = np.inf) -> Floats:
        """The sum of the rows' gradients, each cut to the length `clip`, and weighted.

        A person's weights add up to at most 1, so the sensitivity is `clip`. Before it is cut, a
        row counts for less if its features are longer than `reach`.
        """
        errors = _answers(self._family, self._features @ coefficients) - self._targets
        errors *= np.minimum(1, reach / self._lengths)[:, None]
        # A row's gradient is its features times its errors, and so is its length.
        lengths = self._lengths * np.linalg.norm(errors, axis=1)
        factors = self._weights * clip / np.maximum(lengths, clip)
        return self._account.noisy(self._features.T @ (errors * factors[:, None]), clip, share)

    def of_scores(self, coefficients: Floats) -> "Gradients":
        """With each row's sums by these coefficients in place of its features."""
        features = np.column_stack([self._features[:, 0], self._features @ coefficients])
        return Gradients(features, self._targets, self._weights, self._family, self._account)


def _answers(family: Family, sums: Floats) -> Floats:
    if family == "linear":
        return sums
    return np.asarray(expit(sums) if family == "logistic" else softmax(sums, axis=1))


def _by_person(records: Records) -> tuple[Floats, Ints]:
    """Each row's weight, which is 1 over its person's rows; and the row that stands for each.

    That row is picked by the person's own id and cells, so neither another person nor the order of
    the rows has a say in it.
    """
    weights = np.ones(len(records.label.names))
    if records.persons is None:
        return weights, np.arange(len(weights))
    rows_of: dict[str, list[int]] = {}
    for row in np.argsort(records.row_hashes(by_spelling=True)).tolist():
        rows_of.setdefault(records.persons[row], []).append(row)
    picked = []
    for person, rows in rows_of.items():
        weights[rows] = 1 / len(rows)
        picked.append(rows[crc32(person.encode(errors="replace")) % len(rows)])
    return weights, np.sort(np.array(picked, int))


def _counted(cells: Cells, edges: Floats | None) -> _Counts:
    """A cell is in just one place."""
    is_binned = ~np.isnan(cells.numbers) & (edges is not None)
    bins: Ints = np.empty(0, int)
    if edges is not None:
        places = np.searchsorted(edges, cells.numbers[is_binned])
        bins = np.bincount(places, minlength=len(edges) + 1)
    is_named = ~is_binned & pd.notna(cells.names)
    gaps = np.sum(~is_binned & ~is_named)
    return np.append(bins, gaps) * 1.0, _totals(cells.names[is_named], np.ones(is_named.sum()))


def _totals(names: Iterable[Name], weights: Floats) -> dict[Name, float]:
    """Sorted, so that their order says nothing of the rows'."""
    totals: dict[Name, float] = {}
    for name, weight in zip(names, weights.tolist(), strict=True):
        totals[name] = totals.get(name, 0.0) + weight
    return dict(sorted(totals.items(), key=lambda pair: (isinstance(pair[0], str), pair[0])))
