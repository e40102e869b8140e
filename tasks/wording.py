"""A run that was started from a form gets its advice in the form's words.

Decisions, blockers and the page to sign are made in those words, by `readers_voice`. Errors, and
the warnings from reading a table, are made below `report/` and name flags, so they are reworded.
"""

import re
from collections.abc import Mapping
from contextvars import ContextVar

from heteromia.report.wording.voice import Voice, of_form

field_titles: ContextVar[Mapping[str, str]] = ContextVar("field_titles", default={})  # noqa: B039
"""The form's title for each flag and key. Empty where no form started the run."""

_ADVICE = re.compile(
    r"""(?<!\w)'[^']*'  # a user's own name, which stays as it is
    | (--|`)(?P<noise>keep|retain|redraw)\b`?(\ P\b|\ (?P<chance>\d\.\d+))?
    | (?<![^ (])--(?P<flag>[a-z-]+)(?![\w/-])(,\ or\ `\w+`\ in\ (the|a)\ card)?
    | (the\ read\ setting\ |\ba\ )?`(?P<key>\w+)`(\ beside\ it\ in\ the\ card)?
    | (^|(?<=\.\ ))(?P<place>[\w.]+):\ (?=[A-Za-z])
    | give\ (it|its|the\ column)\ `kind(:\ (?P<kind>\w+))?`(\ in\ the\ card)?
    | (?P<python>\ \(\w+=[\w=\ ]*\))
    | ;\ see\ `heteromia\ inspect`""",
    re.VERBOSE,
)


def readers_voice() -> Voice:
    return of_form(field_titles.get())


def in_form_words(message: str) -> str:
    titles = field_titles.get()

    def reworded(found: re.Match[str]) -> str:
        text = found[0]
        if found["python"]:
            return ""
        if found["noise"] and "noise" in titles:
            chance = f" with a probability of {found['chance']}" if found["chance"] else ""
            return f"“{found['noise']}” as the noise model{chance}"
        if name := found["flag"] or found["key"]:
            if title := titles.get(name.replace("-", "_")):
                return f"the field “{title}”"
            return "the own-dataset form" if name == "data" else text
        if place := found["place"]:
            key = re.sub(r"\.\d+$", "", place).rpartition(".")[2]
            title = titles.get("probability" if key in ("keep", "retain", "redraw") else key)
            return f"{title}: " if title else text
        if text.startswith("give") and "numeric" in titles:
            kinds = [found["kind"]] if found["kind"] else ["numeric", "categorical"]
            return "list it under " + " or ".join(f"“{titles[kind]}”" for kind in kinds)
        if "heteromia inspect" in text and not text.startswith("'"):
            return ""
        return text

    return _ADVICE.sub(reworded, message) if titles else message
