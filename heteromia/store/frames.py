"""A user's DataFrame as the source of a card."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from heteromia.datasets.card import Card, Column
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person, person_codes
from heteromia.datasets.table import image_path, type_table
from heteromia.reading.fetching import held_in_memory
from heteromia.reading.options import Source
from heteromia.reading.sheets import Sheet, frame_sheet
from heteromia.runtime.cache import shared_folder
from heteromia.runtime.files import replacing
from heteromia.runtime.home import home
from heteromia.store.ingest import among, frame_digest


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
    blanked = left_out.keys() - among(by, left_out)
    cells = sheet.cells.assign(**dict.fromkeys(blanked, "")).reset_index(drop=True)
    for name in filter(is_named_like_person, left_out):  # so that repeats still draw their warning
        cells[name] = _numbered(sheet, card, name)
    if table.person:
        cells[table.person] = _numbered(sheet, card, table.person)
    for name in (name for name in table.to_encode if table.kinds[name] == "image"):
        cells[name] = [path and image_path(path, Path.cwd()) for path in cells[name]]
    path, content = (
        home() / "cache/frame" / f"{frame_digest(cells, '')[:40]}.parquet",
        cells.to_parquet(),
    )
    if keep:
        with replacing(shared_folder() / "frame" / path.name) as scratch:
            scratch.write_bytes(content)
    columns = card.columns | {
        name: Column(kind="ignored", reason=why) for name, why in left_out.items()
    }
    with held_in_memory(str(path), content):
        yield card.model_copy(update={"source": [Source(path=str(path))], "columns": columns})


def _numbered(sheet: Sheet, card: Card, name: str) -> Any:
    return person_codes(Joined(card.source, [sheet]).cells(name, is_name=True)).array
