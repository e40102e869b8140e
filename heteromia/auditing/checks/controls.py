"""Controls that need no more data: the drift check, the rehearsal, and references as targets."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from heteromia import statistics
from heteromia.arrays import Floats, Ints, Mask, generator, person_means
from heteromia.attacks.registry import built_in
from heteromia.auditing.attack_runner import AttackRunner
from heteromia.auditing.records import groupings_of, narrow_tails
from heteromia.evaluation.assessment import Placebo
from heteromia.evaluation.concerns import Concern, UncheckedLists
from heteromia.evaluation.decision import FEWEST_REFERENCES
from heteromia.evaluation.evidence import Evidence, one_row_each, scores_and_sites
from heteromia.evaluation.expected import Expected, expected_leak, leaving_out, targets_among
from heteromia.evaluation.sample import Sample
from heteromia.evaluation.scores import Samples, Scores
from heteromia.evaluation.views import TrainedTarget
from heteromia.models.observed import References
from heteromia.runtime.limits import SMALLEST_GROUP
from heteromia.splits.partition import Group

DRAWS = 8
_ALARM = 0.01
"""Strict, since an alarm changes the verdict's basis."""


def placebo(
    runner: AttackRunner, target: TrainedTarget, references: References | None, sample: Sample
) -> Placebo | None:
    """Fit on half of the members, and attack the other half against the non-members.

    Neither was trained on, so without drift they are exchangeable, and the permutation tests are
    exact. They look both ways, since easier non-members hide a leak. None if no site has both.
    """
    rng = generator(runner.settings.seed, "placebo")
    is_trained = _drawn(sample, 0.5, rng, least=1)
    outputs = runner.refits(sample, [np.flatnonzero(is_trained)], "placebo", "Checking for drift")[
        0
    ]
    names = ["loss", "lira"] if references else ["loss"]
    refitted = replace(target, outputs=outputs)
    found = {name: runner.scores(built_in()[name], refitted, references, sample) for name in names}
    people = one_row_each(sample.records.assign(**found)[~is_trained], names)
    # Cleaner or noisier labels show most among the hardest cases.
    people = people.assign(hard=1.0 * (people["loss"] <= people["loss"].quantile(0.2)))
    samples = Samples.of_sites(*scores_and_sites(people, names := [*names, "hard"]), smallest=1)
    if not samples.parts:
        return None
    p_value = min(1.0, len(names) * min(_either_way(samples, name) for name in names))
    return Placebo(samples.auc("loss"), p_value, p_value <= _ALARM)


def _either_way(samples: Samples, name: str) -> float:
    tested = [(np.stack([part[name], -part[name]]), part.is_member) for part in samples.parts]
    return statistics.leakage_p_value(tested, samples.weights)


@dataclass(frozen=True)
class Rehearsal:
    evidence: Evidence
    members: Sample
    target: TrainedTarget
    """The real model, on its members."""
    references: References | None
    share: float


def rehearse(runner: AttackRunner, target: TrainedTarget, sample: Sample) -> Rehearsal:
    """Fit on a part of the members, and audit that part against the rest, `DRAWS` times.

    The part is as large as the members' share of the rows given. The draws share their references,
    which know nothing of them.
    """
    rows = np.flatnonzero(sample.is_member)
    members, share = sample.take(rows), 0.5 if sample.is_member.all() else sample.member_share
    own = TrainedTarget(target.features[rows], target.labels[rows], target.outputs[rows])
    references, rng = (
        runner.references(members, share),
        generator(runner.settings.seed, "rehearsal"),
    )
    sides = [_drawn(members, share, rng, least=SMALLEST_GROUP) for _ in range(DRAWS)]
    outputs = runner.refits(
        members, [*map(np.flatnonzero, sides)], "rehearsal", "Training for the rehearsal"
    )
    found = []
    unread: list[str] = []
    for number, (side, answers) in enumerate(zip(sides, outputs, strict=True)):
        totals = None
        if runner.on_file and not unread:
            totals = runner.refit_totals(members, np.flatnonzero(side), "rehearsal", number)
            unread = [] if totals else runner.on_file
        draw, progress = replace(own, outputs=answers, totals=totals), ("Rehearsing", number, DRAWS)
        found.append(runner.attack(draw, references, members, progress, unread, is_out=~side))
    found = [{name: each[name] for name in each if name not in unread} for each in found]
    draws = [_by_person(members.persons, *draw) for draw in zip(sides, found, strict=True)]
    draws = [_of_working_attacks(runner, each) for each in draws]
    groupings = groupings_of(members.records, members.groupings, target.is_regression)
    return Rehearsal(
        Evidence.of_rehearsal(draws, groupings, runner.holdings), members, own, references, share
    )


