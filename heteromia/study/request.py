"""A study as the command line and the forms ask for it."""

from collections.abc import Mapping
from typing import Any

from heteromia.datasets.card import card_for, own_roles
from heteromia.errors import InputError
from heteromia.study.definition import Study, load_study
from heteromia.study.options import TABLE
from heteromia.voice import flag_of, option


def study_of(study_file: str | None, given: Mapping[str, Any]) -> Study:
    """Put the options that were given on top of the study file, if there is one."""
    table = {name: given[name] for name in TABLE if given.get(name, "") != ""}
    settings = {name: value for name, value in given.items() if name not in TABLE}
    if not table:
        return load_study(study_file, **settings)
    if not (data := table.pop("data", None)):
        raise InputError(
            f"{option(flag_of(next(iter(table))))} describes a table, so it needs "
            f"{option('--data')} (a file, a card, heart or students)."
        )
    roles = {role: table.pop(role, None) for role in ("target", "attacker", "third_party")}
    kinds: dict[str, Any] = {
        column: kind for kind in ("numeric", "categorical") for column in table.pop(kind, ())
    }
    card = card_for(data, **table, roles=roles, kinds=kinds)
    name = None if study_file else card.name
    study = load_study(study_file, **{"name": name, **settings}, datasets=[card])
    if not study.roles and (typed_roles := own_roles(data, roles)):
        return study.with_settings({"roles": typed_roles})
    return study
