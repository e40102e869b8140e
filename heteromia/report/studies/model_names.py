"""A study's models as a reader knows them: by their settings, where a label has only a checksum."""

from collections import Counter
from typing import Any

from heteromia.models.recipe import Model
from heteromia.names import printable


def shown_names(manifest: dict[str, Any]) -> dict[str, str]:
    """For each model's stored label."""
    study = manifest["study"]
    varied = [model for each in study.get("variations", ()) for model in each["models"]]
    models = [*map(Model.parse, [*study["models"], *varied])]
    # A mapping, such as `class_weight`, could name a class of a few people.
    few = (about.get("of_few_people", {}) for about in manifest["datasets"].values())
    hides_mappings = any(each.get("classes") for each in few)
    names = {model.label: _name(model, hides_mappings) for model in models}
    uses = Counter(names.values())
    return {label: name if uses[name] == 1 else f"{name}, {label}" for label, name in names.items()}


def quoted_model(name: str) -> str:
    """Whole, since two models may differ only in their last setting."""
    return f"'{printable(name)}'"


def _name(model: Model, hides_mappings: bool) -> str:
    if not model.has_checksum_label:
        return model.label
    name = _described({"estimator": model.estimator, "params": model.params}, hides_mappings)
    return name if model.features == "auto" else f"{name} features={model.features}"


def _described(value: Any, hides_mappings: bool) -> str:
    """A blueprint, much as Python would write it. A list of values, which may be people's, is …"""

    def inner(item: Any) -> str:
        return _described(item, hides_mappings)

    match value:
        case {"estimator": str(path)}:
            params = dict(value.get("params") or {})
            if steps := _estimators_in(params.pop("steps", None)):
                return " → ".join(map(inner, steps))
            settings = ", ".join(f"{name}={inner(item)}" for name, item in params.items())
            return path.rpartition(":")[2] + (f"({settings})" if settings else "")
        case {"import": str(path)}:
            return path.rpartition(":")[2]
        case {"float": str(text)} | {"python": str(text)}:
            return text
        case {"tuple": list(items)} if all(isinstance(item, int | float) for item in items):
            return repr(tuple(items))
        case {"tuple": _} | list():
            return f"[{', '.join(map(inner, _estimators_in(value))) or '…'}]"
        case dict() if hides_mappings:
            return "{…}"
        case dict():
            pairs = value.get("pairs") or value.items()
            return f"{{{', '.join(f'{inner(key)}: {inner(item)}' for key, item in pairs)}}}"
    return repr(value)


def _estimators_in(value: Any) -> list[dict[str, Any]]:
    match value:
        case {"estimator": str()}:
            return [value]
        case {"tuple": list(items)} | list(items):
            return [each for item in items for each in _estimators_in(item)]
    return []
