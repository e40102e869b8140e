"""The pure functions that workers run for a trial."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from heteromia.arrays import Floats, Ints, first_rows, generator, person_means, sklearn_seed
from heteromia.attacks.protocol import ReferenceStyle
from heteromia.datasets.encoding import Dataset
from heteromia.distance.measure import Measurement, measure
from heteromia.distance.names import Distance
from heteromia.errors import Skip
from heteromia.evaluation.correction import Correction, correction_for
from heteromia.evaluation.references import train_references
from heteromia.evaluation.scores import Scores
from heteromia.evaluation.views import Knowledge, TrainedTarget
from heteromia.inspection.totals.reading import fit_and_read
from heteromia.models.classifiers import features_for, try_out
from heteromia.models.estimators import Refits
from heteromia.models.learner import Learner, learner_for
from heteromia.models.observed import FirstRounds, References
from heteromia.models.recipe import Model
from heteromia.models.totals import Totals
from heteromia.splits.kinds import Parties, hidden_column, split_rows
from heteromia.splits.partition import Group, Partition, partition
from heteromia.study.plan import Trial

if TYPE_CHECKING:
    from heteromia.models.training import Networks


@dataclass(frozen=True)
class TrainedTrial:
    target: TrainedTarget
    rows: Partition
    """Who is a member. No attack is handed this."""

    def knowledge(self, ratio: float) -> Knowledge:
        rows = self.rows
        is_own = rows.groups >= Group.OWN_MEMBER
        return Knowledge(is_own, *rows.known(ratio), rows.persons, rows.holders)

    def attacking(self, client: int) -> "TrainedTrial":
        """A consortium's one model, with this client as the target."""
        rounds = [each.attacking(client) for each in self.target.rounds]
        return TrainedTrial(replace(self.target, rounds=rounds), self.rows.attacking(client))

    def by_person(self, by_attack: Mapping[str, Floats]) -> Scores:
        """Rows' scores as persons' scores, in the order of `rows.by_person()`."""
        means = {name: person_means(found, self.rows.persons) for name, found in by_attack.items()}
        return Scores.of(means, self.rows.by_person().groups)


def split(dataset: Dataset, trial: Trial) -> tuple[Dataset, Parties]:
    """The table as models see it, and its rows by party."""
    parties = split_rows(dataset, trial.scenario.split, trial.scenario.roles, trial.seed)
    return dataset.without(hidden_column(dataset, trial.scenario.split)), parties


def dealt(dataset: Dataset, trial: Trial) -> tuple[Dataset, Parties, Partition, Learner]:
    dataset, parties = split(dataset, trial)
    rows = partition(parties, dataset.repeated, trial.seed, dataset.persons)
    return dataset, parties, rows, _learner(dataset, trial.scenario.model)


def _learner(dataset: Dataset, model: Model) -> Learner:
    style = features_for(model)
    if style in ("table", "categories"):
        features = dataset.as_frame("str" if style == "table" else "category")
    else:
        features = dataset.encode(model.encoding)
    return learner_for(model, features, dataset.labels, len(dataset.classes))


def try_model(dataset: Dataset, model: Model) -> list[str]:
    return try_out(model, cast(Refits, _learner(dataset, model)))


def train(dataset: Dataset, trial: Trial) -> TrainedTrial:
    dataset, _, rows, learner = dealt(dataset, trial)
    model, rng = trial.scenario.model, generator(trial.seed, "target")
    scored = dataset.encode(model.encoding, rows.scored), dataset.labels[rows.scored]
    if model.is_network:
        networks = cast("Networks", learner)
        outputs, rounds = networks.fit_and_watch(rows.clients, rows.scored, rng)
        target = TrainedTarget(*scored, outputs, networks.network, rounds)
    else:
        outputs = learner.fit_and_predict([rows.clients], rows.scored, [rng])[0]
        target = TrainedTarget(*scored, outputs)
    return TrainedTrial(target, replace(rows, clients=()))


def first_rounds(dataset: Dataset, trial: Trial) -> FirstRounds:
    """`train`'s first rounds again. For every trial, they would take four times its cache space."""
    _, _, rows, learner = dealt(dataset, trial)
    return cast("Networks", learner).first_rounds(rows.clients, generator(trial.seed, "target"))


def totals(dataset: Dataset, trial: Trial) -> Totals | None:
    """Those of `train`'s model, which is fitted again. None if none can be read."""
    _, _, rows, learner = dealt(dataset, trial)
    trained, rng = np.concatenate(rows.clients), generator(trial.seed, "target")
    return fit_and_read(cast(Refits, learner), trained, rows.scored, rng)


def references(dataset: Dataset, trial: Trial, style: ReferenceStyle, count: int) -> References:
    """Online references train on halves of everyone in question, offline ones of the attacker's."""
    dataset, parties, rows, learner = dealt(dataset, trial)
    candidates = [parties.attacker]
    if style == "online":
        whose = rows.scored if dataset.persons is None else dataset.persons[rows.scored]
        first, second, *others = parties.clients
        candidates = [
            np.union1d(first, whose[rows.positions(Group.THIRD_PARTY)]),
            np.union1d(second, whose[rows.positions(Group.OWN_THIRD_PARTY)]),
            *others,
        ]
    return train_references(
        learner,
        candidates,
        rows.scored,
        count=count,
        seed=trial.seed,
        style=style,
        persons=dataset.persons,
    )


def correction(
    features: Floats, labels: Ints, rows: Partition, blind: Floats, ratio: float, seed: int
) -> Correction:
    """For the members against the non-members of this challenge, as `rows.compared` has them."""
    people, is_member = rows.by_person().compared(ratio)
    firsts = people if rows.persons is None else first_rows(rows.persons)[people]
    records = features[firsts], labels[firsts], is_member
    own_seed = sklearn_seed(generator(seed, "correction"))
    return correction_for(*records, person_means(blind, rows.persons)[people], own_seed)


def heterogeneity(
    dataset: Dataset, trial: Trial, metric: Distance, shuffles: int, of_third_party: bool = False
) -> Measurement | str:
    """Between the target and the attacker, or the third party. Or why there is none."""
    dataset, parties = split(dataset, trial)
    try:
        sides = parties.target, parties.third_party if of_third_party else parties.attacker
        return measure(dataset.by_person(), *sides, metric=metric, permutations=shuffles)
    except Skip as reason:
        return str(reason)
