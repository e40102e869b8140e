"""The page's six checks. None is marked as in order while something that it rests on is not."""

from heteromia.evaluation import concerns as kinds
from heteromia.evaluation.groups import LABEL, SITE
from heteromia.report.documents import formats as show
from heteromia.report.documents.sheet import Check, Mark
from heteromia.report.signing.case import Case
from heteromia.report.signing.headline import what_is_held
from heteromia.report.signing.obstacles import Obstacle, obstacles_among
from heteromia.report.wording import secret_words
from heteromia.report.wording.group_names import group_name
from heteromia.report.wording.plain_words import at_site
from heteromia.voice import Voice

NAMES = ("The lists", "The file", "The answers", "The groups", "The secrets", "Fitness for use")
_NO_LIMIT = Check(Mark.OPEN, "Not judged, as no limit was set for a decision.")
_PLAIN_FAULTS = (kinds.Doubt, kinds.SuspectInput, kinds.Disqualifier, kinds.FewPeople)
"""Something is known to be wrong. Any other blocker leaves its check open."""


def checks(case: Case, voice: Voice) -> dict[str, Check]:
    marked = _lists(case), _file(case), _answers(case, voice), _groups(case), secrets(case)
    return dict(zip(NAMES, [*marked, case.fitness], strict=True))


def _obstructed(obstacle: Obstacle) -> Check:
    is_wrong = isinstance(obstacle.blocker, _PLAIN_FAULTS) and obstacle.topic != "answers"
    text = f"{obstacle.reason[0].upper()}{obstacle.reason[1:]}."
    return Check(Mark.NO if is_wrong else Mark.OPEN, text)


def _waiting(case: Case, *, for_answers: bool = True) -> Check | None:
    """Wrong lists and weak attacks both give low figures, which then mean nothing."""
    if obstacles_among(case.concerns, "lists"):
        return Check(Mark.OPEN, "Cannot be judged until the lists are settled.")
    weak = [
        obstacle
        for obstacle in obstacles_among(case.concerns, "answers")
        if isinstance(obstacle.blocker, kinds.WeakAttacks | kinds.MissingResults | kinds.Caution)
    ]
    if for_answers and weak:
        return Check(Mark.OPEN, "Cannot be judged until the strong attacks have all run.")
    return None


def _lists(case: Case) -> Check:
    if obstacles := obstacles_among(case.concerns, "lists"):
        return _obstructed(obstacles[0])
    if case.lists.mark is Mark.YES and case.having(kinds.Difference):
        return Check(
            Mark.OPEN,
            "Members and non-members differ in more than training, or some are alike in every "
            "column. That can look like a leak, or hide one: see the full report.",
        )
    if case.having(kinds.IdsDifferInCase):
        return Check(Mark.OPEN, "Ids that differ only in case were taken as different people.")
    return case.lists


def _file(case: Case) -> Check:
    if held := case.exposed_in_file:
        return Check(Mark.NO, f"It holds {what_is_held(held, case.members)}.")
    if case.file_is == "over" and case.answers_are != "over":
        return Check(Mark.NO, "The totals that it stores give away who was a member.")
    if case.shares_file and case.answers_are == "over":
        return Check(Mark.NO, "Whoever has it can get its answers, and they give too much away.")
    if case.shares_file and (waiting := _waiting(case, for_answers=False)):
        return waiting
    if obstacles := obstacles_among(case.concerns, "file"):
        return _obstructed(obstacles[0])
    if any(secret.observer == "file" for secret in case.having(kinds.SecretOverLimit)):
        return Check(Mark.NO, "The totals that it stores give away a secret.")
    if not case.shares_file or case.outcome == "pass" or case.file.mark is not Mark.YES:
        return case.file
    if not case.decision:
        return _NO_LIMIT
    if case.file_is == "under" and case.answers_are == "under" and not case.decision.is_over_limit:
        return _waiting(case) or case.file
    return Check(Mark.OPEN, "It is not shown to stay under the limit for everyone.")


