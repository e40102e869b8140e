"""Documents as Markdown."""

import base64
import re
from collections.abc import Iterable, Mapping

from heteromia.names import printable
from heteromia.report.documents.document import (
    Block,
    Bullets,
    Command,
    Document,
    Facts,
    Figure,
    Table,
    Terms,
)
from heteromia.report.documents.sheet import MARKS, Sheet


def escape(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|#~$]|(?<=\w):(?=//)|(?<=www)\.|@", r"\\\g<0>", printable(text))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"^(\s*\d*)([-+=.)])(?=\s|$)", r"\1\\\2", escaped)


def table(whole: Table, parts: Iterable[Table]) -> str:
    grids = []
    for part in parts:
        lines = [[*map(escape, part.header)], ["---"] * len(part.header)]
        lines += [[*map(escape, row)] for row in part.shown]
        grids.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([f"### {escape(whole.title)}", *grids, escape(whole.note)])


def block(given: Block, embed_figures: bool = False) -> str:
    match given:
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Sheet():
            return _sheet(given)
        case Facts(answers):
            return "\n\n".join(f"**{escape(k)}:** {escape(text)}" for k, text in answers.items())
        case Terms(meanings):
            return "\n".join(f"- *{escape(k)}*: {escape(text)}" for k, text in meanings.items())
        case Command(text):
            return f"    {printable(text)}"
        case Table():
            return table(given, [given.without_dashes()])
        case Figure():
            source = f"figures/{given.key}.png"
            if embed_figures:
                source = f"data:image/png;base64,{base64.b64encode(given.png).decode()}"
            title = escape(given.title)
            return f"### {title}\n\n![{title}]({source})\n\n{escape(given.caption)}"
    return escape(given)


def _sheet(sheet: Sheet) -> str:
    checks = (f"- {c.mark} **{name}.** {escape(c.text)}" for name, c in sheet.checks.items())
    parts = [
        f"**{escape(sheet.opening)}**",
        block(Facts.of(sheet.remarks)),
        "\n".join(f"    {printable(line)}" for line in sheet.drawn_as_text()),
        escape(sheet.scale) if sheet.bars else "",
        "\n".join(checks),
        MARKS,
        block(Facts.of({"Next": sheet.next_step, **sheet.small_print})),
    ]
    return "\n\n".join(filter(None, parts))


def links(files: Mapping[str, str], base: str = "") -> str:
    return " · ".join(f"[{text}]({base}{path})" for text, path in files.items())


def page(document: Document) -> str:
    texts = [f"# {escape(document.title)}", escape(document.subtitle)]
    for section in document.sections:
        texts.append(f"## {escape(section.title)}")
        for each in section.blocks:
            texts.append(block(each))
            if isinstance(each, Table | Figure):
                texts.append(links(each.files))
    return "\n\n".join(texts) + "\n"
