"""Auditing a model that is in a file, on tables that are in files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from heteromia.adapters.files import Opened, open_model, version_advice
from heteromia.adapters.protocol import Adapter
from heteromia.arrays import Mask
from heteromia.auditing.attack_runner import CannotRefit
from heteromia.auditing.examined import read_with_hashes, sha256
from heteromia.auditing.model_answers import CannotPredict, check_events
from heteromia.auditing.procedure import audit_sample
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects import inputs
from heteromia.auditing.subjects.fitted_columns import (
    events_in,
    features_for,
    labels_for,
    plain_columns,
)
from heteromia.auditing.subjects.origins import (
    ids_differing_in_case,
    persons_in,
    shown,
    sites_in,
    unnamed_persons,
)
from heteromia.auditing.subjects.recipe_file import load_recipe
from heteromia.auditing.subjects.trial_opening import check_opens
from heteromia.datasets.groupings import groupings_in
from heteromia.datasets.joined import Joined
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment, Reading
from heteromia.evaluation.concerns import Concern, LoadingWarning
from heteromia.evaluation.sample import Sample
from heteromia.models.blueprints import look_in
from heteromia.models.estimators import take
from heteromia.names import fold, listed, quoted
from heteromia.reading.fetching import fetch
from heteromia.reading.options import Source
from heteromia.reading.sheets import Sheet
from heteromia.runtime.progress import announce
from heteromia.voice import option


@dataclass(frozen=True)
class SavedModel:
    model: Source
    members: Source
    non_members: Source | None
    label: str
    site: str | None = None
    person: str | None = None
    drop: Sequence[str] = ()
    trust: Sequence[str] = ()
    """Further types that a skops file may hold."""
    by: Sequence[str] = ()
    event: str | None = None
    train: str | None = None
    """As FILE.py:FUNCTION."""


@dataclass(frozen=True)
class Loaded:
    """A saved model and its tables, ready to be audited."""

    opened: Opened
    content: bytes | None
    """Of the model's file. None if the model is only a part of what that holds."""
    sample: Sample
    settings: AuditSettings
    concerns: list[Concern]
    files: dict[str, Any]
    """Their names and hashes, as fields of `ExaminedInputs`."""
    reading: Reading

    def audit(self, settings: AuditSettings) -> Assessment:
        try:
            found = audit_sample(
                self.opened.adapter, self.sample, settings, self.concerns, self.content
            )
        except (CannotPredict, CannotRefit, AttributeError) as error:
            if not (version := self.opened.other_version):
                raise
            raise InputError(f"{self.files['model_file']}: {version_advice(version)}") from error
        return replace(found, examined=replace(found.examined, **self.files), reading=self.reading)


def audit_saved_model(given: SavedModel, settings: AuditSettings) -> Assessment:
    loaded = load(given, settings)
    return loaded.audit(loaded.settings)


def open_source(
    source: Source, trust: Sequence[str] = (), content: bytes | None = None
) -> tuple[Opened, bytes]:
    try:
        if not content:  # which is given only for a file that we wrote
            check_opens(source.name, content := fetch(source))
        return open_model(source.name, content, trust), content
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


