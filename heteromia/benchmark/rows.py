"""The rows that each trial and cell add to a run's tables."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np

from heteromia import statistics
from heteromia.benchmark.experiment import Experiment
from heteromia.benchmark.results import Failure
from heteromia.benchmark.trial import TrainedTrial
from heteromia.distance.names import Distance
from heteromia.errors import Skip
from heteromia.evaluation.metrics import auroc, measure, threshold_for
from heteromia.evaluation.scores import Samples
from heteromia.evaluation.views import AttackFailed
from heteromia.splits.partition import Group
from heteromia.store.tables import FdiRow, HeterogeneityRow, ResultRow, Row, Utility
from heteromia.study.plan import Cell, Trial

_MOST_IDENTIFIABLE = 10


def training(experiment: Experiment, trial: Trial) -> Iterator[Row]:
    """None, but the trial's models are in the cache afterwards."""
    experiment.trained(trial)
    for name in experiment.plan.attacks_of(trial.scenario):
        if style := experiment.plan.named[name].reference_style:
            experiment.references(trial, style)
    yield from ()


def cell_rows(experiment: Experiment, cell: Cell) -> Iterator[ResultRow | Failure]:
    trial, trained = cell.trial, experiment.trained(cell.trial)
    rows, model, utility = trained.rows.by_person(), trial.scenario.model, _utility(trained)
    members, non_members = rows.challenge(cell.ratio)
    names = experiment.plan.attacks[trial.scenario][cell.ratio]
    correction, compared = experiment.correction(trial, cell.ratio), rows.compared(cell.ratio)[0]
    third_party_distance = experiment.third_party_distance(trial)
    for name, knowledge in product(names, experiment.study.knowledge):
        known_ratio = cell.ratio if knowledge == "informed" else 0.0
        try:
            scores = trained.by_person({name: experiment.scores(trial, name, known_ratio)})
        except (AttackFailed, Skip) as error:
            yield Failure(f"attack {name}", error)
            continue
        found, (known, is_member) = scores[name], rows.known(known_ratio)
        threshold = threshold_for(found[known[is_member]], found[known[~is_member]])
        challenge = found[members], found[non_members]
        yield ResultRow(
            ratio=cell.ratio,
            seed=trial.seed,
            attack=name,
            knowledge=knowledge,
            n_members=len(members),
            n_non_members=len(non_members),
            metrics=measure(name, scores, Samples([scores]), challenge, threshold),
            utility=utility,
            n_duplicates=rows.duplicates,
            control=experiment.plan.named[name].is_control,
            epsilon=model.epsilon or np.nan,
            delta=model.delta if model.epsilon else np.nan,
            auc_corrected=correction.auc(found[compared])[0],
            overlap=correction.overlap,
            third_party_distance=third_party_distance,
        )


def _utility(trained: TrainedTrial) -> Utility:
    members, held_out = map(trained.rows.positions, (Group.MEMBER, Group.HELD_OUT))
    labels = trained.target.labels
    is_right = trained.target.outputs.argmax(axis=1) == labels
    is_commonest = labels == np.bincount(labels[members]).argmax()
    accuracies = is_right[members].mean(), is_right[held_out].mean(), is_commonest[held_out].mean()
    return Utility(*accuracies, auroc(trained.target.outputs[held_out], labels[held_out]))


def heterogeneity_rows(experiment: Experiment, trial: Trial, metric: Distance) -> Iterator[Row]:
    found = experiment.heterogeneity(trial, metric)
    for seed in experiment.plan.seeds if trial.scenario.split == "natural" else [trial.seed]:
        yield HeterogeneityRow(seed, found)


def fdi_rows(experiment: Experiment, trial: Trial) -> Iterator[Row]:
    found, asked, seed = experiment.fdi(trial), experiment.study.fdi, trial.seed
    for (i, retain), (j, k) in product(enumerate(found.retains), enumerate(asked.k)):
        rates = found.measured[i, j], found.guaranteed[i, j], found.paper_bound[i, j]
        yield FdiRow("top_k", seed, retain, k, *rates, ceiling=rates[0])  # Hamming is bayes here
    if asked.redraw is not None and found.redrawn is not None:
        for k, (measured, best) in zip(asked.k, found.redrawn, strict=True):
            yield FdiRow("redraw", seed, k=k, measured=measured, redraw=asked.redraw, ceiling=best)
    for column, bits in found.column_bits.items():
        yield FdiRow("column", seed, column=column, bits=bits)
    record = partial(FdiRow, "record", seed, asked.retain, asked.k[0])
    for place in np.argsort(-found.record_guarantees, kind="stable")[:_MOST_IDENTIFIABLE]:
        file, row = experiment.origins[trial.scenario.dataset][found.records[place]]
        yield record(file=file, row=row, guaranteed=found.record_guarantees[place])
    for ratio in experiment.plan.attacks[trial.scenario]:
        with suppress(Skip):  # the cell says so itself
            sides = (found.closeness[side] for side in found.challenged.challenge(ratio))
            yield FdiRow("new_user", seed, asked.retain, ratio=ratio, auc=statistics.auc(*sides))