def attack_references(
    runner: AttackRunner, target: TrainedTarget, references: References, sample: Sample
) -> tuple[Expected | None, list[Concern]]:
    """The expected leak and, if there are non-members, how the target's own differs from it."""
    is_compared = not sample.is_member.all()
    # These could take many times as long as the rest of the audit. `shadow` is weak besides.
    users_own = [attack.name for attack in runner.attacks if attack.name not in built_in()]
    left_out = ["shadow", *users_own, *runner.on_file]
    if all(attack.name in left_out or not attack.reference_style for attack in runner.attacks):
        return None, []
    if not (numbers := targets_among(references.trained_on, runner.settings.limit is not None)):
        is_needed = is_compared and len(references.trained_on) >= FEWEST_REFERENCES
        return None, [UncheckedLists()] if is_needed else []
    models = [(n, references.log_probabilities[n], references.trained_on[n]) for n in numbers]
    if is_compared:  # with as many references as each of them gets, so that it is like for like
        models.append((numbers[0], target.outputs, sample.is_member))
    draws, rng = [], generator(runner.settings.seed, "expected leak")
    for done, (number, outputs, is_in) in enumerate(models):
        attacked, progress = (
            replace(target, outputs=outputs),
            ("Attacking the references", done, len(models)),
        )
        # In one expression, so that two copies of the references are never held at once.
        found = runner.attack(
            attacked, leaving_out(references, number, rng), sample, progress, left_out
        )
        draws.append(_in_less_memory(_by_person(sample.persons, is_in, found)))
    draws = [_of_working_attacks(runner, each) for each in draws]
    groupings = groupings_of(sample.records, sample.groupings, target.is_regression)
    own = draws.pop() if is_compared else None
    sites = scores_and_sites(one_row_each(sample.records), [])[1]
    if not (own and Samples.of_sites(own, sites).parts):
        sites = np.zeros_like(sites)  # no site has both sides, so they are compared as a whole
    tails = narrow_tails(sample.records) if target.is_regression else {}
    return expected_leak(draws, groupings, sites, own, tails, has_other_attacks=bool(users_own))


def _by_person(persons: Ints | None, is_in: Mask, found: dict[str, Floats]) -> Scores:
    groups = np.where(person_means(is_in.astype(float), persons), Group.MEMBER, Group.HELD_OUT)
    return Scores.of({name: person_means(found[name], persons) for name in found}, groups)


def _in_less_memory(scores: Scores) -> Scores:
    return Scores(scores.attacks, scores.values.astype(np.float32), scores.groups.astype(np.int8))


def _of_working_attacks(runner: AttackRunner, scores: Scores) -> Scores:
    """Without those that have failed since."""
    names = tuple(attack.name for attack in runner.attacks if attack.name in scores.attacks)
    if names == scores.attacks:
        return scores
    return Scores.of({name: scores[name] for name in names}, scores.groups)


def _drawn(sample: Sample, share: float, rng: np.random.Generator, least: int) -> Mask:
    """The rows of about this share of the members, with `least` of them left on either side."""
    whose = np.arange(len(sample.records)) if sample.persons is None else sample.persons
    members = pd.unique(whose[sample.is_member])
    count = np.clip(round(share * len(members)), least, len(members) - least)
    return np.isin(whose, rng.choice(members, count, replace=False))
