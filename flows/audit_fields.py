"""The fields that the audit's and the release's forms share, from the one list of options."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from heteromia.attacks.protocol import Sharing
from heteromia.auditing.options import OPTIONS, USUAL_REFERENCES, AuditOptions, Kind, Option
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.request import AuditRequest
from heteromia.flows.endings import Ending
from heteromia.flows.fields import SEVERAL_COLUMNS, ReadField, Reading, form_field, read_settings
from heteromia.settings import parse_list

NameField = Annotated[str, form_field("Name", "Of its folders and artifacts.")]
Body = Callable[..., Ending]

# A form has no good way to show None, so an empty field or a 0 stands for it.
_EMPTY: dict[Kind, Any] = {
    "whole": 0,
    "auc": 0.0,
    "switch": False,
    "attacks": [],
    "read": Reading(),
}
_HINTS: dict[Kind, str] = {
    "path": "Give its absolute path.",
    "auc": "0: none.",
    "columns": SEVERAL_COLUMNS,
    "types": "With commas.",
}


def with_audit_fields(first: Sequence[str] = (), **defaults: Any) -> Callable[[Body], Body]:
    """For a flow that takes them as its `**options`.

    `first` are the parameters that programs may pass by position, in that order.
    """
    defaults = {"reference_models": USUAL_REFERENCES} | defaults

    def decorate(body: Body) -> Body:
        *own, _ = inspect.signature(body).parameters.values()
        by_name = {name: _parameter(name, defaults.get(name)) for name in OPTIONS}
        by_name |= {each.name: each for each in own}
        every = [by_name[name] for name in dict.fromkeys([*first, *by_name])]
        vars(body)["__signature__"] = inspect.Signature(every, return_annotation=Ending)
        body.__annotations__ = {each.name: each.annotation for each in every}
        return body

    return decorate


def _parameter(name: str, default: Any) -> inspect.Parameter:
    option = OPTIONS[name]
    default = default or getattr(AuditOptions, name) or _EMPTY.get(option.kind, "")
    annotation = _annotation(option, Sharing if name == "sharing" else type(default))
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(name, kind, default=default, annotation=annotation)


def _annotation(option: Option, kind: Any) -> Any:
    if option.kind == "read":
        return ReadField
    text = " ".join(filter(None, [option.meaning, _HINTS.get(option.kind), option.in_form]))
    if option.kind == "attacks":
        names = [attack.name for attack in AuditSettings().chosen_attacks(False, has_totals=True)]
        choices = {"type": "string", "enum": names}
        return Annotated[list[str], form_field(option.title, text, items=choices)]
    return Annotated[kind, form_field(option.title, text)]


def request_of(filled_in: dict[str, Any], predictions: str = "") -> AuditRequest:
    """A field that was left as it stood counts as not given."""
    chosen = {name: value for name, value in filled_in.items() if value}
    for name in chosen:
        if OPTIONS[name].kind in ("columns", "types"):
            chosen[name] = parse_list(chosen[name])
    chosen["read"] = read_settings(chosen.get("read"))
    references = filled_in.get("reference_models")
    chosen["reference_models"] = None if references == USUAL_REFERENCES else references
    return AuditRequest(**chosen, predictions=[predictions] if predictions else ())
