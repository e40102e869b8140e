"""Searching all that a model's file carries for what is about single people."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from heteromia.adapters.protocol import Adapter
from heteromia.adapters.walking import SCALARS, TreeArrays
from heteromia.arrays import Floats, Mask
from heteromia.evaluation.assessment import Held
from heteromia.inspection.inventory import Piece, place_of, things_in
from heteromia.inspection.lone_columns import lone_columns
from heteromia.inspection.matching import Records, columns_of, keys_of, rescaled
from heteromia.inspection.notes import MemberValues
from heteromia.inspection.own_answers import OwnAnswers
from heteromia.inspection.rare_values import Rare, rare_values
from heteromia.inspection.remakes import Remakes
from heteromia.models.estimators import take
from heteromia.runtime.limits import FEW_PEOPLE

_LABEL = "(label) "
_UNNAMED = "a column that one or two members have"
_MOST_ASKED = 20
"""One such column rules out a pass, and a wide table can have thousands."""
_FEWEST_IDS, _MOST_ENCODED = 5, 2_000_000
_ARRAYS = (np.ndarray, pd.DataFrame, pd.Series, pd.Index, pd.Categorical)
_TOKEN = re.compile(r"""[^\s,;|"'\[\]{}()=]+""")


class Search:
    """What the search found in one model's file, and in what is `left_over` beside the model."""

    def __init__(self, model: Adapter, remakes: Remakes, left_over: Mapping[str, Piece]) -> None:
        self._model, self._remakes, self._sample = model, remakes, remakes.sample
        self._is_member, self._members = self._sample.is_member, len(remakes.members)
        self._whose = self._sample.whose
        self._texts: dict[str, set[str]] = {}
        self._single_rows: dict[str, int] = {}
        self._lone_names: set[str] = set()
        self.is_whole = True
        """False if the rows could not be had as the model's steps encode them."""
        things = self._things(left_over)
        records = [held for path, thing in things if (held := self._held_in(path, thing))]
        records += self._ids_as_text()
        self.record_paths = [held.where for held in records]
        self.rare = [*self._rare_values()]
        """For each column, its values that only one or two members have and that the file has."""
        self.rare += self._lone_columns(told={rare.column for rare in self.rare})
        self.rare += [Rare("", {path: size}, 1) for path, size in self._single_rows.items()]
        of_rare = [
            Held(path, "rare-values", min(rare.people, self._members))
            for rare in self.rare
            if (path := max(rare.by_path, key=rare.by_path.__getitem__)) not in self.record_paths
        ]
        self.held = _merged([replace(h, where=self.shown(h.where)) for h in (*records, *of_rare)])

    def has_records_at(self, path: str) -> bool:
        inside = (f"{at}{mark}" for at in self.record_paths for mark in ".[")
        return path in self.record_paths or path.startswith(tuple(inside))

    @cached_property
    def rare_by_path(self) -> Counter[str]:
        return sum((Counter(rare.by_path) for rare in self.rare), Counter())

    def shown(self, path: str) -> str:
        """A mapping's key can be one of the table's values. An ensemble's members are one place."""
        names = re.sub(r"\bsteps\.", "", place_of(path)).strip(".").split(".")
        is_private = [name in self._values or name in self._lone_names for name in names]
        shown = ("…" if hide else name for name, hide in zip(names, is_private, strict=True))
        return ".".join(shown) or "the model"

    @cached_property
    def member_values(self) -> MemberValues:
        """With what its steps make of the rows, if that is small: a date as seconds, say."""
        encoded = [pd.Series(np.asarray(column)) for form in self._encoded for column in form]
        encoded = [column.rename("") for column in encoded if column.dtype.kind == "f"]
        encoded = encoded if len(encoded) * len(self._frame) <= _MOST_ENCODED else []
        columns = [self._frame, *self._numbered_ids_by_row, *encoded]
        return MemberValues(pd.concat(columns, axis=1), self._sample)

    @cached_property
    def own_answers(self) -> OwnAnswers:
        return OwnAnswers(self._remakes)

    def is_a_rare_row(self, numbers: Floats) -> bool:
        return self._records.is_a_rare_row(numbers)

    def names_a_rare_row(self, texts: tuple[str, ...]) -> bool:
        """By listing the columns in which it has a 1, as a list of diagnoses does."""
        is_listed = pd.Index(getattr(self._sample.features, "columns", [])).isin(texts)
        return 1 < is_listed.sum() < len(is_listed) and self.is_a_rare_row(is_listed.astype(float))

    @cached_property
    def _values(self) -> set[str]:
        columns = (*self._frame.items(), *self._sample.records.filter(["id", "person"]).items())
        return {word for _, column in columns for word in _words(column)}

    def _things(self, left_over: Mapping[str, Piece]) -> Iterator[tuple[str, Any]]:
        """Each array, table and text, as an array. Trees' own numbers are attacked instead."""
        texts = ((path, text) for path, piece in left_over.items() for text in piece.texts)
        trees = "\0"
        for path, thing in chain(things_in(self._model), texts):
            if isinstance(thing, TreeArrays):
                trees = f"{path}."
            elif isinstance(thing, bytes | bytearray):
                yield path, np.array(_TOKEN.findall(" ".join(Piece.of_bytes(thing).texts)), object)
            elif isinstance(thing, str):
                tokens = _TOKEN.findall(thing)
                yield path, np.array(tokens if tokens == [thing] else [thing, *tokens], object)
            elif isinstance(thing, dict | list | tuple):
                if isinstance(thing, dict):
                    self._note_if_a_row(path, thing)
                    yield path, np.array([key for key in thing if isinstance(key, str)], object)
                yield path, _as_table([*thing.values()] if isinstance(thing, dict) else thing)
            elif not path.startswith(trees):
                yield path, thing

    def _note_if_a_row(self, path: str, mapping: dict[Any, Any]) -> None:
        """One record as a mapping from the columns' names is many single numbers or texts."""
        names = [name for name in self._frame.columns.unique() if name in mapping]
        if len(names) > 3 and all(isinstance(mapping[name], SCALARS) for name in names):
            cells = (self._frame[[name]].iloc[:, 0] == mapping[name] for name in names)
            if 0 < (np.all([*cells], axis=0) & self._is_member).sum() <= FEW_PEOPLE:
                self._single_rows[path] = len(names)

    def _held_in(self, path: str, thing: Any) -> Held | None:
        is_array = isinstance(thing, _ARRAYS)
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
        words = {word for each in columns for word in _words(each)}
        self._texts.setdefault(path, set()).update(words)
        if len(words) < 100:  # each may be a sentence
            self._texts[path].update(token for word in words for token in _TOKEN.findall(word))
        if np.prod(table.shape) < _FEWEST_IDS:
            return None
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
    def _encoded(self) -> list[list[Any]]:
        """The columns of each form that the model's steps give the rows."""
        try:
            return [*map(columns_of, self._model.encoded(self._sample.features))]
        except Exception:
            self.is_whole = False
            return []

    @cached_property
    def _records(self) -> Records:
        forms = [columns_of(self._sample.features), [column for _, column in self._frame.items()]]
        forms += self._encoded
        numbers = self._frame.iloc[:, : len(forms[0])].select_dtypes("number").dropna(axis=1)
        scaled = rescaled(numbers.to_numpy(float), self._is_member) if numbers.shape[1] else ()
        return Records(chain(forms, scaled), self._is_member)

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

    @property
    def _numbered_ids_by_row(self) -> list[pd.Series]:
        ids = self._sample.records.filter(["id", "person"]).reset_index(drop=True).infer_objects()
        return [c for _, c in ids.select_dtypes("number").items() if not _is_a_run(c)]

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
        return any(
            rows in self._refit_shapes.get(path, ()) for _, rows in self._remakes.on_parts[:1]
        )

    @cached_property
    def _sorted(self) -> list[Any]:
        return [np.sort(keys_of(column[self._is_member])) for _, column in self._frame.items()]

    @cached_property
    def _refit_shapes(self) -> dict[str, Any]:
        things = things_in(self._remakes.on_parts[0][0])
        return {path: thing.shape for path, thing in things if isinstance(thing, _ARRAYS)}

    def _rare_values(self) -> Iterator[Rare]:
        # A rare class has a blocker of its own.
        names = [name for name in self._frame if not str(name).startswith(_LABEL)]
        members = self._frame.loc[self._is_member, self._frame.columns.isin(names)]
        ids = self._sample.records.filter(["id", "person"]).reset_index(drop=True)
        members = pd.concat([members, ids[self._is_member]], axis=1)
        fitted = self._model.categories(lambda _: set())
        # A library that takes a column as categories keeps them all, however it spells them.
        typed = {
            name: [*members[name].unique()]
            for name in fitted.typed - fitted.chosen
            if name in members
        }
        whose = self._whose[self._is_member]
        return rare_values(members, whose, fitted.known | typed, self._texts)

    def _lone_columns(self, told: set[str]) -> Iterator[Rare]:
        """Those that the file names, or that the model answers by. post_01234 is one of post's."""
        members, by_prefix = self._remakes.members, dict[str, Counter[str]]()
        people = defaultdict[str, set[int]](set)
        named = {path: {*map(_as_a_name, texts)} for path, texts in self._texts.items()}
        for lone in lone_columns(take(self._sample.features, members), self._whose[members]):
            name = "" if lone.name is None else str(lone.name)
            paths = [path for path in named if name and _as_a_name(name) in named[path]]
            if not paths and sum(map(len, people.values())) < _MOST_ASKED:
                usual = np.full(len(lone.rows), lone.usual_row)
                if self._remakes.answers_by(self._model, lone.place, lone.rows, usual):
                    paths = [_UNNAMED]
            if paths and name not in told:
                prefix = name.rpartition("_")[0]
                by_prefix.setdefault(prefix, Counter()).update(paths)
                people[prefix] |= {*self._whose[members[lone.rows]]}
                self._lone_names.add(name)
        return (Rare(prefix, paths, len(people[prefix])) for prefix, paths in by_prefix.items())


