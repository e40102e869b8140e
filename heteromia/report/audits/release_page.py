"""A release's page to sign: its audit's, with what was released and all that was tried.

It goes out, so it has only hashes, counts and our own sentences: no path, no setting of the model,
and no name of a column that the user did not give as a group or a secret.
"""

from dataclasses import replace
from math import ceil, floor, isnan, log10

from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.concerns import Caution
from heteromia.evaluation.fitness import Likeness
from heteromia.evaluation.release import SMALL_CHANGE, Released, Search, Tried
from heteromia.names import counted, listed
from heteromia.report.audits.audit_page import audit_parts
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Facts
from heteromia.report.wording import concerns
from heteromia.report.wording.discretion import (
    audit_for_outsiders,
    concern_without_users_words,
    without_users_words,
)
from heteromia.report.wording.page_to_sign import page_to_sign
from heteromia.report.wording.plain_words import short_hashes
from heteromia.report.wording.voice import Voice

_METRICS = {"classes": "AUROC", "number": "R²", "survival": "concordance"}
_FATES = {
    "unfitted": "could not be made",
    "changed": "changes too much without what is about a few people",
    "blocked": "ruled out by its file",
    "leaks": "leaks too much",
    "loses": "loses too much",
    "unfit": "not fit to use",
    "passed-over": "not audited",
    "failed": "did not pass its audit",
    "chosen": "released",
}
_STAND_INS = {
    "proved": "a new equation that was trained with a proof",
    "simplified": "the same recipe, fitted again without rare categories or exact values",
    "restrained": "the same recipe, fitted again with restrained settings",
    "copy": "a small model that was taught on made-up rows",
}
_NO_GUARANTEE = "This is evidence against these attacks, and no guarantee."
_CHOICE_NOT_PROVED = "That comparison is exact, so the proof does not cover it, nor this choice."
_LEAST_CHANGE = 1e-6
_IN_SPREADS = " of the outcome's standard deviation"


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


def for_the_page(search: Search) -> Search:
    search = for_outsiders(search)
    original, released = without_users_words(search.original), search.released
    return replace(
        search,
        original=original,
        stopped_by=[*map(concern_without_users_words, search.stopped_by)],
        released=released and replace(released, audit=without_users_words(released.audit)),
    )


def metric(search: Search) -> str:
    return _METRICS[search.task]


def fate(tried: Tried) -> str:
    return _FATES[tried.fate]


def file_hashes(hashes: dict[str, str]) -> str:
    return " ".join(f"{name}: {digest}." for name, digest in hashes.items())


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
            analysed=_analysed(search.original, "The model given"),
            next_steps=["Do not release the model given.", *_to_mend(search)],
        )
        return page_to_sign(parts)
    parts = audit_parts(released.audit, voice)
    audited = sum(not isnan(each.audited_auc_high) for each in search.tried)
    tested = "Only the one released got a full audit."
    if audited > 1:
        tested = f"{audited} got a full audit, and the decision allows for that."
    ranked = f" They were ranked on the members alone. {tested}" * (len(search.tried) > 1)
    heading = "Released" if released.audit.examined.sharing == "file" else "For your service"
    caveat = _CHOICE_NOT_PROVED if parts.is_proved else _NO_GUARANTEE
    findings = {
        heading: f"{summary(search, voice)} {caveat}",
        "SHA-256": file_hashes(released.hashes),
        **parts.findings,
        "Tried": f"{tried}.{ranked}",
    }
    send = f"Send only {listed(released.hashes)} and this page."
    if released.audit.examined.sharing == "answers":
        send = "Keep that file behind your service, and send only this page."
    steps = [send, "The owner's report has the command that audits it again."]
    analysed = _analysed(released.audit, released.file)
    return page_to_sign(replace(parts, findings=findings, next_steps=steps, analysed=analysed))


def _analysed(audit: Assessment, model: str) -> str:
    examined, is_member = audit.examined, audit.people["member"]
    model = f"{model} ({short_hashes([examined.model_sha256 or ''])})"
    if examined.train_sha256:
        model += f", refitted by its recipe ({short_hashes([examined.train_sha256])})"
    versions = {"heteromia": examined.versions["heteromia"]} | examined.libraries
    made = (
        f"{show.moment(examined.finished)}; "
        f"{listed(f'{name} {version}' for name, version in versions.items())}."
    )
    if audit.is_proved:  # a count or a hash of the members would confirm a guess at them
        return f"{model}. {made}"
    people = ", counting people" if "person" in audit.records else ""
    return (
        f"{model}. {counted(is_member.sum(), 'member')} and "
        f"{counted((~is_member).sum(), 'non-member')}{people} "
        f"({short_hashes(examined.data_sha256)}). {made}"
    )


def _to_mend(search: Search) -> list[str]:
    if any(isinstance(each, Caution) for each in search.stopped_by):
        return ["Mend what the warnings name, and run this again."]
    return []


def _what_it_is(search: Search, released: Released) -> str:
    tried, likeness = released.tried, released.likeness
    if not likeness:
        return _own_model(search, released)
    before, after, among = search.tried[0].utility, tried.utility, "by cross-validation"
    if search.original.utility and released.audit.utility:
        before, after = search.original.utility.value, released.audit.utility.value
        among = "on the non-members"
    return (
        f"a stand-in, and not the researcher's own model: {_STAND_INS[tried.kind]} ({tried.name}). "
        f"Its {metric(search)} {among} is {show.number(after, 3)}, where the original's is "
        f"{show.number(before, 3)}. Beyond noise, it is within the margins in calibration, in each "
        f"class and in each group. {moved(search, likeness)}"
    )


def moved(search: Search, likeness: Likeness) -> str:
    (small, many), (large, fewer) = likeness.moved.items()
    answer, unit = ("prediction", _IN_SPREADS) if search.task == "number" else ("risk", "")
    return (
        f"For {many:.0%} of people the {answer} moves by over {small:g}{unit}, and for "
        f"{fewer:.0%} by over {large:g}."
    )


def _own_model(search: Search, released: Released) -> str:
    if released.audit.examined.sharing == "answers":
        return "the researcher's own model, unchanged."
    assert released.tried.change
    # Rounded up to one digit, as the largest change is some one person's.
    largest = max(released.tried.change.largest, _LEAST_CHANGE)
    step = 10 ** floor(log10(largest))
    bound = f"{ceil(round(largest / step, 6)) * step:f}".rstrip("0")
    unit = _IN_SPREADS if search.task == "number" else ""
    equation = " Its equation goes with it." if len(released.hashes) > 1 else ""
    return (
        "the researcher's own model, written again from only what predicting needs. The largest "
        f"change in a prediction, within the members' range, is at most {bound}{unit}; up to "
        f"{SMALL_CHANGE:g} is allowed.{equation}"
    )


def _why_not(search: Search, voice: Voice) -> str:
    if search.stopped_by:
        reasons = listed(dict.fromkeys(map(concerns.reason, search.stopped_by)), 3)
        return f"No other model was tried, because {reasons}."
    text = (
        f"No candidate passed at a limit of {search.limit:g}, was fit to use, and lost at most "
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
