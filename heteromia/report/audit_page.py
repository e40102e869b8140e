"""An audit's page to sign."""

from collections.abc import Iterator

from heteromia.evaluation.assessment import REHEARSAL_ERROR, Assessment
from heteromia.evaluation.decision import FEWEST_REFERENCES, Decision
from heteromia.evaluation.groups import LABEL, SITE, is_exposed
from heteromia.names import counted, listed
from heteromia.report import formats as show
from heteromia.report import plain_words as words
from heteromia.report.document import Facts

_KEYWORDS = {
    "--limit": "limit=",
    "--by": "groups_members=",
    "--site": "sites_members=",
    "--reference-models": "reference_models=",
    "--attacks": "attacks=",
    "--non-members": "X_non_members",
}


def audit_page(audit: Assessment) -> Facts:
    warnings = counted(len(audit.warnings), "warning")
    answers = {
        "Decision": decision_text(audit),
        "Finding": f"{_finding(audit)} {words.worst_off(audit.groups, audit.verdict)}".rstrip(),
        "Basis": _basis(audit),
        "Records": _risks(audit),
        "Warnings": f"Read the {warnings} below before signing." * bool(audit.warnings),
        "Next": " ".join(_steps(audit)),
        "Not tested": words.not_tested(_untested(audit)),
        "Analysed": _analysed(audit),
        "Terms": words.TERMS,
    }
    return Facts({heading: text for heading, text in answers.items() if text})


def decision_text(audit: Assessment) -> str:
    if not (decision := audit.decision):
        return "None, as no limit was set."
    text = words.decided(decision) + words.over_but_uncounted(decision, audit.groups)
    if audit.rehearsal and decision.outcome != "undecided":
        text += f" This {decision.outcome} is the recipe's, and not this very model's."
        if abs(decision.about["auc"] - decision.limit) < REHEARSAL_ERROR:
            text += " It is so near the limit that this model could be on the other side."
    return text


def _option(audit: Assessment, flag: str) -> str:
    """As the reader gives it. A form's words are put in where its page is published."""
    return flag if audit.examined.data_files else _KEYWORDS[flag]


def _finding(audit: Assessment) -> str:
    unless = "a warning explains it" * audit.is_confounded
    if audit.examined.is_of_updates:
        return words.finding(audit.verdict, unless, subject="Training")
    if not (unless or audit.placebo or audit.rehearsal):
        unless = "the non-members are simply harder cases"
    return words.finding(audit.verdict, unless)


def _basis(audit: Assessment) -> str:
    if audit.examined.is_of_updates:
        return "The attacker sees the updates: it is the server, or the other client of two."
    if not audit.rehearsal:
        agrees = audit.placebo and not audit.placebo.drifted
        return "The non-members given. A placebo test found no drift in them." * bool(agrees)
    if not audit.measured:
        why = "No non-members were given"
    else:
        plain = audit.measured.verdict
        problem = "have drifted" if audit.placebo else "are too few at the members' sites"
        why = (
            f"The non-members {problem} (against them the AUC is "
            f"{show.with_interval(plain.auc, *plain.interval)})"
        )
    return (
        f"{why}, so the finding rests on a rehearsal: the same recipe, refitted on a part of the "
        f"members and tested on the rest. It can be off by {REHEARSAL_ERROR} either way."
    )


def _risks(audit: Assessment) -> str:
    """The highest level that clearly more records pass than chance would."""
    for row in reversed(audit.risk_counts):
        if row.above > 3 * row.by_chance + 1:
            return (
                f"{row.above:,} of the members' {row.records:,} have a risk (an AUC of their own) "
                f"above {row.level:g}."
            )
    return ""


def _steps(audit: Assessment) -> Iterator[str]:
    decision, examined = audit.decision, audit.examined
    outcome = decision and decision.outcome
    if outcome == "pass":
        yield "Keep this page with the model. Audit again whenever it is refitted."
        yield from ["Audit the final model too, with heteromia.audit."] * examined.is_of_updates
        return
    if not decision:
        yield f"For a decision, set {_option(audit, '--limit')} to the highest AUC you accept."
    if outcome == "fail" or audit.verdict.is_clear_leak or is_exposed(audit.groups).any():
        lead = "Do not release it. Try" if outcome == "fail" else "To lower the leak, try"
        if examined.is_of_updates:
            yield "To lower the leak, try DP-SGD or secure aggregation among many clients."
        else:
            yield f"{lead} a simpler model, and audit that on the same records."
    if examined.is_of_updates:
        yield "Audit the final model too, with heteromia.audit."
    elif examined.model is None:
        yield "Audit the model itself, with --model: that adds strong attacks and a test of drift."
    elif examined.reference_models < FEWEST_REFERENCES:
        yield f"For strong attacks, set {_option(audit, '--reference-models')} to 64."
    elif audit.is_weak and not audit.warnings:
        yield f"For strong attacks, add lira to {_option(audit, '--attacks')}."
    if audit.rehearsal:
        others = _option(audit, "--non-members")
        yield f"To test this very model, give records like the members' own in {others}."
    if decision and outcome == "undecided":
        yield from _to_settle(audit, decision)


def _to_settle(audit: Assessment, decision: Decision) -> Iterator[str]:
    if more := words.more_needed(decision, len(audit.people)):
        sides = "members" if audit.rehearsal else "members and non-members, in today's proportions,"
        yield f"About {more:,} more {sides} would settle it."
    elif words.is_too_close(decision):
        yield "More records would help, but the estimate is too near the limit to say how many."
    if decision.untested:
        yield "Add records of the groups that could not be tested."
    if decision.bars and audit.warnings:
        yield "Mend what the warnings name, and audit again."


def _untested(audit: Assessment) -> Iterator[str]:
    if not (audit.placebo or audit.rehearsal):
        yield (
            "drift (non-members that are harder or easier cases than members would fake a leak, or "
            "hide one)"
        )
    if not audit.measured:
        yield "that a refit starts afresh, without this model's weights"
    yield from words.untested_groups(audit.groups)
    if audit.examined.is_of_updates:
        yield "small mistakes in gradients; other clients, later rounds and the final model"
    elif SITE not in audit.records:
        yield f"sites ({_option(audit, '--site')})"
    if audit.groups["by"].isin([LABEL, SITE]).all():
        yield f"groups such as by age or sex ({_option(audit, '--by')})"


def _analysed(audit: Assessment) -> str:
    examined, is_member = audit.examined, audit.people["member"]
    model = "Saved predictions of a model that was not seen"
    if examined.model and examined.model_sha256:
        settings = examined.model if len(examined.model) <= 200 else f"{examined.model[:200]}…"
        source = examined.model_file or (
            "their values" if examined.is_of_updates else "its answers"
        )
        model = f"{settings} ({source}, {words.short_hashes([examined.model_sha256])})"
    people = ", counting people" * ("person" in audit.records)
    files = [*examined.data_files, words.short_hashes(examined.data_sha256)]
    versions = {"heteromia": examined.versions["heteromia"]} | examined.libraries
    return (
        f"{model}. {counted(is_member.sum(), 'member')} and "
        f"{counted((~is_member).sum(), 'non-member')}{people} ({listed(files)}). "
        f"{show.moment(examined.finished)}; {listed(f'{k} {v}' for k, v in versions.items())}."
    )
