"""An audit's warnings and notes: what could mislead, what was read, and what is assumed."""

from collections.abc import Iterator, Mapping

from heteromia.evaluation.assessment import Assessment, Attacker, Reading, Utility
from heteromia.evaluation.concerns import FailedAttack
from heteromia.evaluation.evidence import FPRS
from heteromia.evaluation.views import AttackFailed
from heteromia.names import counted, listed
from heteromia.report.documents import formats as show
from heteromia.report.wording import concerns
from heteromia.report.wording.voice import COMMAND, Voice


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


def stopped_early(audit: Assessment) -> str:
    return (
        f"The audit stopped after {audit.examined.reference_models} reference models, since the "
        "FAIL was certain. With more, the attacks might find a larger leak."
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
