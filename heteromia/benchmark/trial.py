"""The pure functions that workers run for a trial."""

from dataclasses import dataclass, replace

import numpy as np

from heteromia.arrays import generator
from heteromia.attacks.protocol import ReferenceStyle
from heteromia.datasets.encoding import Dataset
from heteromia.distance.measure import Measurement, measure
from heteromia.distance.names import Distance
from heteromia.errors import Skip
from heteromia.evaluation.references import train_references
from heteromia.evaluation.views import Knowledge, TrainedTarget
from heteromia.models.learner import learner_for
from heteromia.models.observed import References
from heteromia.splits.kinds import Parties, hidden_column, split_rows
from heteromia.splits.partition import Group, Partition, partition
from heteromia.study.plan import Trial


@dataclass(frozen=True)
class TrainedTrial:
    target: TrainedTarget
    rows: Partition
    """Who is a member. No attack is handed this."""

    def knowledge(self, ratio: float) -> Knowledge:
        return Knowledge(self.rows.groups >= Group.OWN_MEMBER, *self.rows.known(ratio))


def split(dataset: Dataset, trial: Trial) -> tuple[Dataset, Parties]:
    """The table as models see it, and its rows by party."""
    parties = split_rows(dataset, trial.scenario.split, trial.scenario.roles, trial.seed)
    return dataset.without(hidden_column(dataset, trial.scenario.split)), parties


def train(dataset: Dataset, trial: Trial) -> TrainedTrial:
    (dataset, parties), model = split(dataset, trial), trial.scenario.model
    rows, rng = partition(parties, dataset.repeated, trial.seed), generator(trial.seed, "target")
    features, labels = dataset.encode(model.features), dataset.labels
    scored = features[rows.scored], labels[rows.scored]
    if model.is_network:
        from heteromia.models.training import Networks

        networks = Networks.of(model, features, labels, len(dataset.classes))
        outputs, rounds = networks.fit_and_watch(rows.clients, rows.scored, rng)
        target = TrainedTarget(*scored, outputs, networks.network, rounds)
    else:
        learner = learner_for(model, features, labels, len(dataset.classes))
        target = TrainedTarget(
            *scored, learner.fit_and_predict([rows.clients], rows.scored, [rng])[0]
        )
    return TrainedTrial(target, replace(rows, clients=()))


def references(dataset: Dataset, trial: Trial, style: ReferenceStyle, count: int) -> References:
    """Online references train on halves of all rows in question, offline ones of the attacker's."""
    (dataset, parties), model = split(dataset, trial), trial.scenario.model
    rows, candidates = partition(parties, dataset.repeated, trial.seed), [parties.attacker]
    if style == "online":
        candidates = [
            np.union1d(parties.target, rows.scored[rows.positions(Group.THIRD_PARTY)]),
            np.union1d(parties.attacker, rows.scored[rows.positions(Group.OWN_THIRD_PARTY)]),
            *parties.other_clients,
        ]
    learner = learner_for(
        model, dataset.encode(model.features), dataset.labels, len(dataset.classes)
    )
    return train_references(
        learner, candidates, rows.scored, count=count, seed=trial.seed, style=style
    )


def heterogeneity(
    dataset: Dataset, trial: Trial, metric: Distance, shuffles: int
) -> Measurement | str:
    """Between the target and the attacker; or why there is none, which is worth caching too."""
    dataset, parties = split(dataset, trial)
    try:
        return measure(
            dataset, parties.target, parties.attacker, metric=metric, permutations=shuffles
        )
    except Skip as reason:
        return str(reason)
