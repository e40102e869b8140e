"""A term in words, as R code and as a spreadsheet's formula; and reading that R code back."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from heteromia.equations.terms import Factor, Form, Term
from heteromia.errors import InputError
from heteromia.names import quoted

INTERCEPT = "(Intercept)"


@dataclass(frozen=True)
class Language:
    forms: Mapping[Form, str]
    filled: str
    times: str
    name: Callable[[str], str]
    text: Callable[[str], str]

    def spell(self, term: Term) -> str:
        powers = Counter(term).items()
        return self.times.join(self._factor(f) + f"^{n}" * (n > 1) for f, n in powers)

    def _factor(self, factor: Factor) -> str:
        x = self.name(factor.column)
        if factor.fill is not None:
            x = self.filled.format(x=x, fill=self._value(factor.fill))
        at, top = map(self._value, (factor.at, factor.top))
        return self.forms[factor.form].format(x=x, at=at, top=top)

    def _value(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        return str(value).upper() if isinstance(value, bool) else str(value).removesuffix(".0")


def _in_quotes(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


_COMMON: dict[Form, str] = {"number": "{x}", "from": "({x} >= {at})", "over": "({x} > {at})"}
R = Language(
    forms=_COMMON
    | {
        "log": "log({x})",
        "log1p": "log1p({x})",
        "sqrt": "sqrt({x})",
        "level": "({x} %in% {at})",
        "gap": "is.na({x})",
        "ramp": "(pmin(pmax({x}, {at}), {top}) - {at})",
        "log-ramp": "log(pmin(pmax({x}, {at}), {top}) / {at})",
    },
    filled="ifelse(is.na({x}), {fill}, as.vector({x}))",
    times=" * ",
    name=lambda name: "`" + re.sub(r"([`\\])", r"\\\1", name) + "`",
    text=_in_quotes,
)
SPREADSHEET = Language(
    forms=_COMMON
    | {
        "log": "LN({x})",
        "log1p": "LN(1 + {x})",
        "sqrt": "SQRT({x})",
        "level": "EXACT({x}, {at})",
        "gap": "ISBLANK({x})",
        "ramp": "(MEDIAN({at}, {x}, {top}) - {at})",
        "log-ramp": "LN(MEDIAN({at}, {x}, {top}) / {at})",
    },
    filled="IF(ISBLANK({x}), {fill}, {x})",
    times=" * ",
    # As a table in a spreadsheet names the cell of a column in the same row.
    name=lambda name: "[@[" + re.sub(r"([\[\]#'])", r"'\1", name) + "]]",
    text=lambda text: '"' + text.replace('"', '""') + '"',
)
WORDS = Language(
    forms={
        **R.forms,
        "level": "{x}[{at}]",
        "gap": "{x}[empty]",
        "ramp": "ramp({x}, {at}, {top})",
        "log-ramp": "ramp(log({x}), log({at}), log({top}))",
    },
    filled="{x}",
    times=":",
    name=str,
    text=str,
)

_NAME = r"`(?:[^`\\]|\\.)+`"
_VALUE = r'"(?:[^"\\]|\\.)*"|TRUE|FALSE|-?[\d.]+(?:e[-+]?\d+)?'


def _pattern(template: str, fields: Mapping[str, str]) -> str:
    """A field that stands twice must be the same both times."""
    pattern = re.escape(template)
    for field, part in fields.items():
        slot = re.escape(f"{{{field}}}")
        pattern = pattern.replace(slot, f"(?P<{field}>{part})", 1).replace(slot, f"(?P={field})")
    return pattern


_FILLED = _pattern(R.filled.replace("{x}", "{name}"), {"name": _NAME, "fill": _VALUE})
_FACTORS = {
    form: re.compile(
        _pattern(template, {"x": f"{_NAME}|{_FILLED}", "at": _VALUE, "top": _VALUE})
        + rf"(?:\^(?P<power>[2-9]))?(?:{re.escape(R.times)}|$)"
    )
    for form, template in R.forms.items()
}


def term_from(code: str) -> Term:
    """The term that `R.spell` writes so. Nothing is run."""
    term, position = list[Factor](), 0
    while position < len(code):
        matches = ((form, each.match(code, position)) for form, each in _FACTORS.items())
        form, match = next((pair for pair in matches if pair[1]), (None, None))
        if not (form and match):
            raise InputError(f"its term {quoted(code)} is not one that heteromia writes.")
        fields = match.groupdict()
        name = re.sub(r"\\(.)", r"\1", (fields["name"] or fields["x"])[1:-1])
        values = (_value_from(fields.get(field)) for field in ("at", "top", "fill"))
        term += [Factor(name, form, *values)] * int(fields["power"] or 1)
        position = match.end()
    return tuple(term)


def _value_from(code: str | None) -> Any:
    return None if code is None else json.loads(code if code[0] == '"' else code.lower())
