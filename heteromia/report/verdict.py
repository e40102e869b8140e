"""The one wording of a verdict, for benchmarks and audits."""

from typing import Any

from heteromia.evaluation.verdict import Finding, Verdict
from heteromia.names import counted
from heteromia.report import formats as show

_SENTENCES = {
    Finding.LEAK: "the model leaks membership. {evidence}",
    Finding.SMALL_LEAK: "the model leaks membership, though little to these attacks. {evidence}",
    Finding.NO_LEAK: "these attacks found no leak. {evidence} A stronger attack still might.",
    Finding.TOO_LITTLE_EVIDENCE: (
        "there is too little evidence to say whether the model leaks. {evidence} More {more} "
        "would tell."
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


def evidence(stored: Any) -> dict[str, str]:
    """A row of `verdicts`, as a table's cells."""
    auc, p_value = show.interval(stored, "auc_membership"), show.p_value(stored["p_value"])
    return {"Best attack": stored["attack"], "Membership AUC": auc, "p": p_value}


def auroc_cell(summarised: Any) -> dict[str, str]:
    """Nothing for a run that is older than the column."""
    return {"AUROC": show.interval(summarised, "test_auroc")} if "test_auroc" in summarised else {}


def verdict_text(
    verdict: Verdict, attacks: int, *, seeds: int = 0, by_site: bool = True, is_warned: bool = False
) -> str:
    """In lower case, to follow a name. An audit has no seeds."""
    who, tested = f"The {verdict.attack} attack", f"p = {show.p_value(verdict.p_value)}"
    if attacks > 1:
        who = f"The best of {attacks} attacks, {verdict.attack},"
        tested += ", allowing for the number of attacks"
    found = (
        f"{who} tells members from non-members{' of the same site' * by_site} with an AUC of "
        f"{show.with_interval(verdict.auc, *verdict.interval)}, where 0.50 is chance "
        f"({tested}{('; ' + counted(seeds, 'seed')) * bool(seeds)})."
    )
    if verdict.leaks and verdict.interval[0] <= 0.5:
        found += f" More {'seeds' if seeds else 'rows'} would narrow the interval."
    sentence = _WARNED if verdict.leaks and is_warned else _SENTENCES[verdict.finding]
    return sentence.format(evidence=found, more="seeds or rows" if seeds else "rows")
