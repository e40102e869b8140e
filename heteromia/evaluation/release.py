"""What a release tried and chose, as data, and the rules by which it chooses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import nan
from typing import Any, Literal

import pandas as pd
from scipy.special import ndtri

from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.concerns import Blocker, RepeatedTries
from heteromia.evaluation.decision import REHEARSAL_ERROR
from heteromia.evaluation.evidence import Evidence
from heteromia.statistics import ALPHA

MOST_TRIES = 3
Kind = Literal["own", "restrained", "copy"]
Fate = Literal["unfitted", "blocked", "leaks", "loses", "passed-over", "failed", "chosen"]


@dataclass(frozen=True)
class Tried:
    name: str
    kind: Kind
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
    audited_auc_high: float = nan
    audited_loss: float = nan
    """Against the non-members, if it got that far."""


@dataclass(frozen=True)
class Likeness:
    """How a stand-in does on the non-members, beside the original."""

    figures: pd.DataFrame
    """`measure`, `by`, `value`, `original` and `released`."""
    curves: dict[str, pd.DataFrame]
    """For each of the two models, the mean `predicted` and `observed` in bands of its answers."""


@dataclass(frozen=True)
class Released:
    tried: Tried
    audit: Assessment
    file: str
    sha256: str
    removed: list[str]
    """From the researcher's own model."""
    likeness: Likeness | None
    command: str
    """That audits it again."""


@dataclass(frozen=True)
class Search:
    original: Assessment
    """Its audit, with few references, which checked the lists."""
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
        useful = self._measured.query(
            "not (loss > @self.max_loss or audited_loss > @self.max_loss)"
        )
        highs = useful["audited_auc_high"].fillna(useful["auc_high"])
        return float(highs[highs > self.limit].min())

    @property
    def needed_loss(self) -> float:
        """About the least at which a candidate under the limit would have been taken, or NaN."""
        found = self._measured
        under = found[found["audited_auc_high"].fillna(found["auc_high"]) <= self.limit]
        losses = under[["loss", "audited_loss"]].max(axis=1)
        return float(losses[losses > self.max_loss].min())

    @property
    def _measured(self) -> pd.DataFrame:
        names = ["loss", "audited_loss", "auc_high", "audited_auc_high"]
        rows = [vars(each) for each in self.tried if each.fate not in ("unfitted", "blocked")]
        return pd.DataFrame(rows, columns=names, dtype=float)


def screened(found: Tried, limit: float, max_loss: float) -> Tried:
    """With the fate of one that need not be audited. Half the rows leak more than all of them."""
    if found.blockers:
        return replace(found, fate="blocked")
    if found.auc > limit + REHEARSAL_ERROR:
        return replace(found, fate="leaks")
    return replace(found, fate="loses") if not found.loss <= max_loss else found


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
    return [*order[: most - 1], safest] if safest else []


def audited(tried: Tried, audit: Assessment, search: Search) -> Tried:
    """With its fate, once it has met the non-members."""
    assert audit.decision and audit.utility and search.original.utility
    loss = 0.0 if tried.kind == "own" else search.original.utility.value - audit.utility.value
    fate: Fate = "chosen" if loss <= search.max_loss else "loses"
    high = min(audit.decision.about["auc_high"], search.limit)  # as the expected leak may have it
    if audit.decision.outcome != "pass":
        fate, high = "failed", max(audit.verdict.auc_high, audit.decision.about["auc_high"])
    return replace(
        tried, fate=fate, blockers=audit.blockers, audited_auc_high=high, audited_loss=loss
    )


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
