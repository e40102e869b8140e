"""What a recipe is worth and what it leaks, from the members alone.

It is fitted on halves of them. The other halves give its utility, and the fits attack each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np
from threadpoolctl import threadpool_limits

from heteromia.arrays import Floats, Ints, Mask, generator, rows_of_persons
from heteromia.attacks.registry import built_in
from heteromia.auditing.attack_runner import AttackRunner
from heteromia.auditing.checks import controls
from heteromia.auditing.records import against_non_members
from heteromia.evaluation.groups import LABEL, SITE
from heteromia.evaluation.references import subsets
from heteromia.evaluation.sample import Sample, as_numbers
from heteromia.evaluation.views import TrainedTarget
from heteromia.inspection.totals.reading import fit_and_read
from heteromia.models.estimators import Refits, Train
from heteromia.models.observed import References
from heteromia.releasing.likeness import utility_of
from heteromia.releasing.original import Original, answers_for
from heteromia.runtime.pool import Pool
from heteromia.runtime.progress import announce

HALVES = 8


@dataclass(frozen=True)
class Screened:
    utility: float
    auc: float
    auc_high: float
    """With the margin that a model of this recipe stays within. Both are the worst group's."""
    rows: Ints
    """Of the members, each once for every fit that did not have it."""
    answers: Floats
    """Those fits', for these rows."""


def screen(original: Original, name: str, recipe: Train, pool: Pool, has_file: bool) -> Screened:
    """Every recipe gets the same halves, so that their differences are steady."""
    members, seed = original.members, original.settings.seed
    everyone, persons = np.arange(len(members.records)), members.persons
    whose = everyone if persons is None else np.unique(persons)
    halves = [
        rows_of_persons(h, persons) for h in subsets(whose, HALVES, 0.5, generator(seed, "halves"))
    ]
    refits = Refits(original.model, members.features, members.labels, original.outputs, recipe)
    calls = [
        (refits, rows, original.horizons, generator(seed, "half", n))
        for n, rows in enumerate(halves)
    ]
    found = []
    for each in (starmap if original.settings.is_in_one_process else pool.map)(_fit_half, calls):
        found.append(each)
        announce(f"Trying {name}", len(found), HALVES)
    outputs, answers = map(np.stack, zip(*found, strict=True))
    trained_on = np.array([np.isin(everyone, rows) for rows in halves])
    references = References(outputs.astype(np.float32), trained_on)
    settings = replace(original.settings, attacks=original.quick_attacks, reference_models=HALVES)
    runner = AttackRunner(original.model, original.outputs, settings, pool)
    target = TrainedTarget(
        as_numbers(members.features), original.outputs.encode(members.labels), outputs[0]
    )
    expected, _ = controls.attack_references(runner, target, references, members)
    assert expected
    leaks = [(group.auc, group.auc_high) for group in expected.groups]
    if has_file and not getattr(recipe, "makes_up_its_rows", False):
        totals = fit_and_read(refits, halves[0], everyone, generator(seed, "half", 0))
        if totals:
            leaks += _by_file(
                runner, replace(target, totals=totals), _as_split(members, trained_on[0])
            )
    utilities = [
        utility_of(own[~is_in], members.take(np.flatnonzero(~is_in)), original.outputs)
        for own, is_in in zip(answers, trained_on, strict=True)
    ]
    auc, auc_high = map(float, np.nanmax(leaks, axis=0))
    held_out = np.nonzero(~trained_on)[1], answers[~trained_on]
    return Screened(float(np.nanmean(utilities)), auc, auc_high, *held_out)


def _as_split(members: Sample, is_in: Mask) -> Sample:
    return replace(members, records=members.records.assign(member=is_in))


def _fit_half(
    refits: Refits, rows: Ints, horizons: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For all the members: what attacks read, and its answers."""
    with refits.as_the_caller(), threadpool_limits(1):
        model, labels = refits.fitted(rows, rng)
        outputs = refits.outputs.predict(model, refits.features, refits.labels, labels)
        return outputs, answers_for(model, refits.features, refits.outputs, labels, horizons)


def _by_file(
    runner: AttackRunner, target: TrainedTarget, split: Sample
) -> Iterator[tuple[float, float]]:
    records = split.records.assign(file=runner.scores(built_in()["file"], target, None, split))
    found = against_non_members(records, ["file"], split.groupings, target.is_regression)
    yield found.verdict.auc, found.verdict.auc_high
    counted = found.groups[found.groups["by"].isin([LABEL, SITE])]
    yield from zip(counted["auc"], counted["auc_high"], strict=True)
