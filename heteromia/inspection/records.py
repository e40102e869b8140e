"""Searching all that a model's file carries for what is about single people."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.registry import adapter_or_none
from heteromia.adapters.walking import Unsearchable, is_trees, walk
from heteromia.arrays import Mask
from heteromia.evaluation.assessment import Held
from heteromia.evaluation.sample import Sample
from heteromia.inspection.matching import Records, columns_of, keys_of, rescaled
from heteromia.inspection.rare_values import rare_values

_LABEL = "(label) "
_LONG_TEXT = 500
_FEWEST_IDS = 5
_TOKEN = re.compile(r"""[^\s,;|"'\[\]{}()]+""")
_NUMBERED = re.compile(r"\[\d+\]")


@dataclass(frozen=True)
class Search:
    held: list[Held]
    rare_by_column: dict[str, int]
    """How many rare values of each column it holds."""
    unsearched: list[str]
    """The paths of what could not be looked into, or could not be explained."""
    paths: list[str]
    """Of all these, as `walk` gives them."""


def search(
    model: Adapter, sample: Sample, refit: Callable[[], tuple[Adapter, int] | None]
) -> Search:
    """`refit` gives a model of the same recipe on fewer rows, and their number, if it can."""
    return _Searcher(model, sample, refit).search()


def others_in(
    model: Adapter, sample: Sample, refit: Callable[[], tuple[Adapter, int] | None]
) -> list[str]:
    """For a model that holds no members: where it has a table, and a refit has its own rows."""
    if not (own := _tables(model)) or not (refitted := refit()):
        return []
    found, theirs = search(refitted[0], sample, lambda: None), _tables(refitted[0])
    if not any(4 * own.get(path, 0) > theirs.get(path, np.inf) for path in found.paths):
        return []
    return [each.where for each in found.held if each.kind == "rows"][:1]


def _tables(model: Adapter) -> dict[str, int]:
    """The rows of each, if they could be those of a training set."""
    shapes = ((path, getattr(thing, "shape", ())) for path, thing in walk(model.carried()))
    tables = (
        (path, shape) for path, shape in shapes if isinstance(shape, tuple) and len(shape) == 2
    )
    return {path: rows for path, (rows, columns) in tables if rows >= 20 and columns > 1}


