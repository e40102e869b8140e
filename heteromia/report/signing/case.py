"""All that a page to sign is made from, whether the model was audited or trained in a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from typing import TypeVar

import pandas as pd

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.decision import Decision, Standing
from heteromia.evaluation.secrets import SecretRow
from heteromia.evaluation.verdict import Outcome, Verdict
from heteromia.report.documents.sheet import Check

_Kind = TypeVar("_Kind", bound=kinds.Concern)


@dataclass(frozen=True)
class Opponent:
    """An attacker, with the best of all the attacks that it can run."""

    who: str
    """With what it holds. It can begin a sentence."""
    verdict: Verdict
    has_file: bool = False
    where: str = ""
    """In a study, the setting in which it was measured, such as " in heart"."""


@dataclass(frozen=True, kw_only=True)
class Case:
    outcome: Outcome | None
    decision: Decision | None
    """The one on which the outcome rests, if any has results."""
    concerns: Sequence[kinds.Concern]
    opponents: Sequence[Opponent]
    """From the one that holds least to the one that holds most."""
    where: str = ""
    """The setting of the opponents that the headline is about."""
    members: int | None
    groups: pd.DataFrame
    secrets: Sequence[SecretRow] = ()
    shares_file: bool
    counted_auc: float | None = None
    """What the file's numbers could give away, from how many they are."""
    answers_are: Standing
    file_is: Standing
    """How the attacks on each stand to the limit. Without a limit both are unsettled."""
    answers_would_pass: bool = False
    at_very_high_risk: int = 0
    lists: Check
    file: Check
    """These two hold unless a concern or an attack says otherwise."""
    fitness: Check
    may_leave: str
    """What a pass allows."""
    to_lower_the_leak: str
    otherwise: str
    """The next step, unless a fault or a leak calls for another."""

    def having(self, kind: type[_Kind]) -> list[_Kind]:
        return [concern for concern in self.concerns if isinstance(concern, kind)]

    @property
    def is_in_doubt(self) -> bool:
        """The attacks may have been blind, so a low figure means nothing."""
        return bool(self.having(kinds.Doubt))

    @property
    def strongest(self) -> Opponent | None:
        """Of those that do equally well, the one that holds least."""
        measured = (o for o in self.opponents if o.where == self.where and not isnan(o.verdict.auc))
        return max(measured, key=lambda opponent: opponent.verdict.auc, default=None)

    @property
    def exposed_in_file(self) -> kinds.HoldsPeople | None:
        """The worst thing that the file holds about single people."""
        held = self.having(kinds.HoldsPeople)
        return max(held, key=lambda part: (part.kind == "rows", part.people), default=None)


def standing_of(verdict: Verdict, limit: float) -> Standing:
    if verdict.auc_low > limit:
        return "over"
    return "under" if verdict.auc_high <= limit else "unsettled"


def worst_of(standings: Sequence[Standing]) -> Standing:
    return min(standings, key=("over", "unsettled", "under").index, default="under")
