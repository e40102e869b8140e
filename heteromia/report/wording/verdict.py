"""The one wording of a verdict, for benchmarks and audits."""

from typing import Any

from heteromia.evaluation.verdict import Finding, Verdict
from heteromia.names import counted
from heteromia.report.documents import formats as show

_SENTENCES = {
    Finding.LEAK: "{subject} leaks membership. {evidence}",
    Finding.SMALL_LEAK: (
        "{subject} leaks membership, though on average little to these attacks. {evidence}"
    ),
    Finding.BORDERLINE: (
        "there is a sign of a leak, but its interval reaches chance. {evidence} More {more} would "
        "tell."
    ),
    Finding.NO_LEAK: (
        "on average, these attacks found no leak. {evidence} A stronger attack still might."
    ),
    Finding.TOO_LITTLE_EVIDENCE: (
        "there is too little evidence to say whether {subject} leaks on average. {evidence} More "
        "{more} would tell."
    ),
    Finding.UNTESTABLE: (
        "no site has enough of both members and non-members, so leakage cannot be told from site "
        "recognition. Add non-members from the members' own site."
    ),
    Finding.SUSPECT_INPUT: "undecided: the input looks wrong. Read the warnings.",
}
_WARNED = (
    "members can be told from non-members, but read the warnings before calling it a leak. "
    "{evidence}"
)


def verdict_cell(verdict: Verdict, outcome: str | None) -> dict[str, str]:
    """A setting has one word in every table: its decision, or without a limit whether it leaks."""
    if outcome:
        return {"Decision": outcome}
    return {
        "Leak": "leaks" if verdict.is_clear_leak else "unclear" if verdict.leaks else "not shown"
    }


def evidence(stored: Any) -> dict[str, str]:
    """A row of `verdicts`, as a table's cells."""
    auc, p_value = show.interval(stored, "auc_membership"), show.p_value(stored["p_value"])
    return {"Best attack": stored["attack"], "Membership AUC": auc, "p": p_value}


def auroc_cell(summarised: Any) -> dict[str, str]:
    """Nothing for a run that is older than the column."""
    return {"AUROC": show.interval(summarised, "test_auroc")} if "test_auroc" in summarised else {}


def utility_cells(summarised: Any) -> dict[str, str]:
    return {
        "On members %": show.percent(summarised["train_accuracy"]),
        "On held-out %": show.percent_interval(summarised, "test_accuracy"),
        "Baseline %": show.percent(summarised["baseline_accuracy"]),
        **auroc_cell(summarised),
    }


def verdict_text(
    verdict: Verdict,
    attacks: int,
    *,
    seeds: int = 0,
    by_site: bool = True,
    is_warned: bool = False,
    subject: str = "the model",
) -> str:
    """In lower case, to follow a name. An audit has no seeds."""
    who, tested = f"The {verdict.attack} attack", f"p = {show.p_value(verdict.p_value)}"
    if attacks > 1:
        who = f"The best of {attacks} attacks, {verdict.attack},"
        tested += ", allowing for the number of attacks"
    if seeds:
        tested += f"; {counted(seeds, 'seed')}"
    others = "non-members of the same site" if by_site else "non-members"
    found = (
        f"{who} tells members from {others} with an AUC of "
        f"{show.with_interval(verdict.auc, *verdict.interval)}, where 0.50 is chance "
        f"({tested})."
    )
    sentence = _WARNED if verdict.is_clear_leak and is_warned else _SENTENCES[verdict.finding]
    if verdict.basis == "rehearsal":
        return f"in the rehearsal, {sentence}".format(
            subject="the recipe", evidence=found, more="members"
        )
    more = "seeds or rows" if seeds else "rows"
    return sentence.format(subject=subject, evidence=found, more=more)
