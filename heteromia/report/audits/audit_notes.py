"""An audit's warnings and notes: what could mislead, what was read, and what is assumed."""

from collections.abc import Iterator, Mapping

from heteromia.evaluation.assessment import Assessment, Attacker, Reading, Utility
from heteromia.evaluation.concerns import FailedAttack
from heteromia.evaluation.evidence import FPRS
from heteromia.evaluation.views import AttackFailed
from heteromia.names import counted, listed
from heteromia.report.documents import formats as show
from heteromia.report.documents.document import Facts
from heteromia.report.wording import concerns, file_words, plain_words
from heteromia.report.wording.group_names import group_name
from heteromia.voice import COMMAND, Voice

_HOLDINGS = {
    "answers": "Attacks on its answers",
    "file-alone": "On its file, with one record",
    "file": "On its file, with a list",
}


def warnings(audit: Assessment, voice: Voice) -> list[str]:
    return [concerns.warning(caution, voice) for caution in audit.cautions]


def tracebacks(audit: Assessment) -> list[str]:
    return [_traceback(name, text) for name, text in audit.failed_attacks.items() if text]


def _traceback(attack: str, text: str) -> str:
    return f"The attack {attack} failed:\n{text}"


def all_attacks_failed(failures: Mapping[str, AttackFailed]) -> str:
    lines = [concerns.warning(FailedAttack(str(e), name), COMMAND) for name, e in failures.items()]
    lines += [_traceback(name, e.traceback) for name, e in failures.items() if e.traceback]
    return "\n".join(lines)


def notes(audit: Assessment, voice: Voice) -> list[str]:
    found = []
    if audit.reading and audit.examined.model is None:
        found += [*audit.reading.notes, _saved_predictions(audit.reading, voice)]
    elif audit.reading:
        found += [_features(audit.reading), *audit.reading.notes]
    if audit.utility:
        found.append(_utility(audit.utility))
    if audit.attacker and audit.examined.is_of_updates:
        found.append(_sees_updates(audit.attacker))
    elif audit.attacker:
        found.append(_holds_records(audit.attacker, audit.examined.seed))
    if audit.stopped_early:
        found.append(
            f"{stopped_early(audit)} To use them all, leave out {voice.option('--limit')}."
        )
    return [*found, *_counting(audit)]


def decision(audit: Assessment) -> str:
    if not (decided := audit.decision):
        return ""
    if audit.is_proved:
        measured = show.with_interval(audit.verdict.auc, *audit.verdict.interval)
        return f"PROVED. The best attack that was tried has an AUC of {measured}."
    text = plain_words.decided(decided, audit.groups)
    if audit.rehearsal and decided.outcome != "undecided" and not decided.disqualifiers:
        text += f" This {decided.outcome} is the recipe's, and not this very model's."
    return text


def details(audit: Assessment) -> Facts:
    """The figures behind the page to sign."""
    by_holding = {
        _HOLDINGS[holding]: f"AUC {show.with_interval(verdict.auc, *verdict.interval)}."
        for holding, verdict in audit.evidence.by_holding.items()
    }
    return Facts.of(
        {
            "Decision": decision(audit),
            "Groups": plain_words.worst_off(audit.groups, audit.verdict),
            **by_holding,
            "In the file": file_words.account(audit.file) if audit.file else "",
            "Basis": _basis(audit),
        }
    )


def _basis(audit: Assessment) -> str:
    if audit.rehearsal:
        text = f"{why_rehearsed(audit)}, so the finding rests on a rehearsal."
        if plain := audit.measured and audit.measured.verdict:
            text += f" Against them the AUC is {show.with_interval(plain.auc, *plain.interval)}."
        return text
    if not (audit.decision and audit.expected and audit.decision.basis == "expected"):
        return ""
    about = audit.decision.about
    group = audit.expected.of_group(about["by"], about["value"])
    assert group
    return (
        "The non-members are too few to settle it alone, so this pass rests on the expected leak: "
        "what models of the same recipe give away when trained on parts of these records. For "
        f"{group_name(about)} that is an AUC of {group.auc:.2f}; 95 times in 100, this model's own "
        f"is then under {group.auc_high:.3f}."
    )


def why_rehearsed(audit: Assessment) -> str:
    if not audit.measured:
        return "No non-members were given"
    if audit.placebo:
        return "The non-members have drifted from the members"
    return "The non-members are absent or too few at the members' sites"


def stopped_early(audit: Assessment) -> str:
    return (
        f"The audit stopped after {audit.examined.reference_models} reference models, since the "
        "FAIL was certain. With more, the attacks on its answers might do better."
    )


def _saved_predictions(read: Reading, voice: Voice) -> str:
    return (
        f"Read {listed(read.columns)} against {read.label}. Saved predictions allow only simple "
        f"attacks, so this is a floor. An audit of the model itself ({voice.option('--model')}) "
        "adds stronger ones."
    )


def _features(read: Reading) -> str:
    order = ", in this order as the model names none" if read.is_by_position else ""
    return f"Label {read.label}; features{order}: {listed(read.columns, 12)}."


def _utility(utility: Utility) -> str:
    lead = f"On the non-members, this {utility.model}"
    if utility.metric == "r2":
        return f"{lead} has an R² of {show.number(utility.value)}."
    if utility.metric == "concordance":
        return f"{lead} has a concordance of {show.number(utility.value)}."
    auroc = f"{lead} has an AUROC of {show.number(utility.value)}"
    if utility.accuracy is None:
        return f"{auroc}."
    return (
        f"{auroc}, and is {show.percent(utility.accuracy)}% accurate where the commonest class "
        f"alone is {show.percent(utility.baseline_accuracy)}%."
    )


def _holds_records(attacker: Attacker, seed: int) -> str:
    if not attacker.references:
        return (
            f"0 reference models, seed {seed}. The attacker is assumed to hold only the record in "
            "question, and none of the rest of the training set. That is a weak attack."
        )
    return (
        f"{counted(attacker.references, 'reference model')}, seed {seed}. The attacker is assumed "
        f"to hold all the records given, of which {100 * attacker.member_share:.0f}% are members, "
        f"without knowing which; each reference trains on {100 * attacker.trained_share:.0f}% of "
        "the training set. Compare only with audits that have the same share."
    )


def _sees_updates(attacker: Attacker) -> str:
    rounds = counted(attacker.rounds, "round")
    text = f"The attacker sees this client's updates in {rounds}, as the server does."
    if attacker.sees_only_shared_models:
        text = (
            "Every client's reply is the same, as under secure aggregation. So these are the "
            f"shared models of {rounds}, and not one client's own updates."
        )
    if attacker.replies != "weights":
        text += f" The replies were read as {attacker.replies}, since they fit as such."
    text += (
        " The attacker is assumed to hold all the records given, of which "
        f"{100 * attacker.member_share:.0f}% are members, without knowing which. If they are not "
        "the client's whole training set, it reads lower."
    )
    if attacker.coordinates:
        text += f" Each round uses {attacker.coordinates:,} of the parameters."
    return text


def _counting(audit: Assessment) -> Iterator[str]:
    is_member = audit.people["member"]
    members, others = is_member.sum(), (~is_member).sum()
    if "person" in audit.records:
        yield (
            f"Every figure but risk counts people: {members:,} members and {others:,} "
            "non-members, each scored by the mean of their rows."
        )
    for name, fpr in FPRS.items():
        if audit.table[name].isna().all():
            found = f"there are {others:,}" if others else "the rehearsal has fewer"
            yield (
                f"The TPR at {100 * fpr:g}% FPR is null: it needs {round(1 / fpr):,} non-members, "
                f"and {found}."
            )
