"""Auditing a model that is in a file, on tables that are in files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heteromia.auditing import inputs
from heteromia.auditing.fitted_columns import features_for, labels_for
from heteromia.auditing.model_file import load_model
from heteromia.auditing.origins import persons_in, sites_in, unnamed_persons
from heteromia.auditing.own_model import AuditSettings, audit_sample
from heteromia.auditing.result import Audit
from heteromia.datasets.joined import Joined
from heteromia.errors import InputError
from heteromia.models.estimators import take
from heteromia.names import fold, listed, quoted
from heteromia.reading.fetching import fetch
from heteromia.reading.options import Source
from heteromia.reading.sheets import Sheet, read_sheet
from heteromia.runtime.progress import announce


@dataclass(frozen=True)
class SavedModel:
    model: Source
    members: Source
    non_members: Source
    label: str
    site: str | None = None
    person: str | None = None
    drop: Sequence[str] = ()
    trust: Sequence[str] = ()
    """Further types that a skops file may hold."""


def audit_saved_model(given: SavedModel, settings: AuditSettings) -> Audit:
    announce("Reading the model and the tables")
    try:
        content = fetch(given.model)
        model, cautions = load_model(Path(given.model.path), content, given.trust)
    except InputError as error:
        raise InputError(f"{given.model.name}: {error}") from None
    if given.members == given.non_members:
        raise InputError("--members and --non-members are the same file.")
    sources = [given.members, given.non_members]
    table = Joined(sources, _in_common([read_sheet(source, [given.label]) for source in sources]))
    is_member = np.asarray(table.index.get_level_values(0) == table.files[0])
    try:
        label = table.find("label column", given.label)
        site = given.site and table.find("site column", given.site)
        person = given.person and table.find("person column", given.person)
        dropped = [table.find("column to drop", name) for name in given.drop]
        others = [name for name in (site, person, *dropped) if name]
        features = features_for(model, table, is_member, label, others)
        if needed := [quoted(name) for name in dropped if name in features.columns]:
            raise InputError(f"the model was fitted on {listed(needed)}, so it cannot be dropped.")
        wholes = (
            labels_for(model, table, label, is_member),
            sites_in(table, site) if site else None,
            persons_in(table, person) if person else None,
        )
    except InputError as error:
        raise InputError(table.discreet(f"{', '.join(table.files)}: {error}")) from None
    labels, sites, persons = (
        (None, None) if whole is None else (take(whole, is_member), take(whole, ~is_member))
        for whole in wholes
    )
    sample = inputs.sample_of(features.sides, labels, sites=sites, persons=persons)
    sample.records["row"] = table.index.get_level_values(1)
    cautions += features.cautions
    cautions += [] if person else unnamed_persons(table, [label, site])
    cautions = [*map(table.discreet, cautions)]
    order = "" if hasattr(sample.features, "columns") else ", in this order as the model names none"
    analysed = (
        f"Analysed: {given.model.name} (SHA-256 {hashlib.sha256(content).hexdigest()[:12]}), with "
        f"members from {table.files[0]} and non-members from {table.files[1]}. Label "
        f"{quoted(label)}; features{order}: {listed(map(quoted, features.columns), 12)}."
    )
    return audit_sample(model, sample, settings, cautions, [table.discreet(analysed), *table.notes])


def _in_common(sheets: list[Sheet]) -> list[Sheet]:
    """One table may have columns of its own, such as remarks."""
    keys = [[fold(name).replace("_", "") for name in sheet.cells] for sheet in sheets]
    shared = {*keys[0]} & {*keys[1]}
    if 2 * len(shared) < min(map(len, keys)):
        return sheets
    kept = ([key in shared for key in own] for own in keys)
    return [replace(sheet, cells=sheet.cells.loc[:, next(kept)]) for sheet in sheets]