class _Searcher:
    def __init__(
        self, model: Adapter, sample: Sample, refit: Callable[[], tuple[Adapter, int] | None]
    ) -> None:
        self._model, self._sample, self._refit = model, sample, refit
        self._is_member, self._members = sample.is_member, int(sample.is_member.sum())
        self._whose = np.arange(len(sample.records)) if sample.persons is None else sample.persons
        self._unsearched: list[str] = []
        self._texts: dict[str, set[str]] = {}

    def search(self) -> Search:
        held = [found for path, thing in self._things() if (found := self._held_in(path, thing))]
        rare, rare_by_column = self._rare_values({each.where for each in held})
        held += [*self._ids_as_text(), *rare]
        paths = [*(each.where for each in held), *self._unsearched]
        return Search(
            _merged([replace(each, where=self._shown(each.where)) for each in held]),
            rare_by_column,
            [*map(self._shown, self._unsearched)],
            paths,
        )

    def _shown(self, path: str) -> str:
        """A mapping's key can be one of the table's values. An ensemble's members are one place."""
        names = re.sub(r"\bsteps\.", "", _NUMBERED.sub("", path)).strip(".").split(".")
        return ".".join("…" if name in self._values else name for name in names)

    @cached_property
    def _values(self) -> set[str]:
        columns = (*self._frame.items(), *self._sample.records.filter(["id", "person"]).items())
        return {word for _, column in columns for word in _words(column)}

    def _things(self) -> Iterator[tuple[str, Any]]:
        """Each array, table and text. The trees' own bytes are left to the attacks on them."""
        trees: list[str] = []
        for path, thing in walk(self._model.carried()):
            if isinstance(thing, Unsearchable):
                self._unsearched.append(path)
            elif is_trees(thing):
                trees.append(path)
                if adapter := adapter_or_none(thing):
                    yield path, np.array([*adapter.stored_text(), *adapter.columns], object)
            elif not isinstance(thing, str | bytes | bytearray):
                yield path, thing
            elif len(thing) < _LONG_TEXT:
                yield path, np.array([thing], object)
            elif not (
                trees and path.startswith(trees[-1]) and path.endswith(("handle", "__model"))
            ):
                yield from self._tokens(path, thing)

    def _tokens(self, path: str, text: str | bytes | bytearray) -> Iterator[tuple[str, Any]]:
        try:
            text = text if isinstance(text, str) else text.decode()
        except UnicodeDecodeError:  # packed bytes could hold anything
            self._unsearched += [path] if len(text) > self._members else []
            return
        yield path, np.array(_TOKEN.findall(text), object)

    def _held_in(self, path: str, thing: Any) -> Held | None:
        is_array = isinstance(
            thing, np.ndarray | pd.DataFrame | pd.Series | pd.Index | pd.Categorical
        )
        if not (is_array or sparse.issparse(thing)) or isinstance(
            thing, pd.RangeIndex | pd.MultiIndex
        ):
            return None
        if (
            0 in thing.shape
            or not thing.shape
            or getattr(getattr(thing, "dtype", None), "names", None)
        ):
            return None
        table = (
            pd.DataFrame(thing) if thing.ndim == 1 and not isinstance(thing, np.ndarray) else thing
        )
        columns = [each for each in columns_of(table) if _is_plain(each)]
        if not columns:
            return None
        self._texts.setdefault(path, set()).update(
            word for each in columns for word in _words(each)
        )
        matched = self._records.held_in(columns)
        if (
            matched is None
            and isinstance(table, np.ndarray)
            and 1 < table.shape[0] < table.shape[-1]
        ):
            matched = self._records.held_in(columns_of(table.T))
        if matched is not None:
            return Held(
                path,
                "rows" if table.ndim > 1 and min(table.shape) > 1 else "per-person",
                self._people(matched),
            )
        if people := max(map(self._ids_in, columns[:20])):
            return Held(path, "per-person", people)
        if self._is_per_person(path, table):
            return Held(path, "per-person", self._people(self._is_member))
        return None

    def _people(self, rows: Mask) -> int:
        return len(np.unique(self._whose[rows & self._is_member]))

    @cached_property
    def _frame(self) -> pd.DataFrame:
        """The features, the outcome, and any other columns of the user's tables."""
        sample = self._sample
        features = sample.features
        names = features.columns if isinstance(features, pd.DataFrame) else None
        columns = columns_of(features)
        frame = pd.DataFrame(
            {
                n: getattr(c, "array", c)
                for n, c in zip(
                    range(len(columns)) if names is None else names, columns, strict=False
                )
            }
        )
        outcomes = pd.DataFrame(sample.labels).reset_index(drop=True).add_prefix(_LABEL)
        return pd.concat(
            [frame.infer_objects(), outcomes, sample.others.reset_index(drop=True)], axis=1
        )

    @cached_property
    def _records(self) -> Records:
        forms = [columns_of(self._sample.features), [column for _, column in self._frame.items()]]
        try:
            forms += map(columns_of, self._model.encoded(self._sample.features))
        except Exception:
            self._unsearched.append("the rows as its steps encode them")
        numbers = self._frame.iloc[:, : len(forms[0])].select_dtypes("number").dropna(axis=1)
        if numbers.shape[1]:
            forms += rescaled(numbers.to_numpy(float), self._is_member)
        return Records(forms, self._is_member)

    @cached_property
    def _ids(self) -> list[pd.Series]:
        """Of the members. A mere run of numbers would match any list of positions."""
        named = self._sample.records.filter(["id", "person"])[self._is_member]
        others = self._sample.others.reset_index(drop=True)[self._is_member]
        varied = (c.dropna() for _, c in (*named.items(), *others.items()))
        return [c for c in varied if 5 * c.nunique() > len(c) and not _is_a_run(c)]

    def _ids_in(self, stored: Any) -> int:
        """How many members' whole-number ids it lists. Any small numbers would hit some."""
        if stored.dtype.kind not in "iuO" or len(stored) < _FEWEST_IDS or not self._numbered_ids:
            return 0
        values = pd.Series(pd.unique(stored)).infer_objects()
        if values.dtype.kind not in "iu" or len(values) < _FEWEST_IDS or _is_a_run(values):
            return 0
        low, high = int(values.min()), int(values.max())
        for ids in self._numbered_ids:
            hits = int(values.isin(ids).sum())
            chance = ids.between(low, high).sum() / (high - low + 1)
            if hits > 0.9 * len(values) and stats.binom.sf(hits - 1, len(values), chance) < 1e-9:
                return hits
        return 0

    @cached_property
    def _numbered_ids(self) -> list[pd.Series]:
        every = (each.infer_objects().drop_duplicates() for each in self._ids)
        return [ids for ids in every if ids.dtype.kind in "iuf" and not (ids % 1).any()]

    def _ids_as_text(self) -> Iterator[Held]:
        for ids in (each.astype("str") for each in self._ids if each.dtype.kind not in "iufb"):
            known = {*ids}
            for path, words in self._texts.items():
                if len(found := words & known) >= _FEWEST_IDS:
                    yield Held(path, "per-person", len(found))

    def _is_per_person(self, path: str, table: Any) -> bool:
        """As long as the members, and not by chance, as 100 trees would be for 100 people."""
        if self._members not in table.shape or self._members < _FEWEST_IDS:
            return False
        table = table if table.shape[0] == self._members else table.T
        varied = [
            c for c in columns_of(table) if _is_plain(c) and np.ptp(keys_of(c)) and not _is_a_run(c)
        ]
        if not varied:
            return False
        if any(
            np.array_equal(np.sort(keys_of(c)), own) for c in varied[:20] for own in self._sorted
        ):
            return True
        if not self._refits:
            return False
        rows, shapes = self._refits
        if (shape := shapes.get(path)) is None and not any(
            _NUMBERED.sub("", path) == _NUMBERED.sub("", each) for each in shapes
        ):
            self._unsearched.append(
                path
            )  # something that no fit makes, and that may be about anyone
        return shape is not None and rows in shape

    @cached_property
    def _sorted(self) -> list[Any]:
        return [np.sort(keys_of(column[self._is_member])) for _, column in self._frame.items()]

    @cached_property
    def _refits(self) -> tuple[int, dict[str, tuple[int, ...]]] | None:
        if not (found := self._refit()):
            return None
        things = walk(found[0].carried())
        shapes = {path: getattr(thing, "shape", ()) for path, thing in things}
        return found[1], {path: shape for path, shape in shapes.items() if isinstance(shape, tuple)}

    def _rare_values(self, already: set[str]) -> tuple[list[Held], dict[str, int]]:
        # A rare class has a blocker of its own.
        names = [name for name in self._frame if not str(name).startswith(_LABEL)]
        members = self._frame.loc[self._is_member, self._frame.columns.isin(names)]
        listed = self._model.categories(lambda _: set()).known
        found = [*rare_values(members, self._whose[self._is_member], listed, self._texts)]
        held = [
            Held(each.path, "rare-values", min(each.people, self._members))
            for each in found
            if each.path not in already
        ]
        return held, {each.column: each.values for each in found}


def _is_plain(column: Any) -> bool:
    """Numbers or text, and not the objects of an ensemble, which are walked one by one."""
    if column.dtype != object:
        return bool(column.dtype.kind not in "cV")
    first = next(iter(column))
    return bool(pd.api.types.is_scalar(first))


def _words(column: Any) -> set[str]:
    if column.dtype.kind in "iufbmM":
        return set()
    return {each for each in pd.unique(np.asarray(column, object)) if isinstance(each, str)}


def _is_a_run(column: Any) -> bool:
    """Evenly spaced numbers, or whole ones with hardly a gap. A few classes are no run."""
    values = pd.Series(column).infer_objects()
    if values.dtype.kind == "f":
        return bool(np.allclose(np.diff(values, 2), 0, atol=1e-12))
    if values.dtype.kind not in "iu" or 5 * (distinct := values.nunique()) <= len(values):
        return False
    return bool(values.max() - values.min() < 1.05 * distinct)


def _merged(held: list[Held]) -> list[Held]:
    """One row for each place and kind."""
    most: dict[tuple[str, Any], int] = {}
    for each in held:
        key = each.where or "the model", each.kind
        most[key] = max(most.get(key, 0), each.people)
    return [Held(where, kind, people) for (where, kind), people in most.items()]
