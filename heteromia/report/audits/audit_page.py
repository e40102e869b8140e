"""An audit's page to sign."""

from collections.abc import Iterator

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.counting import auc_of
from heteromia.evaluation.decision import REHEARSAL_ERROR, Standing
from heteromia.evaluation.groups import LABEL, SITE
from heteromia.names import counted, listed, quoted
from heteromia.report.audits import audit_notes
from heteromia.report.documents import formats as show
from heteromia.report.documents.sheet import Check, Mark, Sheet
from heteromia.report.signing import checks
from heteromia.report.signing.case import Case, Opponent, standing_of
from heteromia.report.signing.obstacles import obstacles_among
from heteromia.report.signing.page import page_of
from heteromia.report.signing.proved import UNTESTED_SECRETS, proved_page
from heteromia.report.wording import plain_words as words
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.voice import Voice

_WHO = {
    "answers": "Someone with a person's record and the model's answers",
    "file-alone": "Someone with a person's record and the file",
    "file": "Someone with the file and the records of all who might be members",
}
_STANDINGS: dict[str, Standing] = {"pass": "under", "fail": "over", "undecided": "unsettled"}
_VERY_HIGH, _REFERENCES_FOR_A_COUNT = 0.9, 32
"""With fewer references, noise puts more records above that risk than chance is allowed for."""
_MEASURES = {
    "auroc": "{} out of 1 (AUROC; a guess gets 0.50)",
    "concordance": "{} out of 1 (concordance; a guess gets 0.50)",
    "r2": "{} out of 1 (R²)",
}


def audit_page(audit: Assessment, voice: Voice) -> Sheet:
    return page_for(audit, audit_case(audit, voice), voice, {}, {"Examined": _examined(audit)})


def page_for(
    audit: Assessment, case: Case, voice: Voice, remarks: dict[str, str], small: dict[str, str]
) -> Sheet:
    remarks = remarks | {"Note": audit.examined.note or ""}
    if not (audit.is_proved and audit.guarantee and audit.decision):
        untested = {"Not tested": words.not_tested(_untested(audit, voice))}
        attacks = audit_notes.stopped_early(audit) if audit.stopped_early else ""
        if case.outcome == "pass":
            attacks = "A pass is evidence against those that were tried, and no guarantee."
        return page_of(case, voice, remarks, untested | {"Attacks": attacks} | small)
    if audit.cautions:  # such as ids that may be one person's, which the proof takes as two
        remarks["Warnings"] = "Read those in the full report before you sign."
    return proved_page(
        audit.guarantee,
        audit.decision.limit,
        secrets=checks.secrets(case) if audit.secret_rows else UNTESTED_SECRETS,
        fitness=case.fitness,
        may_leave=case.may_leave,
        next_step=case.otherwise,
        remarks=remarks,
        small_print={
            "Exact": "Figures measured on the records, and choices by them, are not proved."
        }
        | small,
    )


def why_not_passed(audit: Assessment) -> str | None:
    """For an exit's message, which logs keep. None after a pass, or without a limit."""
    if audit.verdict.decision in (None, "pass"):
        return None
    return audit_notes.decision(audit_for_outsiders(audit))


def audit_case(audit: Assessment, voice: Voice) -> Case:
    decision, opponents = audit.decision, [*_opponents(audit)]
    answers_are = _STANDINGS[audit.by_answers or "undecided"]
    file_is: Standing = "unsettled"
    if decision and decision.is_over_limit and audit.file:
        file_is = "over"
    elif decision:
        file_is = standing_of(opponents[-1].verdict, decision.limit)
        file_is = "unsettled" if file_is == "over" else file_is  # in a rehearsal, near the limit
    return Case(
        outcome=audit.verdict.decision,
        decision=decision,
        concerns=[*audit.blockers, *audit.cautions],
        opponents=opponents,
        members=int(audit.people["member"].sum()),
        groups=audit.groups,
        secrets=audit.secret_rows,
        shares_file=audit.file is not None,
        counted_auc=_counted_auc(audit),
        answers_are=answers_are,
        file_is=file_is,
        answers_would_pass=answers_are == "under" and _only_the_file_is_in_the_way(audit),
        at_very_high_risk=_at_very_high_risk(audit),
        lists=_lists(audit),
        file=_file(audit),
        fitness=_fitness(audit),
        may_leave=_may_leave(audit),
        to_lower_the_leak=_to_lower_the_leak(audit, voice),
        otherwise=_otherwise(audit, voice),
    )


def _opponents(audit: Assessment) -> Iterator[Opponent]:
    """Whoever has the file has its answers too, so each does as well as those before it."""
    if audit.examined.is_of_updates:
        sees_shared = audit.attacker and audit.attacker.sees_only_shared_models
        seen = "each round's shared model" if sees_shared else "this client's updates"
        yield Opponent(
            f"Someone with {seen} and the records of all who might be members", audit.verdict
        )
        return
    best = None
    for holding, verdict in (audit.evidence.by_holding or {"answers": audit.verdict}).items():
        best = verdict if best is None or verdict.auc > best.auc else best
        yield Opponent(_WHO[holding], best, has_file=holding != "answers")


def _counted_auc(audit: Assessment) -> float | None:
    if over := [b.auc for b in audit.blockers if isinstance(b, kinds.CountedOverLimit) and b.auc]:
        return max(over)
    file = audit.file
    if not (file and file.count and file.counted) or audit.evidence.by_holding:
        return None
    counted_auc = auc_of(max(group.unattacked for group in file.counted.groups))
    return max(counted_auc, audit.verdict.auc)


