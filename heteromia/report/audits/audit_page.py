"""An audit's parts of the page to sign."""

from collections.abc import Iterator
from dataclasses import replace

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.assessment import Assessment
from heteromia.evaluation.decision import REHEARSAL_ERROR, Decision
from heteromia.evaluation.groups import LABEL, SITE, is_exposed
from heteromia.names import counted, listed, quoted
from heteromia.report.audits import audit_notes
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Facts
from heteromia.report.wording import file_words, proof_words, secret_words
from heteromia.report.wording import plain_words as words
from heteromia.report.wording.discretion import audit_for_outsiders
from heteromia.report.wording.group_names import group_name
from heteromia.report.wording.page_to_sign import Parts, decision_text, page_to_sign
from heteromia.report.wording.voice import Voice

_OF_THE_MODEL = (
    kinds.ExpectedOverLimit,
    kinds.CountedOverLimit,
    kinds.FewPeople,
    kinds.UnexplainedParts,
)
_NO_STEP_OUTSIDE = "no step, such as an encoding by the label, was fitted outside the model"


def audit_page(audit: Assessment, voice: Voice) -> Facts:
    return page_to_sign(audit_parts(audit, voice))


def audit_parts(audit: Assessment, voice: Voice) -> Parts:
    warnings = f"Read the {counted(len(audit.cautions), 'warning')} below before signing."
    finding = f"{_finding(audit)} {words.worst_off(audit.groups, audit.verdict)}".rstrip()
    parts = Parts(
        outcome=audit.verdict.decision,
        decision=audit.decision,
        decision_text=_decision(audit),
        note=audit.examined.note,
        findings={"Finding": finding}
        | _by_holding(audit)
        | secret_words.findings(audit.secret_rows),
        sharing=file_words.sharing(audit),
        basis=" ".join(_basis(audit)),
        risk_counts=audit.risk_counts,
        warnings=[warnings] if audit.cautions else [],
        next_steps=[*_steps(audit, voice)],
        untested=[*_untested(audit, voice)],
        analysed=_analysed(audit),
    )
    if not (audit.is_proved and audit.guarantee and audit.decision):
        return parts
    measured = show.with_interval(audit.verdict.auc, *audit.verdict.interval)
    return replace(
        parts,
        decision_text=proof_words.claim(audit.guarantee),
        findings=proof_words.findings(audit.guarantee, audit.decision.limit)
        | {"Measured": f"The best attack that was tried has an AUC of {measured}."}
        | secret_words.findings(audit.secret_rows),
        sharing="",
        basis=(
            "The register of proved releases has this very file. What this page measures on the "
            "records is exact, and the proof does not cover it."
        ),
        is_proved=True,
    )


def _by_holding(audit: Assessment) -> dict[str, str]:
    return {
        heading: f"AUC {show.with_interval(verdict.auc, *verdict.interval)}."
        for heading, verdict in file_words.findings(audit.evidence.by_holding)
    }


def why_not_passed(audit: Assessment) -> str | None:
    """For an exit's message, which logs keep. None after a pass, or without a limit."""
    if audit.verdict.decision in (None, "pass"):
        return None
    return _decision(audit_for_outsiders(audit))


def _decision(audit: Assessment) -> str:
    if not (decision := audit.decision):
        return ""
    text = decision_text(decision, audit.groups)
    if audit.rehearsal and decision.outcome != "undecided" and not decision.disqualifiers:
        text += f" This {decision.outcome} is the recipe's, and not this very model's."
    return text


def _finding(audit: Assessment) -> str:
    unless = "a warning explains it" if audit.is_confounded else ""
    if audit.examined.is_of_updates:
        return words.finding(audit.verdict, unless, subject="Training")
    if not (unless or audit.placebo or audit.rehearsal):
        unless = "the non-members are simply harder cases"
    return words.finding(audit.verdict, unless)


def _basis(audit: Assessment) -> Iterator[str]:
    if audit.attacker and audit.attacker.sees_only_shared_models:
        yield (
            "The attacker sees only the shared models, as under secure aggregation. Whoever saw "
            "single updates could find far more."
        )
    elif audit.examined.is_of_updates:
        yield "The attacker sees the updates: it is the server, or the other client of two."
    elif audit.rehearsal:
        yield (
            f"{_why_rehearsed(audit)}, so the finding rests on a rehearsal: the same recipe, "
            "refitted on a part of the members and tested on the rest. It can be off by "
            f"{REHEARSAL_ERROR} either way."
        )
    elif audit.placebo and not audit.placebo.drifted:
        yield "The non-members given. The drift check found no drift in them."
    if audit.stopped_early:
        yield audit_notes.stopped_early(audit)
    if audit.decision and audit.expected and audit.decision.basis == "expected":
        about = audit.decision.about
        group = audit.expected.of_group(about["by"], about["value"])
        assert group
        yield (
            "They are too few to settle it alone, so this pass rests on the expected leak: what "
            "models of the same recipe give away when trained on parts of these records. For "
            f"{group_name(about)} that is an AUC of {group.auc:.2f}; 95 times in 100, this "
            f"model's own is then under {group.auc_high:.3f}. The measured figures are noisier, "
            f"and agree. This assumes that {_NO_STEP_OUTSIDE}."
        )


