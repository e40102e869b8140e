"""The page to sign, for audits and studies alike. Each gives its own `Parts`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from heteromia.evaluation.concerns import Caution
from heteromia.evaluation.decision import Decision
from heteromia.evaluation.risk import RiskRow
from heteromia.evaluation.verdict import Outcome
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Facts
from heteromia.report.wording import plain_words as words
from heteromia.report.wording.proof_words import NOT_COVERED

_VERY_HIGH = 0.9
_TERMS = (
    "A member is someone the model was trained on. AUC is how often an attacker, shown a member "
    "and a non-member, picks the member: 0.50 is a guess, 1.00 is always. Brackets are 95% "
    "intervals. A group's starts lower, as it is the worst of several."
)


@dataclass(frozen=True, kw_only=True)
class Parts:
    outcome: Outcome | None
    decision: Decision | None
    """The one on which the outcome rests, if any has results."""
    decision_text: str
    note: str | None
    findings: dict[str, str]
    """By heading."""
    sharing: str = ""
    basis: str = ""
    risk_counts: Sequence[RiskRow]
    warnings: Sequence[str]
    next_steps: Sequence[str]
    untested: Sequence[str]
    analysed: str
    is_proved: bool = False


def page_to_sign(parts: Parts) -> Facts:
    untested = [*parts.untested, "stronger attacks", "rebuilding records or their values"]
    gaps = (
        {"Not covered": f"{NOT_COVERED}."}
        if parts.is_proved
        else {"Not tested": f"{'; '.join(untested)}."}
    )
    at_risk = "" if parts.is_proved else _at_very_high_risk(parts.risk_counts, parts.outcome)
    answers = {
        "Decision": parts.decision_text or "None, as no limit was set.",
        "Note": parts.note or "",
        **parts.findings,
        "Shared": parts.sharing,
        "Basis": parts.basis,
        "Records": at_risk,
        "Warnings": " ".join(parts.warnings),
        "Next": " ".join([*parts.next_steps, *_to_unblock(parts.decision)]),
        **gaps,
        "Analysed": parts.analysed,
        "Terms": _TERMS,
    }
    return Facts.of(answers, parts.outcome, parts.is_proved)


def _at_very_high_risk(counts: Sequence[RiskRow], outcome: Outcome | None) -> str:
    """Of several models' counts, the worst. Only a pass says so when there is nobody."""
    rows = [row for row in counts if row.level == _VERY_HIGH]
    worst = max(rows, key=lambda row: row.above - row.by_chance, default=None)
    at_risk = f"at very high risk (an AUC of their own above {_VERY_HIGH:g})"
    if worst and (excess := round(worst.above - worst.by_chance)) > 0:
        few = f"{show.people(excess)} of the members' {worst.records:,} records"
        text = f"Beyond chance, {few} are {at_risk}."
        return f"{text} The limit does not speak for them." if outcome else text
    if outcome != "pass":
        return ""
    found = (
        f"Beyond chance, no member is {at_risk}" if worst else "Their own risks were not measured"
    )
    return f"{found}. The limit is on groups, and does not speak for any one person."


def _to_unblock(decision: Decision | None) -> Iterator[str]:
    if not decision or decision.outcome != "undecided":
        return
    if any(isinstance(each, Caution) for each in decision.blockers):
        yield "Mend what the warnings name, and run this again."
    if decision.untested:
        yield "Add records of the groups that could not be tested."


def decision_text(decision: Decision, groups: pd.DataFrame, where: str = "") -> str:
    """`where` follows the deciding group's name, in a study of several settings."""
    return words.decided(decision, where) + words.over_but_uncounted(decision, groups)
