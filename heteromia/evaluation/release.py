"""What a release tried and chose, as data, and the rules by which it chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from heteromia.adapters.protocol import Task
from heteromia.arrays import Floats
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.concerns import Blocker, RepeatedTries
from heteromia.evaluation.decision import REHEARSAL_ERROR
from heteromia.evaluation.evidence import Evidence
from heteromia.evaluation.fitness import Comparison, Likeness
from heteromia.statistics import ALPHA

MOST_TRIES = 3
SMALL_CHANGE = 0.02
"""The most by which any answer of the researcher's own model may move."""
Kind = Literal["own", "proved", "simplified", "restrained", "copy"]
Fate = Literal[
    "unfitted", "changed", "blocked", "leaks", "loses", "unfit", "passed-over", "failed", "chosen"
]


@dataclass(frozen=True)
class Change:
    """In a probability or a risk; or in a number, in the outcome's standard deviations."""

    largest: float
    mean: float

    @classmethod
    def between(cls, before: Floats, after: Floats, unit: float) -> Self:
        moves = np.abs(after - before).max(axis=1) / unit
        return cls(float(moves.max()), float(moves.mean()))

    @property
    def is_small(self) -> bool:
        return self.largest <= SMALL_CHANGE


@dataclass(frozen=True)
class Tried:
    name: str
    kind: Kind
    is_stand_in: bool = True
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that a restrained model changes."""
    fate: Fate = "passed-over"
    utility: float = nan
    """By cross-validation on the members, like the next three."""
    loss: float = nan
    auc: float = nan
    """Of its worst class or site, by its answers or its file."""
    auc_high: float = nan
    blockers: list[Blocker] = field(default_factory=list)
    problem: str = ""
    """Another program's words for why it could not be fitted."""
    change: Change | None = None
    """Of the researcher's own model, by being written again."""
    shortfalls: list[Comparison] = field(default_factory=list)
    """Where a stand-in is not fit to use."""
    non_members_loss: float = nan
    audited_auc_high: float = nan
    """If it got that far."""


@dataclass(frozen=True)
class Released:
    tried: Tried
    audit: Assessment
    hashes: dict[str, str]
    """The SHA-256 of each file that may leave, by name. The model's comes first."""
    likeness: Likeness | None
    command: str
    """That audits it again."""

    @property
    def file(self) -> str:
        return next(iter(self.hashes))


@dataclass(frozen=True)
class Search:
    original: Assessment
    """Its audit, with few references, which checked the lists."""
    task: Task
    max_loss: float
    tried: list[Tried] = field(default_factory=list)
    released: Released | None = None
    stopped_by: list[Blocker] = field(default_factory=list)
    """Faults of the input, which no other model would mend."""

    @property
    def limit(self) -> float:
        assert self.original.decision
        return self.original.decision.limit

    @property
    def needed_limit(self) -> float:
        """About the lowest at which a candidate within the loss would have passed, or NaN."""
        useful = self._measured.query("not (worst_loss > @self.max_loss or is_unfit)")
        highs = useful["audited_auc_high"].fillna(useful["auc_high"])
        return float(highs[highs > self.limit].min())

    @property
    def needed_loss(self) -> float:
        """About the least at which a candidate under the limit would have been taken, or NaN."""
        found = self._measured
        under = found[found["audited_auc_high"].fillna(found["auc_high"]) <= self.limit]
        losses = under["worst_loss"]
        return float(losses[losses > self.max_loss].min())

    @property
    def _measured(self) -> pd.DataFrame:
        rows = [
            (
                np.fmax(t.loss, t.non_members_loss),
                bool(t.shortfalls),
                t.auc_high,
                t.audited_auc_high,
            )
            for t in self.tried
            if t.fate not in ("unfitted", "changed", "blocked")
        ]
        names = ["worst_loss", "is_unfit", "auc_high", "audited_auc_high"]
        return pd.DataFrame(rows, columns=names, dtype=float).astype({"is_unfit": bool})


def unfitted(tried: Tried, error: Exception) -> Tried:
    problem = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return replace(tried, fate="unfitted", problem=problem)


def made(tried: Tried) -> Tried:
    """With the fate of one that its file rules out."""
    if tried.blockers:
        return replace(tried, fate="blocked")
    return replace(tried, fate="changed") if tried.change and not tried.change.is_small else tried


def screened(tried: Tried, limit: float, max_loss: float) -> Tried:
    """With the fate of one that need not be audited. Half the rows leak more than all of them."""
    if tried.auc > limit + REHEARSAL_ERROR:
        return replace(tried, fate="leaks")
    if not tried.loss <= max_loss or tried.non_members_loss > max_loss:
        return replace(tried, fate="loses")
    return replace(tried, fate="unfit") if tried.shortfalls else tried


def finalists(tried: Sequence[Tried], limit: float, most: int) -> list[Tried]:
    """In the order of their audits, which is fixed before the first.

    The most useful of those that should pass comes first, and each later one leaks less.
    """
    left = [each for each in tried if each.fate == "passed-over"]
    safest, order = min(left, key=lambda each: each.auc_high, default=None), list[Tried]()
    for each in sorted(left, key=lambda each: -each.utility):
        if each.auc_high <= (order[-1].auc_high if order else limit) and each is not safest:
            order.append(each)
        elif each is safest:
            break
    return [*order[: most - 1], safest] if safest and most else []


def audited(tried: Tried, audit: Assessment, limit: float) -> Tried:
    assert audit.decision
    fate: Fate = "chosen"
    high = min(audit.decision.about["auc_high"], limit)  # as the expected leak may have it
    if audit.decision.outcome != "pass":
        fate, high = "failed", max(audit.verdict.auc_high, audit.decision.about["auc_high"])
    return replace(tried, fate=fate, blockers=audit.blockers, audited_auc_high=high)


def allowing_for_tries(audit: Assessment, tries: int) -> Assessment:
    """The n-th model that meets the same non-members must pass with n times less room for error.

    So a pass here is a pass in a plain audit too.
    """
    if not audit.decision or audit.decision.outcome != "pass":
        return audit
    stretch = float(ndtri(ALPHA / 2 / tries) / ndtri(ALPHA / 2))

    def wider(figures: Any) -> Any:
        return figures.auc + stretch * (figures.auc_high - figures.auc)

    def widened(evidence: Evidence | None) -> Evidence | None:
        return evidence and replace(
            evidence,
            verdict=replace(evidence.verdict, auc_high=wider(evidence.verdict)),
            groups=evidence.groups.assign(auc_high=wider),
        )

    expected = audit.expected and replace(
        audit.expected,
        groups=[replace(each, auc_high=wider(each)) for each in audit.expected.groups],
    )
    verdict = replace(audit.evidence.verdict, auc_high=wider(audit.verdict))
    bases: dict[str, Any] = {
        name: widened(getattr(audit, name)) for name in ("measured", "rehearsal", "by_file")
    }
    secrets = [
        replace(row, gains=tuple((gain, stretch * error) for gain, error in row.gains))
        for row in audit.secret_rows
    ]
    strict = replace(audit, verdict=verdict, expected=expected, secret_rows=secrets, **bases)
    if strict.concluded(audit.decision.limit).verdict.decision == "pass":
        return audit
    blocked = replace(audit, concerns=[*audit.concerns, RepeatedTries(tries)])
    return replace(blocked, verdict=audit.evidence.verdict).concluded(audit.decision.limit)