def _why_rehearsed(audit: Assessment) -> str:
    if not audit.measured:
        return "No non-members were given"
    plain = audit.measured.verdict
    problem = "have drifted" if audit.placebo else "are absent or too few at the members' sites"
    auc = show.with_interval(plain.auc, *plain.interval)
    return f"The non-members {problem} (against them the AUC is {auc})"


def _steps(audit: Assessment, voice: Voice) -> Iterator[str]:
    decision, outcome = audit.decision, audit.verdict.decision
    is_of_updates = audit.examined.is_of_updates
    if outcome == "pass":
        yield "Keep this page with the model. Audit again whenever it is refitted."
    elif outcome is None:
        yield f"For a decision, set {voice.option('--limit')} to the highest AUC you accept."
    leaks = outcome == "fail" or audit.verdict.is_clear_leak or is_exposed(audit.groups).any()
    needs_another = any(isinstance(each, _OF_THE_MODEL) for each in audit.blockers)
    if (leaks or needs_another) and outcome != "pass":
        lead = "Do not release it. Try" if outcome == "fail" else "To lower the leak, try"
        if audit.attacker and audit.attacker.sees_only_shared_models:
            yield "To lower the leak, try DP-SGD."
        elif is_of_updates:
            yield "To lower the leak, try DP-SGD or secure aggregation among many clients."
        elif audit.examined.model is None:
            yield f"{lead} a simpler model, and audit that on the same records."
        else:
            yield (
                f"{lead} {voice.option('heteromia release')} on the same records. It looks for a "
                "model that passes, and with a proof if it can."
            )
    if is_of_updates:
        yield "Audit the final model too, with heteromia.audit."
    yield from filter(None, (_to_strengthen(blocker, voice) for blocker in audit.blockers))
    if audit.rehearsal and outcome != "pass":
        others = voice.option("--non-members")
        yield f"To test this very model, give records like the members' own in {others}."
    if decision and outcome == "undecided":
        yield from _to_settle(audit, decision)


def _to_strengthen(blocker: kinds.Blocker, voice: Voice) -> str | None:
    match blocker:
        case kinds.WeakAttacks("saved-predictions"):
            return (
                f"Audit the model itself, with {voice.option('--model')}: that adds strong attacks "
                "and a drift check."
            )
        case kinds.WeakAttacks("no-recipe"):
            return f"For strong attacks, give the model's recipe with {voice.option('--train')}."
        case kinds.WeakAttacks("references") | kinds.UncheckedLists():
            return f"For strong attacks, set {voice.option('--reference-models')} to 64."
        case kinds.WeakAttacks():
            return f"For strong attacks, add lira to {voice.option('--attacks')}."
    return None


def _to_settle(audit: Assessment, decision: Decision) -> Iterator[str]:
    if more := words.more_needed(decision, len(audit.people)):
        sides = "members" if audit.rehearsal else "members and non-members, in today's proportions,"
        yield f"About {more:,} more {sides} would settle it."
    elif words.is_too_close(decision):
        yield "More records would help, but the estimate is too near the limit to say how many."


def _untested(audit: Assessment, voice: Voice) -> Iterator[str]:
    if not (audit.placebo or audit.rehearsal):
        yield (
            "drift (non-members that are harder or easier cases than members would fake a leak, or "
            "hide one)"
        )
    if not audit.measured:
        yield "that a refit starts afresh, without this model's weights"
    if audit.rehearsal:
        yield f"that {_NO_STEP_OUTSIDE}"
    yield from words.untested_groups(audit.groups)
    if audit.examined.is_of_updates:
        yield "small mistakes in gradients; other clients, later rounds and the final model"
    elif SITE not in audit.records:
        yield f"sites ({voice.option('--site')})"
    if audit.examined.model and not (audit.secret_rows or audit.examined.is_of_updates):
        yield f"telling a diagnosis or another column ({voice.option('--secret')})"
    if audit.groups["by"].isin([LABEL, SITE]).all():
        yield f"groups such as by age or sex ({voice.option('--by')})"


def _analysed(audit: Assessment) -> str:
    examined, is_member = audit.examined, audit.people["member"]
    model = "Saved predictions of a model that was not seen"
    if examined.model and examined.model_sha256:
        settings = examined.model if len(examined.model) <= 200 else f"{examined.model[:200]}…"
        source = examined.model_file or (
            "their values" if examined.is_of_updates else "its answers"
        )
        model = f"{settings} ({source}, {words.short_hashes([examined.model_sha256])})"
    if examined.train and examined.train_sha256:
        model += f", refitted by {examined.train} ({words.short_hashes([examined.train_sha256])})"
    label = f"Label {quoted(examined.label)}" if examined.label else "A label without a name"
    people = ", counting people" if "person" in audit.records else ""
    files = [*examined.data_files, words.short_hashes(examined.data_sha256)]
    versions = {"heteromia": examined.versions["heteromia"]} | examined.libraries
    return (
        f"{model}. {label}; {counted(is_member.sum(), 'member')} and "
        f"{counted((~is_member).sum(), 'non-member')}{people} ({listed(files)}). "
        f"{show.moment(examined.finished)}; {listed(f'{k} {v}' for k, v in versions.items())}."
    )
