"""Ingested tables: a card's sources, typed and kept as Parquet."""

import copy
import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import pandas as pd

from heteromia.arrays import Ints
from heteromia.datasets.card import Card, load_card
from heteromia.datasets.cautions import cautions, private_cautions
from heteromia.datasets.encoding import check_trainable
from heteromia.datasets.groupings import grouping_in
from heteromia.datasets.joined import Joined
from heteromia.datasets.table import Table, largest_sites, read_sheets, type_table
from heteromia.encoders.columns import with_encodings
from heteromia.errors import InputError
from heteromia.names import fold, quoted
from heteromia.reading.fetching import fetch
from heteromia.runtime.cache import Cache, mark_used
from heteromia.runtime.files import replacing
from heteromia.study.definition import Study


class Ingested:
    """A plain class, so that Prefect passes it between tasks without looking inside."""

    def __init__(self, card: Card, table: Table, path: Path, sha256: list[str]) -> None:
        self.card, self.table, self.path, self.sha256 = card, table, path, sha256
        self.whole = table
        """With the sites that `largest` leaves out. The card's expectations are of this."""
        self.groupings = pd.DataFrame(index=range(len(table.frame)))
        """Those of the study's `by` columns that this table has."""


def cards_of(study: Study) -> list[Card]:
    cards = [load_card(dataset) for dataset in study.datasets]
    names = [card.name for card in cards]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two datasets are called {quoted(twice[0])}; give one another `name`.")
    return cards


def ingest_card(card: Card, cache: Cache, study: Study | None = None) -> Ingested:
    """The typed table, with all its warnings among its notes."""
    contents = []
    for source in card.source:
        try:
            contents.append(fetch(source, cache.folder))
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None
    hashes = [hashlib.sha256(content).hexdigest() for content in contents]
    largest, by = (study.largest, study.by) if study else (None, [])

    def typed(sites: int | None) -> tuple[Table, Path]:
        path = cache.path("table", (hashes, card.model_dump_json(), sites), ".parquet")
        if (table := _read(path)) is None:
            sheets = read_sheets(card, contents)
            check_trainable(table := type_table(card, sheets))
            table = largest_sites(table, sites) if sites else table
            notes, private = (
                [*map(sheets[0].discreet, found(table))] for found in (cautions, private_cautions)
            )
            table = replace(table, notes=notes, private_notes=private)
            _write(table, path)
        return table, path

    whole, path = typed(None)
    table = typed(largest)[0] if largest else whole
    ingested = Ingested(card, table, path, hashes)
    ingested.whole = whole
    if by:
        key = hashes, card.model_dump_json(), largest, [*by]
        columns = cache.get("groups", key, lambda: _group_columns(card, contents, table, by))
        for name, codes, groups in columns:
            ingested.groupings[name] = pd.Categorical.from_codes(codes, groups)
    return ingested


def encoded(ingested: Ingested, cache: Cache) -> Ingested:
    """With its text, images and embeddings as numbers."""
    found = copy.copy(ingested)
    found.table = with_encodings(ingested.table, ingested.card, partial(cache.get, "encoding"))
    return found


def _group_columns(
    card: Card, contents: list[bytes], table: Table, by: Sequence[str]
) -> list[tuple[str, Ints, list[str]]]:
    """The name, codes and groups of each. From the sources, since the table has only features."""
    joined = Joined(card.sources(), read_sheets(card, contents))
    rules = {joined.find("column", name): rule for name, rule in card.columns.items()}
    kept, found = joined.index.get_indexer(table.frame.index), []
    for name in among(by, joined.names):
        groups = grouping_in(joined, name, rules.get(name)).array[kept]
        found.append((name, groups.codes, [*groups.categories]))
    return found


def among(wanted: Sequence[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if fold(name) in map(fold, wanted)]


def frame_digest(frame: pd.DataFrame, about: str) -> str:
    rows = pd.util.hash_pandas_object(frame).to_numpy().tobytes()
    return hashlib.sha256(rows + repr((list(frame.columns), about)).encode()).hexdigest()


def _write(table: Table, path: Path) -> None:
    about = json.dumps({f.name: getattr(table, f.name) for f in fields(Table) if f.name != "frame"})
    frame = table.frame.copy(deep=False)
    frame.attrs = {"about": about, "digest": frame_digest(frame, about)}
    with replacing(path) as scratch:
        frame.to_parquet(scratch)


def _read(path: Path) -> Table | None:
    try:
        frame = pd.read_parquet(path)
        about, digest = frame.attrs.pop("about"), frame.attrs.pop("digest")
        if digest != frame_digest(frame, about):
            return None
    except Exception:  # absent or damaged: read the sources again
        return None
    mark_used(path)
    return Table(frame=frame, **json.loads(about))
