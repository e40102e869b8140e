"""A release's page to sign: its audit's, with what was released and all that was tried.

It goes out, so it has only hashes, counts and our own sentences: no path, no setting of the model,
and no name of a column that the user did not give as a group or a secret.
"""

from collections.abc import Collection
from dataclasses import replace
from math import ceil, floor, isnan, log10

from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.fitness import Likeness
from heteromia.evaluation.release import SMALL_CHANGE, Released, Search, Tried
from heteromia.names import listed
from heteromia.report.audits.audit_page import audit_case, page_for, sides, when_made
from heteromia.report.documents import formats as show
from heteromia.report.documents.sheet import Check, Mark, Sheet
from heteromia.report.signing.checks import NAMES
from heteromia.report.signing.obstacles import obstacles_among
from heteromia.report.signing.page import page_of
from heteromia.report.wording import concerns
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.report.wording.plain_words import short_hashes
from heteromia.voice import Voice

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
_SIMPLER = "Ask the researcher for a simpler model."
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


def release_page(search: Search, voice: Voice) -> Sheet:
    tried = listed((f"{each.name} ({fate(each)})" for each in search.tried), len(search.tried))
    if not (released := search.released):
        return _without_a_release(search, voice, tried)
    audit = released.audit
    if (audited := sum(not isnan(each.audited_auc_high) for each in search.tried)) > 1:
        tried += f". {audited} got a full audit, and the decision allows for that"
    case = replace(
        audit_case(audit, voice),
        fitness=Check(Mark.YES, f"It is {_what_it_is(search, released)}"),
        may_leave=may_leave(released.hashes, audit.examined.sharing),
        otherwise=what_to_send(released.hashes, audit.examined.sharing),
    )
    if not audit.file:
        case = replace(case, file=Check(Mark.OPEN, "Not examined, so it must stay with you."))
    small = {
        "Tried": f"{tried}.",
        "SHA-256": file_hashes(released.hashes),
        "Examined": _examined(audit, released.file),
    }
    return page_for(audit, case, voice, {}, small)


def may_leave(files: Collection[str], sharing: str) -> str:
    if sharing == "answers":
        return "The model's answers may be shared. Its file must not leave."
    return f"{' and '.join(files)} may leave."


def what_to_send(files: Collection[str], sharing: str) -> str:
    if sharing == "answers":
        return f"Sign this page, and send only it. Keep {listed(files)} behind your service."
    return f"Sign this page. Send only these: this page, {listed(files)}."


def _without_a_release(search: Search, voice: Voice, tried: str) -> Sheet:
    """The page of the model that was given. Its audit was a short one, so it promises nothing."""
    audit = search.original
    case = replace(audit_case(audit, voice), answers_would_pass=False)
    small = {"Tried": tried and f"{tried}.", "Examined": _examined(audit, "The model given")}
    page = page_of(case, voice, {"Note": audit.examined.note or ""}, small)
    is_failed = case.outcome == "fail" and not search.stopped_by
    page = replace(
        page,
        stamp="fail" if is_failed else "undecided",
        ruling="Nothing was released, and the model given must not leave.",
        headline=page.headline if case.outcome != "pass" else _why_not(search, voice),
    )
    if obstacles := obstacles_among(search.stopped_by):
        return replace(page, next_step=obstacles[0].step(voice) or _SIMPLER)
    fitness = {NAMES[-1]: Check(Mark.NO, _why_not(search, voice))}
    return replace(page, checks={**page.checks, **fitness}, next_step=_SIMPLER)


def _examined(audit: Assessment, model: str) -> str:
    examined = audit.examined
    model = f"{model} ({short_hashes([examined.model_sha256 or ''])})"
    if examined.train_sha256:
        model += f", refitted by its recipe ({short_hashes([examined.train_sha256])})"
    if audit.is_proved:  # a count or a hash of the members would confirm a guess at them
        return f"{model}. {when_made(audit)}"
    return f"{model}. {sides(audit)} ({short_hashes(examined.data_sha256)}). {when_made(audit)}"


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
