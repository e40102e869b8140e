"""Writing a document, with its tables and figures, into a folder."""

import base64
import math
import re
from pathlib import Path

import jinja2
import pandas as pd

from heteromia.names import printable
from heteromia.report.documents import latex, markdown, sheet
from heteromia.report.documents.document import Document, Figure, Table
from heteromia.report.documents.formats import Shown
from heteromia.runtime.files import replacing, write_text

DECISION = "decision.html"


def _rendered(template: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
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
    environment.tests["nan"] = math.isnan
    environment.globals |= {
        "STAMPS": sheet.STAMPS,
        "MARKS": sheet.MARKS,
        "share_of_scale": sheet.share_of_scale,
    }
    return environment.get_template(template).render(values)


def html(document: Document) -> str:
    return _rendered("page.html.jinja", document=document)


def write_decision(title: str, page: sheet.Sheet, folder: Path) -> None:
    """The page to sign, alone. It is sent out, so it must be made from results for outsiders."""
    text = _rendered("decision.html.jinja", title=title, page=page)
    write_text(folder / DECISION, text)


def _inert(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if not isinstance(cell, str) or re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def csv_text(frame: pd.DataFrame) -> str:
    inert = frame.apply(lambda column: column.map(_inert) if column.dtype.kind == "O" else column)
    return str(inert.rename(columns=_inert).to_csv(index=False))


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    write_text(path, csv_text(frame))


def _with_numbers_apart(table: Table) -> pd.DataFrame:
    """An estimate and the two ends of its interval get a column each."""
    columns = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        parts = [cell.numbers if isinstance(cell, Shown) else {"": cell} for cell in cells]
        columns.append(pd.DataFrame(parts, dtype="str").add_prefix(heading))
    return pd.concat(columns, axis=1)


def write_report(document: Document, folder: Path) -> None:
    for block in document.blocks():
        if isinstance(block, Table):
            write_csv(_with_numbers_apart(block), folder / block.files["CSV"])
            write_text(folder / block.files["LaTeX"], latex.table(block.without_dashes()))
        elif isinstance(block, Figure):
            for suffix, content in (("png", block.png), ("pdf", block.pdf)):
                with replacing(folder / "figures" / f"{block.key}.{suffix}") as scratch:
                    scratch.write_bytes(content)
    for name, frame in document.attachments.items():
        write_csv(frame, folder / name)
    write_text(folder / "report.md", markdown.page(document))
    write_text(folder / "report.html", html(document))
