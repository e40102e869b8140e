"""Running an attack on what its threat model allows, and on nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from heteromia.arrays import Floats, Ints, Mask, generator
from heteromia.attacks.protocol import Attack, View, checked_scores
from heteromia.attacks.registry import all_attacks
from heteromia.models.network import Network
from heteromia.models.observed import References, Round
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


@dataclass(frozen=True)
class Knowledge:
    """What the attacker holds itself. The fields are those of `View`."""

    own: Mask
    known: Ints
    known_is_member: Mask

    @classmethod
    def none(cls, rows: int) -> Self:
        return cls(np.zeros(rows, bool), np.arange(0), np.zeros(0, bool))


class AttackFailed(RuntimeError):
    """One attack raised, or lost its worker, which is then the cause. The others carry on."""


def view_for(
    attack: Attack, target: TrainedTarget, knowledge: Knowledge, references: References | None
) -> View:
    given = slice(None if "known" in attack.needs else 0)
    known, is_member = knowledge.known[given], knowledge.known_is_member[given]
    view = View(target.features, target.labels, knowledge.own, known, is_member)
    if "outputs" in attack.needs:
        view = replace(view, _outputs=target.outputs)
    if target.network and attack.needs & {"weights", "updates"}:
        rounds = [r if "updates" in attack.needs else Round(r.parameters) for r in target.rounds]
        view = replace(view, _white_box=(Network(tuple(target.network.sizes)), rounds))
    return replace(view, _references=references) if attack.reference_style else view


def run_attack(name: str, view: View, seed: int, pool: Pool | None = None) -> Floats:
    """(rows,) scores. On a pool the attack can harm nothing else, and fails as `AttackFailed`."""
    if pool is None:
        return checked_scores(all_attacks()[name], view, generator(seed, "attack", name))
    try:
        scores = pool.call(_scores_or_reason, name, view, seed)
    except Exception as error:
        raise AttackFailed(str(error)) from error
    if isinstance(scores, str):
        raise AttackFailed(scores)
    return scores


def _scores_or_reason(name: str, view: View, seed: int) -> Floats | str:
    try:
        return run_attack(name, view, seed)
    except BaseException as error:  # sys.exit too; and as text, since not every error can travel
        return f"{type(error).__name__}: {error}"
