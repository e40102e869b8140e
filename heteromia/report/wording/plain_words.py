"""A decision's figures in sentences, for studies and audits."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd

from heteromia.evaluation.concerns import RehearsalNearLimit, UntestedGroups
from heteromia.evaluation.decision import Decision
from heteromia.evaluation.groups import LABEL, POOLED, SITE, is_exposed, worst_group
from heteromia.evaluation.verdict import Verdict
from heteromia.names import listed, quoted
from heteromia.report.documents import formats as show
from heteromia.report.wording.concerns import reason
from heteromia.report.wording.group_names import group_name, sites_named

_HOPELESS = 100
"""No advice to collect more than this many times the evidence."""


def not_tested(particulars: Iterable[str]) -> str:
    return (
        "; ".join([*particulars, "stronger attacks", "working out records from its numbers"]) + "."
    )


def group_auc(group: Any) -> show.Shown:
    """With the interval that decides, whose lower end allows for having looked for the worst."""
    return show.with_interval(group["auc"], group["auc_floor"], group["auc_high"])


def named_auc(group: Any, where: str = "") -> str:
    return f"{group_name(group)}{where} (AUC {group_auc(group)})"


def _rounding_note(decision: Decision) -> str:
    """Two digits can hide on which side of the limit the end that decides lies."""
    end = decision.about["auc_floor" if decision.outcome == "fail" else "auc_high"]
    if (
        decision.basis == "expected"
        or decision.disqualifiers
        or not abs(end - decision.limit) < 0.005
    ):
        return ""
    which = "lower" if decision.outcome == "fail" else "upper"
    side = "over" if end > decision.limit else "within"
    return f" Before rounding, its interval's {which} end is just {side} the limit."


def worst_off(groups: pd.DataFrame, verdict: Verdict, inside: Collection[str] = ()) -> str:
    """Nothing if there are no groups to compare. `inside` are attacks on the training."""
    if (worst := worst_group(groups)) is None or verdict.leaks is None:
        return ""
    named = named_auc(worst, at_site(groups, worst))
    if worst["attack"] in inside:
        named += ", over all observers"
    if not is_exposed(worst):
        return f"No group stands out from chance; the highest is {named}."
    if worst["auc_floor"] <= verdict.auc:
        return f"Of the groups that surely leak, the highest is {named}; not clearly above average."
    return f"Worst off: {named}."


def at_site(groups: pd.DataFrame, group: Any) -> str:
    """What follows a group's name, among those of a consortium's several sites."""
    is_one_of_several = "target" in groups and groups["target"].nunique() > 1
    return f" at site {quoted(group['target'])}" if is_one_of_several else ""


def decided(decision: Decision, groups: pd.DataFrame, where: str = "") -> str:
    """`where` follows the deciding group's name, in a study of several settings."""
    return _decided(decision, where) + _rounding_note(decision) + _uncounted(decision, groups)


def _decided(decision: Decision, where: str) -> str:
    about, limit = decision.about, f"the limit of {decision.limit:g}"
    group = named_auc(about, where)
    if decision.outcome == "fail":
        reasons = [*map(reason, decision.disqualifiers[:2])]
        is_over = decision.is_over_limit or not reasons
        whatever = f"The model cannot leave, because {'; and '.join(reasons)}." if reasons else ""
        return " ".join(
            filter(None, ["FAIL.", whatever, _failed(decision, where) if is_over else ""])
        )
    if decision.outcome == "pass":
        if decision.basis == "expected":  # the measured interval is not what it rests on
            group = f"{group_name(about)} (measured AUC {about['auc']:.2f}; see Basis)"
        return f"PASS. Leakage is under {limit} in every class and site tested; nearest: {group}."
    is_near = any(isinstance(each, RehearsalNearLimit) for each in decision.blockers)
    if is_near or not math.isnan(decision.growth):
        text = f"UNDECIDED. Leakage may be on either side of {limit} for {group}."
    elif pd.isna(about["auc_high"]):
        text = f"UNDECIDED. There is no interval to hold against {limit}."
    else:
        text = f"UNDECIDED. The figures are under {limit}."
    if obstacles := dict.fromkeys(map(reason, decision.blockers)):
        text += f" It cannot pass, because {'; and '.join(obstacles)}."
    return text


def _failed(decision: Decision, where: str) -> str:
    """First whether everyone is over the limit, since that changes what can be done."""
    about, limit = decision.about, f"the limit of {decision.limit:g}"
    everyone = named_auc(decision.everyone, where)
    group = named_auc(about)
    if decision.everyone_is == "over":
        stands_out = about["auc_floor"] > decision.everyone["auc"]
        most = f", and most for {group}" if stands_out else ""
        return f"Leakage is over {limit} for {everyone}{most}."
    standing = "under" if decision.everyone_is == "under" else "not clearly over"
    return f"Leakage is {standing} {limit} for {everyone}, but over it for {group}."


def more_needed(decision: Decision, now: int) -> int | None:
    """About how many more records or seeds would settle it, rounded up to two digits."""
    if not decision.growth < _HOPELESS:
        return None
    is_blocked = any(not isinstance(each, UntestedGroups) for each in decision.blockers)
    if is_blocked and decision.about["auc"] < decision.limit:  # it could not pass anyway
        return None
    more = max(1.0, now * (decision.growth - 1))
    step = 10 ** max(0, int(math.log10(more)) - 1)
    return int(math.ceil(more / step) * step)


def _uncounted(decision: Decision, groups: pd.DataFrame) -> str:
    """A decision counts classes and sites. It must not hide one of the user's own groups."""
    own = groups[~groups["by"].isin([LABEL, SITE]) & (groups["auc_floor"] > decision.limit)]
    if decision.outcome == "fail" or own.empty:
        return ""
    worst = own.loc[own["auc"].idxmax()]
    named = group_name(worst) + at_site(groups, worst)
    return f" But {named}, which the decision does not count, is over the limit."


def untested_groups(groups: pd.DataFrame) -> Iterator[str]:
    small = groups[groups["auc"].isna() & (groups["members"] != 0) & (groups["value"] != POOLED)]
    is_pooled = bool(((groups["value"] == POOLED) & groups["auc"].notna()).any())
    of_sites, is_alone = small["by"] == SITE, small["non_members"] == 0
    for sites, why in (
        (small[of_sites & is_alone], "no non-members"),
        (small[of_sites & ~is_alone], "too few, so pooled" if is_pooled else "too few"),
    ):
        if len(sites):
            yield f"{sites_named(sites['value'])} ({why})"
    if len(others := small[small["by"] != SITE]):
        names = (group_name(row) + at_site(groups, row) for row in others.to_dict("records"))
        yield f"{listed(names, 3)} (too few)"


def short_hashes(hashes: list[str]) -> str:
    return f"SHA-256 {listed((each[:12] for each in hashes), 4)}"
