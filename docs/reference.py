"""Prints the reference page, from the docstrings of what is public: `make reference`."""

import inspect
import re
import textwrap
from pathlib import Path

import griffe
from griffe2md import render_object_docs

import heteromia

PUBLIC = [
    *("audit", "release", "audit_updates", "run", "Study", "load_run", "compare"),
    *("heterogeneity", "inferability"),
]
FOR_FLOWER = ["Recorder", "load_rounds", "load_replies"]
STYLE = {
    "members": False,
    "summary": False,
    "show_bases": False,
    "show_root_heading": False,
    "merge_init_into_class": False,
}
OPENING = """# Python reference

Each public function, with its parameters, its result and an example. The terms that they use are
explained in the [glossary](glossary.md). `make reference` writes this page from the code.
"""


def documented() -> dict[str, object]:
    found = {f"heteromia.{name}": getattr(heteromia, name) for name in PUBLIC}
    return found | {f"heteromia.flower.{n}": getattr(heteromia.flower, n) for n in FOR_FLOWER}


def _signature(name: str, thing: object) -> str:
    """With the defaults, and without the types, which the list of parameters has."""
    if thing is heteromia.Study:
        return ""
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(thing).parameters.values()]
    text = textwrap.fill(f"{name}{inspect.Signature(bare)}", 100, subsequent_indent="    ")
    return f"```text\n{text}\n```\n\n"


def page() -> str:
    sections = [OPENING]
    for name, thing in documented().items():
        path = Path(inspect.getfile(thing))
        module = griffe.visit(path.stem, path, path.read_text(), docstring_parser="google")
        text = render_object_docs(module[thing.__name__], STYLE, format_md=True)
        text = re.sub(r"\[(\w+)\]\(#[\w.]+\)", r"\1", text)  # the types have no page to link to
        sections.append(f"## {name}\n\n{_signature(name, thing)}{text}")
    return "\n".join(sections)


if __name__ == "__main__":
    print(page(), end="")