def _only_the_file_is_in_the_way(audit: Assessment) -> bool:
    return bool(audit.file and audit.verdict.decision != "pass") and all(
        (obstacle.topic == "file" and obstacle.kind is not kinds.LoadingWarning)
        or (obstacle.topic == "secrets" and audit.are_secrets_kept_by_answers)
        for obstacle in obstacles_among(audit.blockers)
    )


def _at_very_high_risk(audit: Assessment) -> int:
    if audit.examined.reference_models < _REFERENCES_FOR_A_COUNT:
        return 0
    rows = (row for row in audit.risk_counts if row.level == _VERY_HIGH)
    excesses = [(row.above - row.by_chance, max(row.by_chance, 1) ** 0.5) for row in rows]
    return round(max((excess for excess, noise in excesses if excess > 3 * noise), default=0))


def _may_leave(audit: Assessment) -> str:
    if audit.examined.is_of_updates:
        return "These updates may be sent."
    if audit.file:
        return "The model may leave."
    return "The model's answers may be shared. Its file must not leave."


def _lists(audit: Assessment) -> Check:
    if audit.rehearsal:
        return Check(
            Mark.OPEN,
            f"{audit_notes.why_rehearsed(audit)}. So the figures are for models trained in the "
            f"same way on part of the members, and can be off by {REHEARSAL_ERROR}.",
        )
    if audit.examined.is_of_updates:
        return Check(Mark.YES, "The updates show that they were trained on these members.")
    if audit.placebo and audit.expected:
        return Check(
            Mark.YES, "It was checked against the right members, and other people like them."
        )
    return Check(Mark.OPEN, "Not checked. The non-members may simply be harder or easier cases.")


def _file(audit: Assessment) -> Check:
    if not audit.file:
        return Check(Mark.OPEN, "Not examined, so this page does not let it leave.")
    if audit.file.notes:
        return Check(
            Mark.OPEN,
            "It holds a short note, which could name someone. Read the note before you sign: the "
            "full report says where it is.",
        )
    text = "Every part of it is accounted for, and none is about an individual."
    if least := audit.file.min_count:
        text += f" It meets your minimum count of {least}."
    return Check(Mark.YES, text)


def _fitness(audit: Assessment) -> Check:
    if not audit.utility or obstacles_among(audit.blockers, "lists"):
        return Check(Mark.OPEN, "Not measured here. It is for the researcher to judge.")
    measure = _MEASURES[audit.utility.metric].format(show.number(audit.utility.value))
    return Check(
        Mark.OPEN,
        f"For the researcher to judge. At its own job it scores {measure}.",
    )


def _to_lower_the_leak(audit: Assessment, voice: Voice) -> str:
    if audit.attacker and audit.attacker.sees_only_shared_models:
        return "Train with noise that hides each person (DP-SGD), and record the rounds again."
    if audit.examined.is_of_updates:
        return (
            "Train with noise that hides each person (DP-SGD), or with secure aggregation among "
            "many clients, and record the rounds again."
        )
    if audit.examined.model is None:
        return "Ask the researcher for a simpler model, and audit that on the same records."
    return (
        f"Ask for a safer version: {voice.option('heteromia release')}, run on the same model and "
        "records, looks for one that passes."
    )


def _otherwise(audit: Assessment, voice: Voice) -> str:
    if not (decision := audit.decision):
        return f"For a decision, set {voice.option('--limit')} to the highest AUC that you accept."
    if decision.outcome == "pass":
        if audit.examined.is_of_updates:
            return "Sign this page, and audit the final model too, with heteromia.audit."
        return (
            "Sign this page if you accept what is marked ? or not tested. It holds for this very "
            "model: audit again whenever it is trained again."
        )
    if more := words.more_needed(decision, len(audit.people)):
        sides = "members" if audit.rehearsal else "members and non-members, in today's proportions,"
        return f"About {more:,} more {sides} would settle it."
    return _to_lower_the_leak(audit, voice)


def _untested(audit: Assessment, voice: Voice) -> Iterator[str]:
    if not audit.measured:
        yield "that a refit starts afresh, without this model's weights"
    if audit.rehearsal:
        yield "that no step, such as an encoding by the label, was fitted outside the model"
    yield from words.untested_groups(audit.groups)
    if audit.examined.is_of_updates:
        yield "small mistakes in gradients; other clients, later rounds and the final model"
    elif SITE not in audit.records:
        yield f"sites ({voice.option('--site')})"
    if audit.groups["by"].isin([LABEL, SITE]).all():
        yield f"groups such as by age or sex ({voice.option('--by')})"


def _examined(audit: Assessment) -> str:
    examined = audit.examined
    model = "Saved predictions of a model that was not seen"
    if examined.model and examined.model_sha256:
        settings = examined.model if len(examined.model) <= 200 else f"{examined.model[:200]}…"
        source = examined.model_file or (
            "their values" if examined.is_of_updates else "in memory, and known by its answers"
        )
        model = f"{settings} ({source}, {words.short_hashes([examined.model_sha256])})"
    if examined.train and examined.train_sha256:
        model += f", refitted by {examined.train} ({words.short_hashes([examined.train_sha256])})"
    label = f"Label {quoted(examined.label)}" if examined.label else "A label without a name"
    files = [*examined.data_files, words.short_hashes(examined.data_sha256)]
    return f"{model}. {label}; {sides(audit)} ({listed(files)}). {when_made(audit)}"


def sides(audit: Assessment) -> str:
    is_member = audit.people["member"]
    members, others = counted(is_member.sum(), "member"), counted((~is_member).sum(), "non-member")
    return f"{members} and {others}{', counting people' if 'person' in audit.records else ''}"


def when_made(audit: Assessment) -> str:
    examined = audit.examined
    versions = {"heteromia": examined.versions["heteromia"]} | examined.libraries
    named = (f"{library} {version}" for library, version in versions.items())
    return f"{show.moment(examined.finished)}; {listed(named)}."
