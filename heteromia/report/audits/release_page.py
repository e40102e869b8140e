"""A release's page to sign: its audit's, with what was released and all that was tried."""

from dataclasses import replace
from math import ceil, isnan

from heteromia.evaluation.concerns import Caution
from heteromia.evaluation.release import Released, Search, Tried
from heteromia.names import listed
from heteromia.report.audits.audit_page import audit_parts
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Facts
from heteromia.report.wording import concerns
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.report.wording.page_to_sign import page_to_sign
from heteromia.report.wording.voice import Voice

METRICS = {"auroc": "AUROC", "r2": "R²", "concordance": "concordance"}
_FATES = {
    "unfitted": "could not be made",
    "blocked": "ruled out by its file",
    "leaks": "leaks too much",
    "loses": "loses too much",
    "passed-over": "not audited",
    "failed": "did not pass its audit",
    "chosen": "released",
}
_NO_GUARANTEE = "This is evidence against these attacks, and no guarantee."


def for_outsiders(search: Search) -> Search:
    """A candidate's blockers and problems could name a small class."""
    original, released = audit_for_outsiders(search.original), search.released
    return replace(
        search,
        original=original,
        stopped_by=[
            each for each in original.blockers if type(each) in map(type, search.stopped_by)
        ],
        tried=[replace(each, blockers=[], problem="") for each in search.tried],
        released=released and replace(released, audit=audit_for_outsiders(released.audit)),
    )


def metric(search: Search) -> str:
    assert search.original.utility
    return METRICS[search.original.utility.metric]


def fate(tried: Tried) -> str:
    return _FATES[tried.fate]


def summary(search: Search, voice: Voice) -> str:
    if search.released:
        return f"{search.released.file} is {_what_it_is(search, search.released)}"
    return f"Nothing was released. {_why_not(search, voice)}"


def release_page(search: Search, voice: Voice) -> Facts:
    tried = listed((f"{each.name} ({fate(each)})" for each in search.tried), len(search.tried))
    if not (released := search.released):
        parts = audit_parts(search.original, voice)
        findings = {"The model given": f"{parts.decision_text} {parts.findings['Finding']}"}
        is_failed = parts.outcome == "fail" and not search.stopped_by
        parts = replace(
            parts,
            outcome="fail" if is_failed else "undecided",
            decision=None,
            decision_text=summary(search, voice),
            findings=findings | {"Tried": tried and f"{tried}."},
            basis="",
            next_steps=["Do not release the model given.", *_to_mend(search)],
        )
        return page_to_sign(parts)
    parts = audit_parts(released.audit, voice)
    audited = sum(not isnan(each.audited_auc_high) for each in search.tried)
    tested = "Only the one released got a full audit."
    if audited > 1:
        tested = f"{audited} got a full audit, and the decision allows for that."
    heading = "Released" if released.audit.examined.sharing == "file" else "For your service"
    findings = {
        heading: f"{summary(search, voice)} SHA-256 {released.sha256}. {_NO_GUARANTEE}",
        **parts.findings,
        "Tried": f"{tried}. They were ranked on the members alone. {tested}",
    }
    send = "Send only that file and this page."
    if released.audit.examined.sharing == "answers":
        send = "Keep that file behind your service, and send only this page."
    steps = [send, "To audit it again:", released.command]
    return page_to_sign(replace(parts, findings=findings, next_steps=steps))


def _to_mend(search: Search) -> list[str]:
    if any(isinstance(each, Caution) for each in search.stopped_by):
        return ["Mend what the warnings name, and run this again."]
    return []


def _what_it_is(search: Search, released: Released) -> str:
    if released.tried.kind == "own":
        if not released.removed:
            return "the researcher's own model, unchanged."
        return (
            "the researcher's own model, with the same predictions. What it held about single "
            "people was taken out."
        )
    how = "the same recipe, fitted again with restrained settings"
    if released.tried.kind == "copy":
        how = f"a small model that was taught on made-up rows ({released.tried.name})"
    before, after = search.original.utility, released.audit.utility
    assert before and after
    return (
        f"a stand-in, and not the researcher's own model: {how}. Its {metric(search)} on the "
        f"non-members is {show.number(after.value, 3)}, where the original's is "
        f"{show.number(before.value, 3)}."
    )


def _why_not(search: Search, voice: Voice) -> str:
    if search.stopped_by:
        reasons = listed(dict.fromkeys(map(concerns.reason, search.stopped_by)), 3)
        return f"No other model was tried, because {reasons}."
    text = (
        f"No candidate passed at a limit of {search.limit:g} and lost at most "
        f"{search.max_loss:g} of the {metric(search)}."
    )
    ways = [
        f"{voice.option(flag)} at about {ceil(round(100 * needed, 6)) / 100:g}"
        for flag, needed in (("--limit", search.needed_limit), ("--max-loss", search.needed_loss))
        if needed <= 1
    ]
    if ways:
        return f"{text} One would have needed {', or '.join(ways)}."
    return f"{text} The full report says why each fell short."
