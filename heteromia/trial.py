"""The pure functions that workers run for one trained target. All results are plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.attacks.protocol import Attack, View
from heteromia.datasets.encoding import Dataset
from heteromia.errors import Skip
from heteromia.models.network import Network
from heteromia.models.observed import References, Round
from heteromia.models.recipe import Model
from heteromia.scoring import best_threshold
from heteromia.splits.kinds import Parties, deal_parties, hidden_column
from heteromia.splits.partition import Group, Partition, partition
from heteromia.splits.roles import Assignment

Arrays = Mapping[str, Any]
Style = Literal["online", "offline"]
_ROUND_FIELDS = [field.name for field in fields(Round)]


@dataclass(frozen=True)
class Deal:
    """Who holds which rows."""

    dataset: str
    split: str
    roles: Assignment
    seed: int

    def apply(self, dataset: Dataset) -> tuple[Dataset, Parties]:
        """The table as models see it, and its rows by party."""
        parties = deal_parties(dataset, self.split, self.roles, self.seed)
        return dataset.without(hidden_column(dataset, self.split)), parties


def train(dataset: Dataset, deal: Deal, model: Model) -> Arrays:
    """Train the target, and keep all that attacks and scoring will need of it."""
    from heteromia.models.training import Problem, train_target

    dataset, parties = deal.apply(dataset)
    rows = partition(parties, dataset.repeated, deal.seed)
    problem = Problem(dataset.encode(model.features), dataset.labels, len(dataset.classes))
    outputs, rounds = train_target(
        problem, model, rows.clients, rows.scored, generator(deal.seed, "target")
    )
    return {
        "scored": rows.scored,
        "groups": rows.groups,
        "duplicates": rows.duplicates,
        "features": problem.features[rows.scored],
        "labels": problem.labels[rows.scored],
        "outputs": outputs,
    } | {
        name: np.stack([getattr(seen, name) for seen in rounds])
        for name in _ROUND_FIELDS
        if rounds and getattr(rounds[0], name) is not None
    }


def scored_rows(trained: Arrays) -> Partition:
    return Partition((), trained["scored"], trained["groups"], int(trained["duplicates"]))


def complementary_halves(rows: Ints, count: int, rng: np.random.Generator) -> list[Ints]:
    """Pairs of halves, so that each row is in exactly half of an even number of models."""
    return [half for _ in range(count // 2) for half in np.array_split(rng.permutation(rows), 2)]


def train_references(
    dataset: Dataset, deal: Deal, model: Model, style: Style, count: int
) -> Arrays:
    """Online references train on halves of all rows in question, offline ones of the attacker's.

    Neither kind depends on which rows the target trained on.
    """
    from heteromia.models.training import Problem, train_many

    dataset, parties = deal.apply(dataset)
    rows = partition(parties, dataset.repeated, deal.seed)
    if style == "online":
        pools = [
            np.union1d(parties.target, rows.scored[rows.positions(Group.THIRD_PARTY)]),
            np.union1d(parties.attacker, rows.scored[rows.positions(Group.OWN_THIRD_PARTY)]),
            *parties.other_clients,
        ]
    else:
        pools = [parties.attacker]
    halves = [
        complementary_halves(pool, count, generator(deal.seed, style, i))
        for i, pool in enumerate(pools)
    ]
    clients = list(zip(*halves, strict=True))
    problem = Problem(dataset.encode(model.features), dataset.labels, len(dataset.classes))
    rngs = [generator(deal.seed, style, "model", number) for number in range(count)]
    return {
        "log_probabilities": train_many(problem, model, clients, rows.scored, rngs).astype(
            np.float32
        ),
        "trained_on": np.array([np.isin(rows.scored, np.concatenate(each)) for each in clients]),
    }


def why_impossible(attack: Attack, model: Model) -> str | None:
    if "updates" in attack.needs and model.kind != "federated":
        return f"it needs a federation's updates, and a {model.kind} model has none"
    if "weights" in attack.needs and not model.is_network:
        return f"it needs gradients, and a {model.kind} model has none"
    return None


def reference_style(attack: Attack) -> Style | None:
    return (
        "online" if "online" in attack.needs else "offline" if "offline" in attack.needs else None
    )


def view_for(
    attack: Attack, trained: Arrays, references: Arrays | None, model: Model, known_ratio: float
) -> View:
    if reason := why_impossible(attack, model):
        raise Skip(reason)
    known, is_member = scored_rows(trained).known(known_ratio)
    given = len(known) if "known" in attack.needs else 0
    own: Mask = trained["groups"] >= Group.OWN_MEMBER
    view = View(trained["features"], trained["labels"], own, known[:given], is_member[:given])
    if "outputs" in attack.needs:
        view = replace(view, _outputs=trained["outputs"])
    if attack.needs & {"weights", "updates"}:
        network = Network(
            (trained["features"].shape[1], *model.hidden, trained["outputs"].shape[1])
        )
        visible = _ROUND_FIELDS if "updates" in attack.needs else ["parameters"]
        rounds = [Round(*seen) for seen in zip(*(trained[name] for name in visible), strict=True)]
        view = replace(view, _white_box=(network, rounds))
    if references and reference_style(attack):
        view = replace(
            view, _references=References(references["log_probabilities"], references["trained_on"])
        )
    return view


def threshold_for(scores: Floats, rows: Partition, known_ratio: float) -> float:
    """The lowest of the cuts that are most accurate on the attacker's known rows.

    Its own members come from another site than the target's, and may well score higher, so the cut
    stays close to its non-members.
    """
    known, is_member = rows.known(known_ratio)
    members, non_members = scores[known[is_member]], scores[known[~is_member]]
    best = best_threshold(members, non_members)
    below = non_members[non_members <= best]
    return float(below.max()) if len(below) else best
