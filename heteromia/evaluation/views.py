"""Running an attack on what its threat model allows, and on nothing else."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from traceback import TracebackException
from typing import Any, Self

import numpy as np

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.attacks.protocol import Attack, View, checked_scores
from heteromia.attacks.registry import all_attacks, attack_for
from heteromia.models.network import Network
from heteromia.models.observed import Exchange, FirstRounds, References, Round
from heteromia.models.totals import Totals
from heteromia.runtime.fingerprints import Fingerprint
from heteromia.runtime.pool import Pool


@dataclass(frozen=True)
class TrainedTarget:
    """The model under attack, as it shows on the rows to score. Membership is no part of it."""

    features: Floats
    """(rows, features)"""
    labels: Ints
    outputs: Floats
    """(rows, classes) log probabilities."""
    network: Network | None = None
    rounds: Sequence[Round] = ()
    first_rounds: FirstRounds | None = None
    totals: Totals | None = None

    @property
    def is_regression(self) -> bool:
        return self.labels.dtype.kind == "f"


@dataclass(frozen=True)
class Knowledge:
    """What the attacker holds itself. The fields but the last are those of `View`."""

    own: Mask
    known: Ints
    known_is_member: Mask
    persons: Ints | None = None
    clients: Ints | None = None
    """The client at which each row would have been trained, if it was."""

    @classmethod
    def none(cls, rows: int, persons: Ints | None = None) -> Self:
        return cls(np.zeros(rows, bool), np.arange(0), np.zeros(0, bool), persons)


class AttackFailed(RuntimeError):
    """One attack raised, or lost its worker, which is then the cause. The others carry on."""

    def __init__(self, reason: str, traceback: str = "") -> None:
        super().__init__(reason)
        self.traceback = traceback

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """As text, since not every error can travel."""
        frames = TracebackException.from_exception(error)
        return cls(f"{type(error).__name__}: {error}", "".join(frames.format()))


def view_for(
    attack: Attack, target: TrainedTarget, knowledge: Knowledge, references: References | None
) -> View:
    given = slice(None if "known" in attack.needs else 0)
    known, is_member = knowledge.known[given], knowledge.known_is_member[given]
    view = View(target.features, target.labels, knowledge.own, known, is_member)
    view = replace(view, persons=knowledge.persons)
    if "outputs" in attack.needs:
        view = replace(view, _outputs=target.outputs)
    if "file" in attack.needs:
        view = replace(view, _totals=target.totals)
    if target.network and attack.needs & {"weights", "updates"}:
        rounds = [r if "updates" in attack.needs else Round(r.parameters) for r in target.rounds]
        view = replace(view, _white_box=(Network(tuple(target.network.sizes)), rounds))
    if target.network and target.first_rounds and attack.needs_opening:
        exchanges = _exchanges(attack, target.first_rounds, knowledge)
        view = replace(view, _exchanges=(Network(tuple(target.network.sizes)), exchanges))
    return replace(view, _references=references) if attack.reference_style else view


def _exchanges(attack: Attack, first_rounds: FirstRounds, knowledge: Knowledge) -> list[Exchange]:
    sent, clients = first_rounds.shared[:-1], knowledge.clients
    assert clients is not None
    if "first_updates" not in attack.needs:
        return [Exchange(np.arange(len(clients)), sent, first_rounds.shared[1:])]
    return [
        Exchange(np.flatnonzero(clients == client), sent, first_rounds.returned[client])
        for client in np.unique(clients)
    ]


def run_attack(
    attack: Attack,
    view: View,
    seed: int,
    pool: Pool | None = None,
    expected: Fingerprint | None = None,
) -> Floats:
    """(rows,) scores. On a pool the attack can harm nothing else, and fails as `AttackFailed`."""
    if pool is None:
        return checked_scores(attack, view, generator(seed, "attack", attack.name))
    sent = attack.name if all_attacks().get(attack.name) is attack else attack
    verified: Callable[..., Any] = expected.call if expected else operator.call
    try:
        scores: Floats | AttackFailed = pool.call(verified, _scores_or_failure, sent, view, seed)
    except Exception as error:
        raise AttackFailed(str(error)) from error
    if isinstance(scores, AttackFailed):
        raise scores
    return scores


def _scores_or_failure(attack: Attack | str, view: View, seed: int) -> Floats | AttackFailed:
    try:
        return run_attack(attack_for(attack), view, seed)
    except BaseException as error:  # sys.exit too
        return AttackFailed.of(error)