def load(
    given: SavedModel, settings: AuditSettings, unwritten: Mapping[str, bytes] | None = None
) -> Loaded:
    """`unwritten` has the content of a `model` and a `recipe` that are not on the disk yet."""
    unwritten = unwritten or {}
    announce("Reading the model and the tables")
    look_in(Path.cwd())
    if recipe := given.train and load_recipe(given.train, unwritten.get("recipe")):
        settings = replace(settings, train=recipe.train)
    opened, content = open_source(given.model, given.trust, unwritten.get("model"))
    concerns: list[Concern] = [LoadingWarning(opened.warning)] if opened.warning else []
    if given.members == given.non_members:
        raise InputError(
            f"You gave the same file for {option('--members')} and {option('--non-members')}."
        )
    sources = [source for source in (given.members, given.non_members) if source]
    sheets, hashes = read_with_hashes(sources, [given.label])
    table = Joined(sources, _in_common(sheets))
    is_member = np.asarray(table.index.get_level_values(0) == table.files[0])
    try:
        label = table.find("label column", given.label)
        event = given.event and table.find("event column", given.event)
        model = opened.adapter.knowing(table.cells(label, is_name=True).text[is_member])
        if model.needs_members:
            model = _with_members(model, given.model.name, table, is_member, label, event)
        check_events(model, has_events=bool(event))
        site = given.site and table.find("site column", given.site)
        person = given.person and table.find("person column", given.person)
        dropped = [table.find("column to drop", name) for name in given.drop]
        others = [name for name in (site, person, *dropped) if name]
        outcomes, for_recipe = (
            [label, *filter(None, [event])],
            getattr(settings.train, "columns", ()),
        )
        features = features_for(model, table, is_member, outcomes, others, for_recipe)
        if needed := [quoted(name) for name in dropped if name in features.columns]:
            raise InputError(f"the model was fitted on {listed(needed)}, so it cannot be dropped.")
        wholes = (
            labels_for(model, table, label, is_member),
            sites_in(table, site) if site else None,
            persons_in(table, person) if person else None,
            events_in(table, event) if event else None,
        )
        groupings = groupings_in(table, given.by)
    except InputError as error:
        raise InputError(table.discreet(f"{', '.join(table.files)}: {error}")) from None
    labels, sites, persons, events = (_sides(whole, is_member) for whole in wholes)
    rows = features.sides if given.non_members else (features.sides[0], None)
    sample = inputs.sample_of(rows, labels, sites=sites, persons=persons, events=events)
    unused = [name for name in table.names if name not in (label, event, *features.columns)]
    sample = replace(sample, groupings=groupings, unused=plain_columns(table, unused))
    sample = replace(sample, label_name=label, feature_names=features.columns)
    sample.records["row"] = sample.records["id"] = table.index.get_level_values(1)
    # A release's recipe leaves the rare categories out of the model's lists.
    concerns += [] if getattr(settings.train, "drops_rare_categories", False) else features.concerns
    if person:
        concerns += ids_differing_in_case(sample.records["person"])
    else:
        concerns += unnamed_persons(table, [label, site])
    files = {
        "model_file": given.model.name,
        "model_sha256": sha256(content),
        "data_files": table.files,
        "data_sha256": hashes,
        "label": label,
        "train": recipe.name if recipe else None,
        "train_sha256": recipe.sha256 if recipe else None,
    }
    reading = Reading(
        label=shown(table, label),
        columns=[shown(table, name) for name in features.columns],
        is_by_position=features.is_by_position,
        notes=table.notes,
    )
    return Loaded(
        replace(opened, adapter=model), content, sample, settings, concerns, files, reading
    )


def _with_members(
    model: Adapter, file: str, table: Joined, is_member: Mask, label: str, event: str | None
) -> Adapter:
    columns = plain_columns(table, table.names)
    labels = columns.pop(label)
    if event:
        labels = pd.DataFrame({"time": labels, "event": events_in(table, event)})
    try:
        return model.with_members(columns[is_member], labels[is_member])
    except InputError as error:
        raise InputError(f"{file} cannot be used: {error}") from None


def _sides(whole: Any, is_member: Mask) -> inputs.Sides:
    masks = is_member, ~is_member
    return [take(whole, mask) if whole is not None and mask.any() else None for mask in masks]


def _in_common(sheets: list[Sheet]) -> list[Sheet]:
    """One table may have columns of its own, such as remarks."""
    keys = [[fold(name).replace("_", "") for name in sheet.cells] for sheet in sheets]
    shared = {*keys[0]} & {*keys[-1]}
    if 2 * len(shared) < min(map(len, keys)):
        return sheets
    kept = ([key in shared for key in own] for own in keys)
    return [replace(sheet, cells=sheet.cells.loc[:, next(kept)]) for sheet in sheets]
