"""Auditing saved predictions, with the attacks that need no reference models."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.arrays import Floats, Ints
from heteromia.auditing.checks.overlap import corrected
from heteromia.auditing.checks.shift import different_shares, share_gap
from heteromia.auditing.examined import read_with_hashes
from heteromia.auditing.records import against_non_members, check_sides
from heteromia.auditing.settings import AuditSettings
from heteromia.auditing.subjects.fitted_columns import plain_columns
from heteromia.auditing.subjects.origins import (
    ids_differing_in_case,
    persons_in,
    shown,
    sites_in,
    unnamed_persons,
)
from heteromia.auditing.subjects.prediction_columns import (
    MEMBER_NAMES,
    Predictions,
    named,
    read_predictions,
)
from heteromia.datasets.columns import LeftOut, why_left_out
from heteromia.datasets.groupings import groupings_in
from heteromia.datasets.joined import Joined
from heteromia.datasets.persons import is_named_like_person
from heteromia.errors import InputError
from heteromia.evaluation.assessment import Assessment, ExaminedInputs, Reading
from heteromia.evaluation.concerns import (
    Concern,
    DifferentUnusedColumn,
    ReversedClasses,
    WeakAttacks,
)
from heteromia.evaluation.evidence import one_row_each
from heteromia.evaluation.sample import as_numbers
from heteromia.models.observed import margins
from heteromia.names import fold
from heteromia.reading.options import Source

_FROM_THE_MODEL = re.compile("(?i)pred|loss|correct|score|prob|logit|confiden|entropy|error|^p_")


def audit_predictions(
    sources: Sequence[Source],
    settings: AuditSettings,
    site: str | None = None,
    person: str | None = None,
    by: Sequence[str] = (),
) -> Assessment:
    """One table with a member column, or the members' table and then the non-members'."""
    sheets, hashes = read_with_hashes(sources, ["member", "label"][len(sources) - 1 :])
    table = Joined(sources, sheets)
    try:
        saved = read_predictions(table)
        records = pd.DataFrame(
            {
                "member": saved.is_member,
                "row": table.index.get_level_values(1),
                "label": pd.Index(saved.classes).take(saved.labels),
            }
        )
        if site := table.find("site column", site) if site else named(table, ["site"]):
            records["site"] = sites_in(table, site).array
        if person := person and table.find("person column", person):
            records["person"] = persons_in(table, person).array
        check_sides(records)
        groupings = groupings_in(table, by)
    except InputError as error:
        raise InputError(table.discreet(f"{', '.join(table.files)}: {error}")) from None
    concerns = [
        *_reversed_classes(table, saved),
        *different_shares(records),
        *_unused_differences(table, saved, records, (site, person)),
        *(ids_differing_in_case(records["person"]) if person else unnamed_persons(table, [site])),
        WeakAttacks("saved-predictions"),
    ]
    scores = output_scores(saved.log_probabilities, saved.labels)
    records = records.assign(**scores, id=records["row"])
    measured = against_non_members(records, [*scores], groupings)
    features = _features(table, _other_columns(table, saved, (site, person)))
    measured = corrected(measured, records, features, saved.labels, settings.seed)
    columns = [shown(table, name) for name in saved.score_columns]
    return Assessment(
        table=measured.table,
        records=records,
        verdict=measured.verdict,
        concerns=concerns,
        examined=ExaminedInputs(
            None, None, hashes, data_files=table.files, label=saved.label_column, note=settings.note
        ),
        measured=measured,
        reading=Reading(shown(table, saved.label_column), columns, False, table.notes),
    ).concluded(settings.limit)


def _reversed_classes(table: Joined, saved: Predictions) -> Iterator[Concern]:
    """A class's probability should be higher in that class's rows than in the others."""
    backwards = []
    for place, name in enumerate(saved.classes):
        own, others = (
            saved.log_probabilities[(saved.labels == place) == side, place]
            for side in (True, False)
        )
        is_low = min(len(own), len(others)) >= 10 and statistics.auc(own, others) < 0.45
        if is_low and statistics.auc_interval(own, others, 1e-4)[1] < 0.5:
            backwards.append(name)
    if backwards:
        columns = [shown(table, name) for name in saved.score_columns]
        yield ReversedClasses(backwards, columns, shown(table, saved.label_column))


def _other_columns(table: Joined, saved: Predictions, used: tuple[str | None, ...]) -> list[str]:
    """Those that are about the person, and not from the model."""
    return [
        name
        for name in table.names
        if name not in (*used, saved.label_column, *saved.score_columns)
        and not (is_named_like_person(name) or _FROM_THE_MODEL.search(name))
        and fold(name) not in MEMBER_NAMES
    ]


def _features(table: Joined, names: list[str]) -> Floats:
    usable = [name for name in names if not why_left_out(table.cells(name, is_name=True))]
    return as_numbers(plain_columns(table, usable)) if usable else np.empty((len(table.index), 0))


def _unused_differences(
    table: Joined, saved: Predictions, records: pd.DataFrame, used: tuple[str | None, ...]
) -> Iterator[Concern]:
    one_each = one_row_each(records).index
    for name in _other_columns(table, saved, used):
        cells = table.cells(name, is_name=True)
        values = cells.text if cells.stray.any() else cells.numbers
        if values.nunique() > 50:
            if why_left_out(cells) in (LeftOut.IDENTIFIER, LeftOut.FREE_TEXT):
                continue
            if not cells.stray.any() or 5 * values.nunique() > len(values):
                values = (10 * values.rank(pct=True)).round()
        if gap := share_gap(values.iloc[one_each], saved.is_member[one_each]):
            yield DifferentUnusedColumn(shown(table, name), gap)


def output_scores(log_probabilities: Floats, labels: Ints) -> dict[str, Floats]:
    """The loss, and its rank within each class, since a rare class has high losses anyway."""
    loss = margins(log_probabilities, labels)
    by_class = pd.Series(loss).groupby(labels)
    return {
        "loss": loss,
        "loss-by-class": ((by_class.rank() - 0.5) / by_class.transform("size")).to_numpy(),
    }
