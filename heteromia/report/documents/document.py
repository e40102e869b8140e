"""A report as plain text, tables and figures. Each format escapes the text for itself."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from heteromia.names import printable
from heteromia.report.documents.formats import DASH
from heteromia.report.documents.sheet import Sheet
from heteromia.report.documents.status import Status

SHOWN_ROWS = 40
"""Pages show this many rows of a table; its CSV and LaTeX files have them all."""


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_main: bool = False
    """Also published as a table artifact."""
    is_private: bool = False
    """Holds records' values or scores, so it never leaves the run folder."""

    @classmethod
    def of(
        cls, key: str, title: str, caption: str, rows: Sequence[Mapping[str, str]], **how: bool
    ) -> Self:
        """From rows that give each cell under its heading."""
        return cls(
            key, title, caption, [*rows[0]] if rows else [], [[*r.values()] for r in rows], **how
        )

    def without_dashes(self) -> Self:
        """For reading: a column with nothing in it is left out. Its CSV file keeps every column."""
        columns = range(len(self.header))
        kept = [i for i in columns if any(row[i] != DASH for row in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return replace(self, header=[self.header[i] for i in kept], rows=rows) if rows else self

    @property
    def files(self) -> dict[str, str]:
        """Its paths in the report's folder, by format."""
        return {"CSV": f"tables/{self.key}.csv", "LaTeX": f"tables/{self.key}.tex"}

    @property
    def shown(self) -> list[list[str]]:
        return [[printable(cell) for cell in row] for row in self.rows[:SHOWN_ROWS]]

    @property
    def note(self) -> str:
        if len(self.rows) <= SHOWN_ROWS:
            return self.caption
        return (
            f"{self.caption} First {SHOWN_ROWS} of {len(self.rows):,} rows; all are in "
            f"tables/{self.key}.csv."
        )


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    caption: str
    images: Callable[[], Sequence[bytes]]
    """The PNG and the PDF, which may still be being drawn."""

    @property
    def files(self) -> dict[str, str]:
        return {"PDF": f"figures/{self.key}.pdf"}

    @property
    def png(self) -> bytes:
        return self.images()[0]

    @property
    def pdf(self) -> bytes:
        return self.images()[1]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """A short answer under each heading."""

    items: Mapping[str, str]

    @classmethod
    def of(cls, answers: Mapping[str, str]) -> Self:
        """Without the headings that have nothing to say."""
        return cls({heading: text for heading, text in answers.items() if text})


@dataclass(frozen=True)
class Terms:
    """What the names in the tables that follow stand for."""

    items: Mapping[str, str]


@dataclass(frozen=True)
class Command:
    text: str


Block = str | Bullets | Sheet | Facts | Terms | Command | Table | Figure


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]
    is_folded: bool = False
    """On a screen, only its title shows until it is opened."""


class Document:
    """A plain class, so that Prefect passes it between tasks without looking inside."""

    def __init__(
        self,
        title: str,
        subtitle: str,
        sections: Iterable[Section],
        status: Iterable[Status] = (),
        attachments: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        self.title, self.subtitle, self.status = title, subtitle, list(status)
        self.sections = [section for section in sections if section.blocks]
        self.attachments = attachments or {}
        """Tables that go with it as CSV files, by name."""

    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    def for_server(self) -> "Document":
        """Leave out the private tables."""

        def shared(block: Block) -> Block:
            if isinstance(block, Table) and block.is_private:
                return f"{block.title}: in the run folder only, as it speaks of single records."
            return block

        sections = (replace(each, blocks=[*map(shared, each.blocks)]) for each in self.sections)
        return Document(self.title, self.subtitle, sections, self.status, self.attachments)


def section(key: str, title: str, blocks: Iterable[Block], is_folded: bool = False) -> Section:
    """A section without its empty tables and lists."""
    filled = [b for b in blocks if getattr(b, "rows", getattr(b, "items", b))]
    return Section(key, title, filled, is_folded)