def _as_a_name(text: str) -> str:
    """Some formats write an underscore for each character that a name may not have."""
    return re.sub(r"\W", "_", text)


def _as_table(rows: Any) -> pd.DataFrame | None:
    """A list of records, to be searched as rows."""
    if len(rows) <= 3 or not all(isinstance(row, list | tuple | dict | np.ndarray) for row in rows):
        return None
    cells = [list(row.values()) if isinstance(row, dict) else row for row in rows]
    if any(getattr(row, "ndim", 1) != 1 for row in cells) or len({*map(len, cells)}) > 1:
        return None
    is_plain = all(isinstance(cell, SCALARS) for cell in cells[0])
    return pd.DataFrame(map(list, cells)) if is_plain and len(cells[0]) <= 5_000 else None


def _is_plain(column: Any) -> bool:
    """Numbers or text, and not the objects of an ensemble, which are walked one by one."""
    if column.dtype != object:
        return bool(column.dtype.kind not in "cV")
    return all(map(pd.api.types.is_scalar, column))


def _words(column: Any) -> set[str]:
    if column.dtype.kind in "iufbmM":
        return set()
    return {each for each in np.asarray(column, object) if isinstance(each, str)}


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
        key = each.where, each.kind
        most[key] = max(most.get(key, 0), each.people)
    return [Held(where, kind, people) for (where, kind), people in most.items()]
