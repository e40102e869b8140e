"""The sentences of the page to sign, for benchmarks and audits. They assume no statistics."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd

from heteromia.evaluation.decision import Decision
from heteromia.evaluation.groups import LABEL, POOLED, SITE, is_exposed, worst_group
from heteromia.evaluation.verdict import Finding, Verdict
from heteromia.names import counted, listed, quoted
from heteromia.report import formats as show

TERMS = (
    "A member is someone the model was trained on. AUC is how often an attacker, shown a member "
    "and a non-member, picks the member: 0.50 is a guess, 1.00 is always. Brackets are 95% "
    "intervals, widened for the worst of several."
)
_HOPELESS = 100
"""No advice to collect more than this many times the evidence."""
_OPENINGS = {
    Finding.LEAK: "{subject} leaks",
    Finding.SMALL_LEAK: "{subject} leaks, on average a little",
    Finding.BORDERLINE: "{subject} shows a sign of a leak, but not a clear one",
    Finding.NO_LEAK: "{subject} shows no leak on average",
    Finding.TOO_LITTLE_EVIDENCE: "{subject} may or may not leak: there is too little evidence",
}


def finding(verdict: Verdict, unless: str = "", subject: str = "The model") -> str:
    """`unless` is another explanation of a leak, if there is one."""
    if verdict.finding is Finding.UNTESTABLE:
        return "None: no site has enough of both members and non-members."
    if verdict.finding is Finding.SUSPECT_INPUT:
        return "None: the input looks wrong. Read the warnings."
    auc = show.with_interval(verdict.auc, *verdict.interval)
    doubt = f", unless {unless}" if unless and verdict.leaks else ""
    subject = "The recipe" if verdict.basis == "rehearsal" else subject
    opening = f"{_OPENINGS[verdict.finding].format(subject=subject)} (AUC {auc}){doubt}."
    return f"{opening} {in_people(verdict)}".rstrip()


def in_people(verdict: Verdict) -> str:
    if not (found := confirmed(verdict)):
        return ""
    return (
        f"At {counted(round(100 * verdict.fpr), 'false alarm')} in 100, an attacker who holds a "
        f"person's record would confirm {found} members."
    )


def confirmed(verdict: Verdict) -> str:
    if math.isnan(verdict.tpr) or not verdict.is_clear_leak:
        return ""
    return f"about {100 * verdict.tpr:.0f} in 100" if verdict.tpr > 0.005 else "under 1 in 100"


def group_name(group: Any) -> str:
    by, value = group["by"], str(group["value"])
    if by is None:
        return "all members together"
    if value == POOLED:
        return "the small sites together"
    return f"{'class' if by == LABEL else by} {quoted(value)}"


def searched_auc(group: Any, limit: float | None = None) -> str:
    """With the interval that allows for having looked for the worst."""
    figures = group["auc"], group["auc_floor"], group["auc_high"]
    digits = 2 + any(abs(each - limit) < 0.005 for each in figures if limit)
    return f"AUC {show.with_interval(*figures, lambda each: show.number(each, digits))}"


def named_auc(group: Any) -> str:
    return f"{group_name(group)} ({searched_auc(group)})"


def worst_off(groups: pd.DataFrame, verdict: Verdict, inside: Collection[str] = ()) -> str:
    """Nothing if there are no groups to compare. `inside` are attacks on the training."""
    if (worst := worst_group(groups)) is None or verdict.leaks is None:
        return ""
    named = named_auc(worst) + ", over all observers" * (worst["attack"] in inside)
    if not is_exposed(worst):
        return f"No group stands out from chance; the highest is {named}."
    if worst["auc_floor"] <= verdict.auc:
        return f"Of the groups that surely leak, the highest is {named}; not clearly above average."
    return f"Worst off: {named}."


def decided(decision: Decision, where: str = "") -> str:
    """`where` follows the deciding group's name, in a study of several settings."""
    about, limit = decision.about, f"the limit of {decision.limit:g}"
    group = f"{group_name(about)}{where} ({searched_auc(about, decision.limit)})"
    if decision.outcome == "fail":
        return f"FAIL. Leakage is over {limit} for {group}."
    if decision.outcome == "pass":
        return f"PASS. Leakage is under {limit} in every class and site tested; nearest: {group}."
    reasons = [*decision.bars]
    if decision.untested:
        reasons.append(f"{listed(map(group_name, decision.untested), 3)} could not be tested")
    text = "UNDECIDED."
    if not math.isnan(decision.growth):
        text += f" Leakage may be on either side of {limit} for {group}."
    elif pd.isna(about["auc_high"]):
        text += f" There is no interval to hold against {limit}."
    else:
        text += f" The figures are under {limit}."
    return text + (f" It cannot pass, because {' and '.join(reasons)}." if reasons else "")


def more_needed(decision: Decision, now: int) -> int | None:
    """About how many more records or seeds would settle it, rounded up to two digits."""
    if not decision.growth < _HOPELESS:
        return None
    if decision.bars and decision.about["auc"] < decision.limit:  # it could not pass anyway
        return None
    more = max(1.0, now * (decision.growth - 1))
    step = 10 ** max(0, int(math.log10(more)) - 1)
    return int(math.ceil(more / step) * step)


def is_too_close(decision: Decision) -> bool:
    return bool(decision.growth >= _HOPELESS)


def over_but_uncounted(decision: Decision, groups: pd.DataFrame) -> str:
    """A decision counts classes and sites. It must not hide one of the user's own groups."""
    own = groups[~groups["by"].isin([LABEL, SITE]) & (groups["auc_floor"] > decision.limit)]
    if decision.outcome == "fail" or own.empty:
        return ""
    worst = own.loc[own["auc"].idxmax()]
    return f" But {group_name(worst)}, which the decision does not count, is over the limit."


def untested_groups(groups: pd.DataFrame) -> Iterator[str]:
    small = groups[groups["auc"].isna() & (groups["members"] > 0) & (groups["value"] != POOLED)]
    is_pooled = bool(((groups["value"] == POOLED) & groups["auc"].notna()).any())
    of_sites, is_alone = small["by"] == SITE, small["non_members"] == 0
    for sites, why in (
        (small[of_sites & is_alone], "no non-members"),
        (small[of_sites & ~is_alone], f"too few{', so pooled' * is_pooled}"),
    ):
        if len(sites):
            yield f"{sites_named(sites['value'])} ({why})"
    if len(others := small[small["by"] != SITE]):
        yield f"{listed(map(group_name, others.to_dict('records')), 3)} (too few)"


def sites_named(sites: Collection[object]) -> str:
    return f"site{'s' * (len(sites) > 1)} {listed((quoted(str(site)) for site in sites), 3)}"


def not_tested(clauses: Iterable[str]) -> str:
    return "; ".join([*clauses, "stronger attacks", "rebuilding records or their values."])


def short_hashes(hashes: list[str]) -> str:
    return f"SHA-256 {listed((each[:12] for each in hashes), 4)}"
