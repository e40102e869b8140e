"""Ingested tables: a card's sources, typed and kept as Parquet."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from heteromia.datasets.card import Card, Column, load_card
from heteromia.datasets.cautions import cautions
from heteromia.datasets.encoding import check_trainable
from heteromia.datasets.groupings import grouping_in
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person, person_codes
from heteromia.datasets.table import Table, largest_sites, read_sheets, type_table
from heteromia.errors import InputError
from heteromia.names import fold, quoted
from heteromia.reading.fetching import fetch, held_in_memory
from heteromia.reading.options import Source
from heteromia.reading.sheets import Sheet, frame_sheet
from heteromia.runtime.cache import Cache, mark_used, shared_folder
from heteromia.runtime.files import replacing
from heteromia.runtime.home import home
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
            table = replace(table, notes=[sheets[0].discreet(note) for note in cautions(table)])
            _write(table, path)
        return table, path

    whole, path = typed(None)
    table = typed(largest)[0] if largest else whole
    ingested = Ingested(card, table, path, hashes)
    ingested.whole = whole
    if by:  # from the sources, since a column that is no feature is not kept
        joined = Joined(card.sources(), read_sheets(card, contents))
        rules = {joined.find("column", name): rule for name, rule in card.columns.items()}
        kept = joined.index.get_indexer(table.frame.index)
        for name in _among(by, joined.names):
            ingested.groupings[name] = grouping_in(joined, name, rules.get(name)).array[kept]
    return ingested


def _among(wanted: Sequence[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if fold(name) in map(fold, wanted)]


@contextmanager
def frame_as_source(
    frame: pd.DataFrame, card: Card, keep: bool, by: Sequence[str] = ()
) -> Iterator[Card]:
    """A card that reads a DataFrame, which as a flow's parameter would go to the Prefect server.

    Columns that are left out lose their values first, but for those of `by`, and ids become serial
    numbers. The rest is cached only if `keep`.
    """
    sheet = frame_sheet(frame)
    table = type_table(card, [sheet])
    left_out = {name: why for name, why in table.left_out.items() if name != table.person}
    blanked = left_out.keys() - _among(by, left_out)
    cells = sheet.cells.assign(**dict.fromkeys(blanked, "")).reset_index(drop=True)
    for name in filter(is_named_like_person, left_out):  # so that repeats still draw their warning
        cells[name] = _numbered(sheet, card, name)
    if table.person:
        cells[table.person] = _numbered(sheet, card, table.person)
    path, content = (
        home() / "cache/frame" / f"{_digest(cells, '')[:40]}.parquet",
        cells.to_parquet(),
    )
    if keep:
        with replacing(shared_folder() / "frame" / path.name) as scratch:
            scratch.write_bytes(content)
    columns = {name: Column(kind="ignored", reason=why) for name, why in left_out.items()}
    with held_in_memory(str(path), content):
        yield card.model_copy(update={"source": [Source(path=str(path))], "columns": columns})


def _numbered(sheet: Sheet, card: Card, name: str) -> Any:
    return person_codes(Joined(card.source, [sheet]).cells(name, is_name=True)).array


def _digest(frame: pd.DataFrame, about: str) -> str:
    rows = pd.util.hash_pandas_object(frame).to_numpy().tobytes()
    return hashlib.sha256(rows + repr((list(frame.columns), about)).encode()).hexdigest()


def _write(table: Table, path: Path) -> None:
    about = json.dumps({f.name: getattr(table, f.name) for f in fields(Table) if f.name != "frame"})
    frame = table.frame.copy(deep=False)
    frame.attrs = {"about": about, "digest": _digest(frame, about)}
    with replacing(path) as scratch:
        frame.to_parquet(scratch)


def _read(path: Path) -> Table | None:
    try:
        frame = pd.read_parquet(path)
        about, digest = frame.attrs.pop("about"), frame.attrs.pop("digest")
        if digest != _digest(frame, about):
            return None
    except Exception:  # absent or damaged: read the sources again
        return None
    mark_used(path)
    return Table(frame=frame, **json.loads(about))
