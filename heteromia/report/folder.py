"""Writing a document, with its tables and figures, into a folder."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
import pandas as pd

from heteromia.names import printable
from heteromia.report import latex, markdown
from heteromia.report.document import Document, Facts, Figure, Table
from heteromia.runtime.files import replacing, write_text

DECISION = "decision.html"


def _rendered(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda raw: base64.b64encode(raw).decode(),
        "kind": lambda block: type(block).__name__,
        "printable": printable,
    }
    return environment.get_template(template).render(values)


def html(document: Document) -> str:
    return _rendered("page.html.jinja", document=document)


def write_decision(title: str, page: Facts, warnings: Sequence[str], folder: Path) -> None:
    """The page to sign, alone. It is sent out, so it must be made from results for outsiders."""
    text = _rendered("decision.html.jinja", title=title, page=page, warnings=warnings)
    write_text(folder / DECISION, text)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if not isinstance(cell, str) or re.fullmatch(r"-?[\d.]+(e[-+]\d+)?( \[[-\d., e+]*\])?", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    texts = {name: frame[name].map(_inert) for name in frame.select_dtypes(["object", "str"])}
    write_text(path, frame.assign(**texts).rename(columns=_inert).to_csv(index=False))


def write_report(document: Document, folder: Path) -> None:
    for block in document.blocks():
        if isinstance(block, Table):
            lines = [[_inert(cell) for cell in row] for row in (block.header, *block.rows)]
            write_text(
                folder / "tables" / f"{block.key}.csv",
                pd.DataFrame(lines).to_csv(index=False, header=False),
            )
            write_text(folder / "tables" / f"{block.key}.tex", latex.table(block))
        elif isinstance(block, Figure):
            for suffix, content in (("png", block.png), ("pdf", block.pdf)):
                with replacing(folder / "figures" / f"{block.key}.{suffix}") as scratch:
                    scratch.write_bytes(content)
    for name, frame in document.attachments.items():
        write_csv(frame, folder / name)
    write_text(folder / "report.md", markdown.page(document))
    write_text(folder / "report.html", html(document))