def _answers(case: Case, voice: Voice) -> Check:
    if case.answers_are == "over":
        return Check(Mark.NO, "Its predictions give away who was a member, beyond the limit.")
    if any(secret.observer == "answers" for secret in case.having(kinds.SecretOverLimit)):
        return Check(Mark.NO, "Its predictions give away a secret.")
    if waiting := _waiting(case, for_answers=False):
        return waiting
    if obstacles := obstacles_among(case.concerns, "answers"):
        return _obstructed(obstacles[0])
    if not case.decision:
        return _NO_LIMIT
    if case.outcome != "pass" and case.answers_are == "unsettled":
        return Check(Mark.OPEN, "Its predictions are not shown to stay under the limit.")
    text = "What its predictions give away about who was a member is under the limit."
    if case.decision.basis == "expected":
        text += (
            " The non-members were too few to show it alone, so this also rests on models trained "
            "in the same way, and on no step having been fitted outside the model."
        )
    if case.answers_would_pass:
        text = (
            "Letting people only ask the model, while its file stays with you, would pass on this "
            f"evidence. To confirm that, set {voice.option('--sharing')} to answers."
        )
    return Check(Mark.YES, text)


def _groups(case: Case) -> Check:
    decision, groups = case.decision, case.groups
    if case.exposed_in_file:
        return Check(Mark.NO, "Whoever is in the file is exposed, whatever their class or site.")
    if decision and decision.is_over_limit:
        if decision.everyone_is == "over":
            return Check(Mark.NO, "The leak is over the limit for all members together.")
        return Check(Mark.NO, f"It is over the limit for {group_name(decision.about)}{case.where}.")
    if waiting := _waiting(case):
        return waiting
    if not decision:
        return _NO_LIMIT
    is_decisive = groups["by"].isin([LABEL, SITE])
    if len(over := groups[~is_decisive & (groups["auc_floor"] > decision.limit)]):
        worst = over.nlargest(1, "auc").iloc[0]
        named = group_name(worst) + at_site(groups, worst)
        return Check(Mark.NO, f"It is over the limit for {named}, which the stamp does not count.")
    if obstacles := obstacles_among(case.concerns, "groups"):
        return _obstructed(obstacles[0])
    if case.outcome != "pass":
        if not (groups["auc_high"][is_decisive].dropna() <= decision.limit).all():
            return Check(Mark.OPEN, "Not every class and site is shown to be under the limit.")
        if obstacles_among(case.concerns, "file") or groups.empty:
            return Check(Mark.OPEN, "Cannot be judged until the file is settled.")
    and_sites = ", and at each site that was tested" if (groups["by"] == SITE).any() else ""
    text = f"The leak is under the limit for the people with each outcome{and_sites}."
    if is_decisive.all():
        text += " Other groups, such as by age, were not tested."
    if case.at_very_high_risk:
        text += (
            f" Even so, {show.people(case.at_very_high_risk)} single records could nearly always "
            "be recognised. The limit does not speak for them."
        )
    return Check(Mark.YES, text)


def secrets(case: Case) -> Check:
    held = case.exposed_in_file
    if held and held.kind == "rows":
        return Check(Mark.NO, "The records in the file give away every column in them.")
    if over := case.having(kinds.SecretOverLimit):
        return Check(Mark.NO, " ".join(secret_words.yes(secret, case.secrets) for secret in over))
    if not case.secrets:
        return Check(Mark.OPEN, "Not tested: no column, such as a diagnosis, was named as secret.")
    if held:
        return Check(Mark.OPEN, "Cannot be judged while the file holds individuals' data.")
    if obstacles := obstacles_among(case.concerns, "secrets"):
        return _obstructed(obstacles[0])
    if not case.decision:
        return Check(Mark.OPEN, _NO_LIMIT.text + secret_words.left_out(case.secrets))
    return _waiting(case) or Check(Mark.YES, secret_words.no(case.secrets))
