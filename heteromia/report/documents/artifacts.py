"""A report as the artifacts of a run's page: a summary, then each section, then the main tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from heteromia.report.documents import markdown
from heteromia.report.documents.document import (
    Block,
    Command,
    Document,
    Figure,
    Section,
    Table,
)
from heteromia.report.documents.folder import DECISION
from heteromia.report.documents.narrow import narrow_parts
from heteromia.report.documents.sheet import Sheet

_CHARACTERS = 800_000
"""An artifact must stay under 1 MB, with the text that follows its last figure."""


@dataclass(frozen=True)
class Artifact:
    key: str
    title: str
    content: str | list[dict[str, str]]
    """Markdown, or a table's rows."""


@dataclass(frozen=True)
class Links:
    """Where a server offers the report's files."""

    base: str
    archive: str
    released: Sequence[str] = ()
    """The names of a released model's files."""

    def to(self, files: dict[str, str]) -> str:
        return markdown.links(files, f"{self.base}/")


def artifacts_of(document: Document, folder: Path, links: Links | None) -> Iterator[Artifact]:
    """In reading order. They are whole without the links."""
    first, *rest = document.sections
    yield Artifact(first.key, "Summary: start here", _summary(document, first, folder, links))
    for each in rest:
        title = f"## {markdown.escape(each.title)}"
        yield Artifact(each.key, each.title, _fitted([title], each.blocks, links))
    for table in document.blocks():
        if isinstance(table, Table) and table.is_main:
            for number, part in enumerate(narrow_parts(table.without_dashes(), wraps=False), 1):
                rows = [dict(zip(part.header, row, strict=True)) for row in part.rows]
                if number == 1:
                    yield Artifact(table.key, table.title, rows)
                else:
                    yield Artifact(f"{table.key}-part-{number}", f"More of {table.title}", rows)


def _summary(document: Document, first: Section, folder: Path, links: Links | None) -> str:
    lead = [f"## {markdown.escape(document.title)}"]
    if document.status:
        lead.append(f"**{markdown.escape(', '.join(document.status).capitalize())}.**")
    if links:
        files = {"Open the report": "report.html"}
        if any(isinstance(block, Sheet) for block in first.blocks):
            files["The page to sign"] = DECISION
        files |= {f"Download {name}": name for name in links.released}
        lead.append(links.to(files | {"All tables and figures (zip)": links.archive}))
    blocks = [*first.blocks, f"{document.subtitle} All results are in:", Command(str(folder))]
    return _fitted(lead, blocks, links)


def _fitted(lead: list[str], blocks: Iterable[Block], links: Links | None) -> str:
    """Figures are embedded for as long as there is room."""
    texts = list(lead)
    for block in blocks:
        text = _block(block, links)
        if isinstance(block, Figure) and sum(map(len, [*texts, text])) > _CHARACTERS:
            text = markdown.escape(f"{block.title}: see figures/{block.key}.png.")
        texts.append(text)
    return "\n\n".join(texts)


def _block(block: Block, links: Links | None) -> str:
    if isinstance(block, Table):
        text = markdown.table(block, narrow_parts(block.without_dashes(), wraps=True))
    else:
        text = markdown.block(block, embed_figures=True)
    if links and isinstance(block, Table | Figure):
        downloads = {f"Download as {kind}": path for kind, path in block.files.items()}
        return f"{text}\n\n{links.to(downloads)}"
    return text
